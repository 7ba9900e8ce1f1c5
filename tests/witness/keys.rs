//! The submission key: it outlives rotations, may be in KMS, and comes to an old archive.

use super::{Witness, proofs::Auditor, sealed, send};
use crate::{
    format::independently,
    formats::{EVERY_KIND, unpack},
    keys::{home, key_in, signing_key},
    services::REGION,
    support::{each, files_in},
};

#[test]
fn a_key_in_kms_submits_before_and_after_a_rotation() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let (home, [_, log_key, _]) = home(&[]);
    let files = files_in(home.path("keys"));
    home.run(&["witness", "log"]).exits(2).says("--kms-key");
    home.run(&["witness", "log", "--kms-key", &log_key]).exits(2).says("ECC_NIST_EDWARDS25519");
    let key = key_in(REGION, "ECC_NIST_EDWARDS25519");
    let log = home.json(&["witness", "log", "--kms-key", &key]);
    assert_eq!(home.json(&["witness", "log", "--kms-key", &key]), log);
    witness.join(&home);
    home.ok(&["keys", "rotate", "--log-key", &signing_key()]);
    assert_eq!(send(&home), ["cosigned"]);
    assert_eq!(sealed(&home, "cosigned").len(), 2);
    assert_eq!(files_in(home.path("keys")), files);
    home.ok(&["verify"]);
}

#[test]
fn an_archive_of_format_1_gains_a_witness() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let home = unpack(EVERY_KIND);
    home.ok(&["reindex"]);
    witness.join(&home);
    home.ok(&["checkpoint"]).says("— witness.example ");
    home.ok(&["verify", "--against", "kept"]).says("Intact: 23 records, 11 runs");
    independently(&home).exits(0).says("Intact: 23 records");
    let report = Auditor::of(&home, "2026-Q1").report(&["--witness", &witness.key]);
    assert!(!each(&report["cautions"], "kind").contains(&"unpinned"), "{report}");
}
