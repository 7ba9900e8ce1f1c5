"""Validates OpenLineage events, and each input's facets, against the schemas that they name.

usage: validate.py SCHEMAS EVENTS.json
"""

import json
import sys
from pathlib import Path

from jsonschema import Draft202012Validator, FormatChecker
from referencing import Registry, Resource

schemas = [json.loads(path.read_text()) for path in Path(sys.argv[1]).glob("*.json")]
registry = Registry().with_resources((schema["$id"], Resource.from_contents(schema)) for schema in schemas)


def validate(value: object, url: str) -> None:
    Draft202012Validator({"$ref": url}, registry=registry, format_checker=FormatChecker()).validate(value)


events = json.loads(Path(sys.argv[2]).read_text())
for event in events:
    validate(event, event["schemaURL"])
    assert event["inputs"]
    for dataset in event["inputs"]:
        for name in ("dataQualityAssertions", "dataQualityMetrics"):
            validate(dataset["inputFacets"][name], dataset["inputFacets"][name]["_schemaURL"])
print(len(events), "events")
