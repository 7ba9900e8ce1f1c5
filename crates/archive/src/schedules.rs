//! Every control's schedule. Each sealing needs them all, so the logs are read side by side, and beside the catalog.

use std::collections::BTreeMap;

use tickmark_evidence::{ControlId, LogName, schedule::Schedule};

use crate::{Archive, CatalogView, Error, Result, Snapshot, keys::is_in_kms, locked, log::Tip, overlap};

/// A log's newest checkpoint, whose signature and hints are not checked yet, and the schedule that they lead to.
type Unchecked = (Tip, Schedule);

impl Archive {
    /// For each control that is not built in and has a log: its schedule, or how that log is damaged.
    pub fn schedules(&self) -> Result<BTreeMap<ControlId, Result<Schedule, String>>> {
        let waits = self.store.is_remote();
        // Which catalog counts is settled before any log is read, so that it pins nothing that a log, as read, lacks.
        let (newest, stored) = overlap::both(waits, || self.newest_catalog(), || self.stored_controls());
        let (newest, mut stored) = (newest?, stored?);
        stored.retain(|id| !id.is_built_in());
        let read_catalog = || -> Result<_> {
            let catalog = self.catalog_at(newest)?;
            self.last_pinned(&catalog, &LogName::Catalog)?;
            Ok(catalog)
        };
        let read_logs = || overlap::requests(waits).try_map(&stored, |id| self.unchecked_schedule(id));
        let (catalog, read) = overlap::both(waits, read_catalog, read_logs);
        let catalog = catalog?;
        let mut read: BTreeMap<_, _> = stored.into_iter().zip(read?).collect();
        for id in Self::listed_controls(&catalog).filter(|id| !id.is_built_in()) {
            read.entry(id).or_default();
        }
        let check = |(id, read): &(ControlId, Option<Unchecked>)| match self.checked_schedule(&catalog, id, read) {
            Err(Error::Damaged(why)) => Ok(Some((id.clone(), Err(why)))),
            checked => checked.map(|it| it.map(|schedule| (id.clone(), Ok(schedule)))),
        };
        Ok(overlap::requests(is_in_kms(&catalog.keys().records))
            .try_map(&Vec::from_iter(read), check)?
            .into_iter()
            .flatten()
            .collect())
    }

    /// `None` if anything is amiss but the store itself.
    fn unchecked_schedule(&self, id: &ControlId) -> Result<Option<Unchecked>> {
        let log = self.log(LogName::Control(id.clone()));
        let Some(newest) = log.newest()? else { return Ok(None) };
        locked(&self.last_seen).insert(log.name.clone(), newest.clone());
        let read = log.tip_at(&newest).and_then(|tip| {
            let hinted = Snapshot::from_hints(log, tip.checkpoint.head, tip.hints.clone());
            hinted.map(|log| Ok((tip, log.schedule()?))).transpose()
        });
        match read {
            Err(outage @ Error::Storage { .. }) => Err(outage),
            read => Ok(read.ok().flatten()),
        }
    }

    fn checked_schedule(
        &self,
        catalog: &CatalogView,
        id: &ControlId,
        read: &Option<Unchecked>,
    ) -> Result<Option<Schedule>> {
        let name = LogName::Control(id.clone());
        if let Some((Tip { checkpoint, .. }, schedule)) = read.as_ref().filter(|(tip, _)| self.vouches_for(&name, tip))
        {
            let signed = self.check_signer(catalog, &name, checkpoint);
            match signed.and_then(|()| self.check_length(catalog, &name, checkpoint.head.size)) {
                Err(Error::Damaged(_)) => {}
                checked => return checked.map(|()| Some(schedule.clone())),
            }
        }
        // It is damaged, or signed by a key that is newer than this catalog. Reading in order tells which.
        self.signed(&name)?.map(|view| view.log.schedule()).transpose()
    }
}
