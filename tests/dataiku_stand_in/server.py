"""HTTP, authentication, and the routes outside a project."""

import base64
import json
import threading
from functools import cached_property
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from .project import CONNECTIONS, ROUTES, Project, Refusal, find, require

API_KEY = "dkuaps-stand-in-key"


class Request(BaseHTTPRequestHandler):
    @cached_property
    def json(self):
        return json.loads(self.body)

    @property
    def file(self):
        """The name and content of the multipart field `file`."""
        boundary = self.headers.get_boundary().encode()
        head, _, content = self.body.split(b"--" + boundary)[1].partition(b"\r\n\r\n")
        require(b'name="file"' in head, "No file")
        return head.decode().partition('filename="')[2].partition('"')[0], content.removesuffix(b"\r\n")

    def answer(self):
        url = urlsplit(self.path)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.query = dict(parse_qsl(url.query))
        try:
            status, reply = 200, self.server.answer(self, url.path)
        except (Refusal, OSError, KeyError) as error:
            status, reply = getattr(error, "status", 500), {"errorType": type(error).__name__, "message": str(error)}
        content = reply if isinstance(reply, bytes) else b"" if reply is None else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def log_message(self, *_):
        pass


class StandIn(HTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Request)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.projects = {key: Project(key, folder / key) for key in ("FLIGHTS", "SANDBOX")}
        # Each request other than a GET, with its body.
        self.writes = []
        # A write whose path holds this text fails.
        self.failing = None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, request, path):
        expected = "Basic " + base64.b64encode(f"{API_KEY}:".encode()).decode()
        require(request.headers["Authorization"] == expected, "Unknown API key", 401)
        require(path.startswith("/dip/publicapi/"), f"No route {path}", 404)
        path = unquote(path.removeprefix("/dip/publicapi/"))
        if request.command != "GET":
            require(not (self.failing and self.failing in path), "The disk is full", 500)
            self.writes.append((request.command, path, request.body))
        elif path == "projects/":
            return [{"projectKey": key} for key in self.projects]
        elif path == "connections/get-names" and request.query == {"type": "all"}:
            return CONNECTIONS
        top, key, rest = [*path.split("/", 2), "", ""][:3]
        for method, pattern, function in ROUTES if top == "projects" else ():
            if method == request.command and (match := pattern.fullmatch(rest)):
                return function(find(self.projects, key), request, *match.groups())
        raise Refusal(f"No route {request.command} {path}", 404)
