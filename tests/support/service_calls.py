"""Calls a project's service from the test process, which is cheaper than starting the CLI."""

import os
from unittest import mock

from nbrail.service.client import Client, exchange


def call_service(env, method, **arguments):
    """Return the result of an API call to the service that `env` selects, or None if that is not running."""
    with mock.patch.object(os, "environ", env):
        connection = Client().connect_if_running()
    return connection and next(exchange(connection, method, arguments))["result"]
