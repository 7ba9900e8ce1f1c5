//! Published vectors of RFC 6962 and RFC 8785.

use std::{fs, io::Write, path::PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use serde_json::Value;
use tickmark_evidence::{
    Digest, canonical,
    merkle::{Head, verify_consistency_proof, verify_inclusion_proof},
};

use crate::support::*;

/// Past the harness, which hides what a passing test prints.
pub fn skip(why: &str) {
    std::io::stderr().write_all(format!("skipped: {why}\n").as_bytes()).unwrap();
}

pub fn reference(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../shared/reference").join(name);
    if !path.exists() {
        skip(&format!("{} is absent", path.display()));
    }
    path.exists().then_some(path)
}

fn digest(value: &Value) -> Option<Digest> {
    Some(Digest(BASE64.decode(value.as_str()?).ok()?.try_into().ok()?))
}

fn head(case: &Value, size: &str, root: &str) -> Option<Head> {
    Some(Head { size: case[size].as_u64()?, root: digest(&case[root])? })
}

/// `verify` gives `None` for a case whose hashes are not 32 bytes, which no parser of ours lets through.
fn check_cases(name: &str, verify: impl Fn(&Value, &[Digest]) -> Option<bool>) {
    let Some(path) = reference(name) else { return };
    let mut accepted = 0;
    for line in fs::read_to_string(path).unwrap().lines() {
        let mut case: Value = serde_json::from_str(line).unwrap();
        // One valid case has a short placeholder for both roots.
        if case["wantErr"] == false && case["root1"].is_string() && digest(&case["root1"]).is_none() {
            for root in ["root1", "root2"] {
                case[root] = BASE64.encode(Digest::of(text(&case[root])).0).into();
            }
        }
        let proof: Option<Vec<_>> = case["proof"].as_array().into_iter().flatten().map(digest).collect();
        let holds = proof.and_then(|proof| verify(&case, &proof)).unwrap_or(false);
        assert_eq!(holds, case["wantErr"] == false, "{line}");
        accepted += u32::from(holds);
    }
    assert!(accepted >= 5);
}

#[test]
fn inclusion_proofs() {
    check_cases("merkle/inclusion.jsonl", |case, proof| {
        let (index, leaf) = (case["leafIdx"].as_u64()?, digest(&case["leafHash"])?);
        Some(verify_inclusion_proof(proof, head(case, "treeSize", "root")?, index, leaf))
    });
}

#[test]
fn consistency_proofs() {
    check_cases("merkle/consistency.jsonl", |case, proof| {
        Some(verify_consistency_proof(proof, head(case, "size1", "root1")?, head(case, "size2", "root2")?))
    });
}

#[test]
fn canonical_json() {
    let Some(folder) = reference("jcs") else { return };
    let inputs = files_in(folder.join("input"));
    assert!(inputs.len() >= 6);
    for input in inputs {
        let expected = fs::read_to_string(folder.join("output").join(input.file_name().unwrap())).unwrap();
        assert_eq!(canonical::to_string(&read_json(&input)), expected);
    }
}
