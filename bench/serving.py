"""What the portal's benchmarks share: a running `serve`, and an auditor's way in."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from measure import Home

#: The 92 days that the generator fills.
PERIOD = "2025-01-01..2025-04-02"
#: Of every control, for that quarter.
AUDITOR = ("--subject", "auditor@example.org", "--role", "auditor", "--period", PERIOD)
EMITTER = ("--subject", "pipeline@example.org", "--role", "emitter")
UNLIMITED = "\n[limits]\nrequests_per_minute = 0\n"


@dataclass(frozen=True)
class Server:
    url: str
    pid: int
    token: str

    def fetch(self, path: str, body: bytes | None = None) -> bytes:
        request = Request(self.url + path, body, {"Authorization": f"Bearer {self.token}"})
        try:
            with build_opener(ProxyHandler({})).open(request) as answer:
                return answer.read()
        except HTTPError as refusal:
            sys.exit(f"{path} was answered with {refusal.code}:\n{refusal.read().decode()[-2000:]}")

    def peak_mb(self) -> float:
        return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0]) * 1024 / 1e6


@contextmanager
def served(home: Home, grant: tuple[str, ...] = AUDITOR) -> Iterator[Server]:
    """`serve` on a free loopback port. One token stands for many people, so its rate has no limit."""
    settings = home.path / "tickmark.toml"
    if UNLIMITED not in settings.read_text():
        settings.write_text(settings.read_text() + UNLIMITED)
    token = home.run("token", "create", *grant, "--expires", "1h").output.strip()
    command = [home.binary, "serve", "--listen", "127.0.0.1:0", "--home", home.path]
    with tempfile.TemporaryFile("w+") as log:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as child:
            try:
                address = re.search(r"http://\S+", child.stdout.readline())
                if not address:
                    log.seek(0)
                    sys.exit(f"serve did not start:\n{log.read()}")
                yield Server(address[0], child.pid, token)
            finally:
                child.terminate()
