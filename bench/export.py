#!/usr/bin/env python3
"""Times `bundle export` and `bundle verify` of a large company's quarter: 90 controls, 71,760 runs, heads for each day.

With `--times 10` there are ten times as many controls, and so runs; time and memory should grow no faster.
`--checks 1` fills the home far sooner, and leaves the proofs as they are but the evidence smaller.
"""

import json
import sys
import time
import zipfile
from pathlib import Path

import generate
import measure
from serving import PERIOD, served

SAMPLE = ("--seed", "benchmark", "--size", "by_frequency")


def export_and_verify(home: measure.Home, out: Path, items: int, *flags: str) -> None:
    written = min((home.run("bundle", "export", "--period", PERIOD, "--output", out, *flags) for _ in range(2)), key=seconds)
    files = len(zipfile.ZipFile(out).namelist())
    print(f"  export: {written}; {files:,} files, {out.stat().st_size / 1e6:.0f} MB", flush=True)
    key = json.loads(home.run("keys", "export", "--json").output)["fingerprint"]
    checked = min((home.run("bundle", "verify", out, "--key", key, "--json") for _ in range(2)), key=seconds)
    if sum(it["items"] for it in json.loads(checked.output)["controls"]) != items:
        sys.exit(f"The export does not hold {items} items")
    print(f"  verify: {checked}", flush=True)


def seconds(timed: measure.Timed) -> float:
    return timed.seconds


if __name__ == "__main__":
    parser = measure.arguments(__doc__)
    parser.add_argument("--times", type=int, default=1)
    parser.add_argument("--checks", type=int, default=78, help="in each hourly run")
    parser.add_argument("--witnessed", action="store_true", help="with a witness, and so with heads for each hour")
    args = parser.parse_args()
    home, controls = measure.quarter(args, args.times), generate.company(30 * args.times, 60 * args.times)
    folder, runs = home.path.parent, sum(generate.QUARTER_HOURS // it.hours_apart for it in controls)
    print(f"{runs:,} runs, in full (a quarter must take under 10 s and 256 MB, and verify in under 5 s):", flush=True)
    export_and_verify(home, folder / "export.zip", runs)
    print("With a sample by frequency too:", flush=True)
    export_and_verify(home, folder / "sampled.zip", runs, *SAMPLE)
    with served(home) as server:
        start = time.perf_counter()
        server.fetch(f"/api/v1/export?period={PERIOD}")
        print(f"In full, by the API: {time.perf_counter() - start:.2f} s, serve's peak {server.peak_mb():.0f} MB")
