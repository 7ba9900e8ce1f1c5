//! What must hold through every fault, read from the stored objects and not through the writer's or verifier's code:
//! all that was acknowledged is there, nothing is sealed twice, and no two signed checkpoints disagree.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};
use tickmark_archive::{
    locked,
    store::{Folder, Reader},
};
use tickmark_emitter::SealedRun;
use tickmark_evidence::{Digest, checkpoint::Checkpoint, entry::Entry, merkle::Head, run::Run};

use super::file;
use crate::support::{Home, Ran, copy_new, edit, items, text};

pub struct Oracle {
    store: Arc<dyn Reader>,
    told: Mutex<Vec<SealedRun>>,
    /// Every head that was ever seen signed, by log and size, even if its checkpoint has gone since.
    signed: Mutex<BTreeMap<(String, u64), Digest>>,
}

/// What the archive holds under its checkpoints.
pub struct Held {
    pub runs: usize,
    pub records: usize,
    /// The trail's.
    pub events: usize,
}

impl Oracle {
    pub fn new(store: impl Reader + 'static) -> Self {
        Self { store: Arc::new(store), told: Mutex::default(), signed: Mutex::default() }
    }

    pub fn of(home: &Home) -> Self {
        Self::new(Folder::new(home.path("archive")))
    }

    pub fn told(&self, run: SealedRun) {
        assert!(run.entry.is_some(), "{run:?}");
        locked(&self.told).push(run);
    }

    /// Takes note of a receipt, the command's or the API's.
    pub fn hears(&self, receipt: &Value) {
        for run in receipt["runs"].as_array().into_iter().flatten() {
            self.told(serde_json::from_value(run.clone()).unwrap());
        }
    }

    /// Emits the nth run of a control, and takes note of whatever the sender is told.
    pub fn send(&self, home: &Home, control: &str, n: usize) -> Ran {
        let ran = home.run(&["emit", &file(home, control, n), "--json"]);
        self.hears(&ran.json());
        assert!(ran.status != 0 || items(&ran.json()["runs"]).len() == 1, "{ran:?}");
        ran
    }

    fn read(&self, prefix: &str) -> Vec<(String, Value)> {
        let keys = self.store.keys(prefix).unwrap();
        let whole = |(key, bytes): (String, Option<Vec<u8>>)| {
            let value = serde_json::from_slice(&bytes.unwrap()).unwrap_or_else(|_| panic!("{key} is torn"));
            (key, value)
        };
        keys.clone().into_iter().zip(self.store.get_keys(&keys).unwrap()).map(whole).collect()
    }

    /// Each log's entries, as far as a checkpoint covers them.
    fn logs(&self) -> BTreeMap<String, Vec<Entry>> {
        let (mut logs, mut signed) = (BTreeMap::<String, Vec<Entry>>::new(), locked(&self.signed));
        // A trail's newest batch lists first.
        for (key, value) in self.read("_logs/").into_iter().chain(self.read("_trail/").into_iter().rev()) {
            if let Some((log, name)) = key.strip_prefix("_logs/").and_then(|it| it.split_once("/entries/")) {
                let entries = logs.entry(log.into()).or_default();
                assert_eq!(name, format!("{:012}.json", entries.len()), "{log} has a gap");
                entries.push(serde_json::from_value(value).unwrap());
            } else if let Some(note) = value["checkpoint"].as_str() {
                let Checkpoint { origin, head, .. } = note.parse().unwrap();
                let log = origin.splitn(3, '/').nth(2).unwrap().to_owned();
                let batch = value["entries"].as_array().filter(|_| key.starts_with("_trail/")).into_iter().flatten();
                logs.entry(log.clone())
                    .or_default()
                    .extend(batch.map(|it| serde_json::from_value(it.clone()).unwrap()));
                assert_eq!(*signed.entry((log, head.size)).or_insert(head.root), head.root, "{key} signs a fork");
            }
        }
        signed.keys().for_each(|(log, _)| assert!(logs.contains_key(log), "{log} is gone"));
        for (log, entries) in &mut logs {
            let (hashes, mut covered) = (Vec::from_iter(entries.iter().map(Entry::hash)), 0);
            for ((_, size), root) in signed.iter().filter(|((of, _), _)| of == log) {
                let head = Head { size: *size, root: *root };
                assert!(head.is_prefix_of(&hashes), "the checkpoint of {log} at {size} signs a fork");
                covered = *size as usize;
            }
            entries.truncate(covered);
        }
        logs
    }

    /// The three invariants. Ask before the retry, which would hide a loss, and while nothing writes.
    pub fn holds(&self) -> Held {
        let (logs, mut runs) = (self.logs(), BTreeMap::new());
        for (log, entries) in &logs {
            for run in (0..).zip(entries).filter_map(|(at, entry)| entry.open::<Run>(at).ok()) {
                if !run.body.control_id.is_built_in() {
                    let (place, at) = ((run.body.control_id.clone(), run.body.time), run.index);
                    assert!(runs.insert(place, run).is_none(), "entry {at} of {log} is sealed twice");
                }
            }
        }
        let (mut new, mut opened) = (BTreeSet::new(), BTreeMap::new());
        for told in locked(&self.told).iter() {
            let place = (told.control_id.clone(), told.time);
            let run = runs.get(&place).unwrap_or_else(|| panic!("{told:?} was acknowledged, and is lost"));
            assert_eq!(Some(run.index), told.entry, "{told:?} has moved");
            assert_eq!(*opened.entry(place.clone()).or_insert_with(|| self.records_of(&run.body)), told.evidence_ids);
            assert!(!told.new || new.insert(place), "two senders were told that {told:?} is new");
        }
        let trails = logs.iter().filter(|(log, _)| log.starts_with("trail/"));
        let records = runs.values().map(|run| run.body.counts.total() as usize).sum();
        Held { runs: runs.len(), records, events: trails.map(|(_, entries)| entries.len()).sum() }
    }

    /// The ids of a run's records, each of which must be there as sealed.
    fn records_of(&self, run: &Run) -> Vec<String> {
        let get = |key: &str| self.store.get(key, None).unwrap().unwrap_or_else(|| panic!("{key} is lost"));
        let records = run.open_manifest(&get(&run.manifest.key)).unwrap().records;
        records.iter().for_each(|it| assert_eq!(Digest::of(get(&it.object.key)), it.object.sha256));
        records.into_iter().map(|it| it.evidence_id).collect()
    }

    /// After the sender's retry: the invariants, exactly these many runs, and a `verify` that finds nothing.
    #[track_caller]
    pub fn recovered(&self, home: &Home, runs: usize) -> Value {
        assert_eq!(self.holds().runs, runs);
        let report = home.json(&["verify"]);
        assert_eq!(
            [&report["runs"], &report["findings"], &report["unchecked"]],
            [&json!(runs), &json!([]), &json!([])]
        );
        report
    }
}

#[test]
fn the_oracle_notices_a_loss_a_repeat_and_a_fork() {
    let complaint = |oracle: &Oracle| {
        let failure = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| oracle.holds().runs)).unwrap_err();
        failure.downcast_ref::<String>().unwrap().clone()
    };
    let sealed = || {
        let home = Home::new();
        let (before, oracle) = (home.copy(), Oracle::of(&home));
        let receipt = oracle.send(&home, "CTL-1", 0).exits(0).json();
        (home, before, oracle, receipt)
    };
    let (home, _, oracle, _) = sealed();
    fs::remove_dir_all(home.path("archive/_logs/control/ctl-1/checkpoints")).unwrap();
    assert!(complaint(&oracle).contains("was acknowledged, and is lost"));

    let (home, _, oracle, receipt) = sealed();
    home.ok(&["emit", &file(&home, "CTL-1", 0), "--cde", "CDE-2"]);
    assert!(complaint(&oracle).contains("sealed twice"));
    let (changed, id) = (Oracle::of(&home), text(&receipt["runs"][0]["evidence_ids"][0]));
    fs::remove_file(&home.objects("_logs/control/ctl-1/checkpoints")[0]).unwrap();
    changed.hears(&receipt);
    assert_eq!(changed.holds().runs, 1);
    edit(home.record_path(id), "check", "chick");
    assert!(complaint(&changed).contains("left == right"));

    let (home, fork, oracle, _) = sealed();
    oracle.holds();
    fork.ok(&["emit", &file(&fork, "CTL-1", 0)]);
    fs::remove_dir_all(home.path("archive/_logs/control")).unwrap();
    copy_new(&fork.path("archive"), &home.path("archive"));
    assert!(complaint(&oracle).contains("signs a fork"));
}
