"""Starts one local server on a free loopback port, prints its address once it is ready, and ends it with our stdin.

usage: start.py minio | ministack | snowduck | kafka
"""

import base64
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / ".tools"
READY_WITHIN_SECONDS = 120


def recipe(name: str, port: int, folder: str) -> tuple[list[str], dict[str, str], str, bytes | None]:
    """The command, its environment, and the path and body of a request that succeeds once it is ready."""
    if name == "minio":
        env = {
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_ROOT_USER": "testroot",
            "MINIO_ROOT_PASSWORD": "testrootsecret",
            "MINIO_KMS_SECRET_KEY": "evidence-key:" + base64.b64encode(bytes(32)).decode(),
        }
        command = [f"{TOOLS}/minio/bin/minio", "server", "--quiet", "--address", f"127.0.0.1:{port}", f"{folder}/data"]
        return command, env, "/minio/health/cluster", None
    if name == "ministack":
        # Without these it listens on every interface, and removes containers through the local Docker socket.
        env = {
            "BIND_HOST": "127.0.0.1",
            "GATEWAY_PORT": str(port),
            "SFTP_ENABLED": "0",
            "IOT_MTLS_ENABLED": "0",
            "DOCKER_HOST": f"unix://{folder}/no-docker",
        }
        return [f"{TOOLS}/services/bin/ministack"], env, "/_ministack/ready", None
    if name == "snowduck":
        command = [sys.executable, "-m", "uvicorn", "snowduck.server:app", "--host", "127.0.0.1", "--port", str(port)]
        return command, {"SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true"}, "/api/v2/statements", b'{"statement":"select 1"}'
    sys.exit(__doc__)


def answers(url: str, body: bytes | None) -> bool:
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=10).close()
    except OSError:
        return False
    return True


def serve(name: str) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "w+") as log:
        command, env, path, body = recipe(name, port, folder)
        env |= {"HOME": folder, "TMPDIR": folder, "PATH": os.defpath, "AWS_EC2_METADATA_DISABLED": "true"}
        server = subprocess.Popen(command, env=env, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + READY_WITHIN_SECONDS
            while not answers(f"http://127.0.0.1:{port}{path}", body):
                if server.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"{name} did not start:\n{Path(log.name).read_text()}")
                time.sleep(0.1)
            print(f"http://127.0.0.1:{port}", flush=True)
            sys.stdin.read()
        finally:
            server.kill()
            server.wait()


def kafka() -> None:
    from confluent_kafka import Producer

    cluster = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    broker = next(iter(cluster.list_topics(timeout=READY_WITHIN_SECONDS).brokers.values()))
    print(f"{broker.host}:{broker.port}", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    kafka() if sys.argv[1] == "kafka" else serve(sys.argv[1])
