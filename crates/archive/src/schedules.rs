//! Every control's schedule, from its own log.

use std::collections::{BTreeMap, BTreeSet};

use tickmark_evidence::{ControlId, LogName, schedule::Schedule};

use crate::{Archive, CatalogSummary, Error, Result, keys::is_in_kms, overlap};

/// A log's size and its schedule, or how it is damaged. The size is 0 if there is no log.
pub(crate) type Read = Result<(u64, Schedule), String>;

impl Archive {
    /// For each control that is not built in and has a log: its schedule, or how that log is damaged.
    pub fn schedules(&self) -> Result<BTreeMap<ControlId, Result<Schedule, String>>> {
        let catalog = self.summary()?;
        let read = self.schedules_of(&catalog, self.registrable(&catalog)?)?.into_iter();
        let with_a_log = read.filter(|(_, read)| !matches!(read, Ok((0, _))));
        Ok(with_a_log.map(|(id, read)| (id, read.map(|(_, schedule)| schedule))).collect())
    }

    pub(crate) fn registrable(&self, catalog: &CatalogSummary) -> Result<BTreeSet<ControlId>> {
        let all = self.stored_controls()?.into_iter().chain(catalog.controls().map(|(id, _)| id));
        Ok(all.filter(|id| !id.is_built_in()).collect())
    }

    /// `catalog` was read before the logs are, so it pins nothing that they lack.
    pub(crate) fn schedules_of(
        &self,
        catalog: &CatalogSummary,
        controls: BTreeSet<ControlId>,
    ) -> Result<Vec<(ControlId, Read)>> {
        let read = |id: &ControlId| {
            let log = self.signed_under(catalog, &LogName::Control(id.clone()));
            let read = log.and_then(|log| log.map_or(Ok(Default::default()), |log| Ok((log.size(), log.schedule()?))));
            match read {
                Err(Error::Damaged(why)) => Ok((id.clone(), Err(why))),
                read => read.map(|read| (id.clone(), Ok(read))),
            }
        };
        let waits = self.is_remote() || is_in_kms(&catalog.keys().records);
        overlap::requests(waits).try_map(&Vec::from_iter(controls), read)
    }
}
