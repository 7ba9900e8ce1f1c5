#!/usr/bin/env python3
"""Times a back-fill and a whole verification, beside `sha256sum` and a baseline, over the same results.

The baseline is a script with the commands `generate INPUT RUNS`, `emit INPUT OUT` and `verify OUT`.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import generate
from measure import Home, Timed, arguments, timed


def warm(measure: Callable[[], Timed]) -> Timed:
    """The second of two passes: the first fills the cache."""
    measure()
    os.sync()
    return measure()


def flat(runs: Path, out: Path) -> Path:
    out.mkdir()
    for path in runs.glob("*/*.json"):
        os.link(path, out / f"{path.parent.name}-{path.name}")
    return out


def sha256sum(folder: Path, listing: Path) -> Timed:
    """On all cores. Finding the files is not timed."""
    timed("find", folder, "-type", "f", "-fprint0", listing)
    command = f'xargs -0 -a "$0" -P {len(os.sched_getaffinity(0))} -s 400000 sha256sum >/dev/null'
    return warm(lambda: timed("sh", "-c", command, listing))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--baseline", type=Path, help="without it, only sha256sum is compared")
    parser.add_argument("--hours", type=int, default=221, help="of a large company: 22, 221 or 2208")
    parser.add_argument("--runs", type=int, help="in its place, this many runs of the baseline's own one control")
    parser.add_argument("--singly", action="store_true", help="emit run by run, so that each has its own checkpoint")
    args = parser.parse_args()
    if args.runs and not args.baseline:
        parser.error("--runs needs --baseline")
    args.work.mkdir(parents=True)
    home, source, theirs = Home(args.binary, args.work / "home"), args.work / "flat", args.work / "baseline"
    home.run("init", "--company", "Benchmark")
    if args.runs:
        timed(sys.executable, args.baseline, "generate", source, args.runs)
    else:
        generate.write(args.work / "input", generate.company(), generate.START, args.hours)
        home.run("controls", "import", args.work / "input/registry.csv")
        flat(args.work / "input/runs", source)

    os.sync()
    one_by_one = ("sh", "-ec", 'for run in "$1"/*; do "$0" emit "$run" --home "$2"; done', args.binary, source, home.path)
    print("emit:", emit := timed(*one_by_one) if args.singly else home.run("emit", source), flush=True)
    print("verify:", verify := warm(lambda: home.run("verify")), verify.output.splitlines()[-2], flush=True)
    hashing = sha256sum(home.path / "archive", args.work / "files")
    print(f"sha256sum: {hashing.seconds:.2f} s; verify takes {verify.seconds / hashing.seconds:.2f} times as long")
    if args.baseline:
        slow = timed(sys.executable, args.baseline, "emit", source, theirs)
        print(f"baseline emit: {slow.seconds:.2f} s; emit is {slow.seconds / emit.seconds:.2f} times as fast")
        slow = warm(lambda: timed(sys.executable, args.baseline, "verify", theirs))
        print(f"baseline verify: {slow.seconds:.2f} s; verify is {slow.seconds / verify.seconds:.2f} times as fast")


if __name__ == "__main__":
    main()
