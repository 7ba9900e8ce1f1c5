//! A full disk: a small tmpfs where this user may mount one, and everywhere a limit on the size of files.

use std::{
    env,
    fs::{self, File},
    io::Write,
    process::Command,
};

use serde_json::json;

use super::{Oracle, eventually, file, run};
use crate::{
    routes::caller::{Server, trail},
    support::{Home, Ran, items},
};

const INSIDE: &str = "TICKMARK_ON_SMALL_DISK";
const DISK_BYTES: usize = 8 << 20;
const PAGE: usize = 4096;

/// Runs a command in a mount namespace of its own, whose temporary folder is a small tmpfs.
fn on_a_small_disk(place: &Home) -> Command {
    let mut command = Command::new("unshare");
    let script = format!(r#"mount -t tmpfs -o size={DISK_BYTES} tmpfs "$TMPDIR" && exec "$@""#);
    command.args(["--map-root-user", "--mount", "sh", "-c", &script, "sh"]);
    command.env("TMPDIR", place.path("")).env(INSIDE, "1");
    command
}

fn fill(home: &Home, pages_left: usize) {
    let mut filler = File::create(home.path("filler")).unwrap();
    assert!(filler.write_all(&vec![0; DISK_BYTES]).is_err(), "this is not the small disk");
    filler.set_len(filler.metadata().unwrap().len() - (pages_left * PAGE) as u64).unwrap();
}

#[test]
fn a_disk_that_fills_at_any_point_loses_nothing() {
    if env::var_os(INSIDE).is_none() {
        let place = Home::empty();
        if !on_a_small_disk(&place).arg("true").output().is_ok_and(|it| it.status.success()) {
            return crate::reference::skip("no tmpfs can be mounted here");
        }
        let name = std::thread::current().name().unwrap().to_owned();
        Ran::of(on_a_small_disk(&place).arg(env::current_exe().unwrap()).args(["--exact", &name]))
            .exits(0)
            .says("1 passed");
        return;
    }
    let home = Home::new();
    let (oracle, mut outcomes) = (Oracle::of(&home), Vec::new());
    // The archive's objects take a page each, and the index's journal some dozens.
    for (n, pages_left) in (0..10).chain([16, 24, 200]).enumerate() {
        let file = file(&home, "CTL-1", n);
        fill(&home, pages_left);
        let ran = home.run(&["emit", &file, "--json"]);
        oracle.hears(&ran.json());
        outcomes.push((ran.status, ran.stderr.contains("not yet searchable")));
        assert!(!ran.stderr.contains("rebuilt"), "a full disk is no corrupt index: {ran:?}");
        if ran.status != 0 {
            ran.exits(2).says("No space left on device").says("Emit it again");
        }
        oracle.holds();
        fs::remove_file(home.path("filler")).unwrap();
        oracle.send(&home, "CTL-1", n).exits(0);
    }
    assert!([(2, false), (0, true), (0, false)].iter().all(|it| outcomes.contains(it)), "{outcomes:?}");

    let (server, sealed) = (Server::start(&home, &[]), outcomes.len());
    let [sender, auditor] = ["emitter", "auditor"].map(|role| server.caller(&home, role, &[]));
    let post = || sender.post("/api/v1/runs", run("CTL-1", sealed).to_string());
    // After this the server holds no file that could be closed, and so free a page.
    auditor.get("/api/v1/evidence").is(200);
    fill(&home, 0);
    post().is(503);
    // Its work in the background may yet free a page, and then the answer has its event.
    let refused = eventually(|| {
        fill(&home, 0);
        let (events, answer) = (trail(&home).len(), auditor.get("/controls/CTL-1"));
        assert!(answer.status == 503 || events < trail(&home).len());
        Some(answer).filter(|it| it.status == 503)
    });
    refused.says("trail").hides("2026-01-01");
    fs::remove_file(home.path("filler")).unwrap();
    oracle.hears(&post().json());
    let found = eventually(|| Some(auditor.get("/api/v1/evidence")).filter(|it| it.status == 200)).json();
    assert_eq!(items(&found["items"]).len(), 2 * (sealed + 1));
    drop(server);
    assert_eq!(oracle.recovered(&home, sealed + 1)["leftovers"], 0);
}

#[test]
fn a_write_that_is_cut_off_leaves_no_torn_object() {
    let home = Home::new();
    let (oracle, mut refused) = (Oracle::of(&home), 0);
    // In blocks of 512 bytes: within a record, within the attachment, and within the index.
    for (n, blocks) in [0, 1, 4, 16].into_iter().enumerate() {
        let (file, note) = (file(&home, "CTL-1", n), home.write("note.txt", n.to_string().repeat(4000)));
        let args = ["emit", &file, "--attach", &note, "--json"];
        let mut command = Command::new("sh");
        command.args([
            "-c",
            &format!(r#"trap "" XFSZ; ulimit -f {blocks}; exec "$@""#),
            "sh",
            env!("CARGO_BIN_EXE_tickmark"),
        ]);
        let ran = Ran::of(command.args(args).current_dir(home.path("")).env_clear());
        oracle.hears(&ran.json());
        if ran.status != 0 {
            ran.exits(2).says("File too large");
            refused += 1;
        }
        oracle.holds();
        oracle.hears(&home.ok(&args).json());
    }
    assert_eq!((&oracle.recovered(&home, 4)["leftovers"], refused >= 2), (&json!(0), true));
}
