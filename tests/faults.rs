//! Racing writers, killed writers and failing storage: nothing is lost, doubled or forked.

use std::{
    ops::ControlFlow,
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Instant,
};

use tickmark_archive::{
    Clock, Error, Purpose, Result,
    store::{Created, Folder, Object, Reader, Store},
    verify::Report,
};
use tickmark_emitter::{EmitOptions, Emitter, Registry, Submission};
use tickmark_evidence::Time;

use crate::support::*;

fn write_runs(home: &Home, count: usize) -> Vec<String> {
    let run = |n: usize| plain(["CTL-1", "CTL-2"][n % 2], &hour(n), &["pass", "fail"]).to_string();
    (0..count).map(|n| home.write(&format!("runs/{n:03}.json"), run(n))).collect()
}

#[test]
fn racing_emitters_seal_each_run_once() {
    let home = Home::new();
    let files = write_runs(&home, 12);
    let new_runs = AtomicUsize::new(0);
    thread::scope(|scope| {
        for writer in 0..4 {
            let (home, files, new_runs) = (&home, &files, &new_runs);
            scope.spawn(move || {
                // Two writers take the files in one order, and two in another.
                for file in files.iter().cycle().skip(writer / 2 * 5).take(files.len()) {
                    new_runs.fetch_add(usize::from(home.json(&["emit", file])["runs"][0]["new"] == true), SeqCst);
                }
            });
        }
        for command in [&["checkpoint"][..], &["keys", "rotate"], &["checkpoint"]] {
            home.ok(command);
        }
    });
    let report = home.json(&["verify"]);
    assert_eq!((new_runs.into_inner(), &report["runs"], &report["records"]), (12, &12.into(), &24.into()));
}

#[test]
fn killed_emitters_leave_nothing_that_the_next_cannot_finish() {
    const ROUNDS: usize = 24;
    let home = Home::new();
    let files = write_runs(&home, 2 * ROUNDS + 2);
    let started = Instant::now();
    home.ok(&["emit", &files[0], &files[1]]);
    let (usual, mut killed) = (started.elapsed(), 0);
    for (round, pair) in files[2..].chunks(2).enumerate() {
        let start = || home.command(&["emit", &pair[0], &pair[1]]).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let writers = [start().unwrap(), start().unwrap()];
        thread::sleep(usual.mul_f64(round as f64 / ROUNDS as f64));
        for mut writer in writers {
            writer.kill().unwrap();
            let code = writer.wait().unwrap().code();
            assert!(matches!(code, None | Some(0)), "{code:?}");
            killed += usize::from(code.is_none());
        }
    }
    assert!(killed > 0);
    home.ok(&["emit", "runs"]);
    let report = home.json(&["verify"]);
    assert_eq!([&report["runs"], &report["leftovers"]], [files.len(), 0]);
}

/// How much of the failing call takes effect.
#[derive(Debug, Clone, Copy)]
enum Effect {
    Nothing,
    Half,
    All,
}

/// A folder whose nth call fails.
struct Faulty {
    folder: Folder,
    calls: AtomicUsize,
    failing: usize,
    effect: Effect,
}

impl Faulty {
    fn call<T>(&self, objects: &[Object], call: impl FnOnce(&[Object]) -> Result<T>) -> Result<T> {
        if self.calls.fetch_add(1, SeqCst) != self.failing {
            return call(objects);
        }
        call(match self.effect {
            Effect::Nothing => &[],
            Effect::Half => &objects[..objects.len() / 2],
            Effect::All => objects,
        })?;
        Err(Error::Storage { key: "any".into(), cause: std::io::Error::other("injected") })
    }
}

impl Reader for Faulty {
    fn get(&self, key: &str, version: Option<&str>) -> Result<Option<Vec<u8>>> {
        self.call(&[], |_| self.folder.get(key, version))
    }

    fn list(&self, prefix: &str, visit: &mut dyn FnMut(&str) -> ControlFlow<()>) -> Result<()> {
        self.call(&[], |_| self.folder.list(prefix, visit))
    }

    fn folders(&self, prefix: &str) -> Result<Vec<String>> {
        self.call(&[], |_| self.folder.folders(prefix))
    }
}

impl Store for Faulty {
    fn create(&self, objects: &[Object], until: Time) -> Result<Vec<Created>> {
        self.call(objects, |objects| self.folder.create(objects, until))
    }

    fn create_in_order(&self, objects: &[Object], until: Time) -> Result<usize> {
        self.call(objects, |objects| self.folder.create_in_order(objects, until))
    }
}

/// Does `work` on a copy of the home once for each storage call that it makes, with that call failing.
fn fail_each_call<T>(home: &Home, effects: &[Effect], work: impl Fn(&Emitter) -> T, then: impl Fn(&Emitter, T)) {
    for &effect in effects {
        for failing in 0.. {
            let copy = home.copy();
            let folder = Folder::new(copy.path("archive"));
            let store = Arc::new(Faulty { folder, calls: AtomicUsize::new(0), failing, effect });
            let outcome = work(&copy.emitter(Some(store.clone()), Clock::default()));
            println!("call {failing} failed, with the effect {effect:?}");
            then(&copy.emitter(None, Clock::default()), outcome);
            if store.calls.load(SeqCst) <= failing {
                assert!(failing > 10);
                break;
            }
        }
    }
}

/// Seals two runs of CTL-1, and says whether the sender was told so.
fn seal_two(emitter: &Emitter) -> bool {
    let Ok(registry) = Registry::load(&emitter.vault, &[]) else { return false };
    let plans = [1, 2].map(|n| {
        let output = tickmark_engines::read(plain("CTL-1", &hour(n), &["fail"]).to_string().as_bytes(), None).unwrap();
        let options = EmitOptions::default();
        let submission = Submission { output: Some(&output), options: &options, attached: &[], sent_by: None };
        submission.plan(&registry, emitter.vault.clock.now()).unwrap()
    });
    emitter.seal(&plans.iter().flat_map(|plan| &plan.runs).collect::<Vec<_>>()).iter().all(Result::is_ok)
}

fn verify(emitter: &Emitter) -> Result<Report> {
    emitter.vault.verify(&*emitter.index, &Default::default(), &|_| ())
}

fn seal_again_and_verify(emitter: &Emitter, runs: u64) {
    assert!(seal_two(emitter));
    let report = verify(emitter).unwrap();
    assert!(report.findings.is_empty() && report.unchecked.is_empty() && report.notes.is_empty(), "{report:?}");
    assert_eq!((report.runs, report.leftovers), (runs, 0));
}

#[test]
fn sealing_survives_the_failure_of_any_storage_call() {
    fail_each_call(&Home::new(), &[Effect::Nothing, Effect::Half, Effect::All], seal_two, |emitter, was_told| {
        if was_told {
            let view = emitter.vault.signed(&"control/ctl-1".parse().unwrap()).unwrap().unwrap();
            assert_eq!(view.log.size(), 2);
        }
        seal_again_and_verify(emitter, 2);
    });
}

#[test]
fn rotation_survives_the_failure_of_any_storage_call() {
    let home = Home::new();
    home.emit(&plain("CTL-1", &hour(0), &["pass"]), &[]);
    let rotate = |emitter: &Emitter| emitter.vault.rotate(&[Purpose::Records, Purpose::Logs]).is_ok();
    fail_each_call(&home, &[Effect::All], rotate, |emitter, _| {
        // Long after writers stop adopting what a retired key made.
        emitter.vault.clock.set(emitter.vault.clock.now().plus(3600));
        assert!(seal_two(emitter));
        emitter.vault.seal_heads().unwrap();
        seal_again_and_verify(emitter, 3);
    });
}

#[test]
fn a_rotation_in_the_middle_of_verify_is_no_finding() {
    let home = Home::new();
    home.emit(&plain("CTL-1", TIME, &["pass"]), &[]);
    home.emit(&plain("CTL-2", TIME, &["pass"]), &[]);
    let (emitter, once) = (home.emitter(None, Clock::default()), std::sync::Once::new());
    let rotate = |_| {
        once.call_once(|| {
            home.ok(&["keys", "rotate"]);
            home.emit(&plain("CTL-2", &hour(0), &["pass"]), &[]);
        });
    };
    let report = emitter.vault.verify(&*emitter.index, &Default::default(), &rotate).unwrap();
    assert!(report.findings.is_empty() && report.runs == 3, "{report:?}");
}

#[test]
fn failing_storage_is_never_a_finding_and_never_hides_one() {
    let home = Home::new();
    let report = home.emit(&plain("CTL-1", TIME, &["fail"]), &[]);
    home.ok(&["checkpoint"]);
    edit(home.record_path(text(&report["runs"][0]["evidence_ids"][0])), "\"fail\"", "\"pass\"");
    fail_each_call(&home, &[Effect::Nothing], verify, |_, report| {
        let Ok(report) = report else { return };
        assert!(report.findings.iter().all(|it| it.kind.to_string() == "record_changed"), "{report:?}");
        assert!(!report.findings.is_empty() || !report.unchecked.is_empty(), "{report:?}");
    });
}
