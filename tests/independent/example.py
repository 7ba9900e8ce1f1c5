"""The worked example of docs/format.md: one passing check, sealed in a new archive as the only entry of `control/ctl-1`
and then pinned, followed from the record to the key."""

import base64, hashlib, json, pathlib, re, subprocess, tempfile

record = (
    '{"cde_id":"UNASSIGNED","control_id":"CTL-1","denominator":null,"duration_ms":null,"engine":{"batch":null,"dura'
    'tion_ms":null,"environment":null,"expectation_suite_version":null,"git_sha":null,"run_id":"r1","runner":null,"'
    'source":"ledger","tool":"parity","version":null},"evidence_id":"ev_2026091506000000_ctl-1_62e3232b4a57b44f","e'
    'vidence_version":"1.0","exception":null,"input_state":{"dataset_fqn":null,"file_hash":null,"input_hash":null,"'
    'input_recipe":null,"row_count":null,"snapshot_at":null,"snapshot_pointer":null},"numerator":null,"observed_val'
    'ues":{},"result":"pass","rule":{"column":null,"key":"totals","name":"totals","rule_id":"totals","severity":nul'
    'l,"tags":[],"thresholds":null,"version":null},"scheduled_for":null,"signature":{"algorithm":"HMAC-SHA256","key'
    '_id":"records-a0f2a2f74ca55a00","message":"jcs-sha256","value":"3924cd4ae15e00e77b036cfeb5f9cf5350a6e14fd0a46e'
    'b9289ade62675aec36"},"timestamp_utc":"2026-09-15T06:00:00Z","zero_rows":false}'
)
manifest = (
    '{"attachments":[{"key":"_attachments/ctl-1/2026-09/193965576748845dd0690f9a48b289fa9894f56ac114c22079760ad935e'
    '35fbf","name":"results.json","role":"engine_output","sha256":"193965576748845dd0690f9a48b289fa9894f56ac114c220'
    '79760ad935e35fbf","size":167,"version":null}],"notes":[],"original_sha256":"0137a0c0a49217bcc9ac1b5d44c558d32d'
    '69b9acc559132362898adc4b2c4749","records":[{"evidence_id":"ev_2026091506000000_ctl-1_62e3232b4a57b44f","key":"'
    'unassigned/ctl-1/year=2026/month=09/day=15/ev_2026091506000000_ctl-1_62e3232b4a57b44f.json","result":"pass","s'
    'ha256":"f9ece8db1458cf9701e8d7646e0960d922692018708d6e9493dc867fb0a54349","version":null,"warning":false}],"re'
    'moved":[],"sent_by":null}'
)
body = (
    '{"batch":null,"control_id":"CTL-1","counts":{"exception":0,"fail":0,"pass":1,"warn":0},"engine":"parity","engi'
    'ne_version":null,"environment":null,"failing":null,"identity":"e3fa484b85106772c53fb59a3d69092aeb1227222c30633'
    '49aa3afc7b5b58d7f","inputs_hashed":0,"key_id":"records-a0f2a2f74ca55a00","manifest":{"key":"_manifests/ctl-1/2'
    '026-09/6a9718e6452a2b58aa18ab39f04ffad480732b88f0b2b977fcffc552e0c5232d.json","sha256":"6a9718e6452a2b58aa18ab'
    '39f04ffad480732b88f0b2b977fcffc552e0c5232d","version":null},"outcomes":"4b3e39b79563cde5dbfa0b9758c78d312d2860'
    '94eb5b9571158f2a7b7298c1dd","result":"pass","retention_expires":"2033-12-25T10:40:42Z","rules":{"key":"_attach'
    'ments/ctl-1/2026-09/8608cebd5dde0be1736e246679ee9779bbd48dd778fdeb42786d0a98145ca7bc","sha256":"8608cebd5dde0b'
    'e1736e246679ee9779bbd48dd778fdeb42786d0a98145ca7bc","version":null},"run_id":"r1","scheduled_for":null,"source'
    '":"ledger","source_version":null,"time":"2026-09-15T06:00:00Z"}'
)
salt = "9f03d8ee94de31eb6e469073ac99a00a7ad7b6823bc96842f20bc687a21ff71a"
leaf = (
    '{"digest":"6a58215dba4039b97e8d78d7b25fc4a6599776f346b622653cddead69ce93385","from":"2026-09-15T06:00:00Z","ki'
    'nd":"run","sealed_at":"2026-12-25T10:40:42Z","to":"2026-09-15T06:00:00Z","v":1}'
)
checkpoint = (
    "tickmark/example-b229799b0689/control/ctl-1\n"
    "1\n"
    "JjyNTi6aiuIVVNwdQ2i8AZXg0Pnk47iZWN+lkn4cmls=\n"
    "\n"
    "— tickmark/example-b229799b0689 3d2LbjBFAiAwRt0aTfP33q8At3EN62552gddTETFu8HLtlOZ9NuQewIhAJS02aWhXx3JzwFVKWaDDS"
    "3fLoOD2l/c0SDJRVvKRiHm\n"
)
public_key = (
    'MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEjhRPfPJSaxTbUhF1bL9ls2eXa3L+gHlxSF2z+rHeHtaTik6jxYiGFnOW4LUaR9314+4vfQ3t2a'
    'n+6q0hGGkFlg=='
)

def H(*parts):
    return hashlib.sha256(b"".join(p.encode() if isinstance(p, str) else p for p in parts)).digest()

# From the record to the leaf.
listed, run = json.loads(manifest)["records"][0], json.loads(body)
assert H(record).hex() == listed["sha256"]
assert H(manifest).hex() == run["manifest"]["sha256"]
assert H(listed["evidence_id"], "\n").hex() == run["identity"]
assert H(bytes.fromhex(salt), body).hex() == json.loads(leaf)["digest"]

# The root of one leaf is that leaf's hash.
root = H(b"\0", leaf)
assert root.hex() == "263c8d4e2e9a8ae21554dc1d4368bc0195e0d0f9e4e3b89958dfa5927e1c9a5b"
text, signature_line = checkpoint.split("\n\n")
assert base64.b64decode(text.split("\n")[2]) == root

# The checkpoint's signature.
key, signed = base64.b64decode(public_key), base64.b64decode(signature_line.split(" ")[2])
assert signed[:4] == H(key)[:4]
with tempfile.TemporaryDirectory() as folder:
    pathlib.Path(folder, "key").write_bytes(key)
    pathlib.Path(folder, "signature").write_bytes(signed[4:])
    command = "openssl dgst -sha256 -keyform DER -verify key -signature signature"
    subprocess.run(command.split(), input=(text + "\n").encode(), cwd=folder, check=True)

# The heads tree that pins this log alone.
heads_salt = "eaa85d1a637fe0514016f52b9855c70192d68d9c2c3bef807aa8d2f76d95b0a1"
node = H(b"\0", bytes.fromhex(heads_salt), f"control/ctl-1\n1\n{root.hex()}\n")
place = int.from_bytes(H("control/ctl-1")[:8], "big")
for height in range(64):
    node = H(b"\1", bytes(32), node) if place >> height & 1 else H(b"\1", node, bytes(32))
assert node.hex() == "d0b6560571d1b08880ed1447a053f73ace9ec3264dc9a36de144914175b697c5"

# The evidence id's tail.
content = H(re.sub(r',"signature":{.*?}', "", record).replace(listed["evidence_id"], ""))
assert H(H(f'[["{content.hex()}"],[]]').hex(), "\n0").hex()[:16] == listed["evidence_id"][-16:]
