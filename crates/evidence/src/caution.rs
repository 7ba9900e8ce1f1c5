//! Cautions: what a proven history still leaves open. They stand beside a verdict, and never change it.
//!
//! `public/verifier/caution.js` derives the same, word for word.

use itertools::Itertools;
use serde::Serialize;

use crate::{ControlId, draw::Sample, population::Population, words::count};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Unpinned,
    Unwitnessed,
    ArchiveName,
    DefinedLate,
    RulesChanged,
    OtherEnvironment,
    SealedSince,
    SealedLate,
    Corrected,
    ClockReset,
    Seed,
    UncheckedFile,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Caution {
    pub kind: Kind,
    pub count: u64,
    /// One sentence.
    pub detail: String,
    /// The ids of the items that it is about.
    pub items: Vec<String>,
    /// The log's entries that it is about.
    pub entries: Vec<u64>,
}

/// All that stands beside a verdict.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Caveats {
    pub cautions: Vec<Caution>,
    /// How far the check reached, as sentences.
    pub notes: Vec<String>,
}

impl Caveats {
    /// Those of several controls, each led by its control's id, but for a note that they all have.
    pub fn of_all(controls: &[(ControlId, Self)]) -> Self {
        let mut all = Self::default();
        for (id, own) in controls {
            let led = |it: &Caution| Caution { detail: format!("{id}: {}", it.detail), ..it.clone() };
            all.cautions.extend(own.cautions.iter().map(led));
            let is_common = |note| controls.iter().all(|(_, it)| it.notes.contains(note));
            all.notes.extend(own.notes.iter().map(|it| if is_common(it) { it.clone() } else { format!("{id}: {it}") }));
        }
        Self { notes: all.notes.into_iter().unique().collect(), ..all }
    }
}

impl Caution {
    /// `None` for a count of 0.
    pub fn of(kind: Kind, count: usize, detail: impl FnOnce(u64) -> String) -> Option<Self> {
        let count = count as u64;
        (count > 0).then(|| Self { kind, count, detail: detail(count), items: Vec::new(), entries: Vec::new() })
    }

    /// A letter of another script can pass for the auditor's own, and gives another draw.
    pub fn of_seeds<'a>(seeds: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let odd = seeds.into_iter().flat_map(str::chars).filter(|it| !(' '..='~').contains(it)).sorted().dedup();
        let named = odd.map(|it| format!("U+{:04X} ({it})", u32::from(it))).collect_vec();
        Self::of(Kind::Seed, named.len(), |n| {
            let (characters, named) = (count(n, "character"), named.join(", "));
            format!("The seed has {characters} outside printable ASCII, so it may only look like yours: {named}.")
        })
    }

    pub fn of_unchecked_files(names: &[String]) -> Option<Self> {
        Self::of(Kind::UncheckedFile, names.len(), |n| {
            format!("Nothing proves {} in this bundle: {}.", count(n, "file"), names.join(", "))
        })
    }
}

impl Sample {
    pub fn seeds(&self) -> impl Iterator<Item = &str> {
        self.draws.iter().filter(|draw| draw.method.is_seeded()).map(|draw| draw.seed.as_str())
    }

    /// Those of its proven populations, each caution led by its period if there are several, and of its seeds.
    pub fn caveats<'a>(&self, populations: impl IntoIterator<Item = &'a Population>) -> Caveats {
        let mut all = Caveats::default();
        for (period, own) in populations.into_iter().filter_map(|it| Some((it.period, it.caveats.as_ref()?))) {
            let label = if self.draws.len() > 1 { format!("{period}: ") } else { String::new() };
            all.cautions.extend(
                own.cautions.iter().map(|it| Caution { detail: format!("{label}{}", it.detail), ..it.clone() }),
            );
            all.notes.extend(Vec::from_iter(own.notes.iter().filter(|it| !all.notes.contains(it)).cloned()));
        }
        all.cautions.extend(Caution::of_seeds(self.seeds()));
        all
    }
}
