"""This process plays the service: its own variables must not reach any call."""

import asyncio
import contextlib
import http.server
import ipaddress
import json
import os
import ssl
import threading
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from nbrail.errors import BadInput, NbrailError
from nbrail.exports.dataiku.instances import Instance
from nbrail.model.engines import Runtime
from nbrail.model.request import Caller
from nbrail.portable.client_storage import open_client_storage
from nbrail.portable.storage import CHUNK, entry_of
from nbrail.process.caller import this_caller
from nbrail.process.network import NetworkProcess
from nbrail.remote import airflow_server, dask_cluster, kubeflow_server
from nbrail.scheduling.notifications import Message, send
from support.engines import s3_bucket

pytestmark = pytest.mark.medium


def make_caller(directory, **env):
    env = {"HOME": str(directory), "AWS_EC2_METADATA_DISABLED": "true"} | {name: str(env[name]) for name in env}
    return Caller.model_validate(this_caller() | {"env": env, "cwd": str(directory)})


@contextlib.contextmanager
def serve_json(certificate=None):
    """Yield the server's URL and the path and Authorization header of each request. It also serves as a proxy."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append((self.path, self.headers.get("Authorization")))
            content = b"" if self.command == "PUT" else json.dumps({"version": "3.4.0"}).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_POST = do_PUT = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


@pytest.fixture
def certificate(tmp_path):
    """A file with a self-signed certificate for 127.0.0.1, and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    pem = serialization.Encoding.PEM
    (path := tmp_path / "server.pem").write_bytes(
        builder.add_extension(address, critical=False).sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return path


@pytest.fixture(autouse=True)
def service_env(monkeypatch):
    """Keys and a proxy of the shell that started the service."""
    with serve_json() as (proxy_url, requests):
        env = {"AWS_ACCESS_KEY_ID": "service-key", "AWS_SECRET_ACCESS_KEY": "x", "AWS_EC2_METADATA_DISABLED": "true"}
        for name, value in (env | {"https_proxy": proxy_url, "no_proxy": ""}).items():
            monkeypatch.setenv(name, value)
        yield
    assert requests == []


def test_s3_uses_callers_credentials_file_and_ca_bundle(tmp_path, certificate):
    (tmp_path / "keys").write_text("[team]\naws_access_key_id = caller-key\naws_secret_access_key = x")
    caller = make_caller(tmp_path, AWS_SHARED_CREDENTIALS_FILE="keys", AWS_PROFILE="team", SSL_CERT_FILE=certificate)
    with serve_json(certificate) as (url, requests):
        open_client_storage("s3://runs/a", url, caller).write("file", [b"content"])
        with pytest.raises(NbrailError, match="Unable to locate credentials"):
            open_client_storage("s3://runs/a", url, make_caller(tmp_path)).write("file", [b"content"])
    ((path, authorization),) = requests
    assert (path, "Credential=caller-key/" in authorization) == ("/runs/a/file", True)


def test_s3_transfers_large_files_through_network_process(tmp_path):
    (source := tmp_path / "large").write_bytes(content := os.urandom(CHUNK + 1))
    entry = entry_of("/large", str(source))
    with s3_bucket() as (address, keys):
        storage = open_client_storage("s3://runs/a", address, make_caller(tmp_path, **keys))
        storage.send(entry, str(source))
        assert b"".join(storage.fetch(entry)) == content
        with pytest.raises(NbrailError, match="changed or damaged"):
            list(storage.fetch(entry.model_copy(update={"size": 5})))


def test_http_calls_use_callers_ca_bundle_and_proxy(tmp_path, certificate, monkeypatch):
    def call_each_service(url, caller):
        airflow_server.Api(Runtime(name="a", engine="airflow", address=url), caller).call("GET", "version")
        kubeflow_server.Api(Runtime(name="k", engine="kubeflow", address=url), caller).call("GET", "healthz")
        with Instance("dss", url, "key").client(caller) as client:
            client.get_auth_info()
        assert send([url.replace("http", "json")], Message("info", "title", "body"), caller.env) == []

    with serve_json(certificate) as (tls_url, tls_requests), serve_json() as (url, _), serve_json() as (proxy, proxied):
        call_each_service(tls_url, make_caller(tmp_path, SSL_CERT_FILE=certificate))
        call_each_service(url, make_caller(tmp_path, http_proxy=proxy))
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with pytest.raises(BadInput, match="CERTIFICATE_VERIFY_FAILED"):
            airflow_server.Api(Runtime(name="a", engine="airflow", address=tls_url), make_caller(tmp_path)).check()
    assert len(tls_requests) == 4
    assert [path.startswith(url) for path, _ in proxied] == [True] * 4


def test_dask_uses_callers_tls_settings(tmp_path, certificate):
    from distributed import Scheduler, Security

    names = ("CA_FILE", "CLIENT__CERT")
    caller = make_caller(tmp_path, **{f"DASK_DISTRIBUTED__COMM__TLS__{name}": certificate.name for name in names})
    security = Security(tls_ca_file=str(certificate), tls_scheduler_cert=str(certificate), require_encryption=True)

    async def list_workers():
        options = {"host": "127.0.0.1", "port": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"}
        async with Scheduler(protocol="tls", security=security, **options) as scheduler:
            runtime = Runtime(name="d", engine="dask", address=scheduler.address)
            async with dask_cluster.connect(runtime, caller) as cluster:
                await cluster.refresh()
                return cluster.workers

    assert asyncio.run(list_workers()) == {}


def test_network_process_reports_its_death_and_restarts():
    process = NetworkProcess({"NAME": "value"}, "/")
    with pytest.raises(NbrailError, match="has died"):
        process.call(os._exit, 1)
    assert process.call(os.getenv, "NAME") == "value"
