//! A control's changes, within and beyond a grant.

use serde_json::{Value, json};

use super::caller::Server;
use crate::support::*;

/// The limit is 111 until 29 June, 222 on the 30th, and 333 in July but for the 3rd.
fn sealed() -> Home {
    let home = Home::new();
    home.register("CTL-1", json!({}));
    for (day, max) in [("06-29", 111), ("06-30", 222), ("07-01", 333), ("07-02", 333), ("07-03", 9), ("07-04", 333)] {
        let mut run = plain("CTL-1", &format!("2026-{day}T06:00:00Z"), &["pass"]);
        run["checks"][0]["thresholds"] = json!({ "max": format!("<{max}>") });
        home.emit(&run, &[]);
    }
    home
}

fn limits(report: &Value) -> Vec<String> {
    let told = |it: &Value| format!("{}{}", text(&it["before"]), text(&it["after"])).replace('"', "");
    items(&report["sources"][0]["changes"]).iter().map(|change| told(&change["differences"][0])).collect()
}

#[test]
fn nothing_is_read_from_before_the_grant() {
    let home = sealed();
    let server = Server::start(&home, &[]);
    let (page, api) = ("/controls/CTL-1/changes?period=2026-Q3", "/api/v1/controls/CTL-1/changes?period=2026-Q3");
    let whole = server.caller(&home, "auditor", &[]).json(api);
    assert_eq!(limits(&whole), ["<222><333>", "<333><9>", "<9><333>"]);
    assert_eq!(whole, home.json(&["changes", "--control", "CTL-1", "--period", "2026-Q3"]));

    let limited = server.caller(&home, "auditor", &["--period", "2026-Q3"]);
    assert_eq!(limits(&limited.json(api)), ["<333><9>", "<9><333>"]);
    limited.get(page).is(200).says("No run before the period was read").hides("&lt;222").hides("06-30").hides("<9>");
    limited.get(&page.replace("-Q3", "")).is(404);
    limited.get(&format!("{page}&cursor=x")).is(400);
}

#[test]
fn a_lost_run_is_never_read_as_no_change() {
    let home = sealed();
    let args = ["changes", "--control", "CTL-1", "--period", "2026-07-01..2026-07-02"];
    home.ok(&args).says("Unchanged since 2026-07-01 06:00 UTC, in 2 runs").says("was: \"<222>\"");
    let holds =
        |path: &std::path::Path, words: &str| std::fs::read_to_string(path).is_ok_and(|text| text.contains(words));
    let remove =
        |words| home.objects("").iter().filter(|it| holds(it, words)).for_each(|it| std::fs::remove_file(it).unwrap());
    remove("<222>");
    home.ok(&args).says("The runs before the period could not be read");
    remove("<333>");
    assert_ne!(home.run(&args).status, 0);
}

#[test]
fn crashes_and_checks_without_a_verdict_are_no_changes_in_real_output() {
    for version in ["4.0.9", "4.28.0"] {
        let home = Home::new();
        for name in ["pass", "excluded", "fail"] {
            let file = sample(&format!("soda/{version}/{name}.cloud_payload.json"));
            home.ok(&["emit", &file, "--control", "CTL-1", "--source", "s"]);
        }
        home.ok(&["emit", "--error", "killed", "--control", "CTL-1", "--source", "s", "--at", "2026-12-25T08:59:00Z"]);
        let report = home.json(&["changes", "--control", "CTL-1", "--period", "2026"]);
        let source = &report["sources"][0];
        assert_eq!(json!([source["changes"], source["runs"], source["broken"]]), json!([[], 4, 1]));
    }
}
