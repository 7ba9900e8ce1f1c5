//! Each call to storage, keys and index fails in turn, before and after it took effect.

use std::{
    collections::HashMap,
    io::ErrorKind,
    ops::ControlFlow,
    sync::{
        Arc, Once,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

use serde_json::json;
use tickmark_archive::{
    Clock, Error, Purpose, Result, Vault,
    index::{Cells, Index, Query, Row, Selection},
    keys::{Keyring, MacChecker, SubmissionKey},
    store::{Created, Object, Reader, Store},
    trail::{self, TrailWriter},
    verify::Report,
};
use tickmark_emitter::{EmitOptions, Emitter, Registry, Submission};
use tickmark_evidence::{
    ControlId, Digest, Time,
    access::{Access, Role},
    catalog::SigningKey,
    time::Window,
};

use super::{Oracle, run};
use crate::support::{Home, edit, text};

/// How much of the failing call takes effect.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Effect {
    Nothing,
    Half,
    All,
}

/// An emitter's store, keys and index, whose nth call fails.
struct Faulty {
    real: Emitter,
    calls: AtomicUsize,
    failing: usize,
    effect: Effect,
    /// Whether the failing call was one that changes something.
    has_hit_a_write: AtomicBool,
    /// Runs before the commit of a catalog entry.
    before_commit: Box<dyn Fn() + Send + Sync>,
}

impl Faulty {
    fn is_failing(&self) -> bool {
        self.calls.fetch_add(1, SeqCst) == self.failing
    }

    fn read<T>(&self, error: fn() -> Error, call: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.is_failing() { Err(error()) } else { call() }
    }

    fn write<I, T>(&self, error: fn() -> Error, items: &[I], call: impl FnOnce(&[I]) -> Result<T>) -> Result<T> {
        if !self.is_failing() {
            return call(items);
        }
        self.has_hit_a_write.store(true, SeqCst);
        match self.effect {
            Effect::Nothing => {}
            Effect::Half if items.len() < 2 => {}
            Effect::Half => drop(call(&items[..items.len() / 2])?),
            Effect::All => drop(call(items)?),
        }
        Err(error())
    }
}

fn storage() -> Error {
    Error::Storage { key: "any".into(), cause: ErrorKind::StorageFull.into() }
}

fn key() -> Error {
    Error::Key("injected".into())
}

fn index() -> Error {
    Error::Snowflake("injected".into())
}

impl Reader for Faulty {
    fn get(&self, key: &str, version: Option<&str>) -> Result<Option<Vec<u8>>> {
        self.read(storage, || self.real.vault.store.get(key, version))
    }

    fn list(&self, prefix: &str, visit: &mut dyn FnMut(&str) -> ControlFlow<()>) -> Result<()> {
        self.read(storage, || self.real.vault.store.list(prefix, visit))
    }

    fn folders(&self, prefix: &str) -> Result<Vec<String>> {
        self.read(storage, || self.real.vault.store.folders(prefix))
    }
}

impl Store for Faulty {
    fn create(&self, objects: &[Object], until: Time) -> Result<Vec<Created>> {
        self.write(storage, objects, |objects| self.real.vault.store.create(objects, until))
    }

    fn create_in_order(&self, objects: &[Object], until: Time) -> Result<usize> {
        if objects.iter().any(|it| it.key.starts_with("_logs/catalog/")) {
            (self.before_commit)();
        }
        self.write(storage, objects, |objects| self.real.vault.store.create_in_order(objects, until))
    }
}

impl MacChecker for Faulty {
    fn verify_mac(&self, key_id: &str, message: Digest, mac: Digest) -> Result<bool> {
        self.read(key, || self.real.vault.keys.verify_mac(key_id, message, mac))
    }
}

impl Keyring for Faulty {
    fn mac(&self, key_id: &str, message: Digest) -> Result<Digest> {
        self.read(key, || self.real.vault.keys.mac(key_id, message))
    }

    fn sign(&self, key_id: &str, message: &[u8]) -> Result<Vec<u8>> {
        self.read(key, || self.real.vault.keys.sign(key_id, message))
    }

    fn sign_ed25519(&self, key_id: &str, message: &[u8]) -> Result<Vec<u8>> {
        self.read(key, || self.real.vault.keys.sign_ed25519(key_id, message))
    }

    fn create_submission_key(&self) -> Result<SubmissionKey> {
        self.write(key, &[()], |_| self.real.vault.keys.create_submission_key())
    }

    fn create_mac_key(&self, label: &str) -> Result<String> {
        self.write(key, &[()], |_| self.real.vault.keys.create_mac_key(label))
    }

    fn create_signing_key(&self, label: &str) -> Result<SigningKey> {
        self.write(key, &[()], |_| self.real.vault.keys.create_signing_key(label))
    }
}

impl Index for Faulty {
    fn cursor(&self, control: &ControlId) -> Result<u64> {
        self.read(index, || self.real.index.cursor(control))
    }

    /// Half of it leaves rows without their mark, as on Snowflake.
    fn add(&self, control: &ControlId, rows: &[Row], from: u64, to: u64) -> Result<()> {
        let add =
            |some: &[Row]| self.real.index.add(control, some, from, if some.len() < rows.len() { from } else { to });
        self.write(index, rows, add)
    }

    fn search(&self, query: &Query) -> Result<Vec<Row>> {
        self.read(index, || self.real.index.search(query))
    }

    fn get(&self, evidence_ids: &[&str]) -> Result<Vec<Option<Row>>> {
        self.read(index, || self.real.index.get(evidence_ids))
    }

    fn counts(&self, control: &ControlId, window: Window) -> Result<HashMap<u64, u64>> {
        self.read(index, || self.real.index.counts(control, window))
    }

    fn scan(&self, selection: Selection, visit: &(dyn Fn(&Cells) + Sync)) -> Result<()> {
        self.read(index, || self.real.index.scan(selection, visit))
    }

    fn reset(&self) -> Result<()> {
        self.write(index, &[()], |_| self.real.index.reset())
    }
}

/// One failure of one call, in a copy of the home.
struct Case {
    home: Arc<Home>,
    oracle: Arc<Oracle>,
    faulty: Emitter,
    sound: Emitter,
}

/// Runs `test` once for each call that it makes through `faulty`, and for a call that writes, once for each effect.
fn fail_each_call(home: &Home, before_commit: fn(&Home, &Oracle), test: impl Fn(&Case)) {
    let fingerprint = home.emitter(None, Clock::default()).vault.catalog().unwrap().first_key().fingerprint();
    for failing in 0.. {
        for effect in [Effect::Nothing, Effect::Half, Effect::All] {
            println!("call {failing} fails, with the effect {effect:?}");
            let home = Arc::new(home.copy());
            let (oracle, once) = (Arc::new(Oracle::of(&home)), Once::new());
            let shared = (home.clone(), oracle.clone());
            let it = Arc::new(Faulty {
                real: home.emitter(None, Clock::default()),
                calls: AtomicUsize::new(0),
                failing,
                effect,
                has_hit_a_write: AtomicBool::new(false),
                before_commit: Box::new(move || once.call_once(|| before_commit(&shared.0, &shared.1))),
            });
            let vault = Vault::new(it.clone(), it.clone(), Clock::default(), fingerprint);
            let sound = home.emitter(None, Clock::default());
            test(&Case { home, oracle, faulty: Emitter { vault, index: it.clone() }, sound });
            if it.calls.load(SeqCst) <= failing {
                return assert!(failing > 3);
            }
            if !it.has_hit_a_write.load(SeqCst) {
                break;
            }
        }
    }
}

fn alone(_: &Home, _: &Oracle) {}

/// Seals these runs of CTL-1, and says whether the sender was told so of all.
fn seal(emitter: &Emitter, oracle: &Oracle, runs: &[usize]) -> bool {
    let Ok(registry) = emitter.registry(&[]) else { return false };
    let plan = |n: &usize| {
        let output = tickmark_engines::read(run("CTL-1", *n).to_string().as_bytes(), None).unwrap();
        let options = EmitOptions::default();
        let submission = Submission { output: Some(&output), options: &options, attached: &[], sent_by: None };
        submission.plan(&registry, emitter.vault.clock.now()).unwrap()
    };
    let plans: Vec<_> = runs.iter().map(plan).collect();
    let outcomes = emitter.seal(&plans.iter().flat_map(|plan| &plan.runs).collect::<Vec<_>>());
    outcomes.into_iter().flatten().map(|run| oracle.told(run)).count() == runs.len()
}

fn verify(emitter: &Emitter, at_first_progress: &(dyn Fn() + Sync)) -> Result<Report> {
    let once = Once::new();
    emitter.vault.verify(&*emitter.index, &Default::default(), &|_| once.call_once(at_first_progress))
}

impl Case {
    /// The sender's retry, and nothing else.
    fn retry(&self, runs: &[usize], all: usize) {
        self.oracle.holds();
        assert!(seal(&self.sound, &self.oracle, runs));
        let report = self.oracle.recovered(&self.home, all);
        assert_eq!([&report["notes"], &report["leftovers"]], [&json!([]), &json!(0)]);
    }
}

fn home_with_a_run() -> Home {
    let home = Home::new();
    home.register("CTL-1", json!({}));
    home.emit(&run("CTL-1", 0), &[]);
    home
}

#[test]
fn the_first_runs_of_a_control_survive_any_failing_call() {
    fail_each_call(&Home::new(), alone, |case| {
        seal(&case.faulty, &case.oracle, &[1, 2]);
        case.retry(&[1, 2], 2);
    });
}

#[test]
fn finishing_a_crashed_run_survives_any_failing_call() {
    let home = home_with_a_run();
    let before = std::fs::read(home.path("index.db")).unwrap();
    home.emit(&run("CTL-1", 1), &[]);
    std::fs::remove_file(&home.objects("_logs/control/ctl-1/checkpoints")[0]).unwrap();
    home.write("index.db", before);
    fail_each_call(&home, alone, |case| {
        seal(&case.faulty, &case.oracle, &[1, 2]);
        case.retry(&[1, 2], 3);
    });
}

#[test]
fn no_failing_call_of_an_import_leaves_runs_a_stale_registry() {
    let home = home_with_a_run();
    let rules = |registry: Registry| Vec::from_iter(registry.definitions().map(|it| it.match_rules.clone()));
    let file = "control_id,cde_id,title,owner,frequency,time_zone,effective_from,match
CTL-1,CDE-1,Fares add up,owner@example.org,daily,UTC,2026-01-01,source=tips";
    let planner = home.emitter(None, Clock::default());
    let plan = planner.plan_import("registry.csv", file.as_bytes(), &Default::default(), &[]).unwrap();
    fail_each_call(&home, alone, |Case { oracle, faulty, sound, .. }| {
        let is_told = faulty.import(&plan).is_ok();
        // The second time, a run has adopted what was committed.
        for n in [1, 2] {
            let routing = rules(sound.registry(&[]).unwrap());
            assert_eq!(routing, rules(Registry::load(sound.archive(), &[]).unwrap()));
            assert!(!is_told || routing[0].len() == 1);
            assert!(n == 2 || seal(sound, oracle, &[n]));
        }
    });
}

#[test]
fn heads_and_the_trail_survive_any_failing_call() {
    let home = home_with_a_run();
    fail_each_call(&home, alone, |Case { home, oracle, faulty: Emitter { vault, .. }, sound }| {
        let (catalog, now) = (sound.vault.catalog().unwrap(), vault.clock.now());
        let mut writer = TrailWriter::new(vault.store.clone(), vault.keys.clone(), Clock::default(), "portal");
        let mut record = || {
            let event = Access {
                at: now,
                subject: "auditor@example.org".into(),
                role: Role::Auditor,
                credential: "any".into(),
                engagement: None,
                action: "GET /".into(),
                did: None,
                control_id: None,
                period: None,
                status: 200,
                item: Digest::default(),
            };
            writer.append(&catalog, now, vec![trail::entry(&catalog, event, &"/", now).unwrap()]).is_ok()
        };
        let (first, pinned) = (record(), vault.seal_heads());
        let answered = [first, record(), record()].into_iter().filter(|is_durable| *is_durable).count();
        assert!(answered >= 2 && oracle.holds().events >= answered);
        let pinned = pinned.or_else(|_| sound.vault.seal_heads()).unwrap();
        let report = home.json(&["verify", "--against", &home.write("kept", pinned.to_string())]);
        assert_eq!((oracle.holds().runs, &report["runs"]), (1, &json!(1)));
    });
}

/// Between the pinning of the heads and the commit of the new keys, the old keys seal a run that the heads lack.
fn overtaken(home: &Home, oracle: &Oracle) {
    assert!(seal(&home.emitter(None, Clock::default()), oracle, &[1]));
}

#[test]
fn a_rotation_that_overtakes_a_run_survives_any_failing_call() {
    fail_each_call(&home_with_a_run(), overtaken, |case| {
        let _ = case.faulty.vault.rotate_to(Default::default(), &[Purpose::Records, Purpose::Logs]);
        case.retry(&[1, 2], 3);
        assert!(case.home.records().iter().all(|it| it["cde_id"] == "CDE-1"), "a definition was not used");
    });
}

#[test]
fn a_rotation_in_the_middle_of_verify_is_no_finding() {
    let home = home_with_a_run();
    home.emit(&run("CTL-2", 0), &[]);
    let rotate = || {
        home.ok(&["keys", "rotate"]);
        home.emit(&run("CTL-2", 1), &[]);
    };
    let report = verify(&home.emitter(None, Clock::default()), &rotate).unwrap();
    assert!(report.findings.is_empty() && report.runs == 3, "{report:?}");
}

#[test]
fn a_failing_call_is_never_a_finding_and_never_hides_one() {
    let home = Home::new();
    let report = home.emit(&run("CTL-1", 0), &[]);
    home.ok(&["checkpoint"]);
    edit(home.record_path(text(&report["runs"][0]["evidence_ids"][1])), "\"fail\"", "\"pass\"");
    fail_each_call(&home, alone, |case| {
        let Ok(report) = verify(&case.faulty, &|| ()) else { return };
        assert!(report.findings.iter().all(|it| it.kind.to_string() == "record_changed"), "{report:?}");
        assert!(!report.findings.is_empty() || !report.unchecked.is_empty(), "{report:?}");
    });
}
