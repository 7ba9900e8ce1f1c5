#!/usr/bin/env python3
"""Times an hourly control's quarter from the click to Chromium's verdict, and the bundle of a 60-item sample of it.

Once in a large customer's archive of one quarter, and once where the control's log holds seven years of one-check runs.
The first visit finds a new server and a browser that holds none of the page's scripts. Needs `npm ci`.
Then that customer's whole engagement, 90 controls with heads for each day, in the portal and in verify.html.
"""

import io
import json
import re
import sys
import time
import zipfile
from datetime import datetime, timezone
from pathlib import Path

import generate
import measure
from serving import AUDITOR, PERIOD, Server, served

CONTROL = "CTL-H-001"
VISITS = 4
SAMPLE = 60
SEVEN_YEARS_START = datetime(2018, 4, 3, tzinfo=timezone.utc)
SEVEN_YEARS_HOURS = 61_368


def prove(home: measure.Home, server: Server) -> None:
    link = re.findall(r"http\S+", home.run("link", "create", *AUDITOR).output)[0]
    address = f"{server.url}/controls/{CONTROL}/population?period={PERIOD}"
    ran = measure.timed("node", Path(__file__).with_suffix(".js"), link, address, VISITS)
    for number, it in enumerate(json.loads(ran.output), 1):
        if "complete as sealed" not in it["heading"]:
            sys.exit(f"The population was not proven: {it['heading']}")
        print(
            f"  visit {number}: {it['heading'].split(', complete')[0]} proven in {it['verdict'] / 1000:.2f} s"
            f" (page {it['page']:.0f} ms, scripts {it['scripts'] - it['page']:.0f},"
            f" proof {it['proof'] - it['scripts']:.0f}, checks {it['verdict'] - it['proof']:.0f});"
            f" drawn after {it['drawn'] / 1000:.2f} s"
        )


def bundle(server: Server) -> None:
    # A new seed, so that the files are not those of an earlier run.
    fields = json.dumps({"period": PERIOD, "size": SAMPLE, "seed": f"benchmark-{time.time_ns()}"})
    sample = json.loads(server.fetch(f"/api/v1/controls/{CONTROL}/samples", fields.encode()))
    start = time.perf_counter()
    zipped = server.fetch(f"/api/v1/samples/{sample['id']}/bundle")
    seconds = time.perf_counter() - start
    names = zipfile.ZipFile(io.BytesIO(zipped)).namelist()
    if sum(name.endswith("/manifest.json") for name in names) != SAMPLE:
        sys.exit(f"The bundle does not hold {SAMPLE} runs")
    print(f"  bundle of {SAMPLE} items, {len(names):,} files, {len(zipped) / 1e6:.1f} MB: {seconds:.2f} s (must be under 3)")


def report(title: str, home: measure.Home) -> None:
    print(title, flush=True)
    with served(home) as server:
        prove(home, server)
        bundle(server)
        print(f"  serve's peak memory: {server.peak_mb():.0f} MB", flush=True)


def engagement(home: measure.Home, folder: Path) -> None:
    print("The whole engagement (first rows must be proven in 1 s, and all in 10 s):", flush=True)
    page, zipped = folder / "verify.html", folder / "export.zip"
    home.run("bundle", "verifier", "--output", page)
    home.run("bundle", "export", "--period", PERIOD, "--output", zipped)
    key = json.loads(home.run("keys", "export", "--json").output)["fingerprint"]
    with served(home) as server:
        link = re.findall(r"http\S+", home.run("link", "create", *AUDITOR).output)[0]
        script = Path(__file__).with_name("engagement.js")
        ran = measure.timed("node", script, link, f"{server.url}/?period={PERIOD}", key, page.resolve(), zipped)
    for it in json.loads(ran.output):
        if it["state"] != "verified":
            sys.exit(f"The engagement was not proven: {it['words']}")
        print(
            f"  {it['name']}: first rows in {it['first'] / 1000:.2f} s, all in {it['all'] / 1000:.2f} s"
            f" ({it['cpu']:.1f} s of the browser's CPU); the page's longest pause {it['pause']:.0f} ms"
        )


if __name__ == "__main__":
    parser = measure.arguments(__doc__)
    parser.add_argument("--only", choices=["quarter", "seven-years", "engagement"])
    parser.add_argument("--checks", type=int, default=78, help="in each hourly run of the engagement")
    parser.add_argument("--witnessed", action="store_true", help="with a witness, and so with heads for each hour")
    args, hours = parser.parse_args(), generate.QUARTER_HOURS
    if args.only in (None, "quarter"):
        home = measure.filled(args.binary, args.work / str(hours), generate.company(), hours)
        report("A log of one quarter (must be proven in under 1 s):", home)
    if args.only in (None, "seven-years"):
        controls = generate.company(hourly=1, daily=0, checks=1)
        home = measure.filled(args.binary, args.work / "seven-years", controls, SEVEN_YEARS_HOURS, SEVEN_YEARS_START)
        report("A log of seven years (must be proven in under 5 s):", home)
    if args.only in (None, "engagement"):
        home = measure.quarter(args)
        engagement(home, home.path.parent)
