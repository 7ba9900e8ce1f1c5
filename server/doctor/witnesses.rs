//! That the submission key signs, and how each witness stands. No witness is called.

use tickmark_archive::{
    CatalogView, Clock, Result,
    keys::is_in_kms,
    posture::{Check, Subject},
    witness::REFUSAL_ADVICE,
};
use tickmark_audit::witnesses::{State, Witnessing};
use tickmark_evidence::witness::Witnesses;

use crate::home::Home;

const WITNESS: Subject = Subject("witness");
/// No checkpoint, so its signature is of no use to anyone.
const PROBE: &[u8] = b"tickmark doctor";

/// The portal must not be able to sign, so with its credentials that is not tried.
pub fn checks(home: &Home, catalog: &CatalogView, is_portal: bool) -> Vec<Check> {
    let all = || -> Result<Vec<Check>> {
        let listed = catalog.witnesses()?.filter(|it| !is_portal && !it.witnesses.is_empty());
        Ok(listed.map(|it| submission_key(home, &it)).into_iter().chain(standings(catalog)?).collect())
    };
    all().unwrap_or_else(|error| vec![WITNESS.failed(error)])
}

fn submission_key(home: &Home, Witnesses { key_id, key, .. }: &Witnesses) -> Check {
    let (it, restore) = (Subject("submission key"), "restore it, as no witness accepts another");
    match home.keys.sign_ed25519(key_id, PROBE) {
        Ok(signature) if key.verify(PROBE, &signature) => it.ok(format!("{key_id} signs")),
        Ok(_) => it.problem(format!("{key_id} is not the key that the catalog names"), restore),
        Err(error) if is_in_kms(key_id) => it.failed(error),
        Err(error) => it.problem(error, restore),
    }
}

fn standings(catalog: &CatalogView) -> Result<Vec<Check>> {
    let all = Witnessing::of(catalog, Clock::default().now())?;
    let send = "run `tickmark witness send`, which sends now or says why it cannot";
    let listed = all.witnesses.iter().filter_map(|it| match it.state {
        State::Refused => None,
        State::Overdue => Some(WITNESS.warning(it.words(), send)),
        _ if it.cosigned_at.is_none() => Some(WITNESS.warning(it.words(), send)),
        _ => Some(WITNESS.ok(it.words())),
    });
    let checks = all.alarms().map(|it| WITNESS.problem(it.words(), REFUSAL_ADVICE)).chain(listed);
    // They are sealed as one run, in which each needs a name of its own.
    Ok((1..).zip(checks).map(|(n, it)| Check { name: format!("{} {n}", it.name), ..it }).collect())
}
