//! `kill -9` during `emit` and `serve`. `TICKMARK_KILLS` says how many must land.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    os::unix::process::ExitStatusExt,
    process::Stdio,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tickmark_archive::http;

use super::{Dice, Oracle, run, setting};
use crate::{
    routes::caller::Server,
    support::{Home, hour, plain},
};

const CONTROLS: [&str; 2] = ["CTL-1", "CTL-2"];

/// The records of a large run on a new day are moved into place together, and the others are linked one by one.
fn checks(n: usize) -> usize {
    if n.is_multiple_of(5) { 20 } else { 2 }
}

struct Trial {
    home: Home,
    oracle: Oracle,
    tokens: [String; 2],
    /// How many runs have been sent.
    sent: AtomicUsize,
    /// How many requests got their answer.
    answered: AtomicUsize,
}

impl Trial {
    fn next_file(&self) -> String {
        let n = self.sent.fetch_add(1, SeqCst);
        let run = plain(CONTROLS[n % 2], &hour(n * 5), &vec!["pass"; checks(n)]);
        self.home.write(&format!("runs/{n}.json"), run.to_string())
    }

    /// Whether the kill came before the end. Now and then another emitter is sealing one of the same runs.
    fn kill_emit(&self, after: Option<Duration>, has_rival: bool) -> bool {
        let files = [(); 3].map(|()| self.next_file());
        let mut command = self.home.command(&["emit", "--json"]);
        let mut victim = command.args(&files).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        thread::scope(|scope| {
            if has_rival {
                scope.spawn(|| self.oracle.hears(&self.home.json(&["emit", &files[0]])));
            }
            if let Some(after) = after {
                thread::sleep(after);
                victim.kill().unwrap();
            }
        });
        let ended = victim.wait_with_output().unwrap();
        // A receipt counts once it is printed, whatever happens next.
        self.oracle.hears(&serde_json::from_slice(&ended.stdout).unwrap_or_default());
        assert!(ended.status.success() || ended.status.signal() == Some(9), "{ended:?}");
        !ended.status.success()
    }

    /// Two senders and a reader keep it busy until it dies.
    fn kill_serve(&self, after: Duration) {
        let server = Server::start(&self.home, &[]);
        let (url, agent) = (server.url.clone(), http::agent(Duration::from_secs(120)));
        let [sender, reader] = self.tokens.each_ref().map(|token| format!("Bearer {token}"));
        let answered = |answer| {
            let (status, body) = http::answer(answer).ok()?;
            assert!(status < 300, "{status} {}", String::from_utf8_lossy(&body));
            self.answered.fetch_add(1, SeqCst);
            Some(serde_json::from_slice::<Value>(&body).unwrap())
        };
        let send = || {
            let body = fs::read(self.next_file()).unwrap();
            let receipt =
                answered(agent.post(format!("{url}/api/v1/runs")).header("authorization", &sender).send(&body[..]));
            receipt.map(|receipt| self.oracle.hears(&receipt))
        };
        let read = || answered(agent.get(format!("{url}/api/v1/controls")).header("authorization", &reader).call());
        thread::scope(|scope| {
            scope.spawn(|| while send().is_some() {});
            scope.spawn(|| while send().is_some() {});
            scope.spawn(|| while read().is_some() {});
            thread::sleep(after);
            drop(server);
        });
    }

    /// What the last kill left: the furthest step that was begun and not finished.
    fn left(&self, sealed_records: usize) -> &'static str {
        let emitter = self.home.emitter(None, Default::default());
        let logs = CONTROLS.map(|id| (id.parse().unwrap(), format!("control/{}", id.to_lowercase()).parse().unwrap()));
        let logs = logs.map(|(id, name)| (id, emitter.vault.log(name)));
        match () {
            () if logs.iter().any(|(_, log)| log.has_waiting_entry().unwrap()) => "an entry without its checkpoint",
            () if logs.iter().any(|(id, log)| emitter.index.cursor(id).unwrap() < log.newest_size().unwrap()) => {
                "a checkpoint without its index rows"
            }
            () if self.records() > sealed_records => "records without their entry",
            () => "nothing half done",
        }
    }

    /// Those that have their place, and so not the ones still in staging.
    fn records(&self) -> usize {
        ["cde-1", "unassigned"].map(|cde| self.home.objects(cde).len()).iter().sum()
    }

    fn retry(&self) {
        self.oracle.hears(&self.home.json(&["emit", "runs"]));
        fs::remove_dir_all(self.home.path("runs")).unwrap();
    }
}

#[test]
fn killed_emitters_and_servers_leave_nothing_that_a_retry_does_not_finish() {
    let (home, mut dice, wanted) = (Home::new(), Dice::new("kills"), setting("TICKMARK_KILLS", 16));
    home.register(CONTROLS[0], json!({}));
    let (oracle, tokens) = (Oracle::of(&home), ["emitter", "auditor"].map(|role| home.token(role, &[])));
    let trial = Trial { home, oracle, tokens, sent: AtomicUsize::new(0), answered: AtomicUsize::new(0) };
    let (mut kills, mut usual, mut left) = (0, Duration::ZERO, BTreeMap::<_, u32>::new());
    for round in 0.. {
        if round % 12 == 0 {
            // The logs grow, and the machine's load changes.
            let began = Instant::now();
            trial.kill_emit(None, false);
            usual = began.elapsed();
        }
        let victim = if kills % 2 == 0 { "emit" } else { "serve" };
        match victim {
            "emit" if !trial.kill_emit(Some(dice.part_of(usual)), dice.below(3) == 0) => continue,
            "emit" => {}
            _ => trial.kill_serve(dice.part_of(2 * usual)),
        }
        kills += 1;
        let held = trial.oracle.holds();
        *left.entry((victim, trial.left(held.records))).or_default() += 1;
        assert!(held.events >= trial.answered.load(SeqCst), "an answer left before its event");
        // Otherwise the next victim dies while it finishes this one's work.
        if dice.below(2) == 0 || kills == wanted {
            trial.retry();
        }
        if kills == wanted {
            break;
        }
    }
    let (sent, answered) = (trial.sent.load(SeqCst), trial.answered.load(SeqCst));
    trial.oracle.recovered(&trial.home, sent);
    // The retry adopts each record. A manifest may be left over, as it names its sender.
    assert_eq!(trial.records(), (0..sent).map(checks).sum::<usize>());
    println!("{kills} kills, {sent} runs, {answered} answered requests");
    left.iter().for_each(|((victim, what), count)| println!("{count:4} of {victim} left {what}"));
}

#[test]
fn what_a_kill_left_in_staging_goes_once_no_writer_can_need_it() {
    let home = Home::new();
    let [old, young] = ["old", "young"].map(|name| home.write(&format!("archive/.staging/.tmp{name}/0"), "half a rec"));
    let folder = File::open(home.path("archive/.staging/.tmpold")).unwrap();
    folder.set_modified(folder.metadata().unwrap().modified().unwrap() - Duration::from_hours(2)).unwrap();
    assert_eq!(home.json(&["verify"])["leftovers"], 0);
    home.emit(&run("CTL-1", 0), &[]);
    assert_eq!([old, young].map(|file| fs::exists(file).unwrap()), [false, true]);
}
