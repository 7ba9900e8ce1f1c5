//! The registry: each control's latest definition.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;
use tickmark_archive::Archive;
use tickmark_evidence::{ControlId, LogName, definition::Definition};

use crate::{Emitter, Result};

#[derive(Debug, Default)]
pub struct Registry {
    pub definitions: BTreeMap<ControlId, Definition>,
    /// Empty if the sender may seal runs of any control.
    pub(crate) scope: Vec<ControlId>,
    pub(crate) warnings: Vec<String>,
}

impl Registry {
    /// The definitions of the controls in `scope`, or of all if it is empty.
    pub fn load(archive: &Archive, scope: &[ControlId]) -> Result<Self> {
        let mut registry = Self { scope: scope.into(), ..Self::default() };
        let controls = archive.controls(&*archive.catalog()?)?;
        let read = |id: &ControlId| {
            let schedule = archive.signed(&LogName::Control(id.clone()))?.map(|it| it.log.schedule()).transpose()?;
            Ok(schedule.and_then(|schedule| schedule.latest().cloned()))
        };
        let read: Vec<_> = controls.par_iter().filter(|id| registry.allows(id)).map(|id| (id, read(id))).collect();
        for (id, definition) in read {
            match definition {
                Ok(definition) => registry.definitions.extend(definition.map(|it| (id.clone(), it))),
                // One damaged log must not stop every other control's runs from being sealed.
                Err(tickmark_archive::Error::Damaged(why)) => {
                    registry.warnings.push(format!("the definition of {id} was not used: {why}"));
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(registry)
    }

    pub(crate) fn allows(&self, control: &ControlId) -> bool {
        self.scope.is_empty() || self.scope.contains(control) || control.is_unassigned()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Imported {
    Created,
    Changed,
    Unchanged,
}

impl Imported {
    pub fn of(latest: Option<&Definition>, new: &Definition) -> Self {
        latest.map_or(Self::Created, |latest| if latest == new { Self::Unchanged } else { Self::Changed })
    }
}

impl Emitter {
    /// Seals a definition, unless it is the control's latest already.
    pub fn define(&self, definition: &Definition) -> Result<Imported> {
        let mut outcome = Imported::Unchanged;
        self.vault.append(&LogName::Control(definition.control_id.clone()), |writer| -> Result<_> {
            outcome = Imported::of(writer.snapshot.schedule()?.latest(), definition);
            Ok(if outcome == Imported::Unchanged { Vec::new() } else { vec![writer.entry(definition)?] })
        })?;
        self.follow(&definition.control_id, Default::default());
        Ok(outcome)
    }
}
