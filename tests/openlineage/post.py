"""Posts one run with the real OpenLineage client, and then its ending again.

usage: post.py URL TOKEN gzip|plain
"""

import sys

import attr
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.facet_v2 import RunFacet, data_quality_assertions_dataset as quality, sql_job
from openlineage.client.transport.http import HttpConfig, HttpTransport
from openlineage.client.uuid import generate_new_uuid


@attr.define
class Envelope(RunFacet):
    job_id: str
    run_id: str
    timestamp_utc: str
    input_hash: str
    output_hash: str | None
    prompt_version: str | None = None


url, token, packing = sys.argv[1:]
settings = {"url": url, "auth": {"type": "api_key", "apiKey": token}} | ({"compression": "gzip"} if packing == "gzip" else {})
client = OpenLineageClient(transport=HttpTransport(HttpConfig.from_dict(settings)))
run_id, time = str(generate_new_uuid()), "2026-09-15T06:00:00Z"
assertions = quality.DataQualityAssertionsDatasetFacet([quality.Assertion("not_null", False, "fare"), quality.Assertion("unique", True)])

for state in (RunState.COMPLETE, RunState.START, RunState.COMPLETE):
    output_hash = "sha256:" + "b" * 64 if state == RunState.COMPLETE else None
    envelope = Envelope("refine", run_id, time, "sha256:" + "a" * 64, output_hash)
    client.emit(
        RunEvent(
            eventType=state,
            eventTime=time,
            run=Run(run_id, {"acme_auditEnvelope": envelope}),
            job=Job("etl", "refine", {"sql": sql_job.SQLJobFacet("select 'Zofia'")}),
            inputs=[InputDataset("warehouse", "bronze", inputFacets={"dataQualityAssertions": assertions})],
            outputs=[OutputDataset("warehouse", "silver")],
        )
    )
