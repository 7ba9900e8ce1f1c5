//! Checks every object that the imports of direct access name.

use tickmark_evidence::{LogName, direct::Import, entry::Entry};

use super::{Claims, Kind, Verifier, locked};
use crate::Result;

impl Verifier<'_> {
    pub(super) fn check_direct(&self, claims: Claims) -> Result<()> {
        let checked = self.check_log(&LogName::Direct, claims, &mut |entries| {
            entries.iter().filter_map(|(at, it)| Some((*at, it.as_ref()?))).for_each(|it| self.check_import(it));
            Ok(())
        });
        checked.map(drop)
    }

    fn check_import(&self, (index, entry): (u64, &Entry)) {
        let import = entry.checked_leaf().and_then(|it| it.is::<Import>().then(|| entry.open(index)).transpose());
        let import = import.map_err(|doubt| self.doubt(Kind::EntryChanged, format!("direct entry {index}"), doubt));
        for object in import.iter().flatten().flat_map(|it| Import::objects(&it.body)) {
            locked(&self.named).push(self.name_key(&object.key));
            self.open(object, &object.key, (Kind::ImportMissing, Kind::ImportChanged), |_| Ok(()));
        }
    }
}
