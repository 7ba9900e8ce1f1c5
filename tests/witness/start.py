"""Runs a third party's witness, litewitness, on a free loopback port, with a new key in an ssh-agent of its own.

usage: python3 start.py [NAME]

It prints one line of JSON: {"name", "url", "key"} once the witness is ready, or {"skipped": WHY} on a machine without
litewitness, which in CI is an error. Then it takes commands on standard input, one a line, and answers each with `ok`:

    register ORIGIN VKEY    lets a log submit; both are from `tickmark witness log`
    stop                    the port then refuses connections
    start                   again, with the same port, key and memory
    forget                  loses every checkpoint, as if set up anew with the same key and logs

When standard input closes, it ends both programs and removes their files.
"""

import base64
import hashlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

PATH = os.pathsep.join([str(Path(__file__).resolve().parents[2] / ".tools/witness/usr/bin"), *os.get_exec_path()])
READY_WITHIN_SECONDS = 60
COSIGNATURE_KEY = b"\x04"


class Witness:
    def __init__(self, name: str, folder: Path, cleanup: ExitStack):
        self.name, self.folder, self.cleanup = name, folder, cleanup
        self.env = {"PATH": PATH, "HOME": str(folder), "SSH_AUTH_SOCK": str(folder / "agent")}
        self.logs: list[tuple[str, str]] = []
        self.server: subprocess.Popen | None = None
        self.port = 0
        self.reserve()
        self.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
        self.public = base64.b64decode((folder / "key.pub").read_text().split()[1])
        self.spawn(socket.AF_UNIX, self.env["SSH_AUTH_SOCK"], "ssh-agent", "-D", "-a", self.env["SSH_AUTH_SOCK"])
        self.run("ssh-add", "key")

    def run(self, *command: str) -> None:
        ran = subprocess.run(command, cwd=self.folder, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if ran.returncode:
            sys.exit(f"{command[0]} failed:\n{ran.stderr}")

    def spawn(self, family: int, address: str | tuple[str, int], *command: str) -> subprocess.Popen:
        """Returns once the program listens at `address`."""
        with open(self.folder / "log", "a") as log:
            child = subprocess.Popen(command, cwd=self.folder, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.cleanup.callback(end, child)
        deadline = time.monotonic() + READY_WITHIN_SECONDS
        while child.poll() is None and time.monotonic() < deadline:
            with socket.socket(family) as probe:
                if probe.connect_ex(address) == 0:
                    return child
            time.sleep(0.01)
        sys.exit(f"{command[0]} did not start:\n{(self.folder / 'log').read_text()}")

    def reserve(self) -> None:
        """Keeps other tests off the port while nothing listens on it."""
        self.reserved = socket.socket()
        self.reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reserved.bind(("127.0.0.1", self.port))
        self.port = self.reserved.getsockname()[1]

    def describe(self) -> dict[str, str]:
        key = COSIGNATURE_KEY + self.public[-32:]
        key_id = hashlib.sha256(f"{self.name}\n".encode() + key).hexdigest()[:8]
        vkey = f"{self.name}+{key_id}+{base64.b64encode(key).decode()}"
        return {"name": self.name, "url": f"http://127.0.0.1:{self.port}", "key": vkey}

    def register(self, origin: str, key: str) -> None:
        self.run("witnessctl", "add-log", "-db", "db", "-origin", origin)
        self.run("witnessctl", "add-key", "-db", "db", "-origin", origin, "-key", key)
        self.logs.append((origin, key))

    def start(self) -> None:
        if self.server:
            return
        fingerprint = "SHA256:" + base64.b64encode(hashlib.sha256(self.public).digest()).decode().rstrip("=")
        flags = ["-db", "db", "-ssh-agent", "agent", "-name", self.name, "-key", fingerprint, "-listen", f"127.0.0.1:{self.port}"]
        self.reserved.close()
        self.server = self.spawn(socket.AF_INET, ("127.0.0.1", self.port), "litewitness", *flags)

    def stop(self) -> None:
        if self.server:
            end(self.server)
            self.server = None
            self.reserve()

    def forget(self) -> None:
        self.stop()
        for file in self.folder.glob("db*"):
            file.unlink()
        logs, self.logs = self.logs, []
        for log in logs:
            self.register(*log)
        self.start()


def end(child: subprocess.Popen) -> None:
    child.kill()
    child.wait()


def main(name: str = "witness.example") -> None:
    if not shutil.which("litewitness", path=PATH):
        why = "litewitness is neither under .tools/witness nor on PATH"
        if os.environ.get("CI"):
            sys.exit(f"{why}. Run `scripts/test install`.")
        print(json.dumps({"skipped": why}))
        return
    for stopping in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stopping, lambda *_: sys.exit(1))
    with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
        witness = Witness(name, Path(folder), cleanup)
        witness.start()
        print(json.dumps(witness.describe()), flush=True)
        commands = {"register": witness.register, "stop": witness.stop, "start": witness.start, "forget": witness.forget}
        for line in sys.stdin:
            command, *arguments = line.split()
            commands[command](*arguments)
            print("ok", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
