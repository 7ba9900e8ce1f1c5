"""Validates every object of an archive, and any answers of the API, against schemas/. Prints the schemas that it used.

    validate.py ARCHIVE [ANSWER]...

The schemas allow members that a later release adds. Here they do not, so that none goes undocumented.
"""

import json
import sys
from functools import cache
from pathlib import Path
from zipfile import ZipFile

from jsonschema import Draft202012Validator
from referencing import Registry, Resource


def closed(schema):
    return {**schema, "additionalProperties": False} if "properties" in schema else schema


registry, used = Registry(), set()
for path in (Path(__file__).parents[2] / "schemas").glob("*.schema.json"):
    schema = json.loads(path.read_bytes(), object_hook=closed)
    Draft202012Validator.check_schema(schema)
    registry = registry.with_resource(path.name, Resource.from_contents(schema))


@cache
def validator(name):
    file, _, kind = name.partition("/")
    reference = f"{file}.schema.json" + (kind and f"#/$defs/{kind}")
    return Draft202012Validator({"$ref": reference}, registry=registry.crawl())


def validate(name, text):
    value = json.loads(text)
    validator(name).validate(value)
    used.add(name)
    return value


def validate_parts(entry):
    kind = validate("leaf", entry["leaf"])["kind"]
    body = validate(f"body/{kind}", entry["body"])
    if kind == "access" and body["action"] == "draw":
        validate("sample", entry["item"]["body"])
    if kind == "sign_off":
        validate("statement", body["statement"]["body"])
    if kind == "run":
        validate("rules", (archive / body["rules"]["key"]).read_bytes())


archive = Path(sys.argv[1])
for path in archive.parent.glob("*.zip"):
    contents = ZipFile(path).read("bundle.json")
    validate("export" if json.loads(contents)["tickmark_bundle"] == 2 else "bundle", contents)
for path in archive.glob("_logs/**/starts/*"):
    validate("tile", path.read_bytes())
for name, pattern in {
    "entry": "_logs/**/entries/*",
    "tile": "_logs/**/tiles/*",
    "checkpoint": "_logs/**/checkpoints/*/*",
    "trail-batch": "_trail/*/*/*",
    "heads": "_heads/*",
    "direct": "_direct/*/*",
    "manifest": "_manifests/*/*/*",
    "record": "*/*/year=*/month=*/day=*/*",
}.items():
    for path in archive.glob(pattern):
        value = validate(name, path.read_bytes())
        for entry in [value] if name == "entry" else value["entries"] if name == "trail-batch" else []:
            validate_parts(entry)
for path in sys.argv[2:]:
    text = Path(path).read_bytes()
    members = json.loads(text)
    validate("population" if "items" in members else "population-proof" if "log" in members else "run-proof", text)
print("\n".join(sorted(used)))
