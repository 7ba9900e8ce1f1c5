//! The server's account of a sample, from which a bundle's documents are drawn up.

use std::collections::BTreeMap;

use tickmark_evidence::{
    Digest, Time,
    changes::Changes,
    checkpoint::Checkpoint,
    draw::{Draw, Sample, Standing},
    population::{Item, Population},
    sign_off::Signed,
};

/// As many rows as a workbook's table holds.
pub const MAX_ITEMS: usize = 150_000;

/// One draw, with what it selects.
pub struct Part<'a> {
    pub draw: &'a Draw,
    pub population: &'a Population,
    /// With the replaced ones that still count.
    pub items: Vec<&'a Item>,
    pub changes: Changes,
    /// As they stand when the workpaper is made.
    pub sign_offs: Vec<Signed>,
}

pub struct Account<'a> {
    pub sample: &'a Sample,
    pub standing: Standing,
    pub parts: Vec<Part<'a>>,
    /// By item id: its files that the server found not as sealed.
    pub damage: BTreeMap<String, Vec<String>>,
    /// The ids of the items that have files which are gone after their sealed date.
    pub expired: std::collections::BTreeSet<String>,
    pub is_governance: bool,
    pub company: &'a str,
    pub checkpoint: &'a Checkpoint,
    pub catalog_checkpoint: &'a Checkpoint,
    pub fingerprint: Digest,
    pub made_at: Time,
    pub product: &'a str,
}

impl Part<'_> {
    pub fn is_census(&self) -> bool {
        self.items.len() == self.population.items.len()
    }
}
