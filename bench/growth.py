#!/usr/bin/env python3
"""Measures what should not grow, at n and at ten times n, and prints the ratio. It should stay within 1.5.

Each bench/growth_NAME.py has `CASES`, a list of `Case`. A case's function takes the binary, an empty folder and a size.
It fills a home of that size and returns its costs by name, such as `{"seconds": 0.02, "GET": 14}`.
"""

import importlib
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from measure import arguments


@dataclass(frozen=True)
class Case:
    #: What is measured, and of what there are ten times as many: "a search, by controls".
    title: str
    n: int
    costs: Callable[[Path, Path, int], dict[str, float]]


def report(case: Case, binary: Path, work: Path) -> None:
    def costs(size: int) -> dict[str, float]:
        with tempfile.TemporaryDirectory(dir=work) as folder:
            return case.costs(binary, Path(folder), size)

    few, many = costs(case.n), costs(10 * case.n)
    print(f"{case.title}, at {case.n} and {10 * case.n}")
    for name, cost in few.items():
        ratio = f"{many[name] / cost:.2f}" if cost else "none"
        print(f"  {name}: {cost:g} and {many[name]:g}, ratio {ratio}", flush=True)


if __name__ == "__main__":
    names = sorted(file.stem.removeprefix("growth_") for file in Path(__file__).parent.glob("growth_*.py"))
    parser = arguments(__doc__)
    parser.add_argument("--only", action="append", choices=names, help="the cases of one file; may be repeated")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    for name in args.only or names:
        for case in importlib.import_module(f"growth_{name}").CASES:
            report(case, args.binary.resolve(), args.work.resolve())
