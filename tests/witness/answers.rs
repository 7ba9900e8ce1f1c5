//! Answers that the real witness never gives.

use std::sync::{Arc, Mutex, RwLock};

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};

use super::{Witness, company::Company, relay, sealed, send, standing};
use crate::{
    faults::eventually,
    routes::caller::Server,
    scripted::{Says, Scripted},
    support::{Home, hour, plain},
};

const SIZE: &str = "Content-Type: text/x.tlog.size\r\n";

/// A cosignature's line, with one bit of its key id, time or signature changed.
pub fn doctored(line: &str, byte: usize) -> String {
    let (name, signature) = line.trim_end().rsplit_once(' ').unwrap();
    let mut bytes = BASE64.decode(signature).unwrap();
    bytes[byte] ^= 1;
    format!("{name} {}\n", BASE64.encode(bytes))
}

type Change = fn(String) -> Says;

/// A home whose witness's cosignatures pass through a function that the test replaces.
fn misheard(witness: &mut Witness) -> (Home, Arc<Mutex<Change>>) {
    let change = Arc::new(Mutex::<Change>::new(|good| (200, "", good.into())));
    let (home, url, shared) = (Home::new(), witness.url.clone(), change.clone());
    let between = Scripted::start(move |_, heard| match relay(&url, heard) {
        (200, _, good) => shared.lock().unwrap()(String::from_utf8(good).unwrap()),
        other => other,
    });
    witness.register(&home);
    home.ok(&["witness", "add", &between.url, "--key", &witness.key]);
    (home, change)
}

#[test]
fn a_bad_answer_is_neither_a_cosignature_nor_an_alarm() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let (home, change) = misheard(&mut witness);
    home.emitter(None, Default::default()).seal_heads().unwrap();
    let answers: [Change; 13] = [
        |_| (429, "Retry-After: 3600\r\n", Vec::new()),
        |_| (500, "", b"\x1b[2J\xff".into()),
        |_| (400, "", Vec::new()),
        |_| (403, "", Vec::new()),
        |_| (302, "Location: /elsewhere\r\n", Vec::new()),
        |_| (409, SIZE, b"0\n".into()),
        |_| (200, "", Vec::new()),
        |_| (200, "", b"<html>\xff Sign in to the network".into()),
        |_| (200, "", vec![b'a'; 3 << 20]),
        |good| (200, "", doctored(&good, 0).into()),
        |good| (200, "", doctored(&good, 11).into()),
        |good| (200, "", doctored(&good, 40).into()),
        |good| (200, "", good.replace("witness.example", "other.example").into()),
    ];
    for (n, answer) in answers.into_iter().enumerate() {
        *change.lock().unwrap() = answer;
        let ran = home.run(&["witness", "send"]).says("witness.example");
        assert!(ran.status == 2 && !format!("{}{}", ran.stdout, ran.stderr).contains('\x1b'), "{n}: {ran:?}");
    }
    assert_eq!([sealed(&home, "cosigned").len(), sealed(&home, "refusal").len()], [1, 0]);

    // The line of a newer algorithm, under the same name, is left out.
    *change.lock().unwrap() =
        |good| (200, "", format!("— witness.example {}\n{good}", BASE64.encode([7; 2432])).into());
    assert_eq!(home.ok(&["checkpoint"]).stdout.matches("— witness.example ").count(), 1);
    home.ok(&["verify"]);
}

#[test]
fn each_way_of_refusing_is_an_alarm() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let (home, change) = misheard(&mut witness);
    let refusals: [Change; 3] =
        [|_| (409, "", Vec::new()), |_| (422, "", Vec::new()), |_| (409, SIZE, b"1000000\n".into())];
    // Without a size, 409 shows another history only if the witness is known to hold the size that was sent.
    *change.lock().unwrap() = refusals[0];
    home.ok(&["checkpoint"]).says("status 409");
    for (n, refusal) in refusals.into_iter().enumerate() {
        *change.lock().unwrap() = refusal;
        assert_eq!(send(&home), ["refused"]);
        assert!(sealed(&home, "refusal").len() == n + 1 && standing(&home)["refused_at"].is_string());
        *change.lock().unwrap() = |good| (200, "", good.into());
        assert_eq!(send(&home), ["cosigned"]);
        assert!(standing(&home)["refused_at"].is_null());
    }
}

/// Had a run waited for the witness until the time limit, no cosignature would follow.
#[test]
fn another_server_s_422_at_the_first_contact_is_no_refusal() {
    let Some(witness) = Witness::start("witness.example") else { return };
    let (home, other) = (Home::new(), Scripted::start(|_, _| (422, "", Vec::new())));
    home.run(&["witness", "add", &other.url, "--key", &witness.key]).says("status 422; check its address");
    assert!(sealed(&home, "refusal").is_empty());
}

#[test]
fn no_run_waits_for_a_witness_that_hangs() {
    let Some(mut witness) = Witness::start("witness.example") else { return };
    let (company, gate) = (Company::new(), Arc::new(RwLock::new(())));
    let (home, url, shared) = (&company.home, witness.url.clone(), gate.clone());
    let hanging = Scripted::start(move |_, heard| {
        drop(shared.read());
        relay(&url, heard)
    });
    witness.register(home);
    home.ok(&["witness", "add", &hanging.url, "--key", &witness.key]);
    let is_asked = |times: usize| eventually(|| (hanging.heard().len() == times).then_some(()));
    let has_cosigned = |times: usize| eventually(|| (sealed(home, "cosigned").len() >= times).then_some(()));

    let shut = gate.write();
    company.hours_ago(2);
    home.emit(&plain("CTL-1", &hour(0), &["pass"]), &[]);
    is_asked(2);
    drop(shut);
    has_cosigned(2);

    home.emit(&plain("CTL-1", &hour(1), &["pass"]), &[]);
    let (token, shut) = (home.token("emitter", &[]), gate.write());
    company.hours_ago(0);
    let server = Server::start(home, &[]);
    is_asked(3);
    server.with_token(&token).post("/api/v1/runs", plain("CTL-1", &hour(2), &["pass"]).to_string()).is(201);
    assert_eq!(hanging.heard().len(), 3);
    drop(shut);
    has_cosigned(3);
}
