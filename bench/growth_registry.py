"""A run and an import by the number of controls, and a run by the length of the catalog."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

import generate
from growth import Case
from measure import Home
from serving import EMITTER, served

RUNS = 15
CONTROL = generate.Control("CTL-H-001", 1, 78)


def started(binary: Path, folder: Path, controls: int) -> tuple[Home, Path]:
    home, registry = Home(binary, folder / "home"), folder / "registry.csv"
    home.run("init", "--company", "Benchmark")
    registry.write_text(generate.registry(generate.company(controls, 0), generate.START))
    return home, registry


def spent(home: Home, *args: object) -> dict[str, float]:
    """The shell that waited for the command inherits its counts."""
    script = '"$@" >/dev/null 2>&1 && grep rchar /proc/$$/io'
    start = time.perf_counter()
    said = subprocess.check_output(["sh", "-c", script, "sh", home.binary, *map(str, args), "--home", home.path])
    return {"seconds": time.perf_counter() - start, "bytes read": int(said.split()[1])}


def median_run(seal: Callable[[str], dict[str, float]]) -> dict[str, float]:
    costs = [seal(generate.result(CONTROL, generate.START + timedelta(hours=hour))) for hour in range(RUNS)]
    return {name: statistics.median(it[name] for it in costs) for name in costs[0]}


def emitted(home: Home) -> dict[str, float]:
    def seal(text: str) -> dict[str, float]:
        file = home.path / "result.json"
        file.write_text(text)
        return spent(home, "emit", file)

    return median_run(seal)


def registered(binary: Path, folder: Path, controls: int) -> Home:
    home, registry = started(binary, folder, controls)
    home.run("controls", "import", registry)
    home.run("checkpoint")
    return home


def importing(binary: Path, folder: Path, controls: int) -> dict[str, float]:
    home, registry = started(binary, folder, controls)
    costs = spent(home, "controls", "import", registry)
    return {f"{name} for each control": cost / controls for name, cost in costs.items()}


def posting(binary: Path, folder: Path, controls: int) -> dict[str, float]:
    with served(registered(binary, folder, controls), EMITTER) as server:

        def seal(text: str) -> dict[str, float]:
            start = time.perf_counter()
            assert json.loads(server.fetch("/api/v1/runs", text.encode()))["runs"][0]["new"]
            return {"seconds": time.perf_counter() - start}

        return median_run(seal)


def after_heads(binary: Path, folder: Path, heads: int) -> dict[str, float]:
    home = registered(binary, folder, 1)
    for _ in range(heads):
        home.run("checkpoint")
    return emitted(home)


CASES = [
    Case("controls import, by controls", 100, importing),
    Case("a run in a new process, by controls", 100, lambda *given: emitted(registered(*given))),
    Case("a posted run, by controls", 100, posting),
    Case("a run in a new process, by the catalog's heads", 60, after_heads),
]
