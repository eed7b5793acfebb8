"""Finds a DSS and its API key where Dataiku's own tools keep them, and connects."""

import functools
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

lazy from requests.utils import get_environ_proxies

from nbrail.errors import BadInput, NbrailError, did_you_mean
from nbrail.model.request import Caller
from nbrail.process.network import NetworkProcess

KEY_VARIABLE = "DKU_API_KEY"
_URL_VARIABLE = "DKU_DSS_URL"
_SECONDS_TO_CONNECT_AND_ANSWER = (15, 600)


@dataclass(frozen=True)
class Instance:
    name: str
    url: str
    key: str = field(repr=False)
    no_check_certificate: bool = False

    @contextmanager
    def client(self, caller: Caller) -> Iterator[Any]:
        """The vendor's client, with the proxies and CA bundle of `caller`. Its errors become ours."""
        try:
            import requests
            from dataikuapi import DSSClient
            from dataikuapi.utils import DataikuException
        except ImportError:
            raise BadInput("This needs Dataiku's client. Install nbrail with its 'dataiku' extra.") from None
        client = DSSClient(self.url, self.key, no_check_certificate=self.no_check_certificate)
        # The client has no settings for these. It would wait for ever, and read the service's variables.
        proxies, ca_bundle = NetworkProcess(caller.env, caller.cwd).call(_read_request_settings, self.url)
        client._session.trust_env, client._session.proxies = False, proxies
        client._session.verify = not self.no_check_certificate and ca_bundle
        client._session.request = functools.partial(client._session.request, timeout=_SECONDS_TO_CONNECT_AND_ANSWER)
        try:
            with client._session:
                yield client
        except DataikuException as error:
            raise NbrailError(f"DSS at {self.url} says: {str(error).replace(self.key, '****')[:1000]}") from None
        except requests.JSONDecodeError:
            raise NbrailError(f"{self.url} does not answer as DSS does. Check the address.") from None
        except requests.RequestException as error:
            raise NbrailError(f"Cannot reach DSS at {self.url}: {_first_cause(error)}") from None


def _read_request_settings(url: str) -> tuple[dict[str, str], str | bool]:
    """Return the proxies and the `verify` argument that requests derives from this process's environment."""
    ca_bundle = os.environ.get("REQUESTS_CA_BUNDLE")
    return get_environ_proxies(url), os.path.abspath(ca_bundle) if ca_bundle else True


def known_instances(env: Mapping[str, str]) -> list[Instance]:
    """The default comes first."""
    found = []
    if env.get(_URL_VARIABLE):
        found.append(_checked("environment", {"url": env[_URL_VARIABLE], "api_key": env.get(KEY_VARIABLE)}))
    path = Path(env.get("HOME") or Path.home(), ".dataiku", "config.json")
    try:
        config = json.loads(path.read_bytes()) if path.exists() else {}
        listed = [_checked(name, each) for name, each in config.get("dss_instances", {}).items()]
    except (OSError, ValueError, AttributeError) as error:
        raise BadInput(f"Cannot read ~/.dataiku/config.json: {error}.") from None
    return found + sorted(listed, key=lambda each: each.name != config.get("default_instance"))


def choose_instance(name: str | None, env: Mapping[str, str]) -> Instance:
    known = {each.name: each for each in known_instances(env)}
    if not known:
        raise BadInput(f"No DSS is set up. Set {_URL_VARIABLE} and {KEY_VARIABLE}, or write ~/.dataiku/config.json.")
    if name and name not in known:
        raise BadInput(f"~/.dataiku/config.json has no instance '{name}'.{did_you_mean(name, list(known))}")
    instance = known[name or next(iter(known))]
    if not instance.key:
        where = KEY_VARIABLE if instance.name == "environment" else "its api_key in ~/.dataiku/config.json"
        raise BadInput(f"There is no API key for {instance.url}. Set {where}.")
    return instance


def _checked(name: str, settings: Mapping[str, Any]) -> Instance:
    url = str(settings.get("url", "")).strip().rstrip("/")
    if not url.lower().startswith(("http://", "https://")) or "@" in urlsplit(url.replace("[", "")).netloc:
        raise BadInput(f"The address of the DSS instance '{name}' must be like https://host:11200, without a password.")
    return Instance(name, url, str(settings.get("api_key") or "").strip(), bool(settings.get("no_check_certificate")))


def _first_cause(error: BaseException) -> BaseException:
    cause = error.__cause__ or error.__context__
    return _first_cause(cause) if cause else error
