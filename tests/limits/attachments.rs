//! Large attachments are streamed: in little memory, searched whole, and never passed on once they have changed.

use std::{
    fs::{self, File},
    io::{Cursor, Read},
    os::unix::fs::FileExt,
    path::PathBuf,
    process::Stdio,
    thread,
    time::Duration,
};

use serde_json::json;
use tickmark_archive::store::{Content, Folder, Reader, Store, Want};
use tickmark_evidence::{Digest, Time};
use zip::{ZipWriter, write::SimpleFileOptions};

use super::*;
use crate::{
    routes::caller::Server,
    s3::{self, proxy::Action},
    services::minio,
    support::{TIME, plain},
};

const LARGE: usize = 64 * MIB;
const DOWNLOAD: &str = "/api/v1/controls/CTL-1/runs/1/attachments/1";

fn table(size: usize) -> Vec<u8> {
    "7,Tallinn,12.50\n".repeat(size / 16).into()
}

/// The most memory that a process has taken so far.
fn peak_of(process: u32) -> Option<usize> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse::<usize>().ok()? << 10)
}

#[track_caller]
fn peak(command: &mut Command) -> usize {
    let (mut child, mut peak) = (command.stdout(Stdio::null()).spawn().unwrap(), 0);
    while child.try_wait().unwrap().is_none() {
        peak = peak_of(child.id()).unwrap_or(peak);
        thread::sleep(Duration::from_millis(2));
    }
    assert!(child.wait().unwrap().success(), "{command:?}");
    peak
}

fn prepared(home: Home, attached: &[u8]) -> Home {
    home.register("CTL-1", json!({}));
    home.write("run.json", plain("CTL-1", TIME, &["pass"]).to_string());
    home.write("trips.csv", attached);
    home
}

const EMIT: [&str; 4] = ["emit", "run.json", "--attach", "trips.csv"];

fn stored(home: &Home, bytes: &[u8]) -> PathBuf {
    let name = Digest::of(bytes).to_string();
    home.objects("_attachments").into_iter().find(|it| it.ends_with(&name)).unwrap()
}

/// Each step's peak, with an attachment of this size.
fn peaks(home: Home, size: usize, is_sent: bool) -> Vec<(&'static str, usize)> {
    let bytes = table(size);
    let home = prepared(home, &bytes);
    let server = Server::start(&home, &[]);
    let mut emit = home.command(&EMIT);
    if is_sent {
        emit.args(["--server", &server.url, "--spool", "spool"]).env("TICKMARK_TOKEN", home.token("emitter", &[]));
    }
    let mut peaks = vec![("emit", peak(&mut emit)), ("verify", peak(&mut home.command(&["verify"])))];
    let auditor = server.caller(&home, "auditor", &[]);
    assert!(auditor.get(DOWNLOAD).is(200).bytes == bytes);
    auditor.get("/controls/CTL-1/runs/1").is(200).hides("not what was sealed");
    peaks.push(("serve", peak_of(server.id()).unwrap()));
    if is_sent {
        home.write("key.pem", home.ok(&["keys", "export"]).stdout);
        let export = ["bundle", "export", "--period", "2026-09", "--output", "all.zip"];
        peaks.push(("export", peak(&mut home.command(&export))));
        peaks.push(("check", peak(&mut home.command(&["bundle", "verify", "all.zip", "--key", "key.pem"]))));
        let mut zip = zip::ZipArchive::new(File::open(home.path("all.zip")).unwrap()).unwrap();
        assert!((0..zip.len()).any(|at| zip.by_index(at).unwrap().size() == size as u64));
    }
    peaks
}

fn takes_little_memory(home: fn() -> Home, is_sent: bool) {
    for ((step, small), (_, large)) in peaks(home(), 2 * MIB, is_sent).into_iter().zip(peaks(home(), LARGE, is_sent)) {
        assert!(large < small + LARGE * 2 / 3, "{step} took {small} bytes, and then {large}");
    }
}

#[test]
fn a_large_one_takes_little_memory_through_a_server_into_a_folder_and_an_export() {
    takes_little_memory(Home::new, true);
}

#[test]
fn a_large_one_takes_little_memory_in_a_bucket() {
    takes_little_memory(|| s3::home().0, false);
}

#[test]
fn a_credential_is_found_wherever_chunks_end() {
    let secret_in = |name: &str, bytes: &[u8]| tickmark_engines::foreign::secret_in(name, Cursor::new(bytes)).unwrap();
    let line = |number: usize| Some(format!("seems to hold a credential in line {number}"));
    for border in [64 << 10, MIB, MIB + (64 << 10), 2 * MIB] {
        for before in [0, 4, 10, 12].map(|cut| border - cut) {
            let in_one_line = |words: &str| format!("{}{words}{}", " ".repeat(before), " ".repeat(MIB / 4));
            assert_eq!(secret_in("a", in_one_line("password: hunter2").as_bytes()), line(1), "{before}");
            assert_eq!(secret_in("a", in_one_line("password: false").as_bytes()), None, "{before}");
        }
    }
    let text = "\n".repeat((64 << 10) - 5) + "password: hunter2";
    let utf_16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [text.as_bytes(), &utf_16, &bomb(&text, " ", 0)] {
        assert_eq!(secret_in("a", bytes), line(65_532));
    }
    let zipped = |name: &str, bytes: &[u8]| {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        zip.start_file(name, SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored)).unwrap();
        zip.write_all(bytes).unwrap();
        zip.finish().unwrap().into_inner()
    };
    let nested = zipped("inner.zip", &zipped("a.yml", &[table(9 * MIB), text.into()].concat()));
    assert!(secret_in("a.zip", &nested).unwrap().contains("\"a.yml\", which seems to hold a credential"));
}

#[test]
fn the_end_of_a_large_one_is_searched_even_from_a_pipe() {
    let home = prepared(Home::new(), &[table(3 * MIB), b"api_key = 'abcdef'".into()].concat());
    home.run(&EMIT).exits(2).says("credential in line 196609");
    let mut piped = home.command(&["emit", "run.json", "--attach", "-"]);
    crate::support::Ran::of(piped.stdin(File::open(home.path("trips.csv")).unwrap())).exits(2).says("line 196609");
    let late = format!(r#"{{"logs":"{}","definitionName":"d","hasErrors":false}}"#, " ".repeat(3 * MIB));
    home.write("trips.csv", late);
    home.run(&EMIT).exits(2).says("an engine's own output");
}

#[test]
fn a_file_that_changed_since_it_was_hashed_is_not_stored() {
    let (home, bytes) = (Home::new(), table(2 * MIB));
    let (folder, bucket) = (Folder::new(home.path("")), s3::store(minio(), &s3::bucket(minio())));
    let (path, until) = (home.path("trips.csv"), tickmark_archive::Clock::default().now().plus(60));
    for store in [&folder as &dyn Store, &bucket] {
        fs::write(&path, &bytes).unwrap();
        let content = Content::at(&path, bytes.len() as u64).unwrap();
        let create = |content: &Content, until: Time| store.create_streamed("_attachments/a", content, until);
        for changed in [[&b"8"[..], &bytes[1..]].concat(), bytes[..MIB].into()] {
            fs::write(&path, changed).unwrap();
            assert!(create(&content, until).unwrap_err().to_string().contains("trips.csv changed while it was read"));
            assert_eq!(store.get("_attachments/a", None).unwrap(), None);
        }
        let unsearched = tickmark_emitter::Attached::new("trips.csv", content.clone()).check_is_sealable();
        assert!(unsearched.unwrap_err().to_string().contains("changed while it was read"));
        // A log that only grew is sealed as it was.
        fs::write(&path, [&bytes[..], b"more"].concat()).unwrap();
        let made = create(&content, until).unwrap().unwrap().version;
        assert!(store.get("_attachments/a", made.as_deref()).unwrap() == Some(bytes.clone()));
        assert_eq!(create(&content, until).unwrap().unwrap().version, made);
        assert!(create(&table(MIB).into(), until).unwrap().is_none());
    }
}

#[test]
fn a_changed_one_is_never_handed_over_whole() {
    let bytes = table(32 * MIB);
    let home = prepared(Home::new(), &bytes);
    home.ok(&EMIT);
    let (server, token) = (Server::start(&home, &[]), home.token("auditor", &[]));
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let request = agent.get(format!("{}{DOWNLOAD}", server.url)).header("authorization", format!("Bearer {token}"));
    // It has been checked by now, and its end waits for us to read on.
    let mut download = request.call().unwrap().into_body().into_reader();
    File::options().write(true).open(stored(&home, &bytes)).unwrap().write_all_at(b"8", 31 << 20).unwrap();
    let mut received = Vec::new();
    assert!(download.read_to_end(&mut received).is_err() && received.len() < bytes.len());

    server.with_token(&token).get(DOWNLOAD).is(409);
    assert!(home.findings(&[])[0].starts_with("attachment_changed"));
    home.run(&["bundle", "export", "--period", "2026-09", "--output", "all.zip"]).exits(1);
    assert!(fs::metadata(home.path("all.zip")).unwrap().len() < MIB as u64);
}

#[test]
fn a_body_from_the_bucket_that_breaks_off_is_taken_up_again() {
    let (name, proxy) = (s3::bucket(minio()), s3::proxy::Proxy::start(minio()));
    let (bucket, bytes) = (s3::store(&proxy.url, &name), Vec::from_iter((0..2 * MIB).map(|n| (n % 251) as u8)));
    let until = tickmark_archive::Clock::default().now().plus(60);
    bucket.create_streamed("a", &bytes.clone().into(), until).unwrap();
    proxy.script(|request| match request.is_listing() || request.head.contains("range: ") {
        true => Action::Pass,
        false => Action::EditAnswer(|answer| answer.truncate(MIB)),
    });
    let (mut stream, mut read) =
        (bucket.stream(Want { key: "a", version: None, sha256: None }).unwrap().unwrap(), vec![]);
    stream.read_to_end(&mut read).unwrap();
    assert!(read == bytes);
}
