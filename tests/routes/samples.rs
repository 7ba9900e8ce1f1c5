//! Drawing, changing and seeing samples.

use std::fs;

use serde_json::{Value, json};
use tickmark_archive::{Clock, samples, trail::TrailWriter};
use tickmark_evidence::{access::Role, draw::Sample};

use super::{
    access::ROUTES,
    caller::{Answer, Caller, Server, trail},
};
use crate::{
    sampling::{PERIOD, company, id},
    support::*,
};

const SAMPLES: &str = "/api/v1/controls/CTL-1/samples";

fn post(caller: &Caller, path: &str, body: Value) -> Answer {
    caller.with("content-type", "application/json").post(path, body.to_string())
}

fn change(caller: &Caller, sample: &Value, how: &str, body: Value) -> Answer {
    post(caller, &format!("/api/v1/samples/{}/{how}", text(&sample["id"])), body)
}

fn draw(caller: &Caller, period: &str, seed: &str, size: u64) -> Value {
    post(caller, SAMPLES, json!({ "period": period, "seed": seed, "size": size })).is(201).json()
}

fn person(server: &Server, home: &Home, subject: &str, role: &str, flags: &[&str]) -> Caller {
    let created = home.json(&[&["token", "create", "--subject", subject, "--role", role], flags].concat());
    server.with_token(text(&created["token"]))
}

#[test]
fn a_sample_is_extended_replaced_and_rolled_forward() {
    let home = company();
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    let order = draw(&server.caller(&home, "admin", &[]), "2026-01-20..2026-01-31", "a", 12);
    let order = each(&order["items"], "id");
    let first = draw(&auditor, "2026-01-20..2026-01-31", "a", 3);
    assert_eq!((each(&first["items"], "id"), &first["reused_seeds"]), (order[..3].to_vec(), &json!([])));

    change(&auditor, &first, "extend", json!({ "by": 10 })).is(400).says("lower the size to 12");
    let extended = change(&auditor, &first, "extend", json!({ "by": 8 })).is(201).json();
    assert_eq!((each(&extended["items"], "id"), &extended["sample"]["follows"]), (order[..11].to_vec(), &first["id"]));
    assert_eq!(extended["reused_seeds"], json!([]));
    change(&auditor, &first, "extend", json!({ "by": 1 })).is(400).says("superseded");

    let missed = json!({ "item": id("01-25"), "reason": "It did not run" });
    change(&auditor, &extended, "replace", missed).is(400).says("stays in the sample as a deviation");
    let gone = *order.iter().find(|it| ![id("01-22"), id("01-25")].contains(&it.to_string())).unwrap();
    change(&auditor, &extended, "replace", json!({ "item": gone })).is(400).says("give the reason");
    let replaced =
        change(&auditor, &extended, "replace", json!({ "item": gone, "reason": "Walkthrough" })).is(201).json();
    assert_eq!(each(&replaced["items"], "id"), order.iter().copied().filter(|it| *it != gone).collect::<Vec<_>>());

    let roll = |period, seed| {
        change(&auditor, &replaced, "roll-forward", json!({ "period": period, "seed": seed, "size": 2 }))
    };
    roll("2026-01-31..2026-02-08", "b").is(400).says("overlaps");
    roll("2026-02", "a").is(400).says("give a new one");
    let rolled = roll("2026-02", "b").is(201).json();
    assert_eq!((items(&rolled["items"]).len(), items(&rolled["sample"]["draws"]).len()), (13, 2));
    assert_eq!(draw(&auditor, "2026-03", "b", 1)["reused_seeds"], json!(["b"]));

    // Another process, and a later seal, change nothing.
    home.emit(&plain("CTL-1", "2026-01-25T06:00:00Z", &["pass"]), &[]);
    let portal = Server::start(&home, &["--only", "portal"]);
    let again = auditor.at(&portal).json(&format!("/api/v1/samples/{}", text(&replaced["id"])));
    assert_eq!((&again["items"], &again["superseded_by"]), (&replaced["items"], &json!([rolled["id"]])));
    draw(&auditor.at(&portal), "2026-04", "c", 1);
    assert_eq!(items(&auditor.json(SAMPLES)["samples"]).len(), 6);
    assert_eq!(trail(&home).iter().filter(|it| it["action"] == "draw").count(), 7);
    assert_eq!(home.findings(&[]), [""; 0]);
}

#[test]
fn draws_of_one_second_have_an_order_only_within_one_process() {
    let home = company();
    let server = Server::start(&home, &[]);
    let drawn = draw(&server.caller(&home, "admin", &[]), PERIOD, "a", 2);
    let vault = home.emitter(None, Clock::default()).vault;
    let process = || TrailWriter::new(vault.store.clone(), vault.keys.clone(), Clock::default(), samples::LABEL);
    let keep = |process: &mut TrailWriter, size| {
        let mut sample: Sample = serde_json::from_value(drawn["sample"].clone()).unwrap();
        (sample.draws[0].seed, sample.draws[0].size) = ("b".into(), size);
        let event = samples::event(&sample, Role::Admin, String::new());
        samples::keep(process, &vault.catalog().unwrap(), event, &sample).unwrap();
        sample
    };
    let is_warned = |sample: &Sample| vault.samples().unwrap().standing(sample).reused_seeds == ["b"];
    let mut one = process();
    let (first, second) = (keep(&mut one, 1), keep(&mut one, 2));
    assert_eq!([&first, &second].map(is_warned), [false, true]);
    let third = keep(&mut process(), 3);
    assert_eq!([&first, &second, &third].map(is_warned), [true; 3]);
}

#[test]
fn impossible_requests_say_what_to_change_and_draw_nothing() {
    let home = company();
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    for (body, advice) in [
        (json!({ "period": PERIOD, "seed": "a", "tolerable": 2, "expected": 2 }), "lower the expected rate"),
        (json!({ "period": PERIOD, "seed": "a" }), "a sample of 59 is larger than the 20 items"),
        (json!({ "period": "2020", "seed": "a", "basis": "finite" }), "choose a period in which it was in effect"),
        (json!({ "period": PERIOD, "size": 2 }), "give one"),
        (json!({ "period": PERIOD, "seed": "a", "size": -2 }), "whole number"),
        (json!({ "period": PERIOD, "seed": "a", "sise": 2 }), "not a member"),
        (json!({ "period": PERIOD, "seed": "a".repeat(501), "size": 2 }), "shorten it"),
        (json!({ "period": PERIOD, "method": "random", "list": [id("01-22")] }), "or clear it"),
        (json!([]), "not a JSON object"),
    ] {
        post(&auditor, SAMPLES, body).is(400).says(advice);
    }
    assert_eq!(auditor.json(SAMPLES)["samples"], json!([]));
    assert_eq!(auditor.json("/api/v1/sampling/size?tolerable=5&expected=1&population=365")["finite_size"], 82);
    assert_eq!(auditor.json("/api/v1/sampling/limit?size=59&deviations=1")["upper_limit_pct"], 7.8);
}

#[test]
fn only_the_team_sees_a_sample_and_only_within_its_scope() {
    let home = company();
    home.register("CTL-2", json!({}));
    for name in ["FY25", "FY26"] {
        let terms = ["--person", "ann@example.org,cy@example.net", "--period", "2026", "--to", "2199-01-01"];
        home.ok(&[&["engagement", "create", name, "--by", "admin@example.org"], &terms[..]].concat());
    }
    let server = Server::start(&home, &[]);
    let person = |subject, role, flags: &[&str]| person(&server, &home, subject, role, flags);
    let loose = draw(&person("ann@example.org", "auditor", &[]), PERIOD, "loose seed", 2);
    let engaged = draw(&person("ann@example.org", "auditor", &["--engagement", "FY26"]), PERIOD, "engaged seed", 2);
    for (caller, sees) in [
        (person("bob@EXAMPLE.org", "auditor", &["--period", "2026-Q1"]), Some(&loose)),
        (person("cy@example.net", "auditor", &["--engagement", "FY26"]), Some(&engaged)),
        (person("cy@example.net", "auditor", &[]), None),
        (person("ann@example.org", "auditor", &["--engagement", "FY25"]), None),
        (person("ann@example.org", "auditor", &["--period", "2026-01"]), None),
        (person("ann@example.org", "auditor", &["--control", "CTL-2"]), None),
        (person("ann@example.org", "admin", &[]), None),
        (person("owner@example.org", "owner", &[]), None),
    ] {
        for sample in [&loose, &engaged] {
            let (id, is_seen) = (text(&sample["id"]), sees == Some(sample));
            for (_, list, _) in ROUTES.iter().filter(|(method, path, _)| *method == "GET" && path.ends_with("/samples"))
            {
                assert_eq!(caller.get(&list.replace("{control}", "CTL-1")).text().contains(id), is_seen, "{list}");
            }
            for (method, pattern, _) in ROUTES.iter().filter(|(_, path, _)| path.contains("{sample}")) {
                let answer = caller.send(method, &pattern.replace("{sample}", id), b"");
                if is_seen {
                    answer.is(if *method == "GET" { 200 } else { 400 });
                } else {
                    assert_eq!(
                        answer.is(404).text(),
                        caller.send(method, pattern.replace("{sample}", "0").as_str(), b"").text()
                    );
                }
            }
        }
    }
    let january = person("ann@example.org", "auditor", &["--period", "2026-01"]);
    let own = draw(&january, "2026-01", "own", 2);
    post(&january, SAMPLES, json!({ "period": PERIOD, "seed": "a", "size": 1 })).is(404);
    change(&january, &own, "roll-forward", json!({ "period": "2026-02", "seed": "a", "size": 1 })).is(404);
    let read =
        trail(&home).into_iter().find(|it| it["action"] == "GET /api/v1/samples/{sample}" && it["status"] == 200);
    assert_eq!(read.unwrap()["control_id"], "CTL-1");
}

#[test]
fn a_draw_that_the_trail_cannot_take_is_not_shown_and_an_edited_one_is_damage() {
    let home = company();
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    let in_the_way = home.write("archive/_trail", "not a folder");
    post(&auditor, SAMPLES, json!({ "period": PERIOD, "seed": "a", "size": 2 })).is(503).hides("CTL-1/");
    fs::remove_file(in_the_way).unwrap();

    let sample = draw(&auditor, PERIOD, "first seed", 2);
    let stored = home.objects("_trail").into_iter().find(|path| path.to_string_lossy().contains("draws-"));
    edit(stored.unwrap(), "first seed", "other seed");
    auditor.get(&format!("/api/v1/samples/{}", text(&sample["id"]))).is(409);
    auditor.get(SAMPLES).is(200).says("not what was sealed").hides("other seed");
    assert_eq!(home.findings(&[]).len(), 1);
}

#[test]
fn pinned_draws_do_not_vanish_quietly() {
    let home = company();
    let server = Server::start(&home, &[]);
    let auditor = server.caller(&home, "auditor", &[]);
    draw(&auditor, PERIOD, "unwelcome", 2);
    home.ok(&["checkpoint"]);
    auditor.get("/controls/CTL-1/samples").is(200).says("unwelcome").hides("may be missing");
    let trails = fs::read_dir(home.path("archive/_trail")).unwrap().map(|it| it.unwrap().path());
    trails.filter(|it| it.to_string_lossy().contains("draws-")).for_each(|it| fs::remove_dir_all(it).unwrap());
    auditor.get("/controls/CTL-1/samples").is(200).says("draws may be missing");
}
