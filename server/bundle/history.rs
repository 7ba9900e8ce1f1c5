//! Tying a bundle to a checkpoint that was kept elsewhere.

use rayon::prelude::*;
use tickmark_archive::{Archive, LogView};
use tickmark_evidence::{
    LogName,
    catalog::Catalog,
    checkpoint::Checkpoint,
    merkle::{TILE, Tree},
    population::PopulationProof,
    proof::Pin,
    verdict::{Doubt, require},
};

/// Two years of daily heads.
const MAX_PINS: usize = 750;

/// Opens the log's place in the catalog's recent heads, as nobody knows yet which checkpoint will be held against it.
pub fn open_pins(archive: &Archive, view: &LogView, proof: &mut PopulationProof) -> Result<(), Doubt> {
    let (hashes, mut tree) = (proof.log.hashes()?, Tree::default());
    hashes.iter().for_each(|hash| tree.push(*hash));
    let open = |(index, _): &(u64, _)| {
        let opening = archive.heads(&view.catalog, *index).ok()?.open(&view.log.log.name);
        let tile = |n: u64| hashes.chunks(TILE as usize).nth(n as usize).map(<[_]>::to_vec);
        let consistency = opening.pinned.as_ref().and_then(|it| tree.consistency_proof(it.head.size, &tile));
        let entry = view.catalog.entries.get(*index as usize)?.opening.clone();
        Some((*index, entry, Pin { opening, consistency: consistency.unwrap_or_default() }))
    };
    let recent = &view.catalog.pins[view.catalog.pins.len().saturating_sub(MAX_PINS)..];
    for (index, entry, pin) in recent.par_iter().filter_map(open).collect::<Vec<_>>() {
        proof.anchor.catalog.opened.entry(index).or_insert(entry);
        proof.anchor.pins.entry(index).or_insert(pin);
    }
    Ok(())
}

/// Whether the proof, which has been verified, extends `held`.
pub fn extends(proof: &PopulationProof, catalog: &Catalog, log: &LogName, held: &Checkpoint) -> Result<(), Doubt> {
    let of = catalog.log_of(&held.origin);
    let of = of.ok_or_else(|| Doubt::Failed(format!("the bundle is of another archive, {}", catalog.archive())))?;
    let hashes = match &of {
        LogName::Catalog => proof.anchor.catalog.hashes()?,
        _ if of == *log => proof.log.hashes()?,
        _ => return Err(Doubt::Unchecked(format!("it is of another log; give one of the catalog, or of {log}"))),
    };
    if held.head.size > hashes.len() as u64 {
        let why = "it is later than the bundle, which so cannot show that they agree; download the bundle again, or give an earlier one";
        return Err(Doubt::Unchecked(why.into()));
    }
    catalog.signer_of(&of, held)?;
    require(held.head.is_prefix_of(&hashes), || {
        format!("the bundle's log does not start with the {} entries that it had then", held.head.size)
    })?;
    match catalog.last_pin(held.head.size).filter(|_| of == LogName::Catalog) {
        Some(index) if !proof.anchor.pins.contains_key(&index) => {
            Err(Doubt::Unchecked("the bundle does not hold the heads of that time; give a later checkpoint".into()))
        }
        Some(index) => proof.anchor.pinned(catalog, log, index).map(drop),
        None => Ok(()),
    }
}
