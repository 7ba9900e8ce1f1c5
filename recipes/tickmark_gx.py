"""Seal each run of a Great Expectations 1.x checkpoint.

    action = SealWithTickmark(flags=["--server", "https://evidence.example.com"])
    checkpoint = context.checkpoints.add(gx.Checkpoint(name="fares", validation_definitions=[...], actions=[action]))
    result = run_checkpoint(checkpoint)

Import this module wherever the checkpoint is loaded: that is how Great Expectations learns the action's type.
"""

import json
import logging
import shlex
import subprocess
import tempfile
from datetime import datetime, timezone
from typing import Any, Literal

from great_expectations.checkpoint import ActionContext, Checkpoint, CheckpointResult, ValidationAction
from great_expectations.compatibility.pydantic import PrivateAttr


class NotSealed(RuntimeError):
    """The run is not in the archive."""


class SealWithTickmark(ValidationAction):
    """Seals every validation of the checkpoint, passed or failed. `flags` go to `tickmark emit`."""

    type: Literal["seal_with_tickmark"] = "seal_with_tickmark"
    name: str = "Seal with Tickmark"
    flags: list[str] = []
    _sealed: int = PrivateAttr(default=0)

    def run(self, checkpoint_result: CheckpointResult, action_context: ActionContext | None = None) -> dict[str, Any]:
        # Results give no end, and a long run's failure must not be taken for a back-fill.
        ended = ["--ended-at", datetime.now(timezone.utc).isoformat()]
        results = json.dumps([it.to_json_dict() for it in checkpoint_result.run_results.values()])
        try:
            report = self.emit("-", *ended, stdin=results)
        except NotSealed as error:
            # The results may be nowhere else.
            with tempfile.NamedTemporaryFile("w", prefix="unsealed-", suffix=".json", dir=".", delete=False) as kept:
                kept.write(results)
            again = shlex.join(["tickmark", "emit", kept.name, *ended, *self.flags])
            raise NotSealed(f"{error}\nMend that, then run: {again}") from None
        self._sealed += 1
        return report

    def emit(self, *what: str, stdin: str = "") -> dict[str, Any]:
        command = ["tickmark", "emit", *what, "--json", *self.flags]
        try:
            done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", check=False)
        except OSError as error:
            raise NotSealed(f"The run was not sealed: cannot start tickmark: {error}") from None
        if done.returncode != 0:
            raise NotSealed(f"The run was not sealed: {done.stderr.strip()}")
        report = json.loads(done.stdout)
        for warning in report["warnings"]:
            logging.getLogger(__name__).warning(warning)
        return report


def run_checkpoint(checkpoint: Checkpoint, **arguments: Any) -> CheckpointResult:
    """`checkpoint.run`, which also seals a crash: no action runs when, say, the table cannot be read."""
    action = next((it for it in checkpoint.actions if isinstance(it, SealWithTickmark)), None)
    if action is None:
        raise NotSealed(f"The checkpoint {checkpoint.name} has no SealWithTickmark among its actions")
    started, sealed_before = datetime.now(timezone.utc).isoformat(), action._sealed
    try:
        return checkpoint.run(**arguments)
    except NotSealed:
        raise
    except Exception as error:
        # If a later action broke, the results are sealed already.
        if action._sealed == sealed_before:
            for suite in sorted({it.suite.name for it in checkpoint.validation_definitions}):
                source = [] if "--source" in action.flags else ["--source", suite]
                # Only the type, as a database's message may quote a row.
                crash = f"The checkpoint raised {type(error).__name__}"
                action.emit("--error", crash, "--engine", "great_expectations", "--at", started, *source)
        raise
