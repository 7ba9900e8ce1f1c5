"""MinIO on loopback, behind a proxy that delays and counts its requests."""

import asyncio
import os
import re
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import boto3
from measure import ROOT


class Proxy:
    def __init__(self, server: str) -> None:
        self.server, self.delay, self.counts = urlsplit(server), 0.0, Counter[str]()
        loop = asyncio.new_event_loop()
        listener = loop.run_until_complete(asyncio.start_server(self.relay, "127.0.0.1", 0, backlog=1024))
        self.url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def relay(self, requests: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        answers, server = await asyncio.open_connection(self.server.hostname, self.server.port)

        async def answer() -> None:
            with suppress(ConnectionError):
                while part := await answers.read(1 << 20):
                    client.write(part)
            client.close()

        answering = asyncio.create_task(answer())
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await requests.readuntil(b"\r\n\r\n"):
                length = re.search(rb"(?im)^content-length: *(\d+)", head)
                body = await requests.readexactly(int(length[1]) if length else 0)
                method, target, _ = head.decode().split(" ", 2)
                self.counts["LIST" if re.search(r"[?&]versions", target) else method] += 1
                await asyncio.sleep(self.delay)
                server.write(head + body)
        server.close()
        await answering

    def take_counts(self) -> str:
        """The requests since the last call."""
        counts, self.counts = self.counts, Counter()
        return f"{counts.total()} requests ({', '.join(f'{n} {kind}' for kind, n in sorted(counts.items()))})"

    def upload(self, bucket: str, root: Path, files: Iterable[Path]) -> None:
        """Makes a bucket of these files, past the proxy."""
        s3 = boto3.client("s3", endpoint_url=self.server.geturl())
        s3.create_bucket(Bucket=bucket, ObjectLockEnabledForBucket=True)

        def put(file: Path) -> None:
            s3.put_object(Bucket=bucket, Key=file.relative_to(root).as_posix(), Body=file.read_bytes())

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(put, files))


@contextmanager
def started() -> Iterator[Proxy]:
    """Also points this process's AWS settings, and so its commands', at the proxy and at nothing else."""
    command = [sys.executable, ROOT / "tests/services/start.py", "minio"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as minio:
        proxy = Proxy(minio.stdout.readline().strip() or sys.exit("MinIO did not start; run `scripts/test install`"))
        for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
            del os.environ[name]
        os.environ.update(
            AWS_EC2_METADATA_DISABLED="true",
            AWS_CONFIG_FILE=os.devnull,
            AWS_ENDPOINT_URL=proxy.url,
            AWS_REGION="us-east-1",
            AWS_DEFAULT_REGION="us-east-1",
            AWS_ACCESS_KEY_ID="testroot",
            AWS_SECRET_ACCESS_KEY="testrootsecret",
        )
        yield proxy
