//! Outside witnesses. Each is a third party's real one, unless a test needs an answer that it would never give.

mod answers;
mod company;
mod keys;
mod proofs;
mod sending;

mod alarms;

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::Value;

use crate::{
    reference::skip,
    scripted::{Heard, Says},
    support::{Home, Ran, items, read_json, text},
};

/// A litewitness, by way of `start.py`. It ends when dropped, or with the tests.
pub struct Witness {
    launcher: Child,
    answers: BufReader<ChildStdout>,
    pub name: String,
    pub url: String,
    pub key: String,
}

impl Witness {
    /// `None`, and said aloud, on a machine that has no litewitness.
    pub fn start(name: &str) -> Option<Self> {
        let mut command = Command::new("python3");
        command.args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/witness/start.py"), name]);
        let mut launcher = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(launcher.stdout.take().unwrap());
        let mut witness = Self { launcher, answers, name: name.into(), url: String::new(), key: String::new() };
        let started: Value = serde_json::from_str(&witness.answer()).expect("litewitness did not start");
        if let Some(why) = started["skipped"].as_str() {
            skip(why);
            return None;
        }
        witness.url = text(&started["url"]).into();
        witness.key = text(&started["key"]).into();
        Some(witness)
    }

    fn answer(&mut self) -> String {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        line
    }

    fn tell(&mut self, command: &str) {
        writeln!(self.launcher.stdin.as_mut().unwrap(), "{command}").unwrap();
        assert_eq!(self.answer(), "ok\n", "{command}");
    }

    /// What its operator does for a new client.
    pub fn register(&mut self, home: &Home) {
        let log = home.json(&["witness", "log"]);
        self.tell(&format!("register {} {}", text(&log["origin"]), text(&log["key"])));
    }

    /// Registers the home, which then adds this witness and gets its first cosignature.
    pub fn join(&mut self, home: &Home) {
        self.register(home);
        home.ok(&["witness", "add", &self.url, "--key", &self.key]);
    }

    pub fn stop(&mut self) {
        self.tell("stop");
    }

    pub fn resume(&mut self) {
        self.tell("start");
    }

    /// Loses every checkpoint, but knows the same logs.
    pub fn forget(&mut self) {
        self.tell("forget");
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // This closes its standard input first.
        let _ = self.launcher.wait();
    }
}

/// Runs a command, and also waits for what it leaves running, as `emit` does its `witness send`.
pub fn settled(home: &Home, args: &[&str]) -> Ran {
    let (given, mut shell) = (home.command(args), Command::new("/bin/sh"));
    // Children inherit the third descriptor, so the output ends only with the last of them.
    shell.args(["-c", r#"exec "$@" 3>&1"#, "-"]).arg(given.get_program()).args(args).current_dir(home.path(""));
    Ran::of(shell.env_clear().envs(given.get_envs().filter_map(|(name, value)| Some((name, value?)))))
}

/// The bodies of the catalog's entries of one kind.
pub fn sealed(home: &Home, kind: &str) -> Vec<Value> {
    let parsed = |it: &Value| serde_json::from_str::<Value>(text(it)).unwrap();
    let files = home.objects("_logs/catalog/entries").into_iter();
    let entries = files.filter(|path| path.extension().is_some_and(|it| it == "json")).map(read_json);
    entries.filter(|it| parsed(&it["leaf"])["kind"] == kind).map(|it| parsed(&it["body"])).collect()
}

/// Each witness's state after `witness send`. The exit status must agree.
#[track_caller]
pub fn send(home: &Home) -> Vec<String> {
    let ran = home.run(&["witness", "send", "--json"]);
    let states: Vec<String> = items(&ran.json()["witnesses"]).iter().map(|it| text(&it["state"]).into()).collect();
    let any = |state: &str| states.iter().any(|it| it == state);
    ran.exits(if any("refused") { 1 } else { 2 * i32::from(any("unanswered")) });
    states
}

/// What `witness list` says of the first witness.
pub fn standing(home: &Home) -> Value {
    home.json(&["witness", "list"])["witnesses"][0].clone()
}

/// Passes a request on to the real witness at `url`, for a script that stands before it.
pub fn relay(url: &str, heard: &Heard) -> Says {
    let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
    let mut answer = agent.post(format!("{url}/add-checkpoint")).send(&heard.text).unwrap();
    (answer.status().as_u16(), "", answer.body_mut().read_to_vec().unwrap())
}
