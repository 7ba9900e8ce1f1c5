//! Reading packs and their sign-offs from a control's log.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Mutex,
};

use tickmark_evidence::{
    ControlId, Time,
    entry::Sealed,
    merkle::{Head, TILE},
    period::Period,
    population::Freeze,
    sign_off::{Excerpt, Placed, Signed},
    time::Window,
};

use crate::{Archive, Error, LogView, Result, Snapshot, locked};

/// Each quarter's last sign-off, by its control and its times, with the log's head at which it was read.
pub(crate) type Last = Mutex<HashMap<(ControlId, Time, Time), (Head, Option<Signed>)>>;

impl Snapshot<'_> {
    /// All that the packs within `window` follow from, at this size or an earlier one.
    pub fn excerpt(&self, control: &ControlId, window: Window) -> Result<Excerpt> {
        let definitions = self.schedule()?.terms().iter().map(|term| term.definition.clone()).collect();
        let (control_id, delegations) = (control.clone(), self.delegations()?);
        let mut excerpt =
            Excerpt { control: control_id, definitions, delegations, leaves: Vec::new(), sign_offs: Vec::new() };
        // A later definition may have cut the last slot short.
        let mut reach = window;
        for definition in &excerpt.definitions {
            let then = excerpt.schedule(definition.index + 1)?.reach(window);
            reach = Window { start: reach.start.min(then.start), end: reach.end.max(then.end) };
        }
        let tiles: BTreeSet<_> =
            self.tiles_concerning(reach).chain(excerpt.definitions.iter().map(|it| it.index / TILE)).collect();
        for (index, leaf, entry) in self.each_tile(tiles, |tile| self.tile(tile))?.into_iter().flatten() {
            if leaf.is_sign_off_within(window) {
                let body = entry.opening.open(&leaf).map_err(|it| it.about(format!("entry {index} of {control}")))?;
                excerpt.sign_offs.push(Sealed { index, sealed_at: leaf.sealed_at, body });
            }
            excerpt.leaves.push(Placed { index, hash: entry.hash(), leaf });
        }
        Ok(excerpt)
    }
}

impl Archive {
    /// As it stands now. The quarter is read again only if something that concerns it has been sealed.
    pub fn last_sign_off(&self, view: &LogView, control: &ControlId, quarter: Period) -> Result<Option<Signed>> {
        let (log, schedule) = (&view.log, view.log.schedule()?);
        let window = schedule.window(quarter.days(view.catalog.settings().fiscal));
        let key = (control.clone(), window.start, window.end);
        let kept = locked(&self.last_sign_offs).get(&key).cloned();
        let last = match kept {
            Some((head, last)) if log.added_since(head, schedule.reach(window))?.is_some_and(|it| it.is_empty()) => {
                self.check_view(view).map(|()| last)?
            }
            _ => self.sign_offs(view, control, quarter, view.freeze())?.pop(),
        };
        locked(&self.last_sign_offs).insert(key, (log.head(), last.clone()));
        Ok(last)
    }

    /// The sign-offs of the quarters that lie within `period`, oldest first, as they stood at `freeze`.
    pub fn sign_offs(
        &self,
        view: &LogView,
        control: &ControlId,
        period: Period,
        freeze: Freeze,
    ) -> Result<Vec<Signed>> {
        let LogView { catalog, log, .. } = view;
        if freeze.catalog_size > catalog.head.size || freeze.head != log.head() && !log.extends(freeze.head)? {
            return Err(Error::Damaged(format!("{} does not extend the log at that checkpoint", log.log.name)));
        }
        self.check_view(view)?;
        let window =
            log.schedule_at(freeze.head.size)?.window(period.days(catalog.settings_at(freeze.catalog_size).fiscal));
        Ok(log.excerpt(control, window)?.signed(freeze.head.size)?)
    }
}
