"""An identity provider on loopback: it publishes its keys and signs JWTs."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.algorithms import ECAlgorithm


class Issuer:
    def __init__(self):
        self.keys, self.fetches, self.is_down = {}, 0, False
        self.add_key("first")
        issuer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                issuer.fetches += 1
                self.send_response(503 if issuer.is_down else 200)
                self.end_headers()
                self.wfile.write(json.dumps({"keys": issuer.published}).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/"
        self.jwks_url = f"{self.url}jwks.json?{time.time_ns()}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def add_key(self, name):
        self.keys[name] = ec.generate_private_key(ec.SECP256R1())
        self.published = [
            ECAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": kid}
            for kid, key in self.keys.items()
        ]

    def claims(self, subject, **more):
        """A claim that is given as None is left out."""
        claims = {"sub": subject, "iss": self.url, "aud": "copilot", "exp": int(time.time()) + 600} | more
        return {name: value for name, value in claims.items() if value is not None}

    def sign(self, subject, *, key="first", **more):
        return jwt.encode(self.claims(subject, **more), self.keys[key], "ES256", {"kid": key})
