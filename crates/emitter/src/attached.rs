//! Files that a sender attaches. They are sealed as they are, so what must not be sealed is refused.

use std::{collections::BTreeSet, fmt};

use tickmark_engines::foreign;
use tickmark_evidence::{ControlId, Invalid, definition::glob_matches};

use crate::{EmitOptions, Registry, Result, Submission, refuse};

#[derive(Clone, PartialEq)]
pub struct Attached {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Attached {
    pub fn check_is_sealable(&self) -> Result<(), Invalid> {
        if foreign::is_output(&self.name, &self.bytes) {
            return Err(Invalid(format!(
                "{} is an engine's own output, which may hold secrets; leave it out, as a cleaned copy of what you \
                 emit is attached anyway",
                self.name
            )));
        }
        foreign::secret_in(&self.name, &self.bytes).map_or(Ok(()), |found| {
            Err(Invalid(format!(
                "{} {found}, and no secret that is sealed can be erased; attach a copy without it, or leave it out",
                self.name
            )))
        })
    }

    /// Whether it is an HTML report, such as Data Docs, by its name or by how it starts.
    pub fn is_report(&self) -> bool {
        let start: Vec<_> =
            self.bytes.iter().take(2048).filter(|byte| **byte != 0).map(u8::to_ascii_lowercase).collect();
        let (start, name) = (String::from_utf8_lossy(&start), self.name.to_ascii_lowercase());
        ["<!doctype html", "<html"].iter().any(|mark| start.contains(mark))
            || [".html", ".htm", ".xhtml"].iter().any(|ending| name.trim_end_matches(".gz").ends_with(ending))
    }
}

impl fmt::Debug for Attached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ({} bytes)", self.name, self.bytes.len())
    }
}

impl EmitOptions {
    /// Which of one file's controls get what is attached. Each one's auditors can read it, so the sender must choose.
    pub fn attaching<'a>(&self, controls: BTreeSet<&'a ControlId>) -> Result<BTreeSet<&'a ControlId>, Invalid> {
        let listed = Vec::from_iter(controls.iter().map(|it| it.as_str())).join(", ");
        let is_named = |id: &&ControlId| self.attach_to.iter().any(|glob| glob_matches(glob, id.as_str()));
        let chosen: BTreeSet<_> = match self.attach_to.is_empty() {
            true => controls.iter().copied().filter(|id| controls.len() == 1 || !id.is_unassigned()).collect(),
            false => controls.iter().copied().filter(is_named).collect(),
        };
        match chosen.len() {
            0 if !controls.is_empty() => {
                Err(Invalid(format!("--attach-to names none of its controls, which are {listed}")))
            }
            2.. if self.attach_to.is_empty() => Err(Invalid(format!(
                "what is attached would show to the auditors of each of {listed}; name those that it is for with --attach-to"
            ))),
            _ => Ok(chosen),
        }
    }
}

impl Submission<'_> {
    /// For an export of row changes, whose controls' batches are planned apart.
    pub fn check_attached_to(&self, batches: usize) -> Result<(), Invalid> {
        if batches > 1 && !self.attached.is_empty() && self.options.attach_to.is_empty() {
            return Err(Invalid(format!(
                "what is attached would show to the auditors of {batches} controls; name those that it is for with --attach-to"
            )));
        }
        Ok(())
    }

    /// The controls that get the attached files, if those may be sealed.
    pub(crate) fn attaching(&self, registry: &Registry, controls: BTreeSet<&ControlId>) -> Result<BTreeSet<ControlId>> {
        if self.attached.is_empty() {
            return Ok(BTreeSet::new());
        }
        self.attached.iter().try_for_each(Attached::check_is_sealable)?;
        let is_shared = controls.len() > 1;
        let chosen = self.options.attaching(controls)?;
        if let Some(Attached { name, .. }) = self.attached.iter().find(|file| file.is_report()) {
            let opted_in = |id: &ControlId| registry.definitions.get(id).is_some_and(|it| it.keep_row_values);
            if let Some(control) = chosen.iter().find(|id| !opted_in(id)) {
                return refuse(format!(
                    "{name} is a report that cannot be cleaned of row values, and nothing sealed can be erased; \
                     leave it out, or set keep_row_values for {control} in the registry"
                ));
            }
            if is_shared {
                return refuse(format!(
                    "{name} would show one control's results to another's auditors; name one with --control"
                ));
            }
        }
        Ok(chosen.into_iter().cloned().collect())
    }
}
