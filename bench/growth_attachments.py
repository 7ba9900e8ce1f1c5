"""The memory that an attachment takes."""

import json
from pathlib import Path

from growth import Case
from measure import Home

RUN = {
    "tickmark": 1,
    "engine": "parity",
    "source": "ledger",
    "started_at": "2026-01-01T06:00:00Z",
    "checks": [{"name": "totals agree", "result": "fail", "control_id": "CTL-1"}],
}


def attachment(binary: Path, folder: Path, mib: int) -> dict[str, float]:
    home, run, table = Home(binary, folder / "home"), folder / "run.json", folder / "trips.csv"
    run.write_text(json.dumps(RUN))
    with table.open("wb") as file:
        for _ in range(mib):
            file.write(b"7,Tallinn,12.50\n" * 65_536)
    home.run("init", "--company", "Benchmark")
    which = ["--period", "2026-01", "--control", "CTL-1"]
    return {
        "emit, MB": home.run("emit", run, "--attach", table).peak_mb,
        "verify, MB": home.run("verify").peak_mb,
        "export, MB": home.run("bundle", "export", *which, "--output", folder / "all.zip").peak_mb,
    }


CASES = [Case("an attachment, by MiB", 20, attachment)]
