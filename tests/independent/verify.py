"""A verifier that follows docs/format.md and shares no code with Tickmark. Its comments number the steps there.

    verify.py ARCHIVE KEY.pem [--against CHECKPOINT]... [--secrets FOLDER]

It prints one line for each finding. Exit status: 0 intact, 1 findings, 2 could not be checked.
"""

import argparse
import base64
import hashlib
import hmac
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict, namedtuple
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from pathlib import Path

ZERO = bytes(32)
UNDATED = {"settings", "keys", "log", "heads", "explanation", "verification", "definition", "delegation"}
UNDATED |= {"stamp", "witnesses", "cosigned", "refusal", "credential", "redemption", "revocation", "sign_out"}
UNDATED |= {"engagement", "approval", "addition", "addition_approval", "withdrawal", "binding", "unbinding"}
UNDATED |= {"partial_verification"}

Note = namedtuple("Note", "origin size root text signatures")
findings, unchecked = [], []


class Unchecked(Exception):
    pass


# Their records are checked like any other, and not counted.
BUILT_IN = {"TICKMARK-INTEGRITY", "TICKMARK-POSTURE", "TICKMARK-LOCKS", "TICKMARK-ALL-LOCKS"}


def require(condition, otherwise):
    if not condition:
        raise ValueError(otherwise)


@contextmanager
def checking(subject):
    try:
        yield
    except (Unchecked, PermissionError) as error:
        unchecked.append(f"{subject}: could not be checked: {error}")
    except (ValueError, LookupError, TypeError, AttributeError, OSError) as error:
        findings.append(f"{subject}: {error}")


def H(*parts):
    return hashlib.sha256(b"".join(p.encode() if isinstance(p, str) else p for p in parts)).digest()


def root_of(hashes):
    if len(hashes) < 2:
        return hashes[0] if hashes else H("")
    k = 1 << (len(hashes) - 1).bit_length() - 1
    return H(b"\1", root_of(hashes[:k]), root_of(hashes[k:]))


def heads_root(logs, depth=0):
    if not logs:
        return ZERO
    if depth == 64:
        require(len(logs) == 1, "two logs share a place")
        return H(b"\0", bytes.fromhex(logs[0]["salt"]), "{log}\n{size}\n{root}\n".format(**logs[0]))
    sides = [[it for it in logs if H(it["log"])[depth // 8] >> 7 - depth % 8 & 1 == side] for side in (0, 1)]
    return H(b"\1", *(heads_root(side, depth + 1) for side in sides))


def is_valid(key, signature, text):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "key").write_bytes(base64.b64decode(key))
        Path(folder, "signature").write_bytes(signature)
        command = "openssl dgst -sha256 -keyform DER -verify key -signature signature".split()
        return subprocess.run(command, input=text.encode(), cwd=folder, capture_output=True).returncode == 0


def parse_note(note):
    text, lines = note.split("\n\n", 1)
    origin, size, root = text.split("\n")[:3]
    require(re.fullmatch("0|[1-9][0-9]*", size), "its size is malformed")
    signatures = [base64.b64decode(it) for it in re.findall(r"^— \S+ (\S+)$", lines, re.M)]
    return Note(origin, int(size), base64.b64decode(root).hex(), text + "\n", signatures)


def has_signed(key, note):
    return any(it[:4] == H(base64.b64decode(key))[:4] and is_valid(key, it[4:], note.text) for it in note.signatures)


def seconds_between(first, second):
    return (datetime.fromisoformat(second) - datetime.fromisoformat(first)).total_seconds()


def salted(opening):
    return H(bytes.fromhex(opening["salt"]), opening["body"]).hex()


def open_entry(entry):
    leaf = json.loads(entry["leaf"])
    if leaf["v"] > 1:
        raise Unchecked(f"it is of format {leaf['v']}")
    require(leaf["v"] == 1 and leaf["digest"] == salted(entry), "its body is not the one that its leaf commits to")
    if leaf["kind"] not in UNDATED | {"run", "authorization", "follow_up", "access", "access_import"}:
        return leaf, None
    body, time = json.loads(entry["body"]), None
    if leaf["kind"] == "run":
        time = body["scheduled_for"] or body["time"]
    elif leaf["kind"] == "authorization":
        time = body["slot_time"]
    elif leaf["kind"] == "access":
        time = body["at"]
        require(salted(entry["item"]) == body["item"], "its item was changed")
    interval = (body["from"], max(body["to"], body["until"] or "")) if leaf["kind"] == "follow_up" else (time, time)
    if leaf["kind"] == "access_import":
        last = datetime.fromisoformat(body["span"]["end"][:-1]) - timedelta(seconds=1)
        interval = body["span"]["start"], last.isoformat() + "Z"
    require((leaf["from"], leaf["to"]) == interval, "its body concerns another time than its leaf")
    return leaf, body


def text_at(value, *path):
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, str) else None


def read_adopted(stored, run):
    """What step 4 compares of an adopted record. A time within the run's half hour reads as the run's."""
    record = json.loads(stored)
    time = datetime.fromisoformat(record["timestamp_utc"]).replace(microsecond=0)
    after = time.replace(tzinfo=time.tzinfo or timezone.utc) - datetime.fromisoformat(run["time"])
    require(0 <= after.total_seconds() <= 1800, "its time is not the run's")
    rule, column = record["rule"], text_at(record, "rule", "column")
    column = text_at(record, "rule", "thresholds", "column") if column is None else column
    key = rule["rule_id"], text_at(record, "input_state", "dataset_fqn"), column
    return {
        **{name: record[name] for name in ("evidence_id", "result")},
        "control_id": record["control_id"].upper(),
        "timestamp_utc": run["time"],
        "scheduled_for": None,
        "engine": {"source": record["engine"]["tool"], "environment": text_at(record, "engine", "environment")},
        "rule": {"severity": rule.get("severity"), "key": " ".join(it for it in key if it is not None)},
        "input_state": {"input_hash": text_at(record, "input_state", "input_hash")},
    }


class Archive:
    def __init__(self, folder, secrets):
        # Every entry that pins heads, and the place of each rotation among them.
        self.heads, self.rotations, self.holds = [], [], {}
        # Each reset of the clock: its place among the heads, its index in the catalog, and its body.
        self.resets = []
        self.folder, self.secrets, self.records, self.expired = folder, secrets, 0, 0
        self.keys, self.claims, self.pinned = [], defaultdict(set), {}

    def read(self, key):
        require(not re.search(r"^/|\\|(^|/)\.", key), "its key leaves the archive")
        return (self.folder / key).read_bytes()

    def sealed(self, reference):
        stored = self.read(reference["key"])
        require(H(stored).hex() == reference["sha256"], f"{reference['key']} is not what was sealed")
        return stored

    def list(self, pattern):
        keys = (path.relative_to(self.folder).as_posix() for path in self.folder.glob(pattern))
        return sorted(key for key in keys if "/." not in key)

    def entry(self, log, index):
        return json.loads(self.read(f"_logs/{log}/entries/{index:012}.json"))

    def check_mac(self, mac, message):
        require(mac["key_id"] in [keys["records"] for keys in self.keys], "its MAC's key is not listed")
        file = self.secrets / f"{mac['key_id']}.key"
        if not file.is_file():
            raise Unchecked(f"there is no {file}")
        secret = bytes.fromhex(file.read_text())
        require(hmac.digest(secret, H(message), "sha256").hex() == mac["value"], "its MAC does not match")

    def check_catalog(self, given_key):  # 1
        stored = self.list("_logs/catalog/checkpoints/*/*")
        require(stored, "it has no checkpoint")
        note = parse_note(json.loads(self.read(stored[0]))["checkpoint"])
        hashes, heads = [], self.heads
        for index in range(note.size):
            entry = self.entry("catalog", index)
            leaf, body = open_entry(entry)
            if index == 0:
                require(leaf["kind"] == "settings", "it does not start with its settings")
                self.name = body["archive"]
            if leaf["kind"] == "settings":
                require(body["archive"] == self.name, "the archive is renamed")
            elif leaf["kind"] == "keys" and not self.keys:
                self.keys.append(body)
            elif leaf["kind"] == "keys":
                rotation, new = body["rotation"], body["logs"]["public_key"]
                lines = ["tickmark rotation 1", self.name, index, root_of(hashes).hex(), new, rotation["heads"]["root"]]
                for key, whose in (self.keys[-1]["logs"]["public_key"], "old"), (new, "new"):
                    signature = base64.b64decode(rotation[whose + "_signature"])
                    require(is_valid(key, signature, "".join(f"{it}\n" for it in lines)), f"no {whose} key's signature")
                self.keys.append(body)
                self.rotations.append(len(heads))
                heads.append(rotation["heads"])
            elif leaf["kind"] == "heads":
                if body.get("reset_from"):
                    self.resets.append((len(heads), index, body))
                heads.append(body)
            elif leaf["kind"] == "log":
                self.claims[body["log"]].add((body["size"], body["root"]))
            hashes.append(H(b"\0", entry["leaf"]))
        log_keys = [it["logs"]["public_key"] for it in self.keys]
        require(given_key in log_keys, "its first log key is not the one given, nor is a later one")
        require(root_of(hashes).hex() == note.root, "its entries do not give its checkpoint's root")
        require(self.signer("catalog", note) == len(self.keys) - 1, "a retired key signed it")
        return heads

    def signer(self, log, note):
        """The place of the last `keys` entry that names the key which signed."""
        require(note.origin == f"{self.name}/{log}", "the checkpoint is of another log")
        purpose = "trail" if log.startswith("trail/") else "logs"
        places = [at for at, keys in enumerate(self.keys) if has_signed(keys[purpose]["public_key"], note)]
        require(places, "no listed key signed the checkpoint")
        return places[-1]

    def collect_claims(self, heads, against):  # 2
        self.heads = heads
        for root, trails in ((it["root"], it.get("trails")) for it in heads):
            with checking(f"heads {root}"):
                logs = json.loads(self.read(f"_heads/{root}.json"))["logs"]
                require(heads_root(logs).hex() == root, "they were changed")
                lines = sorted("{log}\n{size}\n{root}\n".format(**it) for it in logs if it["log"].startswith("trail/"))
                require(trails in (None, H(*lines).hex()), "their trails are not the ones listed")
                self.pinned[root] = {it["log"]: (it["size"], it["root"]) for it in logs}
                for log, head in self.pinned[root].items():
                    self.claims[log].add(head)
        for before, after in zip(heads, heads[1:]):
            with checking(f"heads {after['root']}"):
                old, new = (self.pinned.get(it["root"]) for it in (before, after))
                for log in old if old is not None and new is not None else []:
                    require(not log.startswith("control/") or old[log][0] <= new.get(log, [0])[0], f"{log} shrinks")
        for path in against:
            with checking(path):
                note = parse_note(path.read_text("utf-8"))
                log = note.origin.removeprefix(self.name + "/")
                self.signer(log, note)
                self.claims[log].add((note.size, note.root))

    def check_checkpoints(self, log, is_trail):  # 3.1, 3.2
        size, batched = 0, []
        keys = self.list(f"_{log}/*/*" if is_trail else f"_logs/{log}/checkpoints/*/*")
        for key in reversed(keys):
            with checking(key):
                stored = json.loads(self.read(key))
                note = parse_note(stored["checkpoint"])
                place = self.signer(log, note)
                require(f"{999_999_999_999 - note.size:012}" == key[-23:-10].replace("/", ""), "it is misplaced")
                self.claims[log].add((note.size, note.root))
                size = note.size
                if is_trail:
                    batched += stored["entries"]
                    require(len(batched) == size, "the batch does not end at its checkpoint")
                    if key == keys[0] and place < len(self.rotations):
                        for limit in self.heads[self.rotations[place] + 1 :][:1]:
                            pinned = self.pinned[limit["root"]].get(log)
                            require(pinned == (size, note.root), "a retired key signed beyond its heads")
                    continue
                if key == keys[0] and place < len(self.keys) - 1:
                    pinned = self.pinned[self.keys[place + 1]["rotation"]["heads"]["root"]]
                    require(pinned.get(log) == (size, note.root), "a retired key signed beyond its heads")
                if self.secrets:
                    hints = H(json.dumps(stored["hints"], separators=(",", ":"), sort_keys=True)).hex()
                    self.check_mac(stored["mac"], f"tickmark hints 1\n{note.origin}\n{size}\n{note.root}\n{hints}\n")
        return size, batched

    def size_in(self, heads, log):
        return self.pinned.get(heads["root"], {log: [-1]}).get(log, [0])[0]

    def resets_over(self, time):
        return [(place, index, it) for place, index, it in self.resets if it["at"] < time <= it["reset_from"]]

    def check_log(self, log):  # 3
        is_trail = log.startswith("trail/")
        size, batched = self.check_checkpoints(log, is_trail)
        entries, hashes, sealed_at, identities = [None] * size, [ZERO] * size, "", set()
        for index in range(size):
            with checking(f"{log} entry {index}"):
                entry = entries[index] = batched[index] if is_trail else self.entry(log, index)
                hashes[index] = H(b"\0", entry["leaf"])
                leaf, body = open_entry(entry)
                before, sealed_at = sealed_at, leaf["sealed_at"]
                sizes = [at if log == "catalog" else self.size_in(it, log) for _, at, it in self.resets_over(before)]
                require(before <= sealed_at or index in sizes, "it is dated before the entry that precedes it")
                for place, heads in enumerate(self.heads if log.startswith("control/") else []):
                    if self.size_in(heads, log) == index and all(at < place for at, *_ in self.resets_over(heads["at"])):
                        require(seconds_between(sealed_at, heads["at"]) <= 3600, "it is dated back")
                if self.secrets and not is_trail:
                    lines = ["tickmark entry 1", f"{self.name}/{log}", index, root_of(hashes[:index]).hex()]
                    self.check_mac(entry["mac"], "".join(f"{it}\n" for it in [*lines, hashes[index].hex()]))
                if log.startswith("control/") and leaf["kind"] in ("run", "definition", "authorization", "delegation", "follow_up"):
                    require(log == "control/" + body["control_id"].lower(), "it is of another control")
                    if leaf["kind"] == "run":
                        require(body["identity"] not in identities, "the run is sealed twice")
                        identities.add(body["identity"])
                        self.check_run(body, sealed_at)
                    elif leaf["kind"] == "follow_up" and body["attachment"]:
                        self.sealed(body["attachment"])
                if log == "catalog" and leaf["kind"] == "hold":
                    hold = json.loads(entry["body"])
                    self.holds[hold["name"]] = hold
                if log == "direct" and leaf["kind"] == "access_import":  # 5
                    parts = [it[name] for it in body["parts"] for name in ("events", "items")]
                    for reference in [body["files"], *parts]:
                        self.sealed(reference)
        with checking(log):
            for claimed, root in sorted(self.claims[log]):
                require(claimed <= size, f"it has {size} entries, but once had {claimed}")
                require(root_of(hashes[:claimed]).hex() == root, f"its first {claimed} entries were changed")
        for tile in range(0 if is_trail else size // 256):
            with checking(f"{log} tile {tile}"):
                copies = json.loads(self.read(f"_logs/{log}/tiles/{tile:09}.json"))["entries"]
                require(copies == entries[tile * 256 :][:256], "it differs from its entries")
        starts = {int(Path(key).stem): key for key in self.list(f"_logs/{log}/starts/{'[0-9]' * 12}.json")}
        for end, key in starts.items():
            with checking(key):
                copies = json.loads(self.read(key))["entries"]
                require(end > size or copies == entries[end - end % 256 : end], "it differs from its entries")
        with checking(log):
            later = [int(Path(key).stem) for key in self.list(f"_logs/{log}/entries/{'[0-9]' * 12}.json")]
            later = [index for index in later if index >= size]
            require(later == list(range(size, size + len(later))), "an entry lies past a gap")
            require(all(end <= size + len(later) for end in starts), "a start holds entries that the log has lost")

    def has_expired(self, run, sealed_at, reference):
        now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
        a_year_on = f"{int(sealed_at[:4]) + 1:04}{sealed_at[4:].replace('-02-29', '-02-28')}"
        if max(run["retention_expires"], a_year_on) >= now or (self.folder / reference["key"]).exists():
            return False
        holds = [it for it in self.holds.values() if not it["released"]]
        holds = [it for it in holds if not it["controls"] or run["control_id"] in it["controls"]]
        if holds and all(it["period"] for it in holds):
            raise Unchecked(f"{reference['key']} is gone, and a legal hold on a period may cover it")
        self.expired += not holds
        return not holds

    def check_run(self, run, sealed_at):  # 4
        require(seconds_between(sealed_at, run["time"]) <= 300, "it was sealed before it ran")
        require(seconds_between(run["time"], run["scheduled_for"] or run["time"]) <= 300, "it ran before its slot")
        if self.has_expired(run, sealed_at, run["manifest"]):
            return
        manifest = json.loads(self.sealed(run["manifest"]))
        records = manifest["records"]
        require(records, "it has no record")
        counts = Counter("warn" if it["result"] == "fail" and it["warning"] else it["result"] for it in records)
        result = "fail" if counts["fail"] or counts["warn"] else "pass" if set(counts) == {"pass"} else "exception"
        require(H(*(it["evidence_id"] + "\n" for it in records)).hex() == run["identity"], "its identity is wrong")
        require((counts, result) == (Counter(run["counts"]), run["result"]), "its counts or result are wrong")
        for reference in [run["rules"], *manifest["attachments"]]:
            with checking("attachment"):
                if not self.has_expired(run, sealed_at, reference):
                    self.sealed(reference)
        opened = []
        for listed in records:
            if self.has_expired(run, sealed_at, listed):
                continue
            with checking(listed["evidence_id"]):
                self.records += run["control_id"] not in BUILT_IN
                stored = self.sealed(listed)
                record = read_adopted(stored, run) if run.get("adopted") else json.loads(stored)
                says = {**record["engine"], **record, "time": record["timestamp_utc"]}
                says["warning"] = record["result"] == "fail" and record["rule"]["severity"] == "warn"
                for name in "evidence_id", "result", "warning":
                    require(says[name] == listed[name], f"its {name} is not the manifest's")
                for name in "control_id", "time", "scheduled_for", "source", "environment":
                    require(says[name] == run[name], f"its {name} is not the run's")
                if self.secrets and not run.get("adopted"):
                    before, _, rest = stored.rpartition(b',"signature":{')
                    self.check_mac(record["signature"], before + rest.partition(b"}")[2])
                opened.append(record)
        if len(opened) == len(records):
            keys = sorted({it["rule"]["key"] for it in opened if it["result"] != "pass"})
            failing = H(json.dumps(keys, separators=(",", ":"), ensure_ascii=False)).hex() if keys else None
            hashed = sum(it["input_state"]["input_hash"] is not None for it in opened)
            require((failing, hashed) == (run["failing"], run["inputs_hashed"]), "its failing or inputs_hashed is wrong")


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("key", type=Path)
    parser.add_argument("--against", type=Path, action="append", default=[], help="a checkpoint kept elsewhere")
    parser.add_argument("--secrets", type=Path, help="a home's keys/, to check the MACs too")
    given = parser.parse_args()
    if not (shutil.which("openssl") and given.archive.is_dir() and given.key.is_file()):
        parser.error("it needs the openssl command, an archive's folder and a key's file")
    archive, heads = Archive(given.archive, given.secrets), None
    given_key = "".join(given.key.read_text().split("-----")[2].split())
    with checking("catalog"):
        heads = archive.check_catalog(given_key)
    if heads is not None:
        archive.collect_claims(heads, given.against)
        stored = archive.list("_logs/control/*") + archive.list("_trail/*")
        found = [re.sub("^_(logs/)?", "", it) for it in stored]
        for log in sorted({"catalog", "grants", "direct", *archive.claims, *found}):
            archive.check_log(log)
    print("\n".join(findings + unchecked) or f"Intact: {archive.records} records")
    if archive.expired:
        print(f"Expired, and not verified: {archive.expired} objects")
    return 1 if findings else 2 if unchecked else 0


if __name__ == "__main__":
    sys.exit(main())
