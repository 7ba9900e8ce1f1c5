"""An Airflow 3 DAG that runs a dbt project's tests every hour and seals each run. Copy it, and edit the capitals.

Workers need `tickmark` and `run-and-seal.sh` on their PATH. Airflow's variable `tickmark_server` holds the server's
address, and `tickmark_token` an emitter's token, which Airflow masks in logs because of that name.
"""

from datetime import datetime, timezone

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

FOLDER = "/opt/dbt/payments"
RESULTS = "target/run_results.json"
SOURCE = "payments"
COMMAND = "dbt build"

with DAG(
    "payments_controls",
    schedule="@hourly",
    start_date=datetime(2026, 1, 1, tzinfo=timezone.utc),
    catchup=False,
    # Runs share one results file.
    max_active_runs=1,
) as dag:
    BashOperator(
        task_id="check_and_seal",
        cwd=FOLDER,
        bash_command=(
            f'run-and-seal.sh {RESULTS} {SOURCE} --server "$SERVER" --for "$SLOT" --runner "$RUNNER" -- {COMMAND}'
        ),
        env={
            "SERVER": "{{ var.value.tickmark_server }}",
            "TICKMARK_TOKEN": "{{ var.value.tickmark_token }}",
            # A run that is queued, retried or cleared still fills the slot that it was scheduled for.
            "SLOT": "{{ (dag_run.logical_date or dag_run.run_after).isoformat() }}",
            "RUNNER": "airflow/{{ dag.dag_id }}",
        },
        append_env=True,
        # By default the status 99 would skip the task instead of failing it.
        skip_on_exit_code=None,
    )
