#!/usr/bin/env python3
"""Times a back-fill and a whole verification, beside `sha256sum` and a baseline, over the same results.

The baseline is a script with the commands `generate INPUT RUNS`, `emit INPUT OUT` and `verify OUT`.
A folder that an earlier call filled is only verified.
"""

import os
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path

import generate
from measure import Home, Timed, arguments, timed
from serving import EMITTER, served


def warm(measure: Callable[[], Timed], passes: int) -> Timed:
    """The fastest pass: the first fills the cache, and a virtual machine may empty it at any time."""
    return min((measure() for _ in range(passes)), key=lambda it: it.seconds)


def flat(runs: Path, out: Path) -> Path:
    out.mkdir()
    for path in runs.glob("*/*.json"):
        os.link(path, out / f"{path.parent.name}-{path.name}")
    return out


def sha256sum(folder: Path, listing: Path, passes: int) -> Timed:
    """On all cores. Finding the files is not timed."""
    timed("find", folder, "-type", "f", "-fprint0", listing)
    command = f'xargs -0 -a "$0" -P {len(os.sched_getaffinity(0))} -s 400000 sha256sum >/dev/null'
    return warm(lambda: timed("sh", "-c", command, listing), passes)


def post_each(home: Home, source: Path) -> float:
    """The seconds that one sender takes, who waits for each answer."""
    with served(home, EMITTER) as server:
        connection, start = HTTPConnection(server.url.removeprefix("http://").rstrip("/")), time.perf_counter()
        for run in sorted(source.iterdir()):
            connection.request("POST", "/api/v1/runs", run.read_bytes(), {"Authorization": f"Bearer {server.token}"})
            answer = connection.getresponse()
            said = answer.read()
            if answer.status >= 300:
                sys.exit(f"{run} was answered with {answer.status}:\n{said.decode()[-2000:]}")
        return time.perf_counter() - start


def back_fill(args: Namespace, home: Home) -> None:
    args.work.mkdir(parents=True)
    source = args.work / "flat"
    home.run("init", "--company", "Benchmark")
    if args.runs:
        timed(sys.executable, args.baseline, "generate", source, args.runs)
    else:
        generate.write(args.work / "input", generate.company(), generate.START, args.hours)
        home.run("controls", "import", args.work / "input/registry.csv")
        flat(args.work / "input/runs", source)
    os.sync()
    if args.served:
        seconds = post_each(home, source)
        print(f"emit, through serve: {seconds:.2f} s", flush=True)
    else:
        each = 'for run in "$1"/*; do "$0" emit "$run" --home "$2"; done'
        emit = timed("sh", "-ec", each, home.binary, source, home.path) if args.singly else home.run("emit", source)
        seconds = emit.seconds
        print("emit:", emit, flush=True)
    if args.baseline:
        slow = timed(sys.executable, args.baseline, "emit", source, args.work / "baseline")
        print(f"baseline emit: {slow.seconds:.2f} s; emit is {slow.seconds / seconds:.2f} times as fast")


def verify(args: Namespace, home: Home) -> None:
    ours = warm(lambda: home.run("verify"), args.passes)
    print("verify:", ours, ours.output.splitlines()[-2], flush=True)
    hashing = sha256sum(home.path / "archive", args.work / "files", args.passes)
    print(f"sha256sum: {hashing.seconds:.2f} s; verify takes {ours.seconds / hashing.seconds:.2f} times as long")
    if args.baseline:
        slow = warm(lambda: timed(sys.executable, args.baseline, "verify", args.work / "baseline"), args.passes)
        print(f"baseline verify: {slow.seconds:.2f} s; verify is {slow.seconds / ours.seconds:.2f} times as fast")


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--baseline", type=Path, help="without it, only sha256sum is compared")
    parser.add_argument("--hours", type=int, default=221, help="of a large company: 22, 221 or 2208")
    parser.add_argument("--runs", type=int, help="in its place, this many runs of the baseline's own one control")
    parser.add_argument("--singly", action="store_true", help="emit run by run, so that each has its own checkpoint")
    parser.add_argument("--served", action="store_true", help="post run by run to `serve`")
    parser.add_argument("--passes", type=int, default=3, help="of each verifier")
    given = parser.parse_args()
    if given.runs and not given.baseline:
        parser.error("--runs needs --baseline")
    measured = Home(given.binary, given.work / "home")
    if not measured.path.exists():
        back_fill(given, measured)
    verify(given, measured)
