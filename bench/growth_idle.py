"""An idle server and a search, by controls, in S3's requests; and the owner's Home, by a control's runs.

Needs boto3 and MinIO: after `scripts/test install`, run it with .tools/services/bin/python.
"""

import re
import statistics
import time
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

import generate
import slow_bucket
from growth import Case
from measure import Home
from serving import served

OWNER = ("token", "create", "--subject", "data@example.org", "--role", "owner")
#: Two sinks with nothing to deliver, and no address to deliver it to.
SINKS = '\n[sinks]\nevery_seconds = 1\nslack.webhook_env = "UNSET_HOOK"\npagerduty.routing_key_env = "UNSET_KEY"\n'


def requests(proxy: slow_bucket.Proxy) -> int:
    return int(re.findall(r"\d+", proxy.take_counts())[0])


def registered(binary: Path, folder: Path, controls: list[generate.Control], start: datetime) -> Home:
    home = Home(binary, folder / "home")
    home.run("init", "--company", "Benchmark")
    (folder / "registry.csv").write_text(generate.registry(controls, start))
    home.run("controls", "import", folder / "registry.csv")
    return home


def idle_and_search(binary: Path, folder: Path, controls: int) -> dict[str, float]:
    home = registered(binary, folder, generate.company(0, controls), datetime.now(timezone.utc))
    with slow_bucket.started() as proxy:
        archive = home.path / "archive"
        proxy.upload("evidence", archive, (it for it in archive.rglob("*") if it.is_file()))
        with open(home.path / "tickmark.toml", "a") as settings:
            settings.write(f'\n[archive]\nurl = "s3://evidence"\n{SINKS}')
        with served(home) as server:
            server.fetch("/api/v1/evidence")
            time.sleep(3)
            requests(proxy)
            time.sleep(4)
            idle, searches = requests(proxy) / 4, []
            for _ in range(5):
                server.fetch("/api/v1/evidence")
                searches.append(requests(proxy))
    return {"requests in an idle beat": idle, "requests of a search": min(searches)}


def owners_home(binary: Path, folder: Path, runs: int) -> dict[str, float]:
    control, now = generate.Control("CTL-H-001", 1, 1), datetime.now(timezone.utc).replace(microsecond=0)
    start = now.replace(minute=0, second=0) - timedelta(hours=runs)
    home = registered(binary, folder, [control], start)
    for hour in range(runs):
        # One failure at either size, so that the page is as long.
        (folder / "run.json").write_text(generate.result(control, start + timedelta(hours=hour), int(hour == 5)))
        home.run("emit", folder / "run.json")
    with served(home) as server:
        owner = replace(server, token=home.run(*OWNER).output.strip())

        def load() -> float:
            began = time.perf_counter()
            owner.fetch("/")
            return 1000 * (time.perf_counter() - began)

        def after_a_run(n: int) -> float:
            (folder / "run.json").write_text(generate.result(control, now + timedelta(seconds=n)))
            home.run("emit", folder / "run.json")
            return load()

        first, again = load(), statistics.median(load() for _ in range(9))
        return {"ms at first": first, "ms again": again, "ms after a run": statistics.median(map(after_a_run, range(9)))}


CASES = [Case("An idle server and a search, by controls", 9, idle_and_search), Case("Home, by runs", 85, owners_home)]
