//! Wrong keys, messages that a service cannot take, and what Health says of both.

use std::{
    fs,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use serde_json::{Value, json};
use tickmark_archive::Clock;
use tickmark_evidence::time::HOUR;

use super::{
    alerts::{SECRET, paging, with_pagerduty, with_slack},
    eventually, run,
};
use crate::{
    routes::caller::Server,
    scripted::{Heard, Scripted},
    support::*,
};

const WRONG: &str = "wr0ngk3y";

/// A service that refuses what `picks` picks, and the messages that it took.
fn refusing(
    (status, body): (u16, &str),
    picks: impl Fn(&Heard) -> bool + Send + Sync + 'static,
) -> (Scripted, impl Fn() -> Vec<String>) {
    let (taken, body) = (Arc::new(Mutex::new(Vec::new())), body.to_owned());
    let shared = taken.clone();
    let server = Scripted::start(move |_, heard| {
        if picks(heard) {
            return (status, "", body.clone().into());
        }
        let control = heard.text.find("CTL-").map(|at| heard.text[at..at + 5].to_owned());
        shared.lock().unwrap().extend(control);
        (202, "", Vec::new())
    });
    (server, move || taken.lock().unwrap().clone())
}

fn configure(home: &mut Home, sink: &str, server: &Scripted) {
    match sink {
        "pagerduty" => with_pagerduty(home, server),
        "slack" => with_slack(home, server),
        _ => {
            home.configure(&format!("[sinks.openlineage]\nurl = \"{}\"\napi_key_env = \"LINEAGE_KEY\"", server.url));
            home.env.push(("LINEAGE_KEY".into(), SECRET.into()));
        }
    }
}

fn swap(home: &mut Home, from: &str, to: &str) {
    home.env.iter_mut().for_each(|(_, value)| *value = value.replace(from, to));
}

/// A portal that shares only the archive and the keys, and has no secret and no cursor.
pub fn health(home: &Home) -> Value {
    let mut apart = home.copy();
    apart.env.clear();
    fs::remove_dir_all(apart.path("sinks")).unwrap();
    let portal = Server::start(&apart, &["--only", "portal"]);
    let auditor = portal.caller(&apart, "auditor", &[]);
    let (gist, page) =
        (auditor.json("/api/v1/health"), auditor.get("/health").is(200).hides(WRONG).hides("CTL-").text());
    assert_eq!(gist["warnings"], json!(each(&gist["sinks"], "words")));
    assert!(each(&gist["sinks"], "words").iter().all(|it| page.contains(it)), "{page}");
    gist["sinks"].clone()
}

#[test]
fn an_alert_outwaits_a_wrong_key_and_health_says_why() {
    let too_short = r#"{"status":"invalid event","errors":["Length of 'routing_key' is incorrect"]}"#;
    for (sink, answer, words) in [
        ("pagerduty", (400, "Invalid routing key wr0ngk3y"), "refused the key with status 400"),
        ("pagerduty", (400, too_short), "refused the key"),
        ("slack", (400, "invalid_token"), "refused the key"),
        ("slack", (404, "no_service"), "status 404; check its address and key"),
        ("openlineage", (400, ""), "status 400; check its address and key"),
    ] {
        let (mut home, (server, taken)) = (Home::new(), refusing(answer, |it| format!("{it:?}").contains(WRONG)));
        configure(&mut home, sink, &server);
        swap(&mut home, SECRET, WRONG);
        ["CTL-A", "CTL-B"].iter().for_each(|control| drop(home.emit(&run(control, 0, &["fail"]), &[])));
        assert!(!format!("{:?}", home.run(&["sinks", "deliver"]).exits(2).says(words)).contains(WRONG));
        let said = health(&home);
        assert_eq!((each(&said, "sink"), each(&said, "state")), (vec![sink], vec!["waiting"]));
        assert!(text(&said[0]["words"]).contains(words) && !home.stored_text("_logs").contains(WRONG), "{said}");
        assert!(files_in(home.path("sinks")).iter().all(|it| !fs::read_to_string(it).unwrap().contains(WRONG)));

        swap(&mut home, WRONG, SECRET);
        home.ok(&["sinks", "deliver"]).says("sent 2");
        home.ok(&["sinks", "deliver"]).says("sent 0");
        assert_eq!((taken(), health(&home)), (vec!["CTL-A".into(), "CTL-B".into()], json!([])));
    }
}

#[test]
fn a_server_sends_what_was_kept_and_only_its_own_note_is_believed() {
    let (mut home, (pager, taken)) = (Home::new(), refusing((400, ""), |it| it.text.contains(WRONG)));
    with_pagerduty(&mut home, &pager);
    swap(&mut home, SECRET, WRONG);
    home.emit(&run("CTL-A", 0, &["fail"]), &[]);
    assert_eq!(home.json(&["verify"])["leftovers"], 0);

    let (forged, removed) = (home.copy(), home.copy());
    edit(&forged.objects("_logs/sinks")[0], "check its address", "call this number");
    assert_eq!(each(&health(&forged), "state"), ["unknown"]);
    let settings = fs::read_to_string(home.path("tickmark.toml")).unwrap();
    removed.write("tickmark.toml", settings.rsplit_once("[sinks.pagerduty]").unwrap().0);
    removed.run(&["sinks", "deliver"]).says("names no sink");
    assert_eq!(health(&removed), json!([]));

    swap(&mut home, WRONG, SECRET);
    let _emitter = Server::start(&home, &["--only", "emitter"]);
    eventually(|| taken() == ["CTL-A"] && home.objects("_logs/sinks").len() == 2);
}

#[test]
fn messages_that_a_service_cannot_take_hold_up_no_other() {
    for (sink, answer, bad) in [
        ("pagerduty", (400, r#"{"status":"invalid event","errors":["'summary' is too long"]}"#), 1),
        ("slack", (400, "invalid_payload"), 1),
        ("openlineage", (413, ""), 1),
        // More in a row than one pass tries, and with no word of whose fault it is.
        ("openlineage", (400, ""), 27),
    ] {
        let (mut home, (server, taken)) = (Home::new(), refusing(answer, |it| it.text.contains("CTL-A")));
        (0..bad).for_each(|n| drop(home.emit(&run("CTL-A", n, &["fail"]), &[])));
        home.emit(&run("CTL-B", 0, &["fail"]), &[]);
        configure(&mut home, sink, &server);
        let mut ran = home.run(&["sinks", "deliver", "--json"]).exits(2);
        if bad > 1 {
            ran = home.run(&["sinks", "deliver", "--json"]).exits(2);
        }
        assert_eq!(items(&ran.json()["sinks"][0]["skipped"]).len() as i64, bad, "{ran:?}");
        let before = server.heard().len();
        home.ok(&["sinks", "deliver"]);
        assert_eq!((taken(), server.heard().len()), (vec!["CTL-B".into()], before));
        assert_eq!(each(&health(&home), "state"), ["passed_over"]);
    }
}

#[test]
fn a_message_that_fails_for_an_hour_lets_the_next_pass_and_is_kept() {
    let (home, clock, is_broken) = (Home::new(), Clock::default(), Arc::new(AtomicBool::new(true)));
    let shared = is_broken.clone();
    let (pager, taken) = refusing((403, ""), move |it| shared.load(Ordering::SeqCst) && it.text.contains("CTL-A"));
    ["CTL-A", "CTL-B"].iter().for_each(|control| drop(home.emit(&run(control, 0, &["fail"]), &[])));
    let sinks = paging(&home, &pager, &clock);
    assert!(sinks.deliver()[0].stopped.is_some() && taken().is_empty());
    clock.set(clock.now().plus(HOUR));
    assert!(sinks.deliver()[0].stopped.as_ref().unwrap().contains("1 message kept"));
    is_broken.store(false, Ordering::SeqCst);
    assert_eq!((&sinks.deliver()[0].stopped, taken()), (&None, vec!["CTL-B".into(), "CTL-A".into()]));
}
