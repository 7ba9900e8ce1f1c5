//! Bundles: what they hold, and what `bundle verify` says of each change to one.

mod export;
mod misleading;
pub mod period;
mod replaced;
mod tampering;
mod workbook;
mod zips;

use std::{
    collections::BTreeMap,
    fs,
    io::{Cursor, Read, Write},
    process::Command,
};

use serde_json::{Value, json};
use tickmark_archive::Clock;
use tickmark_evidence::{
    Digest, LogName,
    follow_up::FollowUp,
    run::{Attachment, ObjectRef},
};
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

use crate::support::{Home, Ran, items, plain, text};

const PERIOD: &str = "2026-01-01..2026-01-06";
/// The item that failed. Its run is entry 3, and its follow-up entry 7.
const FAILED: &str = "CTL-1/2026-01-03T00:00:00Z";
const TWIN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bundle/twin.js");
const REPORT: &str = "evidence/3/attachment-2-na_ve_report.txt";

/// Six days, of which the third failed and the fifth was missed; and what an auditor of them must not see.
fn company() -> Home {
    let home = Home::new();
    home.register("CTL-1", json!({ "title": "=1+1" }));
    for day in [1, 2, 3, 4, 6] {
        let mut run =
            plain("CTL-1", &format!("2026-01-0{day}T06:00:00Z"), &["pass", if day == 3 { "fail" } else { "pass" }]);
        run["run_id"] = json!(format!("1234567890123456789{day}"));
        home.emit(&run, &["--attach", &home.write("naïve report.txt", format!("report {day}"))]);
    }
    let mut secret = plain("CTL-1", "2026-02-01T06:00:00Z", &["fail"]);
    secret["source"] = json!("secret-february");
    home.emit(&secret, &[]);
    home.emit(&plain("CTL-SECRET", "2026-01-03T06:00:00Z", &["fail"]), &[]);

    let (ticket, start) = (b"\xff\x00 a scan", "2026-01-03T00:00:00Z".parse().unwrap());
    let object =
        ObjectRef { key: "_attachments/ctl-1/2026-01/ticket".into(), sha256: Digest::of(ticket), version: None };
    home.write(&format!("archive/{}", object.key), ticket);
    let follow_up = FollowUp {
        control_id: "CTL-1".parse().unwrap(),
        from: start,
        to: start,
        by: "owner@example.org".into(),
        cause: "<b>A late load</b>".into(),
        action: "x".repeat(40_000),
        ticket: None,
        compensating_control: None,
        attachment: Some(Attachment { name: "../ticket.pdf".into(), role: "attached".into(), size: 9, object }),
        resolved: true,
        corrects: None,
        handled: None,
        failure: None,
        until: None,
        delegate_of: None,
    };
    let log = LogName::Control(follow_up.control_id.clone());
    home.emitter(None, Clock::default()).vault.append_one(&log, &follow_up).unwrap();
    home.write("key.pem", home.ok(&["keys", "export"]).stdout);
    home
}

fn draw(home: &Home, size: &str) -> Ran {
    let flags = ["--control", "CTL-1", "--period", PERIOD, "--seed", "=2+2", "--size", size, "--bundle", "drawn.zip"];
    home.run(&[&["sample", "draw", "--json"], &flags[..]].concat())
}

/// A ZIP's files, by name.
#[derive(Clone)]
pub struct Bundle(BTreeMap<String, Vec<u8>>);

impl Bundle {
    /// Of all six days.
    fn drawn(home: &Home) -> Self {
        assert_ne!(draw(home, "6").status, 2);
        Self::unzip(&fs::read(home.path("drawn.zip")).unwrap())
    }

    pub fn unzip(bytes: &[u8]) -> Self {
        let mut zip = ZipArchive::new(Cursor::new(bytes)).unwrap();
        let file = |index| {
            let (mut file, mut bytes) = (zip.by_index(index).unwrap(), Vec::new());
            file.read_to_end(&mut bytes).unwrap();
            (file.name().unwrap().into_owned(), bytes)
        };
        Self((0..ZipArchive::new(Cursor::new(bytes)).unwrap().len()).map(file).collect())
    }

    pub fn zip(&self) -> Vec<u8> {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, bytes) in &self.0 {
            zip.start_file(name, SimpleFileOptions::default()).unwrap();
            zip.write_all(bytes).unwrap();
        }
        zip.finish().unwrap().into_inner()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8_lossy(self.0.get(name).unwrap_or_else(|| panic!("no {name} in {:?}", self.0.keys()))).into()
    }

    fn put(&mut self, name: &str, bytes: impl AsRef<[u8]>) {
        self.0.insert(name.into(), bytes.as_ref().into());
    }

    fn remove(&mut self, prefix: &str) {
        self.0.retain(|name, _| !name.starts_with(prefix));
    }

    #[track_caller]
    fn edit(&mut self, name: &str, from: &str, to: &str) {
        assert!(self.text(name).contains(from), "{from:?} is not in {name}");
        self.put(name, self.text(name).replacen(from, to, 1));
    }

    pub fn edit_json(&mut self, name: &str, change: impl FnOnce(&mut Value)) {
        let mut value = serde_json::from_str(&self.text(name)).unwrap();
        change(&mut value);
        self.put(name, value.to_string());
    }

    /// Changes the sample, and its id to match.
    fn edit_sample(&mut self, change: impl FnOnce(&mut Value)) {
        self.edit_json("sample.json", change);
        let id = Digest::of(self.text("sample.json")).short();
        self.edit_json("bundle.json", |contents| contents["sample_id"] = json!(id));
    }

    fn all_text(&self) -> String {
        self.0.values().map(|bytes| String::from_utf8_lossy(bytes)).collect()
    }

    /// Each finding as its kind and subject. The exit status must agree.
    #[track_caller]
    fn findings(&self, home: &Home) -> Vec<String> {
        let ran = verify(home, &self.zip(), &["--json"]);
        let describe = |it: &Value| format!("{} {}", text(&it["kind"]), text(&it["subject"]));
        let findings: Vec<_> = items(&ran.json()["findings"]).iter().map(describe).collect();
        ran.exits(i32::from(!findings.is_empty()));
        findings
    }
}

/// What the worksheet concludes of a bundle, and then its notes.
fn worksheet(home: &Home, zip: &[u8], flags: &[&str]) -> String {
    let mut twin = Command::new("node");
    twin.args([TWIN, &home.write("tested.zip", zip), "--key"]).arg(home.path("key.pem")).args(flags);
    let evaluation = &Ran::of(&mut twin).json()["evaluation"];
    ["conclusions", "notes"].iter().flat_map(|it| items(&evaluation[it])).map(text).collect::<Vec<_>>().join("\n")
}

/// The XML of the workbook that the browser writes of a bundle. The file is `workbook.xlsx`.
fn workbook(home: &Home, zip: &[u8], flags: &[&str]) -> String {
    let path = home.path("workbook.xlsx");
    worksheet(home, zip, &[flags, &["--workbook", path.to_str().unwrap()]].concat());
    Bundle::unzip(&fs::read(path).unwrap()).all_text()
}

/// With the company's key, in a folder that is no home. The browser's verifier must come to the same.
#[track_caller]
pub fn verify(home: &Home, zip: &[u8], flags: &[&str]) -> Ran {
    let (desk, key) = (Home::empty(), home.path("key.pem"));
    let given = [&desk.write("given.zip", zip), "--key", key.to_str().unwrap()];
    let against: Vec<_> = flags.iter().copied().filter(|flag| *flag != "--json").collect();
    let ours = desk.run(&[&["bundle", "verify", "--json"], &given[..], &against].concat());
    let theirs = Ran::of(Command::new("node").arg(TWIN).args(given).args(against)).exits(ours.status);
    let named = |ran: &Ran| -> Vec<_> {
        ran.json()["findings"].as_array().into_iter().flatten().map(|it| json!([it["kind"], it["subject"]])).collect()
    };
    assert_eq!(named(&theirs), named(&ours), "{theirs:?}");
    if ours.status != 2 {
        let caveats = |ran: &Ran| ["cautions", "notes"].map(|name| ran.json()[name].clone());
        assert_eq!(caveats(&theirs), caveats(&ours));
        let witnessed = |ran: &Ran| -> BTreeMap<_, _> {
            let report = ran.json();
            let witnessed = report["items"].as_array().into_iter().flatten().filter(|it| !it["witnessed"].is_null());
            witnessed.map(|it| (it["id"].to_string(), it["witnessed"].clone())).collect()
        };
        assert_eq!(witnessed(&theirs), witnessed(&ours));
    }
    if flags.contains(&"--json") { ours } else { desk.run(&[&["bundle", "verify"], &given[..], flags].concat()) }
}
