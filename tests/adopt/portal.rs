//! The portal on an existing archive.

use super::*;
use crate::routes::caller::{Server, trail};

#[test]
fn the_portal_lists_and_checks_records_before_any_is_adopted() {
    let home = company();
    forge(&home, FAILED, "fail", "pass");
    fs::remove_file(home.path("old/4.key")).unwrap();
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    auditor.get("/").is(200).says("href=\"/existing\"");
    let first = auditor.json("/api/v1/existing?limit=20");
    let rest = auditor.json(&format!("/api/v1/existing?limit=20&cursor={}", text(&first["next_cursor"])));
    assert_eq!(
        (items(&first["items"]).len(), items(&rest["items"]).len(), &rest["next_cursor"]),
        (20, 4, &Value::Null)
    );
    let found = auditor.json("/api/v1/existing?control=ctl-a&cde=cde-1&period=2026-01-03..2026-01-04");
    assert_eq!(each(&found["items"], "state"), ["unchecked", "unchecked", "failed", "checked_by_server"]);
    assert_eq!(items(&auditor.json("/api/v1/existing?result=fail")["items"]).len(), 2);

    let page = |id: &str| auditor.get(&format!("/existing/{id}")).is(200).hides("verified");
    page(&id(1)).says("Checked by the server; completeness not proven").says("Zürich").says("1180591620717411303425");
    page(FAILED).says("Do not rely on this record").hides("Checked by the server").hides("Zürich");
    page(&id(4)).says("Could not be checked").hides("Checked by the server");
    let stored = fs::read_to_string(object(&home, &id(1))).unwrap();
    assert_eq!(auditor.json(&format!("/api/v1/existing/{}", id(1)))["text"], stored);
    let event = trail(&home).pop().unwrap();
    assert_eq!([&event["action"], &event["control_id"]], ["GET /api/v1/existing/{id}", "CTL-A"]);
}

#[test]
fn the_record_decides_the_scope_and_not_its_row() {
    let home = company();
    let [moved, swapped] = [2, 3].map(|day| format!("ev_2026010{day}06000000_ctl_b"));
    change_row(&home, &moved, "UPDATE evidence_index SET control_id = 'CTL-A'");
    change_row(&home, &id(1), "UPDATE evidence_index SET timestamp_utc = '2026-01-02 12:00:00'");
    let theirs = format!("(SELECT s3_key, evidence_sha256 FROM evidence_index WHERE evidence_id = '{swapped}')");
    change_row(&home, &id(3), &format!("UPDATE evidence_index SET (s3_key, evidence_sha256) = {theirs}"));
    let server = Server::start(&home, &[]);

    let auditor = server.caller(&home, "auditor", &["--control", "CTL-A", "--period", "2026-01-02..2026-01-03"]);
    for list in ["/existing", "/api/v1/existing"] {
        auditor.get(list).is(200).says(&id(2)).hides("ctl_b").hides(&id(1)).hides(&id(4));
        auditor.get(&format!("{list}/{}", id(3))).is(200).says("another record").hides("ctl_b");
        for outside in [&moved, &swapped, &id(1), &id(4)] {
            auditor.get(&format!("{list}/{outside}")).is(404);
        }
    }
    // An owner has only what is registered to them; a grant may name a control that has no log yet.
    server.caller(&home, "owner", &[]).get("/existing").is(200).says(&id(6)).says("the index differs").hides("ctl_b");
    let other = server.caller(&home, "auditor", &["--control", "CTL_B", "--period", "2026-01-06..2026-01-06"]);
    assert_eq!(each(&other.json("/api/v1/existing")["items"], "control_id"), ["CTL_B"; 2]);
}
