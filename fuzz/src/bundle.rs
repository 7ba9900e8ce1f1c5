//! A bundle's ZIP, and what an export holds.

use std::{
    io::{Cursor, Write},
    sync::LazyLock,
};

use serde_json::{Map, Value, json};
use tickmark_audit::bundle::{self, Brought, Files};
use tickmark_evidence::{Time, checkpoint::PublicKey, witness::Trust};
use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

fn fixture(name: &str) -> Vec<u8> {
    let mut home = ZipArchive::new(Cursor::new(include_bytes!("../../tests/formats/2.zip"))).unwrap();
    let mut bytes = Vec::new();
    std::io::copy(&mut home.by_name(name).unwrap(), &mut bytes).unwrap();
    bytes
}

static BROUGHT: LazyLock<Brought> = LazyLock::new(|| {
    let key = PublicKey::from_pem(&String::from_utf8(fixture("key.pem")).unwrap()).unwrap();
    Brought {
        trust: Trust { key: Some(key.fingerprint()), ..Trust::default() },
        against: Vec::new(),
        provider_keys: Vec::new(),
        seeds: Vec::new(),
        controls: Vec::new(),
        period: None,
        size: None,
        now: Time::from_second(1_800_000_000),
    }
});

/// What an intact export says of each control, with the period and freeze that it says that of.
fn claims(zip: &[u8]) -> Option<Vec<(Value, Value)>> {
    let report = bundle::check(&mut Files::open(&crate::saved("zip", zip)).ok()?, &BROUGHT).ok()?;
    let claims = report.populations.iter().zip(&report.controls).map(|(it, tested)| {
        (json!([it.control_id, it.period, it.freeze]), json!([it, tested.deviations, tested.changes]))
    });
    (report.state() == "intact").then(|| claims.collect())
}

pub fn zip(bytes: &[u8]) {
    claims(bytes);
}

/// Its files by their paths, each as text or as JSON. If it is still intact, it says what it said.
pub fn export(bytes: &[u8]) {
    static SEALED: LazyLock<Vec<(Value, Value)>> = LazyLock::new(|| claims(&fixture("export.zip")).unwrap());
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (path, file) in serde_json::from_slice::<Map<String, Value>>(bytes).unwrap_or_default() {
        if zip.start_file(path, SimpleFileOptions::default().compression_method(CompressionMethod::Stored)).is_ok() {
            zip.write_all(file.as_str().map_or_else(|| file.to_string(), String::from).as_bytes()).unwrap();
        }
    }
    for (subject, claim) in claims(&zip.finish().unwrap().into_inner()).unwrap_or_default() {
        assert!(SEALED.iter().all(|(it, sealed)| *it != subject || *sealed == claim), "{claim}");
    }
}
