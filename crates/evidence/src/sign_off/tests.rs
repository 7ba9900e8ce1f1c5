use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use p256::ecdsa::{Signature, SigningKey, signature::Signer};
use serde_json::{Value, json};

use super::*;
use crate::{
    entry::{Entry, Leaf, Sealed},
    merkle::Head,
    testing::{definition, merged},
};

const Q3: Period = Period::Quarter(2026, 3);

fn time(text: &str) -> Time {
    Time::from_user(&format!("2026-{text}:00Z")).unwrap()
}

fn window() -> Window {
    Window { start: time("07-01T00:00"), end: time("10-01T00:00") }
}

struct Log(Excerpt);

impl Log {
    fn new(frequency: &str) -> Self {
        let control = "C".parse().unwrap();
        let mut log = Self(Excerpt {
            control,
            definitions: Vec::new(),
            delegations: Vec::new(),
            leaves: Vec::new(),
            sign_offs: Vec::new(),
        });
        log.define("01-01T00:00", json!({ "frequency": frequency }));
        log
    }

    fn size(&self) -> u64 {
        self.0.leaves.len() as u64
    }

    fn add<B: Body>(&mut self, body: B, sealed_at: Time) -> Sealed<B> {
        let (entry, index) = (Entry::new(&body, Digest::default(), sealed_at), self.size());
        self.0.leaves.push(Placed { index, hash: entry.hash(), leaf: Leaf::parse(&entry.leaf).unwrap() });
        Sealed { index, sealed_at, body }
    }

    fn define(&mut self, at: &str, more: Value) {
        let sealed = self.add(definition(merged(json!({ "effective_from": "2026-01-01" }), more)), time(at));
        self.0.definitions.push(sealed);
    }

    fn dated(&mut self, kind: &str, at: &str) {
        let (at, index) = (time(at), self.size());
        let leaf =
            Leaf { v: 1, kind: kind.into(), from: Some(at), to: Some(at), sealed_at: at, digest: Digest::of("") };
        self.0.leaves.push(Placed { index, hash: Digest::of(index.to_string()), leaf });
    }

    fn pack(&self) -> Pack {
        self.0.pack(Q3, window(), self.size()).unwrap()
    }

    fn statement(&self) -> Statement {
        Statement {
            control_id: self.0.control.clone(),
            period: Q3,
            window: window(),
            name: "o@example.org".into(),
            role: SignerRole::Owner,
            on_behalf_of: None,
            meaning: Meaning::Effective,
            text: Meaning::Effective.text(&self.0.control, Q3),
            words: String::new(),
            pack: self.pack().digest,
            freeze: Freeze { head: Head { size: self.size(), root: Digest::default() }, catalog_size: 2 },
            supersedes: self.0.last_sign_off(window(), self.size()),
            time: time("10-05T09:00"),
        }
    }

    fn sign(&mut self) {
        let body = SignOff::new(&self.statement(), Digest::default(), Authentication::Link { credential: "l".into() });
        let sealed = self.add(body, time("10-05T09:00"));
        self.0.sign_offs.push(sealed);
    }

    fn standings(&self, size: u64) -> Vec<(Standing, Vec<u64>)> {
        self.0.signed(size).unwrap().into_iter().map(|it| (it.standing, it.late)).collect()
    }
}

#[test]
fn a_pack_covers_its_quarter_and_nothing_else() {
    let mut log = Log::new("daily");
    log.define("03-01T00:00", json!({ "title": "second" }));
    log.dated("run", "06-30T23:59");
    log.dated("run", "07-01T00:00");
    log.define("08-01T00:00", json!({ "title": "third" }));
    log.define("09-01T00:00", json!({ "effective_from": "2026-11-01" }));
    log.dated("a future kind", "09-30T23:59");
    let before = log.pack();
    assert_eq!(before.entries, [1, 3, 4, 6]);
    log.dated("run", "10-01T00:00");
    log.define("10-02T00:00", json!({ "owner": "new@example.org", "time_zone": "Asia/Tokyo" }));
    log.sign();
    assert_eq!(log.pack(), before);
    log.dated("follow_up", "08-02T00:00");
    assert_ne!(log.pack().digest, before.digest);
}

#[test]
fn a_slot_across_a_quarters_edge_counts_where_it_starts() {
    let mut log = Log::new("weekly");
    for at in ["07-05T12:00", "07-06T00:00", "10-04T12:00", "10-05T00:00"] {
        log.dated("run", at);
    }
    assert_eq!(log.pack().entries, [0, 2, 3]);
}

#[test]
fn late_evidence_overtakes_and_a_new_sign_off_supersedes() {
    let mut log = Log::new("daily");
    log.sign();
    log.dated("run", "10-06T00:00");
    log.dated("run", "09-06T00:00");
    assert_eq!(log.statement().supersedes, Some(1));
    log.sign();
    assert_eq!(log.standings(1), []);
    assert_eq!(log.standings(3), [(Standing::Current, vec![])]);
    assert_eq!(log.standings(4), [(Standing::Overtaken, vec![3])]);
    assert_eq!(log.standings(5), [(Standing::Superseded, vec![3]), (Standing::Current, vec![])]);
}

#[test]
fn a_sign_in_counts_only_if_fresh_and_by_the_signer_for_this_statement() {
    let (statement, secret) = (Log::new("daily").statement(), SigningKey::from_slice(&[7; 32]).unwrap());
    let point = secret.verifying_key().to_sec1_point(false);
    let (x, y) = point.as_bytes()[1..].split_at(32);
    let key = ProviderKey::Ec { crv: "P-256".into(), x: BASE64.encode(x), y: BASE64.encode(y) };
    let ours = Opening::new(Digest::default(), &statement).digest();
    let (statements, at) = (vec![Digest::of("another pack"), ours], statement.time.second());
    let check = |alg: &str, more: Value, statements: &[Digest]| {
        let usual = json!({
            "iss": "i", "sub": "s", "email": "O@example.org", "nonce": nonce(statements), "iat": at + 20, "auth_time": at + 15,
        });
        let message = [json!({ "alg": alg }), merged(usual, more)].map(|it| BASE64.encode(it.to_string())).join(".");
        let signature: Signature = secret.sign(message.as_bytes());
        let id_token = format!("{message}.{}", BASE64.encode(signature.to_bytes()));
        let authentication =
            Authentication::SignOn { statements: statements.into(), id_token, key: key.clone(), not_fresh: false };
        SignOff::new(&statement, Digest::default(), authentication).check_sign_in(statement.time.plus(21))
    };
    assert_eq!(check("ES256", json!({}), &statements).unwrap().unwrap().email, "o@example.org");
    assert!(check("ES256", json!({ "iat": at - 20, "auth_time": at - 25 }), &statements).is_ok(), "a slow clock");
    assert!(check("none", json!({}), &statements).is_err() && check("ES256", json!({}), &statements[..1]).is_err());
    for (more, why) in [
        (json!({ "auth_time": at - 5 }), "not a fresh one"),
        (json!({ "iat": at - 300, "auth_time": at - 200 }), "not a fresh one"),
        (json!({ "auth_time": at + 600 }), "not a fresh one"),
        (json!({ "auth_time": null }), "did not say when"),
        (json!({ "email": "x@example.org" }), "that of x@example.org"),
        (json!({ "email_verified": false }), "not confirmed"),
        (json!({ "nonce": nonce(&[ours]) }), "not made for this"),
        (json!({ "nonce": nonce(&statements).replace(NONCE_PREFIX, "") }), "not made for this"),
    ] {
        let doubt = check("ES256", more, &statements).unwrap_err().to_string();
        assert!(doubt.contains(why), "{doubt}");
    }
}
