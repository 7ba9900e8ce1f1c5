//! What is sealed, and the names and times that people type.

use std::{
    fmt::{Debug, Display},
    str::FromStr,
};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tickmark_evidence::{
    CdeId, ControlId, Digest, LogName, Time,
    access::{Credential, Role},
    canonical,
    catalog::{Heads, Keys},
    checkpoint::{Checkpoint, PublicKey},
    definition::{Definition, Frequency, glob_matches, zone_named},
    draw::{Method, Sample},
    engagement::Engagement,
    entry::{Entry, Leaf, Sealed},
    existing::{ExistingRecord, Serialization, read_time},
    follow_up::FollowUp,
    id_token::ProviderKey,
    layout::control_of,
    period::{FiscalCalendar, Period},
    population::{Freeze, PopulationProof},
    record::{Record, parse_id, signed_message},
    run::{Manifest, Run},
    schedule::Schedule,
    sign_off::SignOff,
    time::{Window, describe_duration, parse_duration},
    witness::{Trust, VerifierKey},
};

/// What is read, written and read again stays the same.
fn reads_back<T: FromStr<Err: Debug> + Display + PartialEq + Debug>(text: &str) -> Option<T> {
    let value: T = text.parse().ok()?;
    assert_eq!(value.to_string().parse::<T>().unwrap(), value);
    Some(value)
}

fn json_reads_back<T: Serialize + DeserializeOwned>(bytes: &[u8]) {
    if let Ok(value) = serde_json::from_slice::<T>(bytes) {
        let text = serde_json::to_string(&value).unwrap();
        assert_eq!(serde_json::to_string(&serde_json::from_str::<T>(&text).unwrap()).unwrap(), text);
        canonical::digest(&value);
    }
}

pub fn checkpoint(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    reads_back::<Checkpoint>(&text);
    if let Ok(pasted) = Checkpoint::from_pasted(&text) {
        assert_eq!(pasted.to_string().parse(), Ok(pasted));
    }
    if let Ok(key) = PublicKey::from_pem(&text) {
        assert_eq!(PublicKey::from_pem(&key.to_pem()), Ok(key));
    }
}

/// `{"note", "witness", "policy", "line"}`. No change of them gives a cosignature of another text or time.
pub fn cosignature(bytes: &[u8]) {
    let given: Value = serde_json::from_slice(bytes).unwrap_or_default();
    let text = |name: &str| given[name].as_str().unwrap_or_default();
    let keys = reads_back::<VerifierKey>(text("witness"));
    let trusts =
        [Trust::of_witnesses(text("witness")), Trust::of_witnesses(text("policy")), Trust::of_line(text("line"))];
    let Ok(note) = Checkpoint::from_pasted(text("note")) else { return };
    let policies = trusts.into_iter().filter_map(|it| it.ok()?.witnesses);
    let by_policies = policies.filter_map(|it| it.quorum_at(&it.cosignatures(&note).ok()?));
    for time in by_policies.chain(keys.and_then(|key| note.cosigned_at(&key).ok()?)) {
        let seed: Value = serde_json::from_str(include_str!("../seeds/cosigned.json")).unwrap();
        let (real, key) = (seed["note"].as_str().unwrap(), seed["witness"].as_str().unwrap().parse().unwrap());
        let real: Checkpoint = real.parse().unwrap();
        assert_eq!((note.signed_text(), Ok(Some(time))), (real.signed_text(), real.cosigned_at(&key)));
    }
}

pub fn names(bytes: &[u8]) {
    let text = &*String::from_utf8_lossy(bytes);
    reads_back::<CdeId>(text);
    reads_back::<ControlId>(text);
    reads_back::<Digest>(text);
    reads_back::<Freeze>(text);
    reads_back::<Frequency>(text);
    reads_back::<LogName>(text);
    reads_back::<Role>(text);
    if let Some(period) = reads_back::<Period>(text) {
        let fiscal = FiscalCalendar { start_month: 4, named_by_start: false };
        let (first, last) = period.widened(fiscal).days(fiscal);
        assert!(first <= last);
    }
    for time in [Time::from_user(text).ok(), read_time(text), parse_id(text).map(|it| it.1)].into_iter().flatten() {
        assert_eq!(time.to_string().parse(), Ok(time));
    }
    let _ = (parse_duration(text).map(describe_duration), text.parse::<Method>(), zone_named(text), control_of(text));
    let _ = (tickmark_tables::date::parse(text), tickmark_tables::hash::column_names(text));
    let _ = (tickmark_tables::changes::header_setting(text), LogName::Catalog.checkpoint_size(text));
    assert!(glob_matches(text, text));
}

/// An entry, or its leaf or body alone: an edited body would not match its leaf.
pub fn entry(bytes: &[u8]) {
    let _ = Leaf::parse(&String::from_utf8_lossy(bytes));
    if let Ok(entry) = serde_json::from_slice::<Entry>(bytes) {
        let _ = (entry.checked_leaf(), entry.open::<Run>(0), entry.open::<Definition>(0));
    }
    json_reads_back::<Credential>(bytes);
    json_reads_back::<Engagement>(bytes);
    json_reads_back::<FollowUp>(bytes);
    json_reads_back::<Heads>(bytes);
    json_reads_back::<Keys>(bytes);
    json_reads_back::<Manifest>(bytes);
    json_reads_back::<Run>(bytes);
    json_reads_back::<Sample>(bytes);
    json_reads_back::<SignOff>(bytes);
}

pub fn record(bytes: &[u8]) {
    signed_message(bytes);
    json_reads_back::<Record>(bytes);
}

pub fn existing(bytes: &[u8]) {
    if let Ok(existing) = ExistingRecord::read(bytes) {
        let _ = [Serialization::Rfc8785, Serialization::Python, Serialization::PythonCompact]
            .map(|it| existing.signed_texts(it));
    }
}

/// `{"key": JWK, "token": JWS}`, or what a person gives as a provider's keys.
pub fn id_token(bytes: &[u8]) {
    let _ = ProviderKey::thumbprints_in(&String::from_utf8_lossy(bytes));
    let given: Value = serde_json::from_slice(bytes).unwrap_or_default();
    for key in ProviderKey::all_in(&given["key"]) {
        let _ = (key.thumbprint(), key.open(given["token"].as_str().unwrap_or_default()));
    }
}

/// A control's definitions, sealed a month apart.
pub fn schedule_of(definitions: Vec<Definition>) -> Option<Schedule> {
    let sealed =
        |(index, body)| Sealed { index, sealed_at: Time::from_second(1_782_864_000 + 2_600_000 * index as i64), body };
    Schedule::new((0_u64..).zip(definitions).map(sealed).collect()).ok()
}

pub fn schedule(bytes: &[u8]) {
    let Some(schedule) = serde_json::from_slice(bytes).ok().and_then(schedule_of) else { return };
    let window: Window = schedule.window(Period::Year(2026).days(FiscalCalendar::default()));
    let slots: Vec<_> = schedule.slots(window).take(200).map(|(slot, _)| slot).collect();
    assert!(slots.iter().all(|it| window.holds(it.start) && it.start < it.end && it.end <= it.deadline), "{slots:?}");
    assert!(slots.windows(2).all(|pair| pair[0].end <= pair[1].start), "{slots:?}");
    let _ = (schedule.own_times(window), schedule.governing(window), schedule.slot_across(window.end));
}

/// `{"sample": …, "proof": …}`, as a bundle holds them.
pub fn proof(bytes: &[u8]) {
    let mut given: Value = serde_json::from_slice(bytes).unwrap_or_default();
    let mut member = |name: &str| given.get_mut(name).map(Value::take).unwrap_or_default();
    let sample = serde_json::from_value::<Sample>(member("sample"));
    let (Ok(sample), Ok(proof)) = (sample, serde_json::from_value::<PopulationProof>(member("proof"))) else { return };
    for draw in &sample.draws {
        if let Ok((population, _)) = proof.verify(&sample.control_id, draw.period, draw.freeze, &[]) {
            let _ = draw.select(&population);
        }
    }
}
