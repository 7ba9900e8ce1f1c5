#!/usr/bin/env python3
"""Loads the record page and search with 50 clients, at a quarter's 5.2 million records and at a tenth of them.

Each client asks again as soon as it is answered, as an auditor of every control for the quarter, and each answer waits
for its event to be durable in the trail. The clients are `wrk`, on the same machine.
"""

import json
import random
import sqlite3
import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

import generate
import measure
from serving import Server, served

CLIENTS = 50
PAGE = 50
#: Enough to reach every tile of every hourly control.
RECORDS = 5000
FIRST, LAST = "search, first page", "search, last page"


@dataclass(frozen=True)
class Load:
    paths: list[str]
    #: What a right answer holds: a refusal or an empty page would be quick too.
    words: str


def search(**query: str) -> str:
    return f"/search?{urlencode(query)}"


def loads(home: measure.Home) -> dict[str, Load]:
    with closing(sqlite3.connect(home.path / "index.db")) as index:
        (count,) = index.execute("SELECT max(rowid) FROM evidence_index").fetchone()
        select = "SELECT evidence_id, control_id, cde_id, dataset_fqn, run_id FROM evidence_index WHERE rowid = ?"
        picked = sorted(random.Random(0).sample(range(1, count + 1), min(count, RECORDS)))
        rows = [index.execute(select, [n]).fetchone() for n in picked]
        oldest = "SELECT slot_time, evidence_id FROM evidence_index WHERE control_id = ? ORDER BY 1, 2 LIMIT ?"
        oldest = sorted(row for it in generate.company() for row in index.execute(oldest, [it.id, PAGE + 1]))
    ids, controls, cdes, datasets, runs = zip(*(row for row in rows if not row[1].startswith("TICKMARK")))
    hit = 'href="/records/ev_'
    return {
        "record page": Load([f"/records/{it}" for it in ids], "expect_column_values_to_not_be_null"),
        "record's proof": Load([f"/api/v1/evidence/{it}/proof" for it in ids], '"inclusion":['),
        FIRST: Load([search()], hit),
        LAST: Load([search(cursor="~".join(oldest[PAGE]))], oldest[0][1]),
        "search by control": Load([search(control=it, period="2025-01") for it in controls], hit),
        "search by result": Load([search(result="fail")], hit),
        "search by CDE or dataset": Load([search(cde=it) for it in cdes] + [search(dataset=it) for it in datasets], hit),
        "search by id": Load([search(id=it) for it in ids + runs], hit),
        "search with no match": Load(
            [search(result="exception"), search(dataset="none"), search(id="none"), search(cde="none")], "No record"
        ),
    }


def wrk(server: Server, load: Load, seconds: int) -> dict[str, float]:
    with tempfile.NamedTemporaryFile("w") as paths:
        print(*load.paths, sep="\n", file=paths, flush=True)
        options = ("-t1", f"-c{CLIENTS}", f"-d{seconds}s", "--timeout=60s", f"-HAuthorization: Bearer {server.token}")
        ran = measure.timed("wrk", *options, "-s", Path(__file__).with_suffix(".lua"), server.url, "--", paths.name)
    figures = json.loads(ran.output.splitlines()[-1])
    if figures["errors"] or not figures["rate"]:
        sys.exit(f"Requests like {load.paths[0]} failed, or none was answered:\n{ran.output}")
    return figures


def p99s(home: measure.Home, seconds: int, only: str) -> dict[str, float]:
    found = {}
    with served(home) as server:
        for name, load in loads(home).items():
            if only not in name:
                continue
            for path in (load.paths[0], load.paths[-1]):
                if load.words not in server.fetch(path).decode():
                    sys.exit(f"{path} does not hold {load.words}")
            # Not counted: it warms the caches, and the first load finds them all cold.
            wrk(server, load, max(1, seconds // 2) if found else 2 * seconds)
            it = wrk(server, load, seconds)
            print(f"  {name:26} p50 {it['p50']:5.0f} ms, p99 {it['p99']:5.0f} ms, {it['rate']:5.0f} a second", flush=True)
            found[name] = it["p99"]
        print(f"  serve's peak memory: {server.peak_mb():.0f} MB (must be under 256)")
    if FIRST in found and LAST in found:
        print(f"  last page against first, p99: {found[LAST] / found[FIRST]:.2f}×")
    return found


if __name__ == "__main__":
    parser = measure.arguments(__doc__)
    parser.add_argument("--hours", type=int, nargs="+", default=[221, generate.QUARTER_HOURS], help="of each home")
    parser.add_argument("--seconds", type=int, default=5, help="of each load")
    parser.add_argument("--only", default="", help="the loads whose names hold these words")
    args = parser.parse_args()
    results = []
    for hours in args.hours:
        home = measure.filled(args.binary, args.work / str(hours), generate.company(), hours)
        print(f"{hours} hours of runs, {CLIENTS} clients (p99 must be under 100 ms):", flush=True)
        results.append(p99s(home, args.seconds, args.only))
    if len(results) > 1:
        print(f"p99 at {args.hours[-1]} hours against {args.hours[0]} (must be within 1.5×):")
        for name, p99 in results[-1].items():
            print(f"  {name:26} {p99 / results[0][name]:.2f}×")
