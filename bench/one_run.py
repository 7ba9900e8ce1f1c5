#!/usr/bin/env python3
"""Times one 78-check `emit`, start to exit, on a log of seven years and on a log of one day, and counts S3's requests.

Both homes have 90 controls. One has a run of one check for each hour; the others have only their definitions. The
seven-year home's catalog has 5,000 entries, most of them copies of one `heads` entry. Keys are files, and the index is
SQLite and up to date.

Each home is timed on its folder, and then on MinIO behind a delay. Every run is a new process, and so cold. MinIO gets
only the objects that are read: each log's tiles, starts, unfinished tile and newest checkpoint, the heads and the rule sets.

Needs boto3 and MinIO: after `scripts/test install`, run it with .tools/services/bin/python.
"""

import hashlib
import hmac
import json
import secrets
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from itertools import count
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import generate
import slow_bucket
from measure import Home, arguments

END = datetime(2026, 1, 1, tzinfo=timezone.utc)
TILE = 256
DELAY = 0.18
# Added to the delay once: the time that a run then gains, over this, is its number of serial round trips.
FURTHER_DELAY = 0.8
CONTROLS = generate.company()
TIMED = CONTROLS[0]
# The timed runs start a second apart, and after all that an earlier call sealed.
STARTS = (datetime.now(timezone.utc) + timedelta(seconds=n) for n in count())


def sha256(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


def lengthen_catalog(home: Path, size: int) -> None:
    """Appends copies of the last entry as docs/format.md has them. As many `checkpoint`s would take ten minutes."""
    folder = home / "archive/_logs/catalog/entries"
    entries = [json.loads(file.read_text()) for file in sorted(folder.iterdir())]
    origin, last = json.loads(entries[0]["body"])["archive"] + "/catalog", entries[-1]
    key = bytes.fromhex((home / "keys" / f"{last['mac']['key_id']}.key").read_text())
    edge: list[bytes] = []
    for index in range(size):
        if index < len(entries):
            node = sha256(b"\0", entries[index]["leaf"].encode())
        else:
            salt, root = secrets.token_bytes(32), edge[-1]
            for left in reversed(edge[:-1]):
                root = sha256(b"\1", left, root)
            digest = sha256(salt, last["body"].encode()).hex()
            leaf = json.dumps(json.loads(last["leaf"]) | {"digest": digest}, separators=(",", ":"))
            node = sha256(b"\0", leaf.encode())
            message = sha256(f"tickmark entry 1\n{origin}\n{index}\n{root.hex()}\n{node.hex()}\n".encode())
            mac = last["mac"] | {"value": hmac.digest(key, message, "sha256").hex()}
            entry = last | {"leaf": leaf, "salt": salt.hex(), "mac": mac}
            (folder / f"{index:012}.json").write_text(json.dumps(entry, separators=(",", ":")))
        while index % 2:
            node, index = sha256(b"\1", edge.pop(), node), index // 2
        edge.append(node)


def aged(binary: Path, work: Path, hours: int, catalog: int) -> Home:
    """One that an earlier call finished is used again."""
    folder, start = work / f"one-run-{hours}-{catalog}", END - timedelta(hours=hours)
    home = Home(binary, folder / "home")
    if not (folder / "filled").exists():
        shutil.rmtree(folder, ignore_errors=True)
        generate.write(folder / "input", [replace(TIMED, checks=1)], start, hours)
        (folder / "input/registry.csv").write_text(generate.registry(CONTROLS, start))
        home.run("init", "--company", "Benchmark")
        home.run("controls", "import", folder / "input/registry.csv")
        print(f"Sealed {hours} runs in {home.run('emit', folder / 'input/runs')}", flush=True)
        home.run("checkpoint")
        lengthen_catalog(home.path, catalog)
        home.run("checkpoint")
        (folder / "filled").touch()
    return home


def files_read(archive: Path) -> Iterator[Path]:
    for log in (checkpoints.parent for checkpoints in (archive / "_logs").rglob("checkpoints")):
        tiles, entries = sorted(log.glob("tiles/*")), sorted(log.glob("entries/*"))
        tail = entries[len(tiles) * TILE :]
        yield from [*tiles, *log.glob("starts/*"), *tail, min(log.glob("checkpoints/*/*"))]
        sealed = [it for tile in tiles for it in json.loads(tile.read_text())["entries"]]
        bodies = (json.loads(it["body"]) for it in sealed + [json.loads(file.read_text()) for file in tail])
        yield from {archive / body["rules"]["key"] for body in bodies if "manifest" in body}
    yield from archive.glob("_heads/*")


def in_bucket(home: Home, proxy: slow_bucket.Proxy, path: Path) -> Home:
    shutil.copytree(home.path, path, ignore=shutil.ignore_patterns("archive"))
    proxy.upload(path.name, home.path / "archive", files_read(home.path / "archive"))
    with open(path / "tickmark.toml", "a") as settings:
        settings.write(f'\n[archive]\nurl = "s3://{path.name}"\n')
    return Home(home.binary, path)


def seal(home: Home, scratch: Path) -> tuple[float, str]:
    """The seconds, and one record's id."""
    (scratch / "run.json").write_text(generate.result(TIMED, next(STARTS)))
    timed = home.run("emit", scratch / "run.json", "--json")
    [run] = json.loads(timed.output)["runs"]
    assert run["new"] and len(run["evidence_ids"]) == TIMED.checks, run
    return timed.seconds, run["evidence_ids"][0]


def compare(place: str, homes: list[Home], scratch: Path, rounds: int) -> float:
    """The homes take turns, so that a busy moment hits both. Gives the long log's median."""
    times = zip(*([seal(home, scratch)[0] for home in homes] for _ in range(rounds)))
    short, long = map(statistics.median, times)
    print(f"{place}, median of {rounds}: one day {short:.3f} s, long log {long:.3f} s, ratio {long / short:.2f}")
    return long


def warm_up(homes: list[Home], scratch: Path) -> None:
    """A month's first run stores the rule set and a day's first seals the heads; the second extends the set's lock."""
    for home in homes * 2:
        seal(home, scratch)


def count_requests(home: Home, proxy: slow_bucket.Proxy, scratch: Path, period: str) -> None:
    proxy.take_counts()
    _, record = seal(home, scratch)
    print(f"A run: {proxy.take_counts()}")
    home.run("population", "--control", TIMED.id, "--period", period)
    print(f"The population of {period}: {proxy.take_counts()}")
    token = home.run("token", "create", "--subject", "auditor@example.org", "--role", "auditor").output.strip()
    proxy.take_counts()
    browser, page = build_opener(ProxyHandler({})), f"/records/{record}"
    # An emitter's upkeep would add requests of its own.
    command = [home.binary, "serve", "--only", "portal", "--listen", "127.0.0.1:0", "--home", home.path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as portal:
        try:
            url = portal.stdout.readline().removeprefix("Listening on ").strip()
            print(f"The portal's start: {proxy.take_counts()}")
            for name, path in [("cold", page), ("warm", page), ("its proof", f"/api/v1/evidence/{record}/proof")]:
                browser.open(Request(url + path, headers={"Authorization": f"Bearer {token}"})).read()
                print(f"A record's page, {name}: {proxy.take_counts()}")
        finally:
            portal.terminate()


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--hours", type=int, default=61_368, help="runs in the long log")
    parser.add_argument("--catalog", type=int, default=5_000, help="entries in its home's catalog; 0 adds none")
    parser.add_argument("--rounds", type=int, default=5, help="timed runs on MinIO; the folder gets three times as many")
    args = parser.parse_args()
    folders = [aged(args.binary, args.work, 24, 0), aged(args.binary, args.work, args.hours, args.catalog)]
    with tempfile.TemporaryDirectory(dir=args.work) as name:
        scratch = Path(name)
        warm_up(folders, scratch)
        compare("Folder", folders, scratch, 3 * args.rounds)
        with slow_bucket.started() as proxy:
            buckets = [in_bucket(home, proxy, scratch / it) for home, it in zip(folders, ["short", "long"])]
            warm_up(buckets, scratch)
            proxy.delay = DELAY
            usual = compare(f"MinIO at {DELAY * 1000:.0f} ms a request", buckets, scratch, args.rounds)
            proxy.delay += FURTHER_DELAY
            print(f"Serial round trips on the long log: {(seal(buckets[1], scratch)[0] - usual) / FURTHER_DELAY:.1f}")
            proxy.delay = 0
            first, last = END - timedelta(hours=args.hours), END - timedelta(days=1)
            count_requests(buckets[1], proxy, scratch, f"{first:%F}..{last:%F}")
