"""Writes each fuzz target's first inputs, mostly from the tests' samples, into FOLDER/TARGET/."""

import hashlib
import io
import json
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Larger inputs cost more time than they find.
MOST_BYTES = 48_000
KEY = "cde-1/ctl-1/year=2026/month=07/day=01/ev_2026070106000000_ctl-1_5f0c1e9ab3d47c20.json"
HOME = zipfile.ZipFile(ROOT / "tests/formats/1.zip")
BUNDLE = zipfile.ZipFile(io.BytesIO(HOME.read("bundle.zip")))

EXPORT = zipfile.ZipFile(io.BytesIO(zipfile.ZipFile(ROOT / "tests/formats/2.zip").read("export.zip")))
MATRIX = """Fictional Fares Ltd,,,,,,,,,
#,Risk,Control Ref,Control Activity,Key? (Y/N),Control Owner,Frequency,Effective date,Status,Assertions
1. Revenue,,,,,,,,,
1,Fares are lost.,REV-01,Trips are counted.,Y,Ann Ash (ann@example.org),Monthly (BD+5),31.01.2026,Active,"C, A"
2,,REV-02,Fares are recomputed.,N,"Ash, Ann",As needed,"March 1, 2026",Retired,
3,Fares are late.,REV-01,Trips are counted.,Y,ann@example.org,Monthly - WD5,31.01.2026,Active,"C, A"
Total,,2,,,,,,,
"""


def files(*globs: str) -> list[bytes]:
    return [path.read_bytes() for glob in globs for path in ROOT.glob(glob)]


def sealed(part: str) -> list[bytes]:
    return [HOME.read(name) for name in HOME.namelist() if part in name and name.endswith(".json")]


def sheet(rows: list[list[str]]) -> str:
    def cell(place: str, text: str) -> str:
        if text[0].isdigit():
            return f'<c r="{place}" s="1"><f>1</f><v>{text}</v></c>'
        return f'<c r="{place}" t="inlineStr"><is><t>{text}</t></is></c>'

    lines = ["".join(cell(f"{chr(65 + x)}{y}", text) for x, text in enumerate(row)) for y, row in enumerate(rows, 1)]
    merged = '<mergeCells count="1"><mergeCell ref="A1:A1"/></mergeCells>'
    return f"<worksheet><sheetData><row>{'</row><row>'.join(lines)}</row></sheetData>{merged}</worksheet>"


def small_bundle(method: int, is_large: bool) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as out:
        for name in ["bundle.json", "evidence/1/rules.json"]:
            with out.open(f"a/{name}", "w", force_zip64=is_large) as file:
                file.write(BUNDLE.read(name))
    return packed.getvalue()


def export(control: str) -> str:
    """One control of it, as two would be too large to change quickly."""
    contents = json.loads(EXPORT.read("bundle.json"))
    contents["controls"] = [it for it in contents["controls"] if it["control_id"] == control]
    texts = {name: EXPORT.read(name).decode() for name in EXPORT.namelist() if name.startswith(f"controls/{control}/")}
    proof = f"controls/{control}/proof.json"
    return json.dumps({**texts, "bundle.json": contents, proof: json.loads(texts[proof])})


def existing(stored: bytes) -> str:
    record = json.loads(stored)
    record["evidence_id"] = record["evidence_id"].rsplit("_", 1)[0]
    del record["signature"]["message"]
    return json.dumps(record)


def batch() -> str:
    heading = {"tickmark_changes": 1, "control_id": "CTL-1", "mask_key": None, "has_seq": True, "table": "FARES"}
    rows = [None, {"TRIP_ID": "1", "FARE": "2"}, {"TRIP_ID": "1", "FARE": None}, None]
    shared = {"table": "FARES", "time": "2026-07-01T06:00:00.000000Z", "transaction": "1", "user": None}
    changes = [
        {"before": rows[n], "after": rows[n + 1], "op": op, "row": n, "seq": f"{n:035}", **shared}
        for n, op in enumerate(["insert", "update", "delete"])
    ]
    return "\n".join(map(json.dumps, [heading, *changes]))


def access_logs() -> list[str]:
    record = {
        "eventTime": "2026-07-01T06:00:00Z",
        "eventSource": "s3.amazonaws.com",
        "eventName": "CopyObject",
        "userIdentity": {"arn": "arn:aws:sts::111122223333:assumed-role/analyst/a"},
        "requestParameters": {"bucketName": "evidence", "key": KEY, "x-amz-copy-source": "/evidence/a%3Db?x"},
        "resources": [{"type": "AWS::S3::Object", "ARN": f"arn:aws:s3:::evidence/{KEY}"}],
        "requestID": "1",
    }
    return [
        json.dumps({"Records": [record]}),
        f'79a5 evidence [01/Jul/2026:06:00:00 +0000] 192.0.2.3 - 1 REST.GET.OBJECT {KEY} "GET /?prefix=a HTTP/1.1" '
        '200 - 1 1 7 6 "-" "tool" -\n',
        "QUERY_ID,QUERY_TEXT,DATABASE_NAME,SCHEMA_NAME,USER_NAME,ERROR_CODE,START_TIME\n"
        "1,\"with a as (select $$x$$ /* c */ from identifier('audit.evidence_index')) -- d\n"
        'delete from ""AUDIT"".evidence_index",DW,AUDIT,A,2003,2026-07-01 06:00:00.000 -0700\n',
    ]


def seeds() -> dict[str, list[bytes | str]]:
    entries = [json.loads(entry) for entry in sealed("/entries/")]
    definitions = [json.loads(it["body"]) for it in entries if json.loads(it["leaf"])["kind"] == "definition"]
    open_ended = {**definitions[0], "effective_to": None, "exempt_dates": ["2026-07-03"], "grace_seconds": 60}
    proof = {"sample": json.loads(BUNDLE.read("sample.json")), "proof": json.loads(BUNDLE.read("proofs/1.json"))}
    check = {"name": "n", "result": "fail", "thresholds": {"min": 0}, "rows": [{"id": 7}]}
    columns = "control_id cde_id title owner frequency time_zone effective_from".split()
    return {
        "access": access_logs(),
        "batch": [batch()],
        "changes": files("tests/row_changes/samples/constructed.*", "tests/tables/*__ct.parquet"),
        "checkpoint": [HOME.read("kept"), HOME.read("key.pem")],
        "cosignature": files("fuzz/seeds/cosigned.json"),
        "entry": [*sealed("/entries/"), *(it[part] for it in entries for part in ["leaf", "body"]), *sealed("_manifests")],
        "envelope": [
            '{"a": [1, "}"], "audit": {"job_id": "j", "output_hash": null}}',
            '{\r\n\t"a": NaN\r\n}',
            "%YAML 1.2\n---\n# c\na: &x [1]\nb: |\n  t\n...\n",
            "---\ntitle: t\naudit:\n  job_id: j\n  output_hash:\n---\n# Text\n",
            "# Text\n",
        ],
        "existing": [existing(record) for record in sealed("/ev_")],
        "export": [export("CTL-1"), export("CTL-2")],
        "id_token": files("fuzz/seeds/id_token.json"),
        "list": [
            "Item\nCTL-1/2026-07-01T04:00:00Z\n",
            "No;Start\n1;31.07.2026 06:00\n",
            'sep=,\n"July 31, 2026 6:00 AM"\n2026-08-01T04:00:00Z\n'.encode("utf-16"),
        ],
        "manifest": [json.dumps(json.loads(it)) for it in files("tests/samples/dbt/1.12.8/*/manifest.json")],
        "matrix": [MATRIX, MATRIX.replace(",", ";").encode("utf-16")],
        "message": [
            "\x1b[31mError: can't parse \"x\" at postgres://u:p@host/db?password=s\n  DETAIL: Key (id)=(7) exists",
            "Traceback:\n  File 'a.py', line 1\nValueError: token = abc; Authorization: Bearer x",
        ],
        "names": [
            *"2026-Q3 2026-07-01..2026-09-30 2026-07-01T06:00:00.5+02:00 1h30m control/ctl-1 Europe/Warsaw".split(),
            *["every 15 minutes", "July 31, 2026", "31.07.26", 'a,"b"', KEY, KEY.split("/")[-1], "1.1." + "0" * 64],
        ],
        "proof": [json.dumps(proof)],
        "record": sealed("/ev_"),
        "registry": files("crates/tables/src/registry/tests/samples/*"),
        "results": [
            json.dumps({"tickmark": 1, "engine": "e", "source": "s", "checks": [check]}),
            *files(*(f"tests/samples/{glob}" for glob in ["[ago]*/**/*.json*", "soda/*/*.json", "dbt/*/*/[rs]*.json"])),
        ],
        "schedule": [
            json.dumps([open_ended, {**open_ended, "frequency": frequency, "time_zone": "America/Santiago"}])
            for frequency in ["every 7 hours", "weekdays", "weekly", "monthly", "quarterly", "per event"]
        ],
        "stamp": files("fuzz/seeds/stamp.tsr"),
        "table": [*files("tests/tables/[!b]*.parquet", "tests/tables/*.csv"), '{"id": 1, "a": [null]}\n{"id": "é"}\n'],
        "workbook": [
            sheet([columns, ["CTL-1", "CDE-1", "Fares", "a@example.org", "daily", "UTC", "46204"]]),
            sheet([["Start"], ["46204.25"]]),
        ],
        "zip": [small_bundle(zipfile.ZIP_STORED, False), small_bundle(zipfile.ZIP_DEFLATED, True)],
    }


if __name__ == "__main__":
    for target, inputs in seeds().items():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        for given in inputs:
            data = given.encode() if isinstance(given, str) else given
            if len(data) <= MOST_BYTES:
                (folder / hashlib.sha256(data).hexdigest()[:16]).write_bytes(data)
