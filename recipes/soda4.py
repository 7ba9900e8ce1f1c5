#!/usr/bin/env python3
"""Verify a Soda 4 contract, and write the results to a file for `tickmark emit`.

    python soda4.py --data-source warehouse.yml --contract contract.yml --output results.json
    tickmark emit results.json

Soda 4 writes no results file. This writes the payload that `--publish` would post, and sends nothing anywhere. It adds
`sodaCoreVersion` and, when no check gave a result, the contract's `controlIds`.

The exit status is 0 whenever the file tells what happened: failed checks and crashes are evidence too.
"""

import argparse
import json
import os
import traceback
from collections.abc import Iterator
from datetime import datetime, timezone
from importlib import metadata
from pathlib import Path
from typing import Any

Payload = dict[str, Any]


def verify(args: argparse.Namespace) -> Payload:
    # Imported here, so that a broken installation is reported like any other crash.
    from soda_core.common import soda_cloud
    from soda_core.contracts import verify_contract_locally

    session = verify_contract_locally(
        data_source_file_path=args.data_source,
        contract_file_path=args.contract,
        variables=dict(args.set),
        publish=False,
    )
    results = session.contract_verification_results
    if not any(result.check_results for result in results):
        raise RuntimeError(session.get_errors_str() or "The contract has no checks")
    # Soda has no public way to serialize results, and its private one was renamed after 4.0.
    if hasattr(soda_cloud, "_build_check_collection_results_json_dict"):
        payload = soda_cloud._build_check_collection_results_json_dict(results)
    else:
        payload = soda_cloud._build_contract_result_json_dict(results[0])
    payload["hasErrors"] = bool(payload.get("hasErrors") or session.has_errors)
    return payload


def control_ids(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        if "control_id" in node:
            yield str(node["control_id"])
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from control_ids(child)


def read_contract(path: str) -> Payload:
    try:
        from ruamel.yaml import YAML

        return dict(YAML(typ="safe").load(Path(path)))
    except Exception:  # Soda reports what is wrong with it.
        return {}


def write(payload: Payload, path: Path) -> None:
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(json.dumps(payload), encoding="utf-8")
    partial.replace(path)


def now() -> str:
    return datetime.now(timezone.utc).isoformat()


def variable(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-source", required=True, help="Soda's data source file")
    parser.add_argument("--contract", required=True, help="the contract to verify")
    parser.add_argument("--output", required=True, type=Path, help="the file to write")
    parser.add_argument("--set", action="append", default=[], type=variable, metavar="NAME=VALUE", help="a variable")
    args = parser.parse_args()
    os.environ.setdefault("SODA_CORE_TELEMETRY_ENABLED", "false")

    contract = read_contract(args.contract)
    # As the contract spells it, variables too, so that a crash and a result have the same source.
    run: Payload = {"definitionName": str(contract.get("dataset") or Path(args.contract).stem)}
    started = now()

    def crash(message: str) -> Payload:
        return {
            **run,
            "scanStartTimestamp": started,
            "hasErrors": True,
            "controlIds": sorted(set(control_ids(contract))),
            "logs": [{"level": "error", "message": message}],
        }

    # Written first: a process that is killed must not leave the last run's pass behind.
    write(crash("The verification was interrupted before it finished"), args.output)
    try:
        run["sodaCoreVersion"] = metadata.version("soda-core")
        # Soda's own start is in whole seconds, which could give two runs one id.
        write({**verify(args), **run, "scanStartTimestamp": started, "scanEndTimestamp": now()}, args.output)
    except Exception as error:
        traceback.print_exc()
        write(crash(f"{type(error).__name__}: {error}"), args.output)


if __name__ == "__main__":
    main()
