//! A writer reads several things at once. Whatever another does between two of its calls, it finds no damage, and no
//! run is sealed twice.

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

use serde_json::json;
use tickmark_archive::{
    Clock, Result, locked,
    store::{Created, Folder, Object, Reader, Store},
};
use tickmark_emitter::{EmitOptions, Registry, Submission};
use tickmark_evidence::Time;

use crate::support::{Home, hour, plain};

/// A folder on which other commands run before one of its calls.
struct Overtaken {
    home: Arc<Home>,
    folder: Folder,
    calls: Mutex<usize>,
    before_call: usize,
}

impl Overtaken {
    fn turn(&self) -> &Folder {
        let mut calls = locked(&self.calls);
        if *calls == self.before_call {
            self.home.ok(&["keys", "rotate", "--purpose", "logs"]);
            self.home.emit(&plain("CTL-1", &hour(1), &["pass"]), &[]);
            self.home.ok(&["checkpoint"]);
        }
        *calls += 1;
        &self.folder
    }
}

impl Reader for Overtaken {
    fn get(&self, key: &str, version: Option<&str>) -> Result<Option<Vec<u8>>> {
        self.turn().get(key, version)
    }

    fn list(&self, prefix: &str, visit: &mut dyn FnMut(&str) -> ControlFlow<()>) -> Result<()> {
        self.turn().list(prefix, visit)
    }

    fn folders(&self, prefix: &str) -> Result<Vec<String>> {
        self.turn().folders(prefix)
    }

    fn is_remote(&self) -> bool {
        true
    }
}

impl Store for Overtaken {
    fn create(&self, objects: &[Object], until: Time) -> Result<Vec<Created>> {
        self.turn().create(objects, until)
    }

    fn create_in_order(&self, objects: &[Object], until: Time) -> Result<usize> {
        self.turn().create_in_order(objects, until)
    }
}

#[test]
fn a_rotation_the_same_run_and_new_heads_may_come_before_any_call() {
    let first = Home::new();
    first.register("CTL-1", json!({}));
    first.ok(&["checkpoint"]);
    let output = tickmark_engines::read(plain("CTL-1", &hour(1), &["pass"]).to_string().as_bytes(), None).unwrap();
    let options = EmitOptions::default();
    let submission = Submission { output: Some(&output), options: &options, attached: &[], sent_by: None };
    for before_call in 0.. {
        let home = Arc::new(first.copy());
        let folder = Folder::new(home.path("archive"));
        let store = Arc::new(Overtaken { home: home.clone(), folder, calls: Mutex::new(0), before_call });
        let emitter = home.emitter(Some(store.clone()), Clock::default());
        let plan = submission.plan(&Registry::load(&emitter.vault, &[]).unwrap(), emitter.vault.clock.now()).unwrap();
        assert!(plan.runs[0].is_registered, "before call {before_call}: {:?}", plan.warnings);
        let sealed = emitter.seal(&[&plan.runs[0]]).remove(0);
        assert_eq!(sealed.map(|run| run.entry), Ok(Some(1)), "before call {before_call}");
        assert_eq!(home.json(&["verify"])["runs"], 1, "before call {before_call}");
        if *locked(&store.calls) <= before_call {
            assert!(before_call > 10);
            break;
        }
    }
}
