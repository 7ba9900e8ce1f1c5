//! A proposed deviation cannot be replaced. Where an earlier release let it be, it still counts.

use std::{fs, sync::Arc};

use serde_json::{Value, json};
use tickmark_archive::{Clock, keys::KeyFiles, samples, store::Folder, trail::TrailWriter};
use tickmark_evidence::{access::Role, draw::Sample};

use super::{Bundle, verify, worksheet};
use crate::{
    routes::caller::{Answer, Caller, Server},
    sampling::{company, id},
    support::*,
};

/// 22 January failed and was never followed up. On the 24th, a run with an attachment joins the day's own.
struct Drawn {
    home: Home,
    /// The record of that run.
    record: String,
    /// Of four days from the 21st, all but the 23rd.
    sample: Value,
}

impl Drawn {
    fn new() -> Self {
        let home = company();
        let attached = home.write("report.txt", "17 rows");
        let run = home.emit(&plain("CTL-1", "2026-01-24T07:00:00Z", &["pass"]), &["--attach", &attached]);
        home.write("key.pem", home.ok(&["keys", "export"]).stdout);
        let draw = |seed: u8| {
            let flags = ["--period", "2026-01-21..2026-01-24", "--size", "3", "--seed", &seed.to_string()];
            home.json(&[&["sample", "draw", "--control", "CTL-1", "--by", "admin@example.org"], &flags[..]].concat())
        };
        let sample = (0..).map(draw).find(|it| !each(&it["items"], "id").contains(&&*id("01-23"))).unwrap();
        Self { record: text(&run["runs"][0]["evidence_ids"][0]).into(), home, sample }
    }

    fn serve(&self) -> (Server, Caller) {
        let server = Server::start(&self.home, &[]);
        let admin = server.caller(&self.home, "admin", &[]).with("content-type", "application/json");
        (server, admin)
    }

    fn replace(&self, day: &str) -> Answer {
        let ((_server, admin), body) = (self.serve(), json!({ "item": id(day), "reason": "Awkward" }));
        admin.post(&format!("/api/v1/samples/{}/replace", text(&self.sample["id"])), body.to_string())
    }

    /// Keeps the sample without this day, as an earlier release would, and gives its address.
    fn replaced_earlier(&self, day: &str) -> String {
        let mut sample: Sample = serde_json::from_value(self.sample["sample"].clone()).unwrap();
        sample.follows = Some(sample.id());
        sample.draws[0].replace(&id(day), "Awkward");
        let (store, keys) = (Folder::new(self.home.path("archive")), KeyFiles::new(self.home.path("keys")));
        let mut writer = TrailWriter::new(Arc::new(store), Arc::new(keys), Clock::default(), samples::LABEL);
        let catalog = self.home.emitter(None, Clock::default()).vault.catalog().unwrap();
        samples::keep(&mut writer, &catalog, samples::event(&sample, Role::Admin, "test".into()), &sample).unwrap();
        format!("/samples/{}", sample.id())
    }
}

#[test]
fn an_overdue_or_altered_item_stays() {
    let drawn = Drawn::new();
    drawn.replace("01-22").is(400).says("(no timely follow-up), so it stays in the sample");
    let attached = drawn.home.objects("").into_iter().find(|it| fs::read(it).unwrap() == b"17 rows").unwrap();
    for path in [drawn.home.record_path(&drawn.record), attached] {
        let sealed = fs::read(&path).unwrap();
        fs::write(&path, [&sealed[..], b" "].concat()).unwrap();
        drawn.replace("01-24").is(400).says("(not authentic), so it stays in the sample");
        fs::remove_file(&path).unwrap();
        drawn.replace("01-24").is(400).says("(not authentic)");
        fs::write(&path, sealed).unwrap();
    }
    let replaced = drawn.replace("01-24").is(201).json();
    assert!(!each(&replaced["items"], "id").contains(&&*id("01-24")));
}

#[test]
fn an_overdue_item_that_was_replaced_still_counts() {
    let drawn = Drawn::new();
    let (path, (_server, admin), home) = (drawn.replaced_earlier("01-22"), drawn.serve(), &drawn.home);
    assert_eq!(admin.json(&format!("/api/v1{path}"))["items"][3]["id"], id("01-22"));
    admin.get(&path).is(200).says("in the sample</dt><dd>4</dd>").says("Proposed deviations</dt><dd>1</dd>");

    let mut bundle = Bundle::unzip(&admin.get(&format!("/api/v1{path}/bundle")).is(200).bytes);
    assert!(super::workbook(home, &bundle.zip(), &[]).contains("1 of 4 sampled items"));
    // An earlier release left that item's evidence out.
    for authentic in [json!(true), Value::Null] {
        let counted = &verify(home, &bundle.zip(), &["--json"]).exits(0).json()["items"][3];
        let expected = [json!(id("01-22")), json!("no timely follow-up"), json!(true), authentic];
        assert_eq!(["id", "deviation", "replaced", "authentic"].map(|it| counted[it].clone()), expected);
        let words = worksheet(home, &bundle.zip(), &[]);
        assert!(words.contains("1 deviation in 4 items") && words.contains("does not support"), "{words}");
        bundle.remove(&format!("evidence/{}/", counted["runs"][0]));
    }
}

#[test]
fn an_item_that_is_altered_counts_though_it_was_replaced() {
    let drawn = Drawn::new();
    let (path, home) = (format!("/api/v1{}", drawn.replaced_earlier("01-24")), &drawn.home);
    let bundle = || {
        let (_server, admin) = drawn.serve();
        Bundle::unzip(&admin.get(&format!("{path}/bundle")).is(200).bytes)
    };
    let before = verify(home, &bundle().zip(), &[]).exits(0).says("Its evidence was not checked");
    assert!(before.stdout.contains("gives the 3 items"));

    edit(home.record_path(&drawn.record), "pass", "fail");
    let after = bundle();
    assert!(super::workbook(home, &after.zip(), &[]).contains("2 of 4 sampled items"));
    assert_eq!(verify(home, &after.zip(), &["--json"]).exits(1).json()["items"][3]["deviation"], "not authentic");
    assert!(worksheet(home, &after.zip(), &[]).starts_with("2 deviations in 4 items. No conclusion follows"));
}
