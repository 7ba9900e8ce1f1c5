"""The report and My trail as other people's events grow, and a worksheet as other teams' samples do."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import generate
import measure
from growth import Case
from serving import Server, served

CLIENTS = 32
TEAMS = 10


def cost(server: Server, name: str, path: str) -> dict[str, float]:
    """The quickest of nine. The pause keeps a request from waiting for the trail's next batch."""
    seconds = []
    for _ in range(9):
        time.sleep(0.025)
        start = time.perf_counter()
        answer = server.fetch(path)
        seconds.append(time.perf_counter() - start)
    return {f"{name}, seconds": round(min(seconds), 4), f"{name}, bytes": len(answer)}


def person(server: Server, home: measure.Home, subject: str, role: str) -> Server:
    return replace(server, token=home.run("token", "create", "--subject", subject, "--role", role).output.strip())


def trails(binary: Path, folder: Path, events: int) -> dict[str, float]:
    home = measure.Home(binary, folder / "home")
    home.run("init", "--company", "Benchmark")
    with served(home) as auditor, ThreadPoolExecutor(CLIENTS) as pool:
        committee = person(auditor, home, "member@example.org", "committee")
        other = person(auditor, home, "other@other.example", "auditor")
        callers = (other if n % (events // 100) else auditor for n in range(events))
        list(pool.map(lambda it: it.fetch("/api/v1/controls"), callers))
        checkpoint = json.loads(auditor.fetch("/api/v1/trail"))["checkpoint_id"]
        past = f"?period=2025-Q1&checkpoint={checkpoint}"
        return {
            **cost(committee, "report", f"/report{past}"),
            **cost(committee, "its proof", f"/api/v1/access/proof{past}"),
            **cost(auditor, "My trail", f"/trail?checkpoint={checkpoint}"),
            **cost(auditor, "My trail's proof", f"/api/v1/trail/proof?checkpoint={checkpoint}"),
        }


def worksheet(binary: Path, folder: Path, samples: int) -> dict[str, float]:
    control = generate.company()[0]
    home = measure.filled(binary, folder, [control], 48)
    path = f"/api/v1/controls/{control.id}/samples"

    def draw(server: Server, seed: int) -> str:
        order = {"period": "2025-01-01..2025-01-02", "seed": f"seed {seed}", "size": 2}
        return json.loads(server.fetch(path, json.dumps(order).encode()))["id"]

    with served(home) as auditor, ThreadPoolExecutor(TEAMS) as pool:
        teams = [person(auditor, home, f"lead@firm-{n}.example", "auditor") for n in range(TEAMS)]
        hers = draw(auditor, 0)
        list(pool.map(lambda n: draw(teams[n % TEAMS], n), range(samples)))
        return {**cost(auditor, "worksheet", f"/samples/{hers}"), **cost(auditor, "her samples", path)}


CASES = [
    Case("a past quarter's report and My trail, by other people's events", 1000, trails),
    Case("a worksheet, by other teams' samples", 60, worksheet),
]
