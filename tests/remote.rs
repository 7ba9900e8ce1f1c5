//! `emit --server`, against the real server behind a relay that can fail.

use std::{
    collections::VecDeque,
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::{Child, Stdio},
    sync::{Arc, Mutex},
    thread,
};

use serde_json::json;
use tickmark_evidence::Digest;

use crate::support::*;

const LASTING: &str = "--fail-if-spooled=false";

#[derive(Clone, Copy)]
enum Fault {
    HangUp,
    /// The server gets the request, and the sender no answer.
    LoseAnswer,
    Answer(&'static str),
}

#[derive(Default)]
struct Wire {
    /// One for each coming request; after them, requests pass.
    faults: VecDeque<Fault>,
    sent: String,
}

fn relay(mut sender: TcpStream, server: &str, wire: &Mutex<Wire>) -> std::io::Result<()> {
    let mut reader = BufReader::new(&sender);
    let head: Vec<_> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let mut wire = wire.lock().unwrap();
    wire.sent += &String::from_utf8_lossy(&body);
    let answer = match wire.faults.pop_front() {
        Some(Fault::HangUp) => return Ok(()),
        Some(Fault::Answer(status)) => format!("HTTP/1.1 {status}\r\nconnection: close\r\n\r\n<p>Sign in").into(),
        fault => {
            let (mut server, mut answer) = (TcpStream::connect(server)?, Vec::new());
            server.write_all(&[head.join("\r\n").as_bytes(), b"\r\nconnection: close\r\n\r\n", &body].concat())?;
            server.read_to_end(&mut answer)?;
            if fault.is_some() { Vec::new() } else { answer }
        }
    };
    sender.write_all(&answer)
}

struct Line {
    home: Home,
    /// The scheduler's machine, which has no home.
    sender: Home,
    server: Child,
    url: String,
    token: String,
    wire: Arc<Mutex<Wire>>,
}

impl Line {
    fn new() -> Self {
        let (home, wire) = (Home::new(), Arc::<Mutex<Wire>>::default());
        let token = home.token("emitter", &[]);
        let mut server = home
            .command(&["serve", "--listen", "127.0.0.1:0"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let greeting = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let address = greeting.split_once("http://").unwrap().1.to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, shared) = (format!("http://{}", listener.local_addr().unwrap()), wire.clone());
        thread::spawn(move || listener.incoming().flatten().for_each(|it| drop(relay(it, &address, &shared))));
        Self { home, sender: Home::empty(), server, url, token, wire }
    }

    fn send(&self, args: &[&str]) -> Ran {
        let args = [&["emit", "--server", &self.url], args].concat();
        Ran::of(self.sender.command(&args).env("TICKMARK_TOKEN", &self.token))
    }

    fn file(&self, control: &str, n: usize) -> String {
        self.sender.write(&format!("{n}.json"), plain(control, &hour(n), &["fail"]).to_string())
    }

    fn fail(&self, faults: &[Fault]) {
        self.wire.lock().unwrap().faults.extend(faults);
    }

    fn spooled(&self) -> Vec<String> {
        files_in(self.sender.path(".local")).iter().map(|path| fs::read_to_string(path).unwrap()).collect()
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

#[test]
fn what_is_sent_is_clean_and_seals_the_runs_that_a_home_would() {
    let line = Line::new();
    let flags = [&sample(""), "--at", TIME, "--git-sha", "abc", "--snapshot", "s3://x/v1?sig=hunter2", "--json"];
    assert_eq!(line.send(&[&flags[..], &["--dry-run"]].concat()).exits(0).json()["new_runs"], 0);
    assert!(line.home.records().is_empty());
    let report = line.send(&flags).exits(0).json();
    assert!(report["new_runs"].as_u64() > Some(100) && line.spooled().is_empty());
    assert_eq!(line.home.ok(&[&["emit"], &flags[..]].concat()).json()["new_runs"], 0);
    line.home.ok(&["verify"]);

    let sent = line.wire.lock().unwrap().sent.clone();
    assert!(sent.contains("expect_column_values_to_be_between"));
    for private in ["T100", "-36.56", "example-token", "Traceback", "hunter2"] {
        assert!(!sent.contains(private), "{private}");
    }
    let original = Digest::of(fs::read(sample("soda/4.28.0/fail.cloud_payload.json")).unwrap());
    let manifests = line.home.stored_text("_manifests");
    for kept in [&original.to_string(), "partial_unexpected_list", "--snapshot", "emitter@example.org"] {
        assert!(manifests.contains(kept), "{kept}");
    }
}

#[test]
fn row_values_need_both_the_sender_and_the_control_to_opt_in() {
    let line = Line::new();
    line.home.register("CTL-2", json!({ "keep_row_values": true }));
    for (n, (control, flags)) in
        [("CTL-1", &["--keep-row-values"][..]), ("CTL-2", &[]), ("CTL-2", &["--keep-row-values"])]
            .into_iter()
            .enumerate()
    {
        let mut run = plain(control, &hour(n), &["fail"]);
        run["checks"][0]["rows"] = json!([format!("driver-{n}")]);
        line.send(&[&[&*line.sender.write("run.json", run.to_string())], flags].concat()).exits(0);
        assert_eq!(line.home.stored_text("").contains(&format!("driver-{n}")), n == 2);
    }
    let before = line.wire.lock().unwrap().sent.len();
    for attached in [sample("soda/4.28.0/fail.cloud_payload.json"), line.sender.write("docs.html", "<html>")] {
        line.send(&["run.json", "--attach", &attached]).exits(2).says("leave it out");
    }
    assert_eq!(line.wire.lock().unwrap().sent.len(), before);
}

#[test]
fn a_lost_answer_is_retried_and_seals_nothing_twice() {
    let line = Line::new();
    line.fail(&[Fault::Answer("503 Unavailable"), Fault::LoseAnswer]);
    line.send(&["--error", "out of memory", "--source", "ledger"]).exits(0).says("1 run sealed before");
    assert_eq!((line.home.records().len(), line.spooled().len()), (1, 0));
}

#[test]
fn runs_wait_through_an_outage_and_go_with_the_next() {
    let line = Line::new();
    line.fail(&[Fault::HangUp; 3]);
    let files = [line.file("CTL-1", 0), line.file("CTL-1", 1)];
    line.send(&[&files[0], &files[1], "--retries", "0"]).exits(2).says("2 submissions spooled").says("they wait in");
    line.send(&["--error", "password=hunter2", "--source", "ledger", "--retries", "0", LASTING]).exits(0);
    line.send(&["--retries", "0"]).exits(2).says("still waiting");
    files.iter().for_each(|file| fs::remove_file(file).unwrap());
    assert_eq!((line.spooled().len(), line.home.records().len()), (3, 0));
    assert!(line.spooled().iter().all(|it| !it.contains("hunter2") && !it.contains(&line.token)));

    line.send(&[&line.file("CTL-1", 2)]).exits(0).says("Sealed 4 runs");
    assert!(line.spooled().is_empty());
    line.send(&[]).exits(0).says("nothing new");
    assert_eq!(line.home.json(&["verify"])["runs"], 4);
}

#[test]
fn a_run_that_the_server_cannot_seal_holds_up_no_other() {
    let line = Line::new();
    line.send(&[&line.file("CTL-1", 0)]).exits(0);
    let planted = line.home.write("archive/_logs/control/ctl-1/entries/000000000001.json", "{}");
    line.send(&[&line.file("CTL-1", 1), "--retries", "0", LASTING]).exits(0).says("1 submission spooled");
    line.send(&[&line.file("CTL-2", 2), "--retries", "0", LASTING]).exits(0).says("Sealed 1 run").says("still waiting");
    fs::remove_file(planted).unwrap();
    line.send(&[]).exits(0).says("Sealed 1 run");
}

#[test]
fn a_wrong_token_or_address_fails_and_loses_nothing() {
    let mut line = Line::new();
    let file = line.file("CTL-1", 0);
    line.sender.run(&["emit", "--server", &line.url, &file]).exits(2).says("TICKMARK_TOKEN");
    line.fail(&[Fault::Answer("200 OK")]);
    line.send(&[&file]).exits(2).says("not Tickmark's");
    let scoped = line.home.token("emitter", &["--control", "CTL-2"]);
    let good = line.token.clone();
    for token in ["tmk_wrong".into(), line.home.token("auditor", &[]), scoped] {
        line.token = token;
        line.send(&[&file]).exits(2).says("waits in the spool");
    }
    assert!(line.home.records().is_empty());
    line.token = good;
    line.send(&[]).exits(0).says("Sealed 1 run");
    assert!(line.spooled().is_empty());
}

#[test]
fn what_the_server_refuses_is_not_sent_for_ever() {
    let line = Line::new();
    line.send(&[&line.sender.write("cut.json", "{\"tickmark\": 1, ")]).exits(2).says("cut.json");
    let (file, report) = (line.file("CTL-1", 0), line.sender.write("docs.html", "<html>"));
    let args = [&*file, "--attach", &report, "--keep-row-values", "--retries", "0"];
    line.send(&args).exits(2).says("keep_row_values").says("it was not sealed");
    assert!(line.spooled().is_empty());

    line.fail(&[Fault::HangUp]);
    line.send(&args).exits(2).says("they wait in");
    line.send(&[]).exits(2).says(".rejected");
    line.send(&[]).exits(0);
    assert_eq!((line.spooled().len(), line.home.records().len()), (1, 0));
}

#[test]
fn a_changed_or_shortened_trail_is_found() {
    let line = Line::new();
    for n in 0..3 {
        line.send(&[&line.file("CTL-1", n)]).exits(0);
    }
    line.home.ok(&["checkpoint"]);
    line.home.ok(&["verify"]);
    let batches = line.home.objects("_trail").len();
    assert!(batches >= 3);
    for n in 0..batches {
        let (changed, shortened) = (line.home.copy(), line.home.copy());
        edit(&changed.objects("_trail")[n], "emitter@example.org", "someone@example.org");
        fs::remove_file(&shortened.objects("_trail")[n]).unwrap();
        for home in [changed, shortened] {
            let found = home.findings(&[]);
            assert!(found.len() == 1 && found[0].contains("trail/"), "{found:?}");
        }
    }
}

#[test]
fn https_to_a_server_that_speaks_http_is_no_outage() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut line = Line::new();
    line.url = format!("https://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut sender in listener.incoming().flatten() {
            let _ = sender.read(&mut [0; 4096]).and_then(|_| sender.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n"));
        }
    });
    line.send(&[&line.file("CTL-1", 0), LASTING]).exits(2).says("check its https://").says("waits in the spool");
}

#[test]
fn a_flush_finds_what_waits_under_any_spelling_and_keeps_its_senders_name() {
    let mut line = Line::new();
    let (url, first) = (line.url.clone(), line.token.clone());
    let other = line.home.json(&["token", "create", "--subject", "other@example.org", "--role", "emitter"]);
    let spool = |line: &Line, n| {
        line.fail(&[Fault::HangUp]);
        line.send(&[&line.file("CTL-1", n), "--retries", "0"]).exits(2).says("spooled");
    };
    spool(&line, 0);
    line.url = url.replace("http://127.0.0.1", "HTTP://LocalHost") + "/";
    line.token = text(&other["token"]).into();
    line.send(&[]).exits(0).says("Sealed 1 run");
    let manifest = read_json(&line.home.objects("_manifests")[0]);
    assert_eq!(manifest["sent_by"], "emitter@example.org");
    assert!(text(&manifest["notes"][0]).contains("other@example.org"));

    // Only its own token shows that another name is the same server's.
    line.url = format!("{url}/old");
    spool(&line, 1);
    (line.url, line.token) = (url, first);
    line.send(&[]).exits(2).says("1 submission for another address");
    line.token = text(&other["token"]).into();
    line.send(&[]).exits(0).says("Sealed 1 run");

    // Where the first release left it, which did not say whose it is.
    spool(&line, 2);
    let waiting = files_in(line.sender.path(".local")).remove(0);
    let former = format!(".local/state/tickmark/spool/{}/1-0.submission", Digest::of(&line.url).short());
    line.sender.write(&former, fs::read(&waiting).unwrap());
    fs::remove_file(waiting).unwrap();
    line.send(&[]).exits(0).says("Sealed 1 run");
    assert!(line.home.stored_text("_manifests").contains("an unknown sender, through the spool of other@"));
}
