"""Stands in front of a KMS, to refuse, delay and count requests. Prints its address, and ends with its stdin.

usage: front.py UPSTREAM FOLDER

FOLDER/rules.json is read at each request: {"delay": seconds, "refuse": [[access key, action, key or "", error code]]}.
FOLDER/calls gains a line for each: the action, and how many requests were under way.
"""

import json
import sys
import threading
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

UPSTREAM, FOLDER = sys.argv[1].removeprefix("http://"), Path(sys.argv[2])
LOCK = threading.Lock()
under_way: set[object] = set()


class Front(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        action = self.headers["x-amz-target"].split(".")[1]
        rules = json.loads((FOLDER / "rules.json").read_text())
        with LOCK, open(FOLDER / "calls", "a") as calls:
            under_way.add(self)
            print(action, len(under_way), file=calls)
        time.sleep(rules.get("delay", 0))
        status, answer = self.answer(action, body, rules.get("refuse", []))
        under_way.discard(self)
        self.send_response(status)
        self.send_header("content-type", "application/x-amz-json-1.1")
        self.send_header("content-length", str(len(answer)))
        self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(answer)

    def answer(self, action: str, body: bytes, refusals: list[list[str]]) -> tuple[int, bytes]:
        for caller, refused, key, code in refusals:
            if f"Credential={caller}/" in self.headers.get("authorization", "") and refused == action and key in body.decode():
                return (400, json.dumps({"__type": code}).encode()) if code else (200, b"{}")
        upstream = HTTPConnection(UPSTREAM)
        upstream.request("POST", "/", body, dict(self.headers))
        response = upstream.getresponse()
        return response.status, response.read()

    def log_message(self, *_: object) -> None:
        pass


ThreadingHTTPServer.request_queue_size = 256
server = ThreadingHTTPServer(("127.0.0.1", 0), Front)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(f"http://127.0.0.1:{server.server_port}", flush=True)
sys.stdin.read()
