"""Runs the recipe's DAG in real Airflow: with good data, with bad data, and with good data but a wrong token."""

import os
import sys
from datetime import datetime, timezone
from pathlib import Path

sys.path.insert(0, os.path.abspath("airflow/dags"))
from controls import dag

states = []
for day, (driver, token) in enumerate([("'Zofia'", sys.argv[1]), ("null", sys.argv[1]), ("'Zofia'", "mistyped")], 1):
    Path("models/trips.sql").write_text(f"select {driver} as driver")
    os.environ["AIRFLOW_VAR_TICKMARK_TOKEN"] = token
    states.append(str(dag.test(logical_date=datetime(2026, 7, day, tzinfo=timezone.utc)).state))
Path("states").write_text(" ".join(states))
