//! The export's routes: their scope, their trail, and their stream.

use std::fs;

use serde_json::json;
use tickmark_evidence::Digest;

use super::{Bundle, PERIOD, company, entries, verify};
use crate::{
    routes::caller::{Server, trail},
    support::{each, plain},
};

#[test]
fn an_export_stays_within_the_callers_scope_and_is_in_the_trail() {
    let home = company();
    home.register("CTL-LATER", json!({ "effective_from": "2026-06-01" }));
    home.emit(&plain("CTL-2", "2025-12-31T06:00:00Z", &["pass"]), &["--run-id", "of-last-year"]);
    let server = Server::start(&home, &[]);
    let all = server.caller(&home, "auditor", &[]).json(&format!("/api/v1/engagement?period={PERIOD}"));
    assert_eq!(each(&all["controls"], "control_id"), ["CTL-1", "CTL-2", "CTL-SECRET"]);

    let auditor = server.caller(&home, "auditor", &["--control", "CTL-2", "--period", "2026-01"]);
    let listed = json!({ "period": "2026-01", "controls": [{ "control_id": "CTL-2", "title": "Payroll" }] });
    assert_eq!(auditor.json("/api/v1/engagement"), listed);
    for (route, did) in [("export", "exported_period"), ("controls/CTL-2/export", "opened_population")] {
        let zip = auditor.get(&format!("/api/v1/{route}?period={PERIOD}&seed=+s&size=by_frequency")).is(200).bytes;
        assert_eq!(trail(&home).last().unwrap()["did"], did);
        let export = Bundle::unzip(&zip);
        assert_eq!(entries(&export, "CTL-2").len(), 6);
        assert_eq!(export.0.contains_key("verify.html"), route == "export");
        let said: String = export.0.iter().filter(|it| it.0 != "verify.html").map(|it| export.text(it.0)).collect();
        assert!(["ctl-1", "ctl-secret", "of-last-year"].iter().all(|it| !said.to_lowercase().contains(it)));
        verify(&home, &zip, &["--control", "CTL-2", "--seed", " s", "--against", "kept"]).exits(0);
    }
    let [hidden, absent] = ["CTL-1", "CTL-9"]
        .map(|id| auditor.get(&format!("/api/v1/export?period={PERIOD}&control=CTL-2&control={id}")).is(404).text());
    assert_eq!(hidden, absent);
    for route in ["export", "controls/CTL-2/export", "engagement"] {
        auditor.get(&format!("/api/v1/{route}?period=2026-Q1")).is(404).says("covers 2026-01");
    }
    let forged = format!("checkpoint=3.{}", "0".repeat(64));
    for (query, words) in [("seed=s", "both a seed"), ("seed=s&size=-1", "sample's size"), (&forged, "does not extend")]
    {
        auditor.get(&format!("/api/v1/export?period={PERIOD}&{query}")).is(400).says(words);
    }
}

#[test]
fn a_long_export_is_streamed_and_one_that_breaks_off_does_not_end_well() {
    let home = company();
    let noise: String = (0..30_000_u32).map(|n| format!("{}\n", Digest::of(n.to_le_bytes()))).collect();
    let run = |day| plain("CTL-1", &format!("2026-01-0{day}T09:00:00Z"), &["fail"]);
    home.emit(&run(2), &["--attach", &home.write("noise.txt", &noise)]);
    let last = home.emit(&run(4), &[]);
    let server = Server::start(&home, &[]);
    let (token, path) = (home.token("auditor", &[]), format!("/api/v1/controls/CTL-1/export?period={PERIOD}"));
    let answer = server.with_token(&token).get(&path).is(200);
    assert_eq!(answer.header("transfer-encoding"), "chunked");
    assert!(Bundle::unzip(&answer.bytes).0.values().any(|it| it == noise.as_bytes()));
    verify(&home, &answer.bytes, &[]).exits(0);

    // It can be neither read nor called lost.
    let record = home.record_path(last["runs"][0]["evidence_ids"][0].as_str().unwrap());
    fs::remove_file(&record).unwrap();
    std::os::unix::fs::symlink(&record, &record).unwrap();
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let asked = agent.get(format!("{}{path}", server.url)).header("authorization", format!("Bearer {token}"));
    assert!(asked.call().unwrap().body_mut().read_to_vec().is_err());
    server.with_token(&token).get("/api/v1/controls/CTL-1/export?period=2026-01-04..2026-01-04").is(503);
    super::exporting(&home, &[]).exits(2).says("does not answer");
    assert!(!home.path("export.zip").exists());
}
