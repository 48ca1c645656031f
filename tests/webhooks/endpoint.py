"""An HTTP server on loopback that records requests and answers as a test tells it to."""

import base64
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "whsec_" + base64.b64encode(b"a secret for these tests").decode()


@dataclass
class Received:
    method: str
    path: str
    headers: dict
    body: bytes


class Endpoint(ThreadingHTTPServer):
    """`answer(received)` gives `(status, JSON body, headers)`, or None to hang until the server closes."""

    request_queue_size = 256

    def __init__(self, answer=lambda _: (200, {}, {})):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answer, self.received, self.closed = answer, [], threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def server_close(self):
        self.closed.set()
        self.shutdown()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        received = Received(self.command, self.path, headers, body)
        answer = self.server.answer(received)
        self.server.received.append(received)
        if answer is None:
            self.server.closed.wait()
            return
        status, content, headers = answer
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass
