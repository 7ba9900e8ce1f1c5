//! Sealing imported access: objects, then one entry of the `direct` log.

use std::collections::HashSet;

use tickmark_archive::{Result, random};
use tickmark_evidence::{
    Digest, LogName, canonical,
    catalog::Catalog,
    direct::{Event, Import, ImportedFile, Items, LogKind, Part, Statement, Watched, joined},
    entry::Sealed,
    layout,
    run::ObjectRef,
    time::Window,
};

use crate::Emitter;

/// About 6 MB an object, so that a month's report does not read a year's import.
const EVENTS_IN_A_PART: usize = 20_000;

/// What was read from files of one kind.
#[derive(Debug, Clone)]
pub struct AccessImport {
    pub kind: LogKind,
    pub watched: Watched,
    pub files: Vec<ImportedFile>,
    pub covers: Vec<Window>,
    pub stated: Option<Statement>,
    pub caveats: Vec<String>,
    /// Each with its item, in any order and with any repeats.
    pub events: Vec<(Event, Option<String>)>,
    /// Holds every event, all that is covered and the statement. Empty if the files hold no record.
    pub span: Window,
}

/// What an import adds to the archive.
#[derive(Debug)]
pub struct Added<'a> {
    /// False if the archive holds all of it already.
    pub is_new: bool,
    /// In the order of their times.
    pub events: Vec<&'a (Event, Option<String>)>,
}

impl Emitter {
    /// What [`Emitter::import_access`] would add.
    pub fn plan_access<'a>(&self, import: &'a AccessImport) -> Result<Added<'a>> {
        let earlier = self.vault.signed(&LogName::Direct)?.map(|view| view.log.imports(import.span)).transpose()?;
        self.added(import, &earlier.unwrap_or_default())
    }

    pub fn import_access<'a>(&self, import: &'a AccessImport) -> Result<Added<'a>> {
        let mut added = Added { is_new: false, events: Vec::new() };
        self.vault.append(&LogName::Direct, |writer| -> Result<_> {
            added = self.added(import, &writer.snapshot.imports(import.span)?)?;
            if !added.is_new {
                return Ok(Vec::new());
            }
            let parts = added.events.chunks(EVENTS_IN_A_PART).map(|it| self.store_part(&writer.catalog, it));
            let body = Import {
                kind: import.kind,
                watched: import.watched.clone(),
                files: self.store_json(&writer.catalog, "files", &import.files)?,
                covers: import.covers.clone(),
                stated: import.stated.clone(),
                caveats: import.caveats.clone(),
                parts: parts.collect::<Result<_>>()?,
                span: import.span,
            };
            Ok(vec![writer.entry_after(&body, body.span.end)?])
        })?;
        Ok(added)
    }

    fn added<'a>(&self, import: &'a AccessImport, earlier: &[Sealed<Import>]) -> Result<Added<'a>> {
        let (mut ids, mut files, mut covers, mut stated) = (HashSet::new(), HashSet::new(), Vec::new(), Vec::new());
        for old in earlier.iter().map(|it| &it.body).filter(|it| it.kind == import.kind) {
            for part in old.parts.iter().filter(|part| part.span.overlaps(import.span)) {
                ids.extend(self.vault.read_sealed::<Vec<Event>>(&part.events)?.into_iter().map(|it| it.id));
            }
            // A file that was searched for other buckets says something new when it is searched for these.
            if import.watched.targets.iter().all(|it| old.watched.targets.contains(it)) {
                files.extend(self.vault.read_sealed::<Vec<ImportedFile>>(&old.files)?.iter().map(|it| it.sha256));
                covers.extend(&old.covers);
                stated.extend(old.stated.as_ref().map(|it| it.span));
            }
        }
        let mut events: Vec<_> = import.events.iter().filter(|(it, _)| ids.insert(it.id.clone())).collect();
        events.sort_by_key(|(it, _)| (it.at, &it.id));
        let (covers, stated) = (joined(covers), joined(stated));
        let is_within = |spans: &[Window], span: Window| spans.iter().any(|it| it.covers(span));
        let is_known = events.is_empty()
            && import.files.iter().all(|it| files.contains(&it.sha256))
            && import.covers.iter().all(|it| is_within(&covers, *it))
            && import.stated.iter().all(|it| is_within(&stated, it.span));
        Ok(Added { is_new: !is_known && import.span.start < import.span.end, events })
    }

    /// `events` is not empty.
    fn store_part(&self, catalog: &Catalog, events: &[&(Event, Option<String>)]) -> Result<Part> {
        let (events, items): (Vec<_>, _) = events.iter().map(|(event, item)| (event, item.clone())).unzip();
        Ok(Part {
            span: Window { start: events[0].at, end: events[events.len() - 1].at.plus(1) },
            count: events.len() as u64,
            events: self.store_json(catalog, "events", &events)?,
            items: self.store_json(catalog, "items", &Items { salt: random()?, items })?,
        })
    }

    fn store_json(&self, catalog: &Catalog, folder: &str, value: &impl serde::Serialize) -> Result<ObjectRef> {
        let text = canonical::to_string(value);
        Ok(self.place(catalog, &[(layout::direct_key(folder, Digest::of(&text)), text.as_bytes())])?.remove(0))
    }
}
