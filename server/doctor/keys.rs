//! The keys' ages, and whether each that the catalog lists can still do its work.

use std::collections::BTreeSet;

use tickmark_archive::{
    CatalogView, Clock, Purpose,
    keys::{ROTATE_AFTER_DAYS, is_in_kms, kms},
    posture::{Check, Outcome, Subject},
};
use tickmark_evidence::Digest;

use crate::{commands::keys::overdue, home::Home};

const STATE: Subject = Subject("key states");

pub fn checks(home: &Home, catalog: &CatalogView) -> Vec<Check> {
    let (it, now) = (Subject("key ages"), Clock::default().now());
    let ages = Purpose::ALL.map(|purpose| format!("{} {} d", purpose.name(), purpose.key_age(catalog, now))).join(", ");
    let age = match overdue(catalog) {
        Some((detail, fix)) => it.warning(detail, fix),
        None => it.ok(format!("{ages}; the records key is due at {ROTATE_AFTER_DAYS} d")),
    };
    // Retired signing keys are needed no more: the catalog holds their public halves.
    let mut needed: BTreeSet<_> = catalog.key_history().iter().map(|keys| keys.body.records.as_str()).collect();
    needed.extend(Purpose::ALL.map(|purpose| purpose.key_id(catalog.keys())));
    needed.insert(&home.config.session_key);
    // If these entries cannot be read, the witnesses' own check says so.
    let witnesses = catalog.witnesses().ok().flatten();
    needed.extend(witnesses.iter().map(|it| it.key_id.as_str()));
    let faults: Vec<_> =
        needed.iter().filter_map(|key| if is_in_kms(key) { in_kms(key) } else { in_file(home, key) }).collect();
    vec![age, one_of(faults).unwrap_or_else(|| STATE.ok(format!("all {} that are needed can be used", needed.len())))]
}

/// The gravest faults, as one check.
fn one_of(mut faults: Vec<Check>) -> Option<Check> {
    if faults.iter().any(|fault| fault.outcome == Outcome::Problem) {
        faults.retain(|fault| fault.outcome == Outcome::Problem);
    }
    faults.into_iter().reduce(|first, next| Check {
        detail: format!("{}; {}", first.detail, next.detail),
        fix: first.fix.zip(next.fix).map(|(a, b)| if a.contains(&b) { a } else { format!("{a}; {b}") }),
        ..first
    })
}

fn in_kms(key: &str) -> Option<Check> {
    let described = match kms().and_then(|kms| kms.describe(key)) {
        Ok(described) => described,
        Err(error) => return Some(STATE.failed(error)),
    };
    let (state, enable) = (described.unusable?, format!("aws kms enable-key --key-id {key}"));
    Some(match described.deleted_at {
        Some(at) => STATE.problem(
            format!("{key} will be deleted for good at {at}"),
            format!("aws kms cancel-key-deletion --key-id {key} && {enable}"),
        ),
        None => STATE.problem(format!("{key} is in the state {state}"), enable),
    })
}

fn in_file(home: &Home, key: &str) -> Option<Check> {
    let path = home.folder.join(format!("keys/{key}.key"));
    if let Err(error) = home.keys.mac(key, Digest::default()) {
        return Some(STATE.problem(error, format!("copy {} back from your backup", path.display())));
    }
    if path.metadata().is_ok_and(|file| std::os::unix::fs::MetadataExt::mode(&file) & 0o077 != 0) {
        let fix = format!("chmod 600 {}, and rotate the key", path.display());
        return Some(STATE.problem(format!("other users may read or change {key}.key"), fix));
    }
    None
}
