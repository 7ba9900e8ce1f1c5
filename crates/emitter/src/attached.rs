//! Files that a sender attaches. They are sealed as they are, so what must not be sealed is refused.

use std::{
    collections::BTreeSet,
    fmt,
    io::{self, Read},
    sync::{Arc, OnceLock},
};

use tickmark_archive::store::Content;
use tickmark_engines::foreign;
use tickmark_evidence::{ControlId, Invalid, definition::glob_matches};

use crate::{EmitOptions, Registry, Result, Submission, refuse};

#[derive(Clone)]
pub struct Attached {
    pub name: String,
    pub content: Content,
    /// Why it must not be sealed. It is searched once, however many runs it goes with.
    flaw: Arc<OnceLock<Option<String>>>,
}

impl Attached {
    pub fn new(name: impl Into<String>, content: impl Into<Content>) -> Self {
        Self { name: name.into(), content: content.into(), flaw: Arc::default() }
    }

    pub fn check_is_sealable(&self) -> Result<(), Invalid> {
        let unread = |cause| Some(format!("cannot be searched for credentials ({cause}); attach it again"));
        let flaw = self.flaw.get_or_init(|| self.search().unwrap_or_else(unread));
        flaw.as_ref().map_or(Ok(()), |flaw| Err(Invalid(format!("{} {flaw}", self.name))))
    }

    fn search(&self) -> io::Result<Option<String>> {
        if foreign::is_output(&self.name, self.content.unchecked()?)? {
            return Ok(Some(
                "is an engine's own output, which may hold secrets; leave it out, as a cleaned copy of what you emit \
                 is attached anyway"
                    .into(),
            ));
        }
        Ok(foreign::secret_in(&self.name, self.content.unchecked()?)?.map(|found| {
            format!("{found}, and no secret that is sealed can be erased; attach a copy without it, or leave it out")
        }))
    }

    /// Whether it is an HTML report, such as Data Docs, by its name or by how it starts.
    pub fn is_report(&self) -> bool {
        let mut start = Vec::new();
        // One that cannot be read cannot be sealed either.
        let _ = self.content.unchecked().and_then(|it| it.take(2048).read_to_end(&mut start));
        start.retain(|byte| *byte != 0);
        let (start, name) = (String::from_utf8_lossy(&start).to_ascii_lowercase(), self.name.to_ascii_lowercase());
        ["<!doctype html", "<html"].iter().any(|mark| start.contains(mark))
            || [".html", ".htm", ".xhtml"].iter().any(|ending| name.trim_end_matches(".gz").ends_with(ending))
    }
}

impl fmt::Debug for Attached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ({} bytes)", self.name, self.content.size())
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
            let opted_in = |id: &ControlId| registry.latest(id).is_some_and(|it| it.keep_row_values);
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
