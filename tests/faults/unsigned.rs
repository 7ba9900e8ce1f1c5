//! Someone with no key changes one stored value. Every route and command gives the same answer, a finding or an error.
//!
//! Search is left out, as it alone may differ. So are proofs, which hand damage on to the browser's verifier.

use std::{
    collections::BTreeMap,
    fs,
    path::PathBuf,
    sync::{Arc, Mutex, OnceLock, Weak},
};

use serde_json::{Value, json};
use tickmark_archive::Clock;
use tickmark_evidence::{Digest, Time};

use super::{Dice, setting};
use crate::{
    routes::caller::Server,
    support::{Home, hour, items, plain, read_json, text},
};

const LOG: &str = "_logs/control/ctl-1";
const PERIOD: &str = "2026-01-01..2026-01-12";
/// More than a tile.
const RUNS: usize = 270;
/// What a page, a reply or a command says of a finding.
const FINDINGS: [&str; 8] = [
    "not as it was sealed",
    "rchive damaged",
    "is damaged",
    "not what was sealed",
    "disagrees with the log",
    "\"damage\":\"",
    "\"damage\":[\"",
    "\"differences\":[[",
];

struct Company {
    home: Home,
    /// Each caller's name and token, with the paths that it asks for.
    callers: Vec<(&'static str, String, Vec<String>)>,
    honest: OnceLock<Answers>,
}

/// For each question, whether the answer is an error, and its words.
type Answers = BTreeMap<String, (bool, String)>;

/// Tests that run together share one, as they change only copies. The last of them removes it.
fn company() -> Arc<Company> {
    static SHARED: Mutex<Weak<Company>> = Mutex::new(Weak::new());
    let mut shared = tickmark_archive::locked(&SHARED);
    let company = shared.upgrade().unwrap_or_else(|| Arc::new(new_company()));
    *shared = Arc::downgrade(&company);
    company
}

fn token(home: &Home, subject: &str, role: &str) -> String {
    text(&home.json(&["token", "create", "--subject", subject, "--role", role])["token"]).into()
}

/// An hourly control with failed runs in both of its tiles, a follow-up, a new owner, a job and its check, a sample and a
/// revoked token.
fn new_company() -> Company {
    let home = Home::new();
    let defined = |owner| json!({ "frequency": "hourly", "effective_to": "2026-01-12", "owner": owner });
    home.register("CTL-1", defined("former@example.org"));
    let made = format!("sha256:{}", Digest::of("made"));
    for n in 0..RUNS {
        let mut run = plain("CTL-1", &hour(n), &[if n % 88 == 4 { "fail" } else { "pass" }]);
        run["checks"][0]["input_hash"] = json!((n == 268).then_some(&made));
        home.write(&format!("runs/{n:03}.json"), run.to_string());
    }
    home.ok(&["emit", "runs"]);
    fs::remove_dir_all(home.path("runs")).unwrap();
    home.register("CTL-1", defined("owner@example.org"));
    let audit = json!({ "job_id": "load", "run_id": "7", "timestamp_utc": hour(267), "input_hash": format!("sha256:{}", Digest::of("raw")), "output_hash": made });
    let envelope =
        home.write("job.report", json!({ "tickmark_envelope": 1, "output": "trips", "audit": audit }).to_string());
    let job = home.json(&["emit", &envelope, "--control", "CTL-2"])["runs"][0]["evidence_ids"][0].clone();

    let [auditor, owner, committee] = ["auditor", "owner", "committee"].map(|role| home.token(role, &[]));
    let (former, gone) = (token(&home, "former@example.org", "owner"), token(&home, "gone@example.org", "auditor"));
    home.ok(&["token", "revoke", &Digest::of(&gone).short(), "--by", "admin@example.org"]);
    let server = Server::start(&home, &["--only", "emitter"]);
    let post = |server: &Server, token: &str, path: &str, body: Value| {
        server.with_token(token).with("content-type", "application/json").post(path, body.to_string()).is(201).json()
    };
    let incidents = Server::start(&home, &["--only", "portal"]);
    let listed = incidents.with_token(&owner).json(&format!("/api/v1/controls/CTL-1/follow-ups?period={PERIOD}"));
    let first = items(&listed["incidents"]).iter().find(|it| it["failure"] != "missed").unwrap();
    let answer = json!({ "from": first["from"], "to": first["to"], "failure": first["failure"], "cause": "Late", "action": "Loaded", "resolved": true });
    post(&server, &owner, "/api/v1/controls/CTL-1/follow-ups", answer);
    let drawn = json!({ "period": PERIOD, "method": "failures" });
    let sample = post(&incidents, &auditor, "/api/v1/controls/CTL-1/samples", drawn)["id"].clone();
    let record = incidents.with_token(&auditor).json("/api/v1/evidence?result=fail")["items"][0]["evidence_id"].clone();
    drop((server, incidents));
    let sealed = home.json(&["checkpoint"]);
    let checkpoint = format!("{}.{}", sealed["size"], text(&sealed["root"]));
    let freeze = home.json(&["population", "--control", "CTL-1", "--period", PERIOD])["freeze"].clone();

    let [job, sample, record, freeze] = [&job, &sample, &record, &freeze].map(text);
    let both = |path: String| [format!("/api/v1{path}"), path];
    let of_control = ["/follow-ups", "/changes", "/samples", "/runs/269", "/runs/5"];
    let mut paths: Vec<_> =
        of_control.iter().flat_map(|it| both(format!("/controls/CTL-1{it}?period={PERIOD}"))).collect();
    paths.extend(both(format!("/controls/CTL-1/population?period={PERIOD}&freeze={freeze}")));
    paths.extend(["/controls?period=2026-Q1".into(), "/api/v1/controls".into()]);
    paths.extend(both("/controls/CTL-1/pack?period=2026-Q1".into()));
    paths.extend(both(format!("/samples/{sample}")));
    paths.extend([
        format!("/controls/CTL-1?period={PERIOD}&result=fail"),
        format!("/controls/CTL-1/population.csv?period={PERIOD}"),
        format!("/api/v1/controls/CTL-1/runs?period={PERIOD}&limit=1000"),
        "/api/v1/controls/CTL-1/runs/269/attachments/0".into(),
        "/packs.csv?period=2026-Q1".into(),
        format!("/records/{record}"),
        format!("/api/v1/evidence/{record}"),
        format!("/api/v1/evidence/{job}/lineage"),
    ]);
    let now = Clock::default().now().to_string();
    let reports = ["2026-Q1", &now[..7]].map(|it| format!("/api/v1/access?period={it}&checkpoint={checkpoint}"));
    let scope = || vec!["/".into(), "/api/v1/controls".into(), "/api/v1/controls/CTL-1/runs/5".into()];
    let callers = vec![
        ("auditor", auditor, paths),
        ("committee", committee, reports.into()),
        ("owner", owner, scope()),
        ("former owner", former, scope()),
        ("revoked", gone, scope()),
    ];
    // Ages and "as of" would differ from one answer to the next.
    let home = super::clock::with_a_clock(home);
    home.write("offset", format!("={}", Clock::default().now().second()));
    Company { home, callers, honest: OnceLock::new() }
}

impl Company {
    /// What a new process says to each question.
    fn answers(&self, home: &Home) -> Answers {
        let mut answers = BTreeMap::new();
        let period = ["--control", "CTL-1", "--period", PERIOD];
        for args in [
            [&["population"], &period[..]].concat(),
            [&["changes"], &period[..]].concat(),
            vec!["controls", "list"],
            vec!["token", "list"],
            vec!["verify"],
        ] {
            let ran = home.run(&[&args[..], &["--json"]].concat());
            // The report of `verify` holds its own duration.
            let said = if args == ["verify"] { ran.json()["findings"].to_string() } else { ran.stdout + &ran.stderr };
            answers.insert(args.join(" "), (ran.status != 0, said));
        }
        let serve = home.command(&["serve", "--listen", "127.0.0.1:0", "--only", "portal"]);
        let Some(server) = Server::if_it_starts(serve) else { return answers };
        for (name, token, paths) in &self.callers {
            for path in paths {
                let answer = server.with_token(token).get(path);
                answers.insert(format!("{name} {path}"), (answer.status >= 300, answer.text()));
            }
        }
        answers
    }

    /// Makes each change in a copy of its own.
    fn survives(&self, changes: impl IntoIterator<Item = impl FnOnce(&Home) -> String>) {
        let honest = self.honest.get_or_init(|| self.answers(&self.home.copy()));
        assert!(honest.keys().any(|it| it.starts_with("auditor")), "the server did not start");
        for (question, (is_error, said)) in honest {
            let is_refused = question.starts_with("revoked") || question.starts_with("former owner /api/v1/controls/");
            assert_eq!(*is_error, is_refused, "{question}: {said}");
            assert!(!FINDINGS.iter().any(|it| said.contains(it)), "{question}: {said}");
        }
        let mut misled = String::new();
        for change in changes {
            let home = self.home.copy();
            let what = change(&home);
            for (question, (is_error, said)) in self.answers(&home) {
                let (was_error, before) = &honest[&question];
                let is_finding = !was_error && FINDINGS.iter().any(|it| said.contains(it));
                let same = said.bytes().zip(before.bytes()).take_while(|(a, b)| a == b).count().saturating_sub(80);
                let near = |text: &str| {
                    String::from_utf8_lossy(&text.as_bytes()[same..text.len().min(same + 240)]).into_owned()
                };
                if !(is_error || is_finding || said == *before) {
                    misled += &format!("{what}\n{question}\nnow: {}\nwas: {}\n\n", near(&said), near(before));
                }
            }
        }
        assert!(misled.is_empty(), "{misled}");
    }
}

/// Changes one value somewhere inside, in strings that hold JSON too, and says which.
fn change(value: &mut Value, dice: &mut Dice) -> String {
    match value {
        Value::Object(members) if !members.is_empty() => {
            let at = dice.below(members.len());
            let (name, member) = members.iter_mut().nth(at).unwrap();
            format!(".{name}{}", change(member, dice))
        }
        Value::Array(list) if !list.is_empty() => {
            let at = if dice.below(2) == 0 { list.len() - 1 } else { dice.below(list.len()) };
            match dice.below(3) {
                0 => format!("[{at}] without {}", list.remove(at).to_string().len()),
                _ => format!("[{at}]{}", change(&mut list[at], dice)),
            }
        }
        Value::String(text) if let Ok(mut inner @ Value::Object(_)) = serde_json::from_str(text) => {
            let what = change(&mut inner, dice);
            *text = inner.to_string();
            what
        }
        _ => {
            *value = other_than(value, dice);
            format!(" to {value}")
        }
    }
}

/// A value that could as well stand there.
fn other_than(value: &Value, dice: &mut Dice) -> Value {
    match value {
        Value::Null => json!(1),
        _ if dice.below(6) == 0 => Value::Null,
        Value::Bool(is) => json!(!is),
        Value::Number(n) => json!(n.as_i64().unwrap_or(0) + [-1, 1][dice.below(2)]),
        Value::String(text) if let Ok(time) = text.parse::<Time>() => {
            json!(time.plus([-40, -1, 1, 40][dice.below(4)] * 86_400))
        }
        Value::String(text) if ["pass", "fail"].contains(&text.as_str()) => {
            json!(if text == "pass" { "fail" } else { "pass" })
        }
        Value::String(text) if !text.is_empty() => {
            let (at, mut letters) = (dice.below(text.chars().count()), Vec::from_iter(text.chars()));
            letters[at] = if letters[at] == '1' { '2' } else { '1' };
            json!(String::from_iter(letters))
        }
        _ => json!("other"),
    }
}

fn rewrite(path: &PathBuf, edit: impl FnOnce(&mut Value) -> String) -> String {
    let mut value = read_json(path);
    let what = edit(&mut value);
    fs::write(path, value.to_string()).unwrap();
    format!("{}: {what}", path.display())
}

fn newest_checkpoint(home: &Home, log: &str) -> PathBuf {
    home.objects(&format!("{log}/checkpoints")).remove(0)
}

/// Mostly of the job's row or a failed one, which more depends on than on the others.
fn change_the_index(home: &Home, dice: &mut Dice) -> String {
    let index = home.index();
    let column = |sql: &str| -> Vec<String> {
        index.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    let ids =
        column("SELECT evidence_id FROM evidence_index WHERE result <> 'pass' OR job_id NOTNULL OR entry_index = 9");
    let names = column("SELECT name FROM pragma_table_info('evidence_index')");
    let (id, name) = (&ids[dice.below(ids.len())], &names[dice.below(names.len())]);
    let statement = match dice.below(8) {
        0 => "UPDATE index_cursor SET entries = entries + 1".into(),
        1 => format!("DELETE FROM evidence_index WHERE evidence_id = '{id}'"),
        2 => format!("UPDATE evidence_index SET result = 'pass' WHERE evidence_id = '{id}'"),
        3 => format!("UPDATE evidence_index SET input_hash = NULL WHERE evidence_id = '{id}'"),
        _ if name == "entry_index" => {
            format!("UPDATE evidence_index SET {name} = {name} - 1 WHERE evidence_id = '{id}'")
        }
        _ => format!("UPDATE evidence_index SET {name} = 'other' WHERE evidence_id = '{id}'"),
    };
    index.execute(&statement, []).unwrap();
    statement
}

#[test]
fn no_one_stored_value_changes_an_answer() {
    let (company, mut seeds) = (company(), Dice::new("unsigned"));
    let entry = |index: usize| format!("{LOG}/entries/{index:012}.json");
    let places = [
        "index".into(),
        format!("{LOG}/checkpoints"),
        format!("{LOG}/tiles"),
        entry(0),
        entry(5),
        entry(269),
        entry(RUNS + 1),
        entry(RUNS + 2),
        "_logs/grants".into(),
        "_logs/catalog".into(),
        "_logs/summaries".into(),
        "_heads".into(),
        "_trail".into(),
        "".into(),
    ];
    let changes = (0..setting("TICKMARK_ROUNDS", 26) as usize).map(|round| {
        let (place, mut dice): (&String, _) =
            (&places[round % places.len()], Dice(Digest::of(seeds.below(usize::MAX).to_string())));
        move |home: &Home| {
            let mut files = home.objects(place);
            files.truncate(if place.ends_with("checkpoints") { 1 } else { files.len() });
            match files.len() {
                0 => change_the_index(home, &mut dice),
                count => rewrite(&files[dice.below(count)], |value| change(value, &mut dice)),
            }
        }
    });
    company.survives(changes);
}

#[test]
fn the_index_hides_no_failed_check_from_a_lineage() {
    let statements = ["DELETE FROM evidence_index", "UPDATE evidence_index SET input_hash = NULL"];
    company().survives(statements.map(|statement| {
        move |home: &Home| {
            assert_eq!(
                home.index().execute(&format!("{statement} WHERE result = 'fail' AND input_hash NOTNULL"), []),
                Ok(1)
            );
            statement.into()
        }
    }));
}

#[test]
fn hints_hide_no_run_and_bring_back_no_owner() {
    let edits: [fn(&mut Value); 5] = [
        |hints| hints["spans"][1] = Value::Null,
        |hints| hints["spans"][0] = hints["spans"][1].clone(),
        |hints| drop(hints["definitions"].as_array_mut().unwrap().pop()),
        |hints| hints["sealed_at"] = json!(hour(1)),
        |hints| *hints = json!({ "tiles": [], "tail": [], "spans": [], "definitions": [] }),
    ];
    let (company, population) = (company(), ["population", "--control", "CTL-1", "--period", PERIOD]);
    let honest = &company.home.json(&population);
    company.survives(edits.map(|edit| {
        move |home: &Home| {
            let what = rewrite(&newest_checkpoint(home, LOG), |tip| {
                (edit(&mut tip["hints"]), tip["hints"]["spans"].to_string()).1
            });
            // It is no error either: the entries stand in for them.
            assert_eq!(&home.json(&population), honest);
            what
        }
    }));
}

/// The former owner's log, under a checkpoint that nobody signed.
#[test]
fn a_checkpoint_that_is_outdated_or_unsigned_grants_nothing() {
    let company = company();
    let (home, former) = (&company.home.copy(), &company.callers[3].1);
    let owned = |home: &Home| {
        Server::start(home, &["--only", "portal"]).with_token(former).get("/api/v1/controls/CTL-1").status
    };
    let newer: Vec<_> = home.objects(&format!("{LOG}/checkpoints")).into_iter().take(2).collect();
    newer.iter().for_each(|path| fs::remove_file(path).unwrap());
    assert_eq!(owned(home), 404);
    rewrite(&newest_checkpoint(home, LOG), |tip| {
        tip["checkpoint"] = json!(
            text(&tip["checkpoint"])
                .replace(" tickmark/", " x AAAAAAAA\n— tickmark/")
                .split_inclusive('\n')
                .take(5)
                .collect::<String>()
        );
        String::new()
    });
    fs::remove_dir_all(home.path("archive/_heads")).unwrap();
    assert_eq!(owned(home), 404);
}

#[test]
fn hints_let_nobody_sign_over_an_open_incident() {
    let home = Home::new();
    home.register("CTL-1", json!({ "frequency": "quarterly" }));
    home.emit(&plain("CTL-1", &hour(9), &["fail"]), &[]);
    rewrite(&newest_checkpoint(&home, LOG), |tip| (tip["hints"]["spans"][0] = Value::Null, String::new()).1);
    let server = Server::start(&home, &[]);
    let owner = server.signed_in(&home, "owner", &[]);
    let pack = owner.json("/api/v1/controls/CTL-1/pack?period=2026-Q1");
    let named = ["control_id", "period", "freeze"].map(|name| text(&pack[name])).join(" ");
    let form = serde_urlencoded::to_string([("pack.0", named.as_str()), ("meaning.0", "effective"), ("words.0", "")]);
    owner.post("/sign-offs", form.unwrap()).is(422).says("unresolved");
    assert_eq!(owner.json("/api/v1/controls/CTL-1/runs?period=2026-Q1")["items"][0]["result"], "fail");
    assert_eq!(home.findings(&[]).len(), 1);
}
