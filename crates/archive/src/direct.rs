//! Reading the `direct` log: imported access to the bucket and the index.

use std::collections::{BTreeMap, HashSet};

use serde::de::DeserializeOwned;
use tickmark_evidence::{
    LogName,
    direct::{Coverage, Event, Import, Items, LogKind},
    entry::Sealed,
    merkle::Head,
    run::ObjectRef,
    time::Window,
};

use crate::{Archive, Error, Result, Snapshot};

#[derive(Debug, Clone, PartialEq)]
pub struct DirectEvent {
    pub kind: LogKind,
    pub event: Event,
    /// Only if items were asked for.
    pub item: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct DirectAccess {
    /// In the order of their times, each request once, Tickmark's own too.
    pub events: Vec<DirectEvent>,
    /// For every kind, imported or not.
    pub coverage: BTreeMap<LogKind, Coverage>,
    /// Those that concern the period, with their statements and caveats.
    pub imports: Vec<Sealed<Import>>,
}

impl Snapshot<'_> {
    /// The imports that concern `window`: all of them, or else an error.
    pub fn imports(&self, window: Window) -> Result<Vec<Sealed<Import>>> {
        self.concerning(window)?.intact()
    }
}

impl Archive {
    /// A period's imported access, as the last heads in a catalog of `catalog_size` entries pin it.
    pub fn direct_access(&self, catalog_size: u64, period: Window, with_items: bool) -> Result<DirectAccess> {
        let imports = self.pinned_imports(catalog_size, period)?;
        let (mut events, mut seen, mut coverage) = (Vec::new(), HashSet::new(), BTreeMap::new());
        for kind in LogKind::ALL {
            let of_kind = || imports.iter().map(|it| &it.body).filter(|it| it.kind == kind);
            for part in of_kind().flat_map(|it| &it.parts).filter(|part| part.span.overlaps(period)) {
                let items = with_items.then(|| self.read_sealed::<Items>(&part.items)).transpose()?;
                let mut items = items.into_iter().flat_map(|it| it.items);
                for event in self.read_sealed::<Vec<Event>>(&part.events)? {
                    let item = items.next().flatten();
                    if period.holds(event.at) && seen.insert(event.id.clone()) {
                        events.push(DirectEvent { kind, event, item });
                    }
                }
            }
            let shown: Vec<_> = of_kind().flat_map(|it| it.covers.iter().copied()).collect();
            let stated: Vec<_> = of_kind().filter_map(|it| Some(it.stated.as_ref()?.span)).collect();
            coverage.insert(kind, Coverage::new(period, &shown, &stated));
        }
        events.sort_by_key(|it| it.event.at);
        Ok(DirectAccess { events, coverage, imports })
    }

    /// Whether the last heads pin every import.
    pub fn is_direct_pinned(&self) -> Result<bool> {
        Ok(self.pinned_direct(u64::MAX)? == self.signed(&LogName::Direct)?.map(|view| view.log.head()))
    }

    fn pinned_direct(&self, catalog_size: u64) -> Result<Option<Head>> {
        self.pinned_below(&*self.catalog()?, &LogName::Direct, catalog_size)
    }

    fn pinned_imports(&self, catalog_size: u64, period: Window) -> Result<Vec<Sealed<Import>>> {
        let Some(head) = self.pinned_direct(catalog_size)? else { return Ok(Vec::new()) };
        let view = self.signed_since(&LogName::Direct, head)?;
        let view = view.ok_or_else(|| Error::Damaged("the log direct is not the one that the catalog pins".into()))?;
        Ok(view.log.imports(period)?.into_iter().filter(|it| it.index < head.size).collect())
    }

    /// A JSON object, if it is the one that was sealed.
    pub fn read_sealed<T: DeserializeOwned>(&self, object: &ObjectRef) -> Result<T> {
        serde_json::from_slice(&self.get_sealed(object)?)
            .map_err(|_| Error::Damaged(format!("{} is malformed", object.key)))
    }
}
