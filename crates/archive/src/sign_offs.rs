//! Reading packs and their sign-offs from a control's log.

use std::collections::BTreeSet;

use tickmark_evidence::{
    ControlId,
    entry::Sealed,
    merkle::TILE,
    period::Period,
    population::Freeze,
    sign_off::{Excerpt, Placed, Signed},
    time::Window,
};

use crate::{Archive, Error, LogView, Result, Snapshot};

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
