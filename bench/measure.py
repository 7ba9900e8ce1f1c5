"""What the benchmarks share: their arguments, a home to measure in, and timing a command."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import generate

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Timed:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} s of CPU), peak {self.peak_mb:.0f} MB"


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path, help="a folder for the benchmark's files, on the disk to be measured")
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/tickmark")
    return parser


def timed(*command: object, env: dict[str, str] | None = None) -> Timed:
    """Runs a command to its end. A failure ends the benchmark: the time of a refusal is no figure."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(map(str, command), stdout=output, stderr=errors, env={**os.environ, **(env or {})})
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if child.returncode != 0:
            said = (output.read() + errors.read())[-2000:]
            sys.exit(f"{' '.join(map(str, command))} exited with {child.returncode}:\n{said}")
        return Timed(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, output.read())


@dataclass(frozen=True)
class Home:
    binary: Path
    path: Path
    env: dict[str, str] | None = None

    def run(self, *args: object) -> Timed:
        return timed(self.binary, *args, "--home", self.path, env=self.env)


def filled(
    binary: Path, folder: Path, controls: list[generate.Control], hours: int, start: datetime = generate.START
) -> Home:
    """A home under `folder` that holds the controls' runs. One that an earlier call finished is used again."""
    home, done = Home(binary, folder / "home"), folder / "filled"
    if not done.exists():
        generate.write(folder / "input", controls, start, hours)
        home.run("init", "--company", "Benchmark")
        home.run("controls", "import", folder / "input/registry.csv")
        print(f"Sealed {folder.name} in {home.run('emit', folder / 'input/runs')}", flush=True)
        done.touch()
    return home


@contextmanager
def witness(home: Home) -> Iterator[None]:
    """A real one cosigns the home's checkpoints meanwhile."""
    command = [sys.executable, ROOT / "tests/witness/start.py", "witness.example"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as launcher:
        started, log = json.loads(launcher.stdout.readline()), json.loads(home.run("witness", "log", "--json").output)
        print("register", log["origin"], log["key"], file=launcher.stdin, flush=True)
        launcher.stdout.readline()
        home.run("witness", "add", started["url"], "--key", started["key"])
        yield


def quarter(args: argparse.Namespace, times: int = 1) -> Home:
    """With the heads that a back-fill lacks, and each proof of a real quarter opens: daily, or for a witness hourly."""
    controls, hours = generate.company(30 * times, 60 * times, args.checks), generate.QUARTER_HOURS
    name = f"{hours}-{times}x-{args.checks}{'-witnessed' * args.witnessed}".removesuffix("-1x-78")
    home, done = filled(args.binary, args.work / name, controls, hours), args.work / name / "heads"
    if not done.exists():
        with witness(home) if args.witnessed else nullcontext():
            for _ in range(hours if args.witnessed else hours // 24):
                home.run("checkpoint")
        done.touch()
    return home
