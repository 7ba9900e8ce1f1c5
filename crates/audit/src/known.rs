//! What the portal has worked out of each control at its last checkpoint. Nothing here depends on who asks.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use jiff::civil::Date;
use tickmark_archive::{LogView, locked};
use tickmark_evidence::{
    ControlId, checkpoint::Checkpoint, delegation::Delegation, entry::Sealed, merkle::Head, schedule::Schedule,
    time::Window,
};

/// A control in whose checkpoint, definitions and delegations the server found nothing wrong.
pub struct Known {
    catalog: Head,
    pub checkpoint: Checkpoint,
    pub schedule: Arc<Schedule>,
    pub delegations: Vec<Sealed<Delegation>>,
    /// By the first and last day of a grant, so there are no more than there are grants.
    reaches: Mutex<HashMap<(Date, Date), Window>>,
}

impl Known {
    pub fn new(view: &LogView, schedule: Schedule, delegations: Vec<Sealed<Delegation>>) -> Self {
        let (catalog, checkpoint) = (view.catalog.head, view.checkpoint.clone());
        Self { catalog, checkpoint, schedule: Arc::new(schedule), delegations, reaches: Mutex::default() }
    }

    /// Whether this very checkpoint, signature and all, was checked against this very catalog.
    pub fn is_of(&self, view: &LogView) -> bool {
        self.catalog == view.catalog.head && self.checkpoint == view.checkpoint
    }

    /// The slot times that a grant of these days covers.
    pub fn reach(&self, days: (Date, Date)) -> Window {
        *locked(&self.reaches).entry(days).or_insert_with(|| self.schedule.reach(self.schedule.window(days)))
    }
}

#[derive(Default)]
pub struct KnownControls(Mutex<HashMap<ControlId, Arc<Known>>>);

impl KnownControls {
    pub fn get(&self, id: &ControlId) -> Option<Arc<Known>> {
        locked(&self.0).get(id).cloned()
    }

    pub fn set(&self, id: &ControlId, known: Option<Arc<Known>>) {
        let mut all = locked(&self.0);
        match known {
            Some(known) => all.insert(id.clone(), known),
            None => all.remove(id),
        };
    }
}
