"""A stand-in for an OpenAI-compatible server, on a port of the loopback address."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer


class Endpoint(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.reply, self.statuses, self.requests, self.keys = "yes", [], [], set()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, key = self.server, self.headers["Authorization"]
        server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        server.keys.add(key)
        status = server.statuses.pop(0) if server.statuses else 200
        reply = {"choices": [{"message": {"role": "assistant", "content": server.reply}}]}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "10")
        self.end_headers()
        self.wfile.write(json.dumps(reply if status == 200 else {"error": key}).encode())

    def log_message(self, *_):
        pass
