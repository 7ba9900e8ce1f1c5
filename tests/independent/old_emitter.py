"""An emitter such as a company wrote before it had Tickmark. It shares no code with Tickmark.

    old_emitter.py embedded FOLDER
    old_emitter.py services S3 KMS SNOWFLAKE BUCKET NAME

It writes two checks a day for two controls, on 1 to 6 January 2026, and prints what an operator would know of it as
JSON. The key behind the alias changes every night, and with it the way in which the signed text is made.
"""

import hashlib
import hmac
import json
import secrets
import sqlite3
import sys
import urllib.request
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

Json = dict[str, Any]
CONTROLS = ["CTL-A", "CTL_B"]
WAYS = [(serialization, hashed) for serialization in ("python", "python-compact", "rfc8785") for hashed in (False, True)]
TABLE = """CREATE TABLE {} (evidence_id VARCHAR, control_id VARCHAR, cde_id VARCHAR, timestamp_utc TIMESTAMP_NTZ,
    s3_key VARCHAR, evidence_sha256 VARCHAR, retention_expires TIMESTAMP_NTZ, signed_by VARCHAR, result VARCHAR)"""
INSERT = "INSERT INTO {} VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
# What RFC 8785 and Python write differently, and then what only Python can write.
AWKWARD = {"city": 'Zürich "😀"\x7f\n', "whole": 3.0, "\ue000": 1, "😀": 2, "share": 0.25, "none": None}
PYTHON_ONLY = {"floats": [1e-05, 1e16, 2**-25, -0.0], "big": 2**70 + 1, "nan": float("nan"), "bins": {2: 1, 10: 0}}


def rfc8785(value: Any) -> str:
    """Enough of it for the values above."""
    if isinstance(value, dict):
        names = sorted(value, key=lambda name: name.encode("utf-16-be"))
        return "{" + ",".join(f"{rfc8785(name)}:{rfc8785(value[name])}" for name in names) + "}"
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value, ensure_ascii=False)


def message(record: Json, serialization: str, hashed: bool) -> bytes:
    separators = (",", ":") if serialization == "python-compact" else None
    text = rfc8785(record) if serialization == "rfc8785" else json.dumps(record, sort_keys=True, separators=separators)
    return hashlib.sha256(text.encode()).digest() if hashed else text.encode()


class Embedded:
    """A folder, key files and SQLite."""

    alias = "alias/evidence"

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder).resolve()
        self.folder.mkdir(parents=True)
        self.index = sqlite3.connect(self.folder / "index.db", isolation_level=None)
        self.index.execute(TABLE.format("evidence_index"))
        self.facts = {"settings": f"[existing]\narchive = '{self.folder}/bucket'\nsqlite = '{self.folder}/index.db'\n"}

    def rotate(self, day: int) -> Json:
        self.secret, file = secrets.token_bytes(32), self.folder / f"{day}.key"
        file.write_text(self.secret.hex())
        return {"key_file": str(file)}

    def mac(self, text: bytes) -> bytes:
        return hmac.digest(self.secret, text, "sha256")

    def put(self, key: str, stored: bytes, row: list[str]) -> None:
        path = self.folder / "bucket" / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(stored)
        self.index.execute(INSERT.format("evidence_index"), row)


class Services:
    """The bucket exists already. The alias and the database are both called NAME."""

    def __init__(self, s3: str, kms: str, snowflake: str, bucket: str, name: str) -> None:
        import boto3
        from cryptography.hazmat.primitives.asymmetric import rsa
        from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

        self.s3, self.kms = boto3.client("s3", endpoint_url=s3), boto3.client("kms", endpoint_url=kms)
        self.snowflake, self.bucket, self.alias = snowflake, bucket, f"alias/{name}"
        self.table = f"{name}.audit.old_index"
        for statement in f"CREATE DATABASE {name}", f"CREATE SCHEMA {name}.audit", TABLE.format(self.table):
            self.sql(statement, [])
        actions = ["s3:GetObject", "s3:GetObjectVersion", "s3:ListBucket", "s3:ListBucketVersions"]
        allowed = {"Effect": "Allow", "Action": actions, "Resource": [f"arn:aws:s3:::{bucket}", f"arn:aws:s3:::{bucket}/*"]}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [allowed]})
        role = {"RoleArn": "arn:aws:iam::111122223333:role/reader", "RoleSessionName": "reader", "Policy": policy}
        given = boto3.client("sts", endpoint_url=s3).assume_role(**role)["Credentials"]
        names = {"ACCESS_KEY_ID": "AccessKeyId", "SECRET_ACCESS_KEY": "SecretAccessKey", "SESSION_TOKEN": "SessionToken"}
        self.facts = {"read_only": {f"AWS_{variable}": given[member] for variable, member in names.items()}}
        key = rsa.generate_private_key(65537, 2048).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        self.facts["private_key"] = key.decode()

    def sql(self, statement: str, values: list[str]) -> None:
        bindings = {str(n): {"type": "TEXT", "value": value} for n, value in enumerate(values, 1)}
        body = json.dumps({"statement": statement, "bindings": bindings}).encode()
        headers = {"Content-Type": "application/json", "Authorization": "Bearer none"}
        urllib.request.urlopen(urllib.request.Request(f"{self.snowflake}/api/v2/statements", body, headers)).close()

    def rotate(self, day: int) -> Json:
        key = self.kms.create_key(KeySpec="HMAC_256", KeyUsage="GENERATE_VERIFY_MAC")["KeyMetadata"]
        (self.kms.create_alias if day == 1 else self.kms.update_alias)(AliasName=self.alias, TargetKeyId=key["KeyId"])
        return {"key": key["Arn"]}

    def mac(self, text: bytes) -> bytes:
        return self.kms.generate_mac(KeyId=self.alias, Message=text, MacAlgorithm="HMAC_SHA_256")["Mac"]

    def put(self, key: str, stored: bytes, row: list[str]) -> None:
        self.s3.put_object(Bucket=self.bucket, Key=key, Body=stored)
        self.sql(INSERT.format(self.table), row)


def check(control: str, at: datetime, column: str, observed: Json) -> Json:
    """The second check of 3 January fails. Every night has the same run id."""
    return {
        "evidence_version": "1.0",
        "evidence_id": f"ev_{at:%Y%m%d%H%M%S}00_{control.lower()}",
        "timestamp_utc": at.isoformat(),
        "control_id": control,
        "cde_id": "CDE-1",
        "engine": {"tool": "great_expectations", "version": "0.18.22", "run_id": "nightly"},
        "input_state": {"dataset_fqn": f"marts.of_{control.lower()}", "snapshot_at": f"{at:%Y-%m-%d}T05:59:00Z"},
        "rule": {"rule_id": "expect_column_values_to_be_between", "thresholds": {"column": column, "min": 0, "max": None}},
        "result": "fail" if (at.day, column) == (3, "tip") else "pass",
        "observed_values": observed,
        "exception": None,
    }


def main() -> None:
    company = {"embedded": Embedded, "services": Services}[sys.argv[1]](*sys.argv[2:])
    keys = ""
    for day, (serialization, hashed) in enumerate(WAYS, 1):
        start = datetime(2026, 1, day, 6, 0, 0, 123456, timezone.utc)
        dates = {"from": f"{start:%Y-%m-%d}", "to": f"{start:%Y-%m-%d}"}
        key = {"alias": company.alias, **company.rotate(day), **dates, "serialization": serialization, "hashed": hashed}
        keys += "[[existing.keys]]\n" + "".join(f"{name} = {json.dumps(value)}\n" for name, value in key.items())
        observed = AWKWARD if serialization == "rfc8785" else AWKWARD | PYTHON_ONLY
        for control in CONTROLS:
            for seconds, column in (0, "fare"), (7, "tip"):
                at = start + timedelta(seconds=seconds)
                record = check(control, at, column, observed)
                mac = company.mac(message(record, serialization, hashed)).hex()
                record["signature"] = {"algorithm": "HMAC-SHA256", "key_id": company.alias, "value": mac}
                stored, name = json.dumps(record, indent=2).encode(), record["evidence_id"]
                path = f"cde-1/{control.lower()}/{at:year=%Y/month=%m/day=%d}/{name}.json"
                time, digest = f"{at:%Y-%m-%d %H:%M:%S}", hashlib.sha256(stored).hexdigest()
                row = [name, control, "CDE-1", time, path, digest, "2033-01-31 00:00:00", company.alias, record["result"]]
                company.put(path, stored, row)
    print(json.dumps({**company.facts, "keys": keys}))


if __name__ == "__main__":
    main()
