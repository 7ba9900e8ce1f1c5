//! The engine's own output, cleaned: whole for sending, or cut down to one control's checks.

use std::{borrow::Cow, collections::BTreeMap, fmt, sync::Arc};

use serde::Serialize;
use serde_json::{Map, Value};

use crate::{
    Output, RowValues,
    clean::{Cleaned, Removed},
    format::Choice,
    json,
    limits::MIB,
};

/// A larger tree is kept as its text, which takes a fraction of the memory, and is parsed again for its parts.
const KEPT_TREE_BYTES: usize = 16 * MIB;

/// A JSON file to attach to a run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Document {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Document {
    pub(crate) fn new(name: &str, value: &impl Serialize) -> Self {
        Self { name: name.into(), bytes: json::to_bytes(value) }
    }

    /// An object with `entries` as its member `list`. They are most of a file, so they are not copied.
    pub(crate) fn listing(name: &str, others: &Map<String, Value>, list: &str, entries: &[&Value]) -> Self {
        #[derive(Serialize)]
        #[serde(untagged)]
        enum Member<'a> {
            One(&'a Value),
            Many(&'a [&'a Value]),
        }
        let mut members: BTreeMap<_, _> = others.iter().map(|(name, it)| (name.as_str(), Member::One(it))).collect();
        members.insert(list, Member::Many(entries));
        Self::new(name, &members)
    }
}

pub(crate) enum Kept {
    Tree(Cleaned),
    Text { file: Arc<Vec<u8>>, manifest: Option<Vec<u8>>, removed: Removed },
}

/// Shows nothing, so that logging an `Output` cannot print row values.
impl fmt::Debug for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kept").finish_non_exhaustive()
    }
}

impl Kept {
    /// Of the file's text, where that is large.
    pub fn length(&self) -> usize {
        if let Self::Text { file, .. } = self { file.len() } else { 0 }
    }

    /// It shares the text of `other`, if that is the same.
    pub fn of(cleaned: Cow<Cleaned>, other: Option<&Self>) -> Self {
        if cleaned.size.bytes <= KEPT_TREE_BYTES {
            return Self::Tree(cleaned.into_owned());
        }
        let file = match (json::to_bytes(&cleaned.file), other) {
            (bytes, Some(Self::Text { file, .. })) if **file == bytes => file.clone(),
            (bytes, _) => bytes.into(),
        };
        Self::Text { file, manifest: cleaned.manifest.as_ref().map(json::to_bytes), removed: cleaned.removed.clone() }
    }
}

/// A file, ready to be cut. It may hold much memory.
pub struct Parts<'a> {
    output: &'a Output,
    cleaned: Cow<'a, Cleaned>,
}

impl Parts<'_> {
    /// The engine's output for these checks of one execution, with nothing of the others. For dbt with a manifest, a
    /// second document holds their nodes. Indices that name nothing are ignored.
    pub fn of(&self, execution: usize, checks: &[usize]) -> Vec<Document> {
        let Some(total) = self.output.executions.get(execution).map(|execution| execution.checks.len()) else {
            return Vec::new();
        };
        let mut choice = Choice { execution, checks: checks.iter().copied().collect(), is_all: false };
        choice.is_all = (0..total).all(|index| choice.checks.contains(&index));
        (self.output.format.part)(&self.cleaned, &choice)
    }
}

impl Output {
    fn under(&self, rows: RowValues) -> &Kept {
        match rows {
            RowValues::Keep => &self.with_rows,
            RowValues::Remove => &self.without_rows,
        }
    }

    pub fn parts(&self, rows: RowValues) -> Parts<'_> {
        let cleaned = match self.under(rows) {
            Kept::Tree(cleaned) => Cow::Borrowed(cleaned),
            Kept::Text { file, manifest, .. } => Cow::Owned(Cleaned {
                file: json::from_bytes(file),
                manifest: manifest.as_deref().map(json::from_bytes),
                ..Cleaned::default()
            }),
        };
        Parts { output: self, cleaned }
    }

    /// The whole cleaned file and the slimmed manifest. Reading them gives the same executions.
    pub fn for_sending(&self, rows: RowValues) -> (Vec<u8>, Option<Vec<u8>>) {
        match self.under(rows) {
            Kept::Tree(cleaned) => (json::to_bytes(&cleaned.file), cleaned.manifest.as_ref().map(json::to_bytes)),
            Kept::Text { file, manifest, .. } => (file.to_vec(), manifest.clone()),
        }
    }

    /// The names of the members that cleaning removed or shortened; sorted, each once.
    pub fn removed_under(&self, rows: RowValues) -> Vec<String> {
        let (Kept::Tree(Cleaned { removed, .. }) | Kept::Text { removed, .. }) = self.under(rows);
        removed.names()
    }
}
