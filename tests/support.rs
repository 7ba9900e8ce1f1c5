//! A scratch home, the binary, and files to give it.

#![allow(dead_code, reason = "each helper serves only some of the tests")]

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tempfile::TempDir;
use tickmark_archive::{
    Clock, Vault,
    index::Sqlite,
    keys::KeyFiles,
    store::{Folder, Store},
};
use tickmark_emitter::{Emitter, Submission};

pub const TIME: &str = "2026-09-15T06:00:00Z";

/// The path of an engine's sample.
pub fn sample(name: &str) -> String {
    format!("{}/tests/samples/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not an array"))
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

/// A run in the plain form, with one check for each result.
pub fn plain(control: &str, time: &str, results: &[&str]) -> Value {
    let check = |(n, result)| json!({ "name": format!("check {n}"), "result": result, "control_id": control, "dataset": "trips" });
    let checks: Vec<_> = results.iter().enumerate().map(check).collect();
    json!({ "tickmark": 1, "engine": "parity", "source": "ledger", "started_at": time, "checks": checks })
}

/// The start of the nth hour from 2026-01-01 on.
pub fn hour(n: usize) -> String {
    jiff::Timestamp::from_second(1_767_225_600 + 3600 * n as i64).unwrap().to_string()
}

/// One member of each item.
pub fn each<'a>(list: &'a Value, member: &str) -> Vec<&'a str> {
    items(list).iter().map(|item| text(&item[member])).collect()
}

/// Replaces the first `from` in a file.
#[track_caller]
pub fn edit(path: impl AsRef<Path>, from: &str, to: &str) {
    let before = fs::read_to_string(&path).unwrap();
    assert!(before.contains(from), "{from:?} is not in {before}");
    fs::write(path, before.replacen(from, to, 1)).unwrap();
}

/// Every file beneath `folder`, in order.
pub fn files_in(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let found = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    found.filter(|item| item.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}

/// Copies the files that `to` lacks.
pub fn copy_new(from: &Path, to: &Path) {
    for file in files_in(from) {
        let target = to.join(file.strip_prefix(from).unwrap());
        if !target.exists() {
            fs::create_dir_all(target.parent().unwrap()).unwrap();
            // A running server's journal and staged files come and go.
            assert!(fs::copy(&file, target).is_ok() || !file.exists(), "{file:?} was not copied");
        }
    }
}

/// Seals in this process, for a test that needs the emitter's clock, store or index.
pub fn seal(emitter: &Emitter, documents: &[Value]) {
    let (registry, options) = (emitter.registry(&[]).unwrap(), Default::default());
    let plan = |document: &Value| {
        let output = tickmark_engines::read(document.to_string().as_bytes(), None).unwrap();
        let submission = Submission { output: Some(&output), options: &options, attached: &[], sent_by: None };
        submission.plan(&registry, emitter.now()).unwrap().runs
    };
    let runs: Vec<_> = documents.iter().flat_map(plan).collect();
    emitter.seal(&Vec::from_iter(&runs)).into_iter().for_each(|run| drop(run.unwrap()));
}

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// `None` if it had to be killed, as a server that should have ended would hold the test up for ever.
pub fn status_in_a_minute(child: &mut Child) -> Option<i32> {
    let began = Instant::now();
    while child.try_wait().unwrap().is_none() && began.elapsed() < Duration::from_mins(1) {
        thread::sleep(Duration::from_millis(20));
    }
    let _ = child.kill();
    child.wait().unwrap().code()
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        Self::from(command.output().unwrap())
    }

    /// For a server that should refuse to start.
    pub fn of_server(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        status_in_a_minute(&mut child);
        Self::from(child.wait_with_output().unwrap())
    }

    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().unwrap_or(-1), stdout, stderr }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    /// Asserts that either stream holds `words`.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let Self { stdout, stderr, .. } = &self;
        assert!(stdout.contains(words) || stderr.contains(words), "{words:?} is not in:\n{stdout}\n{stderr}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

/// A folder that is both the home and the commands' working directory. It is removed when dropped.
pub struct Home {
    folder: TempDir,
    /// Every command gets these variables.
    pub env: Vec<(String, String)>,
}

impl Home {
    pub fn new() -> Self {
        let home = Self::empty();
        home.ok(&["init", "--company", "Example"]);
        home
    }

    /// Before `init`.
    pub fn empty() -> Self {
        Self { folder: TempDir::new().unwrap(), env: Vec::new() }
    }

    pub fn copy(&self) -> Self {
        let copy = Self { env: self.env.clone(), ..Self::empty() };
        copy_new(self.folder.path(), copy.folder.path());
        copy
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file, and gives its path.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path.to_str().unwrap().into()
    }

    /// Adds TOML to `tickmark.toml`: plain settings at its start, where they belong to no table, and tables at its end.
    pub fn configure(&self, toml: &str) {
        let old = fs::read_to_string(self.path("tickmark.toml")).unwrap();
        let parts = if toml.trim_start().starts_with('[') { [&old, toml] } else { [toml, &old] };
        self.write("tickmark.toml", parts.join("\n"));
    }

    /// The binary, with none of the caller's environment.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tickmark"));
        command.args(args).current_dir(self.folder.path()).env_clear();
        command.env("HOME", self.folder.path()).env("AWS_EC2_METADATA_DISABLED", "true").envs(self.env.clone());
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> Ran {
        self.run(args).exits(0)
    }

    /// The report of a command that must succeed.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.ok(&[args, &["--json"]].concat()).json()
    }

    /// Seals a document, and gives the report.
    #[track_caller]
    pub fn emit(&self, document: &Value, flags: &[&str]) -> Value {
        self.json(&[&["emit", &self.write("result.json", document.to_string())], flags].concat())
    }

    /// Registers a daily control in UTC from 2026 on. `more` adds members to its definition, or replaces them.
    pub fn register(&self, control: &str, more: Value) {
        let mut definition = json!({
            "control_id": control, "cde_id": "CDE-1", "title": "Fares add up", "owner": "owner@example.org",
            "frequency": "daily", "time_zone": "UTC", "effective_from": "2026-01-01",
        });
        definition.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        self.ok(&["controls", "import", &self.write("registry.json", json!({ "controls": [definition] }).to_string())]);
    }

    /// A bearer token for `ROLE@example.org`.
    pub fn token(&self, role: &str, flags: &[&str]) -> String {
        let subject = format!("{role}@example.org");
        text(&self.json(&[&["token", "create", "--subject", &subject, "--role", role], flags].concat())["token"]).into()
    }

    /// What `verify` finds, each as its kind and subject. The exit status must agree.
    #[track_caller]
    pub fn findings(&self, flags: &[&str]) -> Vec<String> {
        let ran = self.run(&[&["verify", "--json"], flags].concat());
        let describe = |it: &Value| format!("{} {}", text(&it["kind"]), text(&it["subject"]));
        let findings: Vec<_> = items(&ran.json()["findings"]).iter().map(describe).collect();
        ran.exits(i32::from(!findings.is_empty()));
        findings
    }

    /// The library's emitter on this home, for a test that needs another store or clock.
    pub fn emitter(&self, store: Option<Arc<dyn Store>>, clock: Clock) -> Emitter {
        let config: toml::Table = fs::read_to_string(self.path("tickmark.toml")).unwrap().parse().unwrap();
        let fingerprint = config["key_fingerprint"].as_str().unwrap().parse().unwrap();
        let store = store.unwrap_or_else(|| Arc::new(Folder::new(self.path("archive"))));
        let vault = Vault::new(store, Arc::new(KeyFiles::new(self.path("keys"))), clock, fingerprint);
        Emitter { vault, index: Arc::new(Sqlite::new(self.path("index.db"))) }
    }

    pub fn index(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path("index.db")).unwrap()
    }

    /// The archive's files beneath a prefix.
    pub fn objects(&self, prefix: &str) -> Vec<PathBuf> {
        files_in(self.path("archive").join(prefix))
    }

    fn record_files(&self) -> impl Iterator<Item = PathBuf> {
        self.objects("").into_iter().filter(|path| path.file_name().unwrap().to_string_lossy().starts_with("ev_"))
    }

    pub fn record_path(&self, evidence_id: &str) -> PathBuf {
        self.record_files().find(|path| path.file_stem().unwrap() == evidence_id).unwrap()
    }

    pub fn records(&self) -> Vec<Value> {
        self.record_files().map(read_json).collect()
    }

    /// The records that `emit` reported, in its order.
    pub fn records_of(&self, report: &Value) -> Vec<Value> {
        let ids = items(&report["runs"]).iter().flat_map(|run| items(&run["evidence_ids"]));
        ids.map(|id| read_json(self.record_path(text(id)))).collect()
    }

    /// All that is stored beneath a prefix of the archive, as one text.
    pub fn stored_text(&self, prefix: &str) -> String {
        self.objects(prefix).iter().map(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()).collect()
    }
}
