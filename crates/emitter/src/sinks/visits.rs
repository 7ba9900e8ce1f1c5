//! Which logs a sink must read. A server's sink leaves one alone until it has changed or something falls due.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use tickmark_archive::{Archive, CatalogView, Result, watch::Look};
use tickmark_evidence::{ControlId, Time};

struct Visit {
    size: u64,
    /// The next deadline of a slot.
    calm_until: Time,
    /// When its next reminder is due, once that is known.
    remind_at: Option<Time>,
}

/// With no look, as in a command, every log is read.
#[derive(Default)]
pub struct Visits {
    look: Option<Arc<Look>>,
    /// Tells the cursor from one that has taken its place.
    cursor_since: Time,
    last: BTreeMap<ControlId, Visit>,
}

impl Visits {
    pub fn go_by(&mut self, look: Arc<Look>) {
        if self.look.as_ref().is_none_or(|it| it.swept != look.swept) {
            self.last.clear();
        }
        self.last.retain(|control, it| it.size == look.size(control));
        self.look = Some(look);
    }

    pub fn begin(&mut self, cursor_since: Time, now: Time) {
        let is_same = std::mem::replace(&mut self.cursor_since, cursor_since) == cursor_since;
        self.last.retain(|_, it| is_same && now <= it.calm_until);
    }

    pub fn catalog(&self, archive: &Archive) -> Result<Arc<CatalogView>> {
        self.look.as_ref().map_or_else(|| archive.catalog(), |look| look.catalog(archive))
    }

    pub fn controls(&self, archive: &Archive) -> Result<BTreeSet<ControlId>> {
        let catalog = self.catalog(archive)?;
        self.look.as_ref().map_or_else(|| archive.controls(&catalog), |look| Ok(look.controls(&catalog)))
    }

    pub fn is_calm(&self, control: &ControlId) -> bool {
        self.last.contains_key(control)
    }

    /// Once all that the log holds is delivered.
    pub fn calm_until(&mut self, control: &ControlId, calm_until: Time) {
        if let Some(look) = &self.look {
            self.last.insert(control.clone(), Visit { size: look.size(control), calm_until, remind_at: None });
        }
    }

    pub fn may_remind(&self, control: &ControlId, now: Time) -> bool {
        self.last.get(control).and_then(|it| it.remind_at).is_none_or(|at| at <= now)
    }

    pub fn remind_at(&mut self, control: &ControlId, time: Time) {
        if let Some(visit) = self.last.get_mut(control) {
            visit.remind_at = Some(time);
        }
    }
}
