#!/usr/bin/env python3
"""Writes a fictional company's registry and Great Expectations results, for `controls import` and `emit`.

By default, a large customer's quarter: 30 hourly controls of 78 checks and 60 daily ones of 6, which is 71,760 runs
and 5.2 million records. The same arguments give the same files.
"""

import argparse
import json
import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import cache
from pathlib import Path

START = datetime(2025, 1, 1, tzinfo=timezone.utc)
QUARTER_HOURS = 2208
FAILING_RUNS = 0.01
ROWS = 200_000


@dataclass(frozen=True)
class Control:
    id: str
    hours_apart: int
    checks: int

    @property
    def table(self) -> str:
        return "fct_" + self.id.lower().replace("-", "_")


def company(hourly: int = 30, daily: int = 60, checks: int = 78) -> list[Control]:
    return [Control(f"CTL-H-{n + 1:03}", 1, checks) for n in range(hourly)] + [
        Control(f"CTL-D-{n + 1:03}", 24, min(checks, 6)) for n in range(daily)
    ]


def registry(controls: list[Control], start: datetime) -> str:
    rows = [
        f"{it.id},{it.id.replace('CTL', 'CDE')},{it.table} is complete,data@example.org,"
        f"{'hourly' if it.hours_apart == 1 else 'daily'},UTC,{start:%Y-%m-%d}\n"
        for it in controls
    ]
    return "control_id,cde_id,title,owner,frequency,time_zone,effective_from\n" + "".join(rows)


@cache
def check(control: Control, column: int, nulls: int) -> str:
    kwargs = {"batch_id": f"marts-{control.table}", "column": f"column_{column}"}
    config = {"type": "expect_column_values_to_not_be_null", "kwargs": kwargs, "meta": {"control_id": control.id}}
    return json.dumps(
        {
            "success": nulls == 0,
            "expectation_config": {**config, "id": None, "severity": "critical"},
            "result": {"element_count": ROWS, "unexpected_count": nulls, "unexpected_percent": 100 * nulls / ROWS},
            "meta": {},
            "exception_info": {"raised_exception": False, "exception_traceback": None, "exception_message": None},
        }
    )


def result(control: Control, at: datetime, nulls: int = 0) -> str:
    """One run as GX 1.x writes it. Its first check fails if it found `nulls`."""
    meta = {
        "great_expectations_version": "1.17.1",
        "batch_markers": {"ge_load_time": f"{at:%Y%m%dT%H%M%S.%f}Z"},
        "active_batch_definition": {"datasource_name": "marts", "data_asset_name": control.table},
        "run_id": {"run_name": f"scheduled-{at:%Y%m%d%H%M}", "run_time": at.isoformat()},
        "validation_time": at.isoformat(),
    }
    statistics = {"evaluated_expectations": control.checks, "successful_expectations": control.checks - bool(nulls)}
    rest = json.dumps({"success": nulls == 0, "suite_name": control.table, "statistics": statistics, "meta": meta})
    checks = ",".join(check(control, n, 0 if n else nulls) for n in range(control.checks))
    return f'{{"results":[{checks}],{rest[1:]}'


def runs(controls: list[Control], start: datetime, hours: int) -> Iterator[tuple[str, str]]:
    """Each run's file name and text, oldest first."""
    chance = random.Random(start.isoformat())
    for hour in range(hours):
        for place, control in enumerate(it for it in controls if hour % it.hours_apart == 0):
            at = start + timedelta(hours=hour, minutes=2, seconds=place)
            nulls = chance.randint(1, 9) if chance.random() < FAILING_RUNS else 0
            yield f"{at:%Y-%m-%d/%H}-{control.id}.json", result(control, at, nulls)


def write(out: Path, controls: list[Control], start: datetime, hours: int) -> None:
    """Writes `out/registry.csv`, and the results under `out/runs`."""
    out.mkdir(parents=True)
    (out / "registry.csv").write_text(registry(controls, start))
    for name, text in runs(controls, start, hours):
        path = out / "runs" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path, help="a folder that does not exist yet")
    parser.add_argument("--hours", type=int, default=QUARTER_HOURS, help="22 give 52,000 records; 221 give 520,000")
    parser.add_argument("--hourly", type=int, default=30, help="how many hourly controls")
    parser.add_argument("--daily", type=int, default=60, help="how many daily controls")
    parser.add_argument("--checks", type=int, default=78, help="in each hourly run")
    parser.add_argument("--start", type=datetime.fromisoformat, default=START, help="the first day, in UTC")
    args = parser.parse_args()
    write(args.out, company(args.hourly, args.daily, args.checks), args.start.replace(tzinfo=timezone.utc), args.hours)
