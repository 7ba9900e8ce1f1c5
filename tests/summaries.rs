//! A run reads summaries of the registry and the catalog. They save work, and never change what is sealed.

use std::{
    fs,
    ops::{ControlFlow, Range},
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};
use tickmark_archive::{
    Clock, Result, locked,
    store::{Created, Folder, Object, Reader, Store},
};
use tickmark_emitter::{EmitOptions, Emitter, Registry, Submission};
use tickmark_evidence::{LogName, Time};

use crate::{
    routes::caller::Server,
    support::{Home, copy_new, each, edit, hour, plain, read_json, text},
};

const REGISTRY: &str = "_logs/summaries/registry";
const CATALOG: &str = "_logs/summaries/catalog";

type Hook = Box<dyn FnOnce() + Send>;

/// A home's store, which counts.
struct Watched {
    real: Folder,
    /// The requests, and the bytes read or written.
    spent: Mutex<[usize; 2]>,
    /// Runs before the next commit to a control's log.
    before_commit: Mutex<Option<Hook>>,
}

impl Watched {
    fn emitter(home: &Home) -> (Arc<Self>, Emitter) {
        let real = Folder::new(home.path("archive"));
        let store = Arc::new(Self { real, spent: Mutex::default(), before_commit: Mutex::default() });
        (store.clone(), home.emitter(Some(store), Clock::default()))
    }

    fn spend(&self, bytes: usize) {
        let spent = &mut *locked(&self.spent);
        *spent = [spent[0] + 1, spent[1] + bytes];
    }

    fn cost<T>(&self, work: impl FnOnce() -> T) -> [usize; 2] {
        *locked(&self.spent) = [0; 2];
        work();
        *locked(&self.spent)
    }
}

impl Reader for Watched {
    fn get(&self, key: &str, version: Option<&str>) -> Result<Option<Vec<u8>>> {
        self.real.get(key, version).inspect(|bytes| self.spend(bytes.as_ref().map_or(0, Vec::len)))
    }

    fn list(&self, prefix: &str, visit: &mut dyn FnMut(&str) -> ControlFlow<()>) -> Result<()> {
        self.spend(0);
        self.real.list(prefix, visit)
    }

    fn folders(&self, prefix: &str) -> Result<Vec<String>> {
        self.real.folders(prefix).inspect(|names| self.spend(names.concat().len()))
    }
}

impl Store for Watched {
    fn create(&self, objects: &[Object], until: Time) -> Result<Vec<Created>> {
        objects.iter().for_each(|it| self.spend(it.bytes.len()));
        self.real.create(objects, until)
    }

    fn create_in_order(&self, objects: &[Object], until: Time) -> Result<usize> {
        objects.iter().for_each(|it| self.spend(it.bytes.len()));
        if objects.iter().any(|it| it.key.starts_with("_logs/control/")) {
            locked(&self.before_commit).take().into_iter().for_each(|hook| hook());
        }
        self.real.create_in_order(objects, until)
    }
}

/// A run that names no control.
fn unnamed(n: usize) -> Value {
    let mut run = plain("", &hour(n), &["pass"]);
    run["checks"][0].as_object_mut().unwrap().remove("control_id");
    run
}

fn claiming(source: &str) -> Value {
    json!({ "match": [{ "source": source }] })
}

/// `CTL-0` claims the runs of [`unnamed`].
fn import(emitter: &Emitter, controls: Range<usize>) {
    let control = |n| {
        json!({
            "control_id": format!("CTL-{n}"), "cde_id": format!("CDE-{n}"), "title": "Fares add up",
            "owner": "owner@example.org", "frequency": "daily", "time_zone": "UTC", "effective_from": "2026-01-01",
            "match": [{ "source": if n == 0 { "ledger".into() } else { format!("feed {n}") } }],
        })
    };
    let file = json!({ "controls": Vec::from_iter(controls.map(control)) }).to_string();
    emitter.import(&emitter.plan_import("registry.json", file.as_bytes(), &Default::default(), &[]).unwrap()).unwrap();
}

/// As `emit` does it. Gives the controls.
fn seal(emitter: &Emitter, n: usize) -> Vec<String> {
    let (output, options) = (tickmark_engines::read(unnamed(n).to_string().as_bytes(), None), EmitOptions::default());
    let submission = Submission { output: output.as_ref().ok(), options: &options, attached: &[], sent_by: None };
    let plan = submission.plan(&emitter.registry(&[]).unwrap(), emitter.now()).unwrap();
    assert!(emitter.seal(&Vec::from_iter(&plan.runs)).iter().all(|it| it.is_ok()));
    assert!(!emitter.seal_heads_if_due().unwrap());
    emitter.archive().catch_up_if_behind(&*emitter.index).unwrap();
    plan.runs.iter().map(|run| run.control.to_string()).collect()
}

fn cost_in_a_new_process(home: &Home, n: usize) -> [usize; 2] {
    let (store, emitter) = Watched::emitter(home);
    store.cost(|| seal(&emitter, n))
}

#[track_caller]
fn routed(home: &Home, n: usize) -> String {
    each(&home.emit(&unnamed(n), &[])["runs"], "control_id").join(" ")
}

#[test]
fn more_controls_cost_an_import_its_share_and_a_run_no_request() {
    let [few, many] = [8, 80].map(|controls| {
        let home = Home::new();
        let (store, emitter) = Watched::emitter(&home);
        let imported = store.cost(|| import(&emitter, 0..controls));
        emitter.seal_heads().unwrap();
        assert_eq!(seal(&emitter, 0), ["CTL-0"]);
        let (running, new) = (store.cost(|| seal(&emitter, 1)), cost_in_a_new_process(&home, 2));
        println!("{controls} controls: import {imported:?}, a run {new:?}, or {running:?} in a running process");
        assert!(home.findings(&[]).is_empty());
        (imported, running, new)
    });
    assert!((0..2).all(|at| many.0[at] < 11 * few.0[at]));
    assert_eq!((many.1[0], many.2[0]), (few.1[0], few.2[0]));
    assert!(many.1[1] < few.1[1] + 100 && many.2[1] < few.2[1] + 72 * 200);
}

#[test]
fn a_longer_catalog_costs_neither_a_run_nor_a_running_process_a_request() {
    let [short, long] = [8, 80].map(|heads| {
        let home = Home::new();
        let (store, emitter) = Watched::emitter(&home);
        import(&emitter, 0..1);
        (0..heads).for_each(|_| drop(emitter.seal_heads().unwrap()));
        let run = cost_in_a_new_process(&home, 0);
        emitter.seal_heads().unwrap();
        let appended = store.cost(|| emitter.seal_heads().unwrap());
        home.ok(&["checkpoint"]);
        let taken_in = store.cost(|| assert_eq!(emitter.archive().catalog().unwrap().entries.len(), heads + 6));
        println!("{heads} heads: a run {run:?}, more heads {appended:?}, taking them in {taken_in:?}");
        [run[0], appended[0], taken_in[0]]
    });
    assert_eq!(short, long);
}

#[test]
fn a_running_server_routes_and_keeps_by_what_another_process_has_defined() {
    let home = Home::new();
    home.register("CTL-1", claiming("ledger"));
    let server = Server::start(&home, &["--only", "emitter"]);
    let sender = server.caller(&home, "emitter", &[]);
    let post = |n| each(&sender.post("/api/v1/runs", unnamed(n).to_string()).json()["runs"], "control_id").join(" ");
    let kept_until = |control: &str| {
        let entry = read_json(home.objects(&format!("_logs/control/{control}/entries")).last().unwrap());
        let run: Value = serde_json::from_str(text(&entry["body"])).unwrap();
        text(&run["retention_expires"])[..4].parse::<u32>().unwrap()
    };
    assert_eq!(post(0), "CTL-1");
    let usual = kept_until("ctl-1");
    home.register("CTL-2", json!({ "regulations": ["EU AI Act"] }));
    assert_eq!(post(1), "CTL-1");
    assert!(kept_until("ctl-1") >= usual + 3);
    home.register("CTL-2", claiming("ledger"));
    assert_eq!(post(2), "CTL-1 CTL-2");
    home.register("CTL-1", json!({}));
    assert_eq!((post(3), routed(&home, 4)), ("CTL-2".into(), "CTL-2".into()));
}

#[test]
fn runs_between_an_announcement_and_its_definition_leave_no_stale_summary() {
    // The second takes the very index that was announced.
    for overtaking in ["CTL-OTHER", "CTL-0"] {
        let home = Arc::new(Home::new());
        home.register("CTL-0", json!({}));
        let (store, emitter) = Watched::emitter(&home);
        let shared = home.clone();
        *locked(&store.before_commit) = Some(Box::new(move || {
            shared.emit(&plain(overtaking, &hour(0), &["pass"]), &[]);
            shared.ok(&["checkpoint"]);
            assert_eq!(routed(&shared, 1), "UNASSIGNED");
        }));
        let mut definition = Registry::load(emitter.archive(), &[]).unwrap().definitions().next().cloned();
        let definition = definition.as_mut().unwrap();
        definition.match_rules = serde_json::from_value(claiming("ledger")["match"].take()).unwrap();
        emitter.define(definition).unwrap();
        assert!(locked(&store.before_commit).is_none());
        // As if it had crashed before its last step.
        fs::remove_file(&home.objects(REGISTRY)[0]).unwrap();
        assert_eq!(routed(&home, 2), "CTL-0");
    }
}

#[test]
fn a_summary_that_is_lost_changed_or_taken_back_is_not_used_and_is_made_anew() {
    let first = Home::new();
    first.register("CTL-1", claiming("ledger"));
    first.register("CTL-2", json!({}));
    first.register("CTL-3", json!({}));
    let older = first.objects(REGISTRY).len();
    first.register("CTL-1", json!({}));
    first.register("CTL-2", claiming("ledger"));
    first.ok(&["checkpoint"]);
    let usual = cost_in_a_new_process(&first.copy(), 0)[0];
    let last = |home: &Home| home.objects(CATALOG).pop().unwrap();
    let take_back =
        |home: &Home| home.objects(REGISTRY).iter().rev().skip(older).for_each(|it| fs::remove_file(it).unwrap());
    let harms: [&dyn Fn(&Home); 7] = [
        &|home| fs::remove_dir_all(home.path("archive/_logs/summaries")).unwrap(),
        &|home| fs::write(&home.objects(REGISTRY)[0], "").unwrap(),
        &|home| edit(&home.objects(REGISTRY)[0], "CTL-2", "CTL-9"),
        &|home| {
            let all = home.objects(REGISTRY);
            fs::copy(&all[all.len() - older], &all[0]).unwrap();
        },
        &take_back,
        &|home| {
            take_back(home);
            fs::remove_file(last(home)).unwrap();
        },
        &|home| {
            edit(last(home), "retention_years\\\":7", "retention_years\\\":1");
            assert_eq!(home.emitter(None, Clock::default()).vault.summary().unwrap().settings().retention_years, 7);
            home.ok(&["checkpoint"]);
        },
    ];
    for (n, harm) in harms.into_iter().enumerate() {
        let home = first.copy();
        harm(&home);
        let (objects, file) = (home.objects(""), home.write("dry.json", unnamed(0).to_string()));
        home.ok(&["emit", &file, "--dry-run"]).says("CTL-2");
        assert_eq!(home.objects(""), objects);
        assert_eq!(routed(&home, 0), "CTL-2", "{n}");
        assert_eq!(cost_in_a_new_process(&home, 1)[0], usual, "{n}");
        assert!(home.findings(&[]).is_empty());
    }
}

#[test]
fn a_definition_that_no_summary_announced_counts_from_the_next_heads() {
    let home = Home::new();
    home.register("CTL-1", json!({}));
    let other = home.copy();
    other.register("CTL-1", claiming("ledger"));
    copy_new(&other.path("archive/_logs/control"), &home.path("archive/_logs/control"));
    home.ok(&["checkpoint"]);
    assert_eq!(routed(&home, 0), "CTL-1");
}

#[test]
fn no_summary_under_a_retired_key_is_used() {
    let home = Home::new();
    home.register("CTL-1", claiming("ledger"));
    home.ok(&["keys", "rotate"]);
    let (summaries, vault) = (home.objects(REGISTRY).len(), home.emitter(None, Clock::default()).vault);
    assert_eq!(routed(&home, 0), "CTL-1");
    assert_eq!(home.objects(REGISTRY).len(), summaries + 1);
    assert!(fs::read_to_string(&home.objects(REGISTRY)[0]).unwrap().contains(&vault.catalog().unwrap().keys().records));
    assert_eq!(cost_in_a_new_process(&home, 1)[0], cost_in_a_new_process(&home, 2)[0]);
}

#[test]
fn importing_again_lists_the_logs_that_a_crash_left_unlisted() {
    let home = Home::new();
    let whole = home.copy();
    import(&whole.emitter(None, Clock::default()), 0..3);
    copy_new(&whole.path("archive/_logs/control"), &home.path("archive/_logs/control"));
    let emitter = home.emitter(None, Clock::default());
    import(&emitter, 0..3);
    let listed = Vec::from_iter(emitter.archive().catalog().unwrap().logs.iter().map(|it| it.log.clone()));
    assert_eq!(listed, [0, 1, 2].map(|n| LogName::Control(format!("CTL-{n}").parse().unwrap())));
}
