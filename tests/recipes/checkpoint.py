"""Runs a real Great Expectations checkpoint with the recipe's action, once for each case named. Prints how each ended."""

import sys
from pathlib import Path
from typing import Literal

import great_expectations as gx
from great_expectations.checkpoint import ValidationAction
from tickmark_gx import SealWithTickmark, run_checkpoint


class Chat(ValidationAction):
    type: Literal["chat"] = "chat"

    def run(self, checkpoint_result, action_context=None):
        raise ConnectionError


Path("data").mkdir()
table = Path("data/trips.csv")
table.write_text("id,driver\n")
context = gx.get_context(mode="file", project_root_dir=".")
asset = context.data_sources.add_pandas_filesystem("files", base_directory=Path("data").resolve()).add_csv_asset("trips")
batch = asset.add_batch_definition_path("all", path="trips.csv")
rule = gx.expectations.ExpectColumnValuesToBeUnique(column="driver", meta={"control_id": "CTL-1"})
suite = context.suites.add(gx.ExpectationSuite("payments", expectations=[rule]))
validation = context.validation_definitions.add(gx.ValidationDefinition(name="trips", data=batch, suite=suite))

for slot, case in enumerate(sys.argv[1:], 1):
    table.write_text("id,driver\n1,Zofia\n2," + ("Zofia" if case == "fail" else "Ada"))
    if case == "no-table":
        table.unlink()
    flags = ["--for", f"2026-07-0{slot}T00:00:00Z", *(["--home", "nowhere"] if case == "no-home" else [])]
    actions = [SealWithTickmark(flags=flags), *([Chat(name="chat")] if case == "no-chat" else [])]
    context.checkpoints.add(gx.Checkpoint(name=case, validation_definitions=[validation], actions=actions))
    try:
        # From the store, as a job would load it.
        print(run_checkpoint(context.checkpoints.get(case)).success)
    except Exception as error:
        print(type(error).__name__)
        print(error, file=sys.stderr)
