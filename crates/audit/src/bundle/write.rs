//! Writing a sample's bundle. An error leaves no bundle at all.

use std::io::{Seek, Write};

use tickmark_evidence::{
    canonical,
    draw::{Sample, Standing},
    population::{Item, Population, RECENT_HEADS},
};
use zip::ZipWriter;

use super::{
    Contents, FORMAT, LISTING, PRODUCT, SAMPLE, UNSEALED, listing, proof_path,
    writer::{Writer, Zip},
};
use crate::{Control, Result};

impl Control<'_> {
    /// Gives the number of sampled items whose objects are not all as sealed.
    pub fn write_bundle(&self, sample: &Sample, verifier: &str, to: impl Write + Seek) -> Result<usize> {
        let (archive, view, made_at) = (self.archive(), &self.view, self.now);
        let zip = Zip::new(ZipWriter::new(to), made_at);

        // Nobody knows yet which checkpoint will be held against it.
        let recent: Vec<_> = view.catalog.pins.iter().rev().take(RECENT_HEADS).map(|(index, _)| *index).collect();
        let mut populations = Vec::new();
        for (n, draw) in sample.draws.iter().enumerate() {
            let (population, mut proof) = self.prove(draw.period, draw.freeze, &[])?;
            archive.open_heads(view, &mut proof, &recent)?;
            zip.json(&proof_path(n), &proof)?;
            populations.push(population);
        }
        let (mut writer, mut items, mut damaged) = (Writer::new(archive, &zip, ""), Vec::new(), 0);
        for (draw, population) in sample.draws.iter().zip(&populations) {
            let counted = archive.counted(draw, population)?;
            for item in &counted {
                damaged += usize::from(write_item(&mut writer, population, item)?);
            }
            items.push(counted.iter().filter(|it| !draw.has_replaced(it)).map(|it| it.id.clone()).collect());
        }
        let Standing { superseded_by, reused_seeds } = self.reader.standing(sample)?;
        let (product, sample_id) = (PRODUCT.into(), sample.id());
        let contents =
            Contents { tickmark_bundle: FORMAT, product, made_at, sample_id, items, superseded_by, reused_seeds };
        zip.contents(&contents)?;
        zip.text(SAMPLE, canonical::to_string(sample))?;
        zip.text(LISTING, listing::lines(populations.iter()).collect::<String>())?;

        let [readme, .., page] = UNSEALED;
        zip.file(readme, include_str!("README.txt").replace('\n', "\r\n").as_bytes())?;
        zip.file(page, verifier.as_bytes())?;
        zip.finish()?;
        Ok(damaged)
    }
}

/// Says whether some of its files are not as sealed.
fn write_item<W: Write + Seek>(writer: &mut Writer<W>, population: &Population, item: &Item) -> Result<bool> {
    population.runs_of(&item.runs).try_for_each(|run| writer.run(run))?;
    for follow_up in population.follow_ups.iter().filter(|it| item.follow_ups.contains(&it.index)) {
        writer.follow_up(follow_up)?;
    }
    Ok(item.runs.iter().chain(&item.follow_ups).any(|entry| writer.altered.get(entry) == Some(&true)))
}
