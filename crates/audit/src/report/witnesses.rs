//! The outside witnesses: who they are at the checkpoint, and what happened to them in the period.

use serde::Serialize;
use tickmark_archive::Result;
use tickmark_evidence::{Time, witness::VerifierKey};

use super::Reading;
use crate::witnesses::Refused;

#[derive(Default, Serialize)]
pub struct Witnessed {
    /// At the checkpoint.
    pub listed: Vec<VerifierKey>,
    pub changes: Vec<WitnessChange>,
    /// Those that stood in the period, and each that stands today, however much later than the checkpoint it came.
    pub refusals: Vec<Refused>,
}

#[derive(Serialize)]
pub struct WitnessChange {
    pub at: Time,
    pub name: String,
    pub key: VerifierKey,
    /// `added` or `removed`.
    pub change: &'static str,
}

impl Witnessed {
    pub fn alarms(&self) -> impl Iterator<Item = &Refused> {
        self.refusals.iter().filter(|it| it.stands)
    }

    /// Their names, or that there is none.
    pub fn names(&self) -> String {
        let names: Vec<_> = self.listed.iter().map(VerifierKey::name).collect();
        if names.is_empty() { "None".into() } else { names.join(", ") }
    }

    /// Each as its time, its witness and what happened: the refusals, and then the changes.
    pub fn events(&self) -> Vec<(Time, &VerifierKey, String)> {
        let refusals = self.refusals.iter().map(|it| {
            let end =
                it.lifted_at.map_or("that still stands".into(), |at| format!("cosigned again on {}", super::day(at)));
            (it.at, &it.key, format!("Refused, having seen another history; {end}"))
        });
        let changes = self.changes.iter().map(|it| (it.at, &it.key, format!("Was {}", it.change)));
        refusals.chain(changes).collect()
    }
}

impl Reading<'_> {
    pub(super) fn witnessed(&self) -> Result<Witnessed> {
        let (catalog, size, window) = (&self.frozen.catalog, self.frozen.checkpoint.head.size, self.window);
        let (mut listed, mut changes) = (Vec::<VerifierKey>::new(), Vec::new());
        for sealed in catalog.witness_history()?.into_iter().filter(|it| it.index < size) {
            let (at, next) = (sealed.sealed_at, Vec::from_iter(sealed.body.witnesses.into_iter().map(|it| it.key)));
            for (change, these, those) in [("removed", &listed, &next), ("added", &next, &listed)] {
                let keys = these.iter().filter(|key| window.holds(at) && !those.contains(key));
                changes.extend(keys.map(|key| WitnessChange { at, name: key.name().into(), key: key.clone(), change }));
            }
            listed = next;
        }
        let mut refusals = catalog.refusal_history()?;
        refusals
            .retain(|it| it.lifted_at.is_none_or(|end| it.entry < size && it.at < window.end && window.start <= end));
        Ok(Witnessed { listed, changes, refusals })
    }
}
