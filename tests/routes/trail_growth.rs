//! What the report, My trail and a sample read as other people's events, restarts and samples grow.

use std::{
    fs,
    ops::ControlFlow,
    process::Command,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};
use tickmark_archive::{
    Archive, Clock, Result, Vault, Wanted, locked, samples,
    store::{Created, Folder, Object, Reader, Store},
    trail::{self, TrailWriter},
};
use tickmark_audit::{CheckpointId, Library, Sources};
use tickmark_evidence::{
    LogName, Time,
    access::{Access, Credential, Role},
    catalog::Heads,
    draw::Sample,
    entry::Entry,
    heads::HeadsTree,
    layout,
    merkle::Head,
    time::{DAY, HOUR},
};

use super::caller::Server;
use crate::{
    sampling::{PERIOD, company},
    support::{Home, edit, items, read_json},
};

const ANN: &str = "ann@firm.example";

/// A folder that counts the reads of the trails and their index, and the bytes of the objects.
struct Counted(Folder, Mutex<[usize; 2]>);

impl Counted {
    fn of(home: &Home) -> Arc<Self> {
        Arc::new(Self(Folder::new(home.path("archive")), Mutex::default()))
    }

    fn note(&self, key: &str, bytes: usize) {
        let [requests, read] = &mut *locked(&self.1);
        if key.contains("trail") {
            (*requests, *read) = (*requests + 1, *read + bytes);
        }
    }

    fn take(&self) -> [usize; 2] {
        std::mem::take(&mut *locked(&self.1))
    }
}

impl Reader for Counted {
    fn get(&self, key: &str, version: Option<&str>) -> Result<Option<Vec<u8>>> {
        self.0.get(key, version).inspect(|bytes| self.note(key, bytes.as_ref().map_or(0, Vec::len)))
    }

    fn list(&self, prefix: &str, visit: &mut dyn FnMut(&str) -> ControlFlow<()>) -> Result<()> {
        self.0.list(prefix, visit).inspect(|()| self.note(prefix, 0))
    }

    fn folders(&self, prefix: &str) -> Result<Vec<String>> {
        self.0.folders(prefix).inspect(|_| self.note(prefix, 0))
    }
}

impl Store for Counted {
    fn create(&self, objects: &[Object], until: Time) -> Result<Vec<Created>> {
        self.0.create(objects, until)
    }

    fn create_in_order(&self, objects: &[Object], until: Time) -> Result<usize> {
        self.0.create_in_order(objects, until)
    }
}

fn grant(subject: &str, role: Role) -> Credential {
    let fiscal = json!({ "start_month": 1, "named_by_start": false });
    let grant = json!({
        "kind": "token", "secret_sha256": "0".repeat(64), "subject": subject, "role": role, "controls": [],
        "fiscal": fiscal, "expires": "2199-01-01T00:00:00Z",
    });
    serde_json::from_value(grant).unwrap()
}

/// An archive whose clock runs from tomorrow on, day by day.
struct Days {
    home: Home,
    vault: Vault,
    writer: TrailWriter,
    start: Time,
}

impl Days {
    fn new(home: Home) -> Self {
        let vault = home.emitter(None, Clock::default()).vault;
        let start = Time::from_second((vault.clock.now().second() / DAY + 1) * DAY);
        Self { writer: Self::writer(&vault, "portal"), home, vault, start }
    }

    fn writer(vault: &Vault, label: &str) -> TrailWriter {
        TrailWriter::new(vault.store.clone(), vault.keys.clone(), vault.clock.clone(), label)
    }

    fn noon(&self, day: i64) -> Time {
        self.start.plus(day * DAY + 12 * HOUR)
    }

    /// One batch on `day`, of events that are dated on `dated`.
    fn visit(&mut self, day: i64, dated: i64, subjects: &[&str]) {
        let (catalog, now, at) = (self.vault.catalog().unwrap(), self.noon(day), self.noon(dated));
        self.vault.clock.set(now);
        let entry = |subject: &&str| {
            let event = json!({
                "at": at, "subject": subject, "role": if *subject == ANN { "auditor" } else { "owner" },
                "credential": "c", "action": "GET /", "status": 200, "item": "0".repeat(64),
            });
            let event: Access = serde_json::from_value(event).unwrap();
            trail::entry(&catalog, event, &json!({ "address": "/" }), now).unwrap()
        };
        self.writer.append(&catalog, now, subjects.iter().map(entry).collect()).unwrap();
    }

    fn seal(&self, day: i64) -> CheckpointId {
        self.vault.clock.set(self.noon(day).plus(HOUR));
        CheckpointId(self.vault.seal_heads().unwrap().head)
    }

    /// Days 2 and 3.
    fn period(&self) -> String {
        format!("{}..{}", &self.noon(2).to_string()[..10], &self.noon(3).to_string()[..10])
    }

    /// As a new process has it.
    fn library(&self, store: &Arc<Counted>) -> Arc<Library> {
        let (Vault { keys, .. }, clock) = (&self.vault, self.vault.clock.clone());
        let fingerprint = self.vault.catalog().unwrap().first_key().fingerprint();
        Library::new(Sources {
            archive: Archive::new(store.clone(), keys.clone(), clock.clone(), fingerprint),
            index: self.home.emitter(None, Clock::default()).index,
            watch: self.vault.watch.clone(),
            existing: None,
            locks: None,
            clock,
            store: store.clone(),
            keys: keys.clone(),
        })
    }

    /// The report, its proof, My trail and its proof, each with what it cost.
    fn answers(&self, id: CheckpointId) -> [(Value, [usize; 2]); 4] {
        let (store, period, held) = (Counted::of(&self.home), self.period().parse().ok(), Wanted::default());
        [0, 1, 2, 3].map(|which| {
            let who = if which < 2 { grant("cy@example.org", Role::Committee) } else { grant(ANN, Role::Auditor) };
            let reader = self.library(&store).reader(who);
            let pinned = reader.pinned(id).unwrap();
            let answer = match which {
                0 => json!(pinned.report(period).unwrap()),
                1 => json!(pinned.report_proof(period, &held).unwrap()),
                2 => json!(Vec::from_iter(pinned.own_trail(0).unwrap().events.items.iter().map(|it| &it.access))),
                _ => json!(pinned.own_proof(0, &held).unwrap()),
            };
            (answer, store.take())
        })
    }

    /// How many events the browser's verifier finds in a proof, or why it fails.
    fn in_the_browser(&self, id: CheckpointId, proof: &Value) -> String {
        self.holding("", id, proof)
    }

    /// The same in a browser that holds a checkpoint of the catalog.
    fn holding(&self, held: &str, id: CheckpointId, proof: &Value) -> String {
        let script = r#"
            import { readFileSync } from "node:fs";
            import { aCheckpoint } from "./public/verifier/checkpoint.js";
            import { Steps } from "./public/verifier/steps.js";
            import { checkEventsOfPeriod, checkFreeze, checkOpenedEvents } from "./public/verifier/trail.js";
            const [steps, [, file, id, period, note]] = [new Steps(), process.argv];
            const reply = JSON.parse(readFileSync(file, "utf8"));
            const held = note ? [{ checkpoint: aCheckpoint(note, "it"), fingerprint: null }] : [];
            const { frozen } = await checkFreeze(steps, Promise.resolve({ reply, trust: { pin: null, held } }), id);
            const proven = await (reply.until ? checkEventsOfPeriod(steps, frozen, period) : checkOpenedEvents(steps, frozen));
            console.log(steps.holds ? `${proven.events.length}` : steps.list.find((it) => it.state === "failed")?.note);
        "#;
        let mut node = Command::new("node");
        node.current_dir(env!("CARGO_MANIFEST_DIR")).args(["--input-type=module", "-e", script]);
        node.args([self.home.write("proof.json", proof.to_string()), id.to_string(), self.period(), held.into()]);
        crate::support::Ran::of(&mut node).exits(0).stdout.trim().into()
    }
}

/// The period has 600 events. Before and after it lie `times` × 300 more, of which 60 are Ann's, and `times` restarts.
fn grown(times: usize) -> (Days, CheckpointId) {
    let (mut days, other) = (Days::new(Home::new()), "bo@example.org");
    for day in 0..6 {
        if day % 5 == 0 {
            for _ in 0..times {
                days.visit(day, day, &[other]);
                days.writer = Days::writer(&days.vault, "portal");
            }
            let mixed = (0..300 * times).map(|n| if n % (5 * times) == 0 { ANN } else { other });
            days.visit(day, day, &Vec::from_iter(mixed));
        } else {
            days.visit(day, day, &[other; 300]);
        }
        days.seal(day);
    }
    let id = days.seal(6);
    (days, id)
}

#[test]
fn other_peoples_events_and_restarts_cost_a_past_report_my_trail_and_the_heads_no_more() {
    let [few, many] = [2, 20].map(|times| {
        let (days, id) = grown(times);
        let answers = days.answers(id);
        assert_eq!((&answers[0].0["access"]["total"]["requests"], items(&answers[2].0).len()), (&json!(600), 100));
        assert_eq!([1, 3].map(|at| days.in_the_browser(id, &answers[at].0)), ["600", "100"]);
        let store = Counted::of(&days.home);
        days.seal(11);
        days.vault.clock.set(days.noon(12));
        days.home.emitter(Some(store.clone()), days.vault.clock.clone()).vault.seal_heads().unwrap();
        let [report, proof, mine, my_proof] =
            answers.map(|(it, [requests, bytes])| [requests, bytes, it.to_string().len()]);
        println!("{times}: {report:?} {proof:?} {mine:?} {my_proof:?}");
        [&report[..], &proof, &mine, &my_proof, &store.take()[..1]].concat()
    });
    assert!(few.iter().zip(&many).all(|(few, many)| 2 * many <= 3 * few), "{few:?} and {many:?}");
}

#[test]
fn an_event_that_is_dated_back_shows_and_none_of_the_period_can_be_left_out() {
    let (mut days, id) = grown(1);
    let [_, (proof, _), ..] = days.answers(id);
    let forged = |change: &dyn Fn(&mut Value)| {
        let mut proof = proof.clone();
        change(&mut proof);
        days.in_the_browser(id, &proof)
    };
    let close = |proof: &mut Value| {
        let trails = proof["trails"].as_array_mut().unwrap().iter_mut();
        let leaf =
            trails.flat_map(|it| it["leaves"].as_array_mut().unwrap()).filter(|it| it.is_string()).nth(7).unwrap();
        *leaf = json!({ "size": 1, "root": tickmark_evidence::merkle::leaf_hash(leaf.as_str().unwrap()) });
    };
    assert!(forged(&close).contains("is left out"));
    assert!(forged(&|it| it["since"] = it["until"].clone()).contains("starts after the period"));
    assert!(forged(&|it| it["until"] = it["since"].clone()).contains("ends before the period"));
    assert!(forged(&|it| it["since"] = Value::Null).contains("is left out"));

    days.visit(7, 2, &["late@example.org"]);
    let id = days.seal(7);
    let [(report, _), (proof, _), ..] = days.answers(id);
    assert_eq!((&report["access"]["total"]["requests"], &*days.in_the_browser(id, &proof)), (&json!(601), "601"));
}

#[test]
fn an_index_that_is_changed_or_lost_changes_no_answer_and_the_next_heads_make_another() {
    let (days, id) = grown(1);
    let (whole, index) = (days.answers(id), days.home.objects("_logs/trails"));
    let is_the_same = |id| {
        let answers = days.answers(id);
        assert_eq!((&answers[0].0["access"], &answers[2].0), (&whole[0].0["access"], &whole[2].0));
        assert_eq!(answers[0].0["damage"], json!([]));
        assert_eq!([1, 3].map(|at| days.in_the_browser(id, &answers[at].0)), ["600", "100"]);
        answers[2].1[1]
    };
    let day = |day| days.noon(day).to_string();
    for is_vouched in [false, true] {
        for path in &index {
            let text = fs::read_to_string(path).unwrap();
            if text.contains("\"mac\"") == is_vouched {
                fs::write(path, text.replace(&day(2), &day(0)).replace(ANN, "eve@firm.example")).unwrap();
            }
        }
        is_the_same(id);
    }
    fs::remove_dir_all(days.home.path("archive/_logs/trails")).unwrap();
    assert!(is_the_same(id) > 5 * is_the_same(days.seal(7)));

    let trails = fs::read_dir(days.home.path("archive/_trail")).unwrap();
    trails.for_each(|it| fs::remove_dir_all(it.unwrap().path()).unwrap());
    let id = days.seal(8);
    let [(report, _), (proof, _), ..] = days.answers(id);
    assert!(report["damage"].to_string().contains("changed or removed"));
    assert!(days.in_the_browser(id, &proof).contains("no longer starts with"));
}

/// With more finished trails than a sealing looks at, and one that a portal still writes.
fn beside_finished_trails() -> Days {
    let mut days = Days::new(Home::new());
    for label in ["old"; 60].into_iter().chain(["portal"]) {
        days.writer = Days::writer(&days.vault, label);
        days.visit(0, 0, &[ANN]);
    }
    days.seal(0);
    days
}

#[test]
fn a_trail_is_not_taken_for_finished_because_no_heads_were_sealed() {
    let mut days = beside_finished_trails();
    (1..7).for_each(|day| days.visit(day, day, &[ANN]));
    let [(report, _), _, (hers, _), _] = days.answers(days.seal(7));
    assert_eq!((&report["access"]["total"]["requests"], items(&hers).len()), (&json!(2), 67));
}

#[test]
fn a_trail_that_cannot_be_pinned_counts_as_damaged_for_as_long_as_that_lasts() {
    let mut days = beside_finished_trails();
    let before = days.home.objects("_trail");
    days.visit(1, 1, &[ANN]);
    let batch = days.home.objects("_trail").into_iter().find(|it| !before.contains(it)).unwrap();
    let (sealed, vault) = (fs::read(&batch).unwrap(), days.home.emitter(None, Clock::default()).vault);
    let damaged = || vault.catalog().unwrap().last_heads().unwrap().damaged_trails;
    fs::write(&batch, "{").unwrap();
    for day in 2..9 {
        days.visit(day, day, &[ANN]);
        days.seal(day);
        assert_eq!(damaged(), 1, "on day {day}");
    }
    fs::write(&batch, sealed).unwrap();
    let [.., (hers, _), _] = days.answers(days.seal(9));
    assert_eq!((damaged(), items(&hers).len()), (0, 69));
}

#[test]
fn an_event_on_my_trail_is_the_one_that_her_checkpoint_pinned() {
    let mut days = Days::new(Home::new());
    days.visit(0, 0, &[ANN; 3]);
    days.seal(0);
    let (held, first) = (days.vault.catalog().unwrap().checkpoint.clone(), days.home.objects("_trail"));
    days.visit(1, 1, &[ANN; 4]);
    let id = days.seal(1);
    let wanted = Wanted { catalog_sizes: vec![held.head.size], ..Wanted::default() };
    let proof = |id| {
        let reader = days.library(&Counted::of(&days.home)).reader(grant(ANN, Role::Auditor));
        json!(reader.pinned(id).unwrap().own_proof(0, &wanted).unwrap())
    };
    let judged = |id, proof: &Value| days.holding(&held.to_string(), id, proof);
    assert_eq!(judged(id, &proof(id)), "7");
    fs::remove_dir_all(days.home.path("archive/_logs/trails")).unwrap();
    let mut unindexed = proof(id);
    assert_eq!(judged(id, &unindexed), "7");
    unindexed["trails"][0]["place"]["earlier"] = json!({});
    assert!(judged(id, &unindexed).contains("withheld"));

    // Whoever holds the keys gives the trail another start, and pins that.
    let catalog = days.vault.catalog().unwrap();
    let log = days.vault.trails().unwrap().remove(0);
    let mut entries = days.vault.trail(&catalog, &log).unwrap();
    entries.swap(0, 6);
    let head = Head::of(&Vec::from_iter(entries.iter().map(Entry::hash)));
    let mut tree = HeadsTree::clone(&days.vault.heads(&catalog, catalog.pins.last().unwrap().0).unwrap());
    tree.logs.iter_mut().filter(|it| it.log == log).for_each(|it| it.head = head);
    days.home.write(&format!("archive/{}", layout::heads_key(tree.root())), json!(tree).to_string());
    let heads = Heads { root: tree.root(), trails: Some(tree.trails_digest()), ..catalog.last_heads().unwrap() };
    days.vault.append_one(&LogName::Catalog, &heads).unwrap();
    let last = days.home.objects("_trail").into_iter().find(|it| !first.contains(it)).unwrap();
    let mut batch = read_json(&last);
    batch["entries"] = json!(entries);
    fs::write(last, batch.to_string()).unwrap();
    fs::remove_file(&first[0]).unwrap();
    let id = CheckpointId(days.vault.catalog().unwrap().head);
    assert_eq!(days.in_the_browser(id, &proof(id)), "7");
    assert!(judged(id, &proof(id)).contains("no longer starts with the 3 events"));
}

#[test]
fn my_trail_is_paged_in_order_across_trails_and_heads() {
    let mut days = Days::new(Home::new());
    let mut other = Days::writer(&days.vault, "portal");
    for (day, dated) in [(0, 0), (1, 1), (2, 2), (3, 0)] {
        days.visit(day, dated, &[ANN; 70]);
        std::mem::swap(&mut days.writer, &mut other);
        days.seal(day);
    }
    let (id, reader) = (days.seal(4), days.library(&Counted::of(&days.home)).reader(grant(ANN, Role::Auditor)));
    let pages = [0, 100, 200].map(|skipped| reader.pinned(id).unwrap().own_trail(skipped).unwrap().events);
    assert_eq!(pages.each_ref().map(|it| it.next_cursor.as_deref()), [Some("100"), Some("200"), None]);
    let events = Vec::from_iter(pages.iter().flat_map(|it| &it.items).map(|it| (it.access.at, it.access.item)));
    assert!(events.is_sorted_by(|a, b| a.0 >= b.0) && std::collections::BTreeSet::from_iter(&events).len() == 280);
}

#[test]
fn other_teams_samples_cost_hers_nothing_in_trails_of_their_own_or_shared() {
    let home = company();
    let drawn = {
        let server = Server::start(&home, &[]);
        let auditor = server.caller(&home, "auditor", &[]).with("content-type", "application/json");
        let order = json!({ "period": PERIOD, "seed": "a", "size": 2 }).to_string();
        auditor.post("/api/v1/controls/CTL-1/samples", order).is(201).json()
    };
    let (days, ann) = (Days::new(home), grant(ANN, Role::Auditor));
    let (store, mut shared) = (Counted::of(&days.home), Days::writer(&days.vault, samples::LABEL));
    let mut draw = |subject: &str, seed: String, is_shared: bool| {
        let mut sample: Sample = serde_json::from_value(drawn["sample"].clone()).unwrap();
        (sample.drawn_by, sample.draws[0].seed) = (subject.into(), seed);
        if is_shared {
            let event = samples::event(&sample, Role::Auditor, "c".into());
            samples::keep(&mut shared, &days.vault.catalog().unwrap(), event, &sample).unwrap();
        } else {
            days.library(&store).reader(grant(subject, Role::Auditor)).keep_sample(&sample).unwrap();
        }
    };
    let hers = || {
        store.take();
        let found =
            days.library(&store).reader(ann.clone()).control(&"CTL-1".parse().unwrap()).unwrap().samples().unwrap();
        (found.drawn.len(), found.damage, store.take()[0])
    };
    draw(ANN, "shared seed".into(), true);
    draw("al@FIRM.example", "own seed".into(), false);
    let [few, many] = [0..3, 3..30].map(|others| {
        others.clone().for_each(|n| draw(&format!("bo@{n}.example"), n.to_string(), true));
        days.vault.seal_heads().unwrap();
        others.for_each(|n| draw(&format!("bo@{n}.example"), format!("own {n}"), false));
        hers()
    });
    assert_eq!((few.0, &few.1, &few), (2, &None, &many));
    draw(ANN, "not pinned yet".into(), true);
    assert_eq!((hers().0, days.vault.samples().unwrap().drawn.len()), (3, 64));

    days.vault.seal_heads().unwrap();
    let stored = days.home.objects("_trail");
    edit(
        stored.iter().find(|it| fs::read_to_string(it).unwrap().contains("shared seed")).unwrap(),
        "shared seed",
        "other",
    );
    assert!(hers().1.unwrap().contains("not what was sealed"));
}
