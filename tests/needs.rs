//! What the owner's Home lists. In this process, for its clock and to count what is read.

use std::{
    ops::ControlFlow,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use jiff::{civil::date, tz::TimeZone};
use serde_json::{Value, json};
use tickmark_archive::{
    Archive, Clock, Result,
    store::{Folder, Reader},
};
use tickmark_audit::{Library, Sources};
use tickmark_emitter::Emitter;
use tickmark_evidence::{
    ControlId, Time,
    changes::{Change, Grounds},
    follow_up::Answer,
    incident::{Incident, State},
    period::Period,
    time::{HOUR, Window},
};

use crate::support::{Home, plain, seal};

const OWNER: &str = "owner@example.org";

struct Counted(Folder, AtomicUsize);

impl Reader for Counted {
    fn get(&self, key: &str, version: Option<&str>) -> Result<Option<Vec<u8>>> {
        let bytes = self.0.get(key, version)?;
        self.1.fetch_add(bytes.as_ref().map_or(0, Vec::len), Relaxed);
        Ok(bytes)
    }

    fn list(&self, prefix: &str, visit: &mut dyn FnMut(&str) -> ControlFlow<()>) -> Result<()> {
        self.0.list(prefix, visit)
    }

    fn folders(&self, prefix: &str) -> Result<Vec<String>> {
        self.0.folders(prefix)
    }
}

/// One hourly control. Hours count from the start of 3 July 2099.
struct Company {
    _home: Home,
    id: ControlId,
    emitter: Emitter,
    token: String,
    read: Arc<Counted>,
}

fn hour(n: i64) -> Time {
    "2099-07-03T00:00:00Z".parse::<Time>().unwrap().plus(n * HOUR)
}

fn run(at: i64, results: &[&str]) -> Value {
    plain("CTL-A", &hour(at).to_string(), results)
}

impl Company {
    fn since(first: i64) -> Self {
        let home = Home::new();
        home.register("CTL-A", json!({ "frequency": "hourly", "effective_from": hour(first).date_in(&TimeZone::UTC) }));
        let read = Arc::new(Counted(Folder::new(home.path("archive")), AtomicUsize::new(0)));
        let (emitter, token) = (home.emitter(None, Clock::default()), home.token("owner", &[]));
        Self { _home: home, id: "CTL-A".parse().unwrap(), emitter, token, read }
    }

    fn at(&self, n: i64, runs: &[Value]) {
        self.emitter.vault.clock.set(hour(n).plus(600));
        seal(&self.emitter, runs);
    }

    /// The owner, at a portal that has just started.
    fn portal(&self) -> tickmark_audit::Reader {
        let Emitter { vault, index } = &self.emitter;
        let fingerprint = vault.catalog().unwrap().first_key().fingerprint();
        let library = Library::new(Sources {
            archive: Archive::new(self.read.clone(), vault.keys.clone(), vault.clock.clone(), fingerprint),
            index: index.clone(),
            watch: vault.watch.clone(),
            existing: None,
            locks: None,
            clock: vault.clock.clone(),
            store: vault.store.clone(),
            keys: vault.keys.clone(),
        });
        library.reader(library.grants().unwrap().by_secret(&self.token).unwrap().clone())
    }

    fn period(&self) -> Period {
        Period::Days(date(2097, 7, 1), self.emitter.now().date_in(&TimeZone::UTC))
    }

    /// Holds what `portal` lists against a reading of everything, and gives its incidents and changes.
    #[track_caller]
    fn listed(&self, portal: &tickmark_audit::Reader) -> (Vec<Incident>, Vec<Change>) {
        let (control, fresh) = (portal.control(&self.id).unwrap(), self.portal());
        let whole = control.whole_population_now(self.period()).unwrap();
        let needs = control.needs(self.period(), &[]).unwrap();
        let open: Vec<_> = Incident::all(&whole).into_iter().filter(|it| it.state != State::Resolved).collect();
        let told = |it: &Incident| {
            let follow_ups = Vec::from_iter(it.follow_ups.iter().map(|it| it.index));
            (it.first.id.clone(), it.last.id.clone(), it.count, it.unanswered, it.due, it.state, follow_ups)
        };
        assert_eq!(Vec::from_iter(needs.open.iter().map(told)), Vec::from_iter(open.iter().map(told)));
        for it in &open {
            let rows = [control.open_row(&needs, it.clone()), control.incident_row(&whole, it.clone())];
            let [ours, wholly] = rows.map(|row| row.unwrap().details());
            assert_eq!(ours, wholly);
        }
        let changes = control.changes(&whole).unwrap().sources.into_iter().flat_map(|it| it.changes);
        let changes: Vec<_> = changes.filter(Change::lacks_authorization).collect();
        assert_eq!(Vec::from_iter(needs.unauthorized.iter().map(|it| it.change.clone())), changes);
        let [ours, anew] = [portal, &fresh].map(|reader| {
            let control = reader.control(&self.id).unwrap();
            let misfits = control.misfits_in(&control.needs(self.period(), &[]).unwrap()).unwrap();
            Vec::from_iter(misfits.iter().map(|it| (it.period, it.count)))
        });
        assert_eq!(ours, anew);
        (open, changes)
    }

    fn answer(&self, it: &Incident, resolved: bool) {
        let answer = Answer {
            control: self.id.clone(),
            from: it.first.start,
            to: it.last.start,
            failure: it.first.failure.clone(),
            allowed: Window::ALL,
            cause: "The feed was late".into(),
            action: "We asked for it".into(),
            ticket: None,
            compensating_control: None,
            handled: None,
            attachment: None,
            drops_attachment: false,
            resolved,
            corrects: None,
            seen: None,
        };
        self.emitter.follow_up(&answer, OWNER).unwrap();
    }
}

#[test]
fn ten_times_the_runs_cost_a_further_load_no_more() {
    // Both leave about as many entries in the unfinished tile.
    let [few, many] = [57, 570].map(|hours| {
        let company = Company::since(-hours);
        let runs = (-hours..0).map(|at| run(at, &[if at == 5 - hours { "fail" } else { "pass" }]));
        company.at(0, &Vec::from_iter(runs));
        let portal = company.portal();
        let load = || {
            company.read.1.store(0, Relaxed);
            let needs = portal.control(&company.id).unwrap().needs(company.period(), &portal.strays().unwrap());
            assert_eq!(needs.unwrap().open.len(), 2, "the hours before its first run, and the failure");
            assert_eq!(portal.awaiting().unwrap()[0].period.to_string(), "2099-Q2");
            company.read.1.load(Relaxed)
        };
        let (first, again) = (load(), load());
        company.at(0, &[run(0, &["pass"])]);
        [first, again, load()]
    });
    println!("bytes at first, again, and after a run: {few:?} and {many:?}");
    assert!(many[1] * 2 <= few[1] * 3 && many[2] * 2 <= few[2] * 3, "{few:?} and {many:?}");
}

#[test]
fn what_is_remembered_agrees_with_a_whole_reading_at_every_step() {
    let company = Company::since(-48);
    let daily = |at| {
        let mut run = run(at, &["pass"]);
        run["source"] = "nightly".into();
        run
    };
    // It has a gap, and fails from before midnight on.
    let runs = (-48..4).filter(|at| *at != -40).map(|at| run(at, &[if at < -3 { "pass" } else { "fail" }]));
    company.at(3, &Vec::from_iter(runs));
    let portal = company.portal();
    let step = |at, runs: &[Value]| {
        company.at(at, runs);
        company.listed(&portal)
    };
    let counts =
        |(open, changes): (Vec<Incident>, Vec<Change>)| (Vec::from_iter(open.iter().map(|it| it.count)), changes.len());
    assert_eq!(counts(step(3, &[])), (vec![1, 7], 0));
    let (open, _) = step(4, &[run(4, &["fail"])]);
    company.answer(&open[1], false);
    assert_eq!(counts(step(5, &[run(5, &["fail"])])), (vec![1, 9], 0));
    assert_eq!(counts(step(6, &[run(6, &["pass"])])), (vec![1, 9], 0));
    assert_eq!(counts(step(6, &[run(-40, &["pass"])])), (vec![9], 0), "a late run fills the gap");
    let (open, _) = step(6, &[run(-30, &["fail"])]);
    assert_eq!(open.len(), 2, "and another fails long ago");
    company.answer(&open[0], true);
    assert_eq!(counts(step(6, &[])), (vec![9], 0));
    assert_eq!(counts(step(9, &[])), (vec![9, 1], 0), "a slot is missed by the clock alone");

    let (_, changes) = step(10, &[run(10, &["pass", "pass"])]);
    assert_eq!(changes.len(), 1, "a rule is added");
    let grounds = Grounds::new(Some("Tips count too"), Some("CHG-1"), Some("The controller")).unwrap();
    company.emitter.authorize(&company.id, OWNER, ("ledger", changes[0].after.unwrap().entry), &grounds).unwrap();
    assert_eq!(step(10, &[]).1.len(), 0);
    // A second source comes every third hour, stops, and comes back.
    let changes = Vec::from_iter((11..26).map(|at| {
        let runs = [Some(run(at, &["pass", "pass"])), [12, 15, 18, 25].contains(&at).then(|| daily(at))];
        step(at, &Vec::from_iter(runs.into_iter().flatten())).1.len()
    }));
    assert!(changes.contains(&2) && changes.last() < Some(&2), "{changes:?}");
    assert!(step(150, &[]).0.last().unwrap().count > 100);
}
