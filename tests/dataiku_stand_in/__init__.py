"""A strict stand-in for Dataiku DSS, which cannot be installed for tests.

It answers the routes that the vendor's client uses, and refuses all others, names that are taken or illegal, and
references to nothing. A build runs each recipe in a fresh process, which has only the project library and the
`dataiku` module in `modules`. Tables are kept as text. How a real DSS converts types is beyond it.
"""

from .server import API_KEY, StandIn

__all__ = ["API_KEY", "StandIn"]
