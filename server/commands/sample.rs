//! `sample plan`, `sample evaluate` and `sample draw`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Subcommand};
use serde_json::json;
use tickmark_app::http::percent;
use tickmark_audit::{
    Reader,
    sample::{Planned, Selection, Size},
};
use tickmark_evidence::{
    draw::{Method, Objective},
    population::Population,
    statistics::{Basis, Tested, upper_limit},
    words::{count, number},
};
use tickmark_tables::list::{self, Zone};

use super::{
    bundle,
    population::{PopulationArgs, print_items, summarize},
    read_at_most,
};
use crate::{Status, cli::Global};

#[derive(Subcommand)]
pub enum SampleCommand {
    /// How many items to test, by the exact binomial
    #[command(allow_negative_numbers = true)]
    Plan {
        /// In percent
        #[arg(long, default_value_t = 95.0, value_parser = percent)]
        confidence: f64,
        /// The highest deviation rate at which you would rely on the control, in percent
        #[arg(long, value_parser = percent)]
        tolerable: f64,
        /// The deviation rate that you expect, in percent
        #[arg(long, default_value_t = 0.0, value_parser = percent)]
        expected: f64,
        /// Also give the size for a population of this many items
        #[arg(long, value_name = "ITEMS")]
        population: Option<u64>,
    },
    /// The upper limit of the deviation rate that a tested sample shows
    #[command(allow_negative_numbers = true)]
    Evaluate {
        /// In percent
        #[arg(long, default_value_t = 95.0, value_parser = percent)]
        confidence: f64,
        /// The items that you tested
        #[arg(long)]
        size: u64,
        /// The deviations among them
        #[arg(long)]
        deviations: u64,
        /// Compare the limit with this rate, in percent
        #[arg(long, value_parser = percent)]
        tolerable: Option<f64>,
        /// What sized the sample: binomial, finite, table or own [default: finite with --population, else binomial]
        #[arg(long)]
        basis: Option<Basis>,
        /// The items that it was drawn from
        #[arg(long, value_name = "ITEMS")]
        population: Option<u64>,
    },
    /// Draw a sample from a frozen population, and write the draw to the trail
    Draw(Box<DrawArgs>),
}

#[derive(Args)]
pub struct DrawArgs {
    #[command(flatten)]
    population: PopulationArgs,
    /// Any text, chosen after the freeze and new for each period
    #[arg(long, allow_hyphen_values = true)]
    seed: Option<String>,
    /// How many items [default: planned from --confidence, --tolerable and --expected]
    #[arg(long)]
    size: Option<u64>,
    /// random, by_month, by_rule_version, failures or list [default: random]
    #[arg(long)]
    method: Option<Method>,
    /// Take the items from this text, CSV or XLSX file: ids, or the times at which slots start
    #[arg(long, value_name = "FILE")]
    list: Option<PathBuf>,
    /// The time zone of listed times that do not say theirs: utc or control
    #[arg(long, value_name = "ZONE", requires = "list")]
    list_zone: Option<Zone>,
    /// In percent
    #[arg(long, default_value_t = Objective::default().confidence, value_parser = percent)]
    confidence: f64,
    /// In percent
    #[arg(long, default_value_t = Objective::default().tolerable, value_parser = percent)]
    tolerable: f64,
    /// In percent
    #[arg(long, default_value_t = Objective::default().expected, value_parser = percent)]
    expected: f64,
    /// Who draws, for the trail
    #[arg(long, value_name = "EMAIL", default_value = Reader::COMMAND_LINE)]
    by: String,
    /// Also write the bundle: the original bytes, the proofs and a verifier
    #[arg(long, value_name = "F.zip")]
    bundle: Option<PathBuf>,
}

impl SampleCommand {
    pub fn run(&self, global: &Global) -> Result<Status> {
        match *self {
            Self::Plan { confidence, tolerable, expected, population } => {
                let planned = Planned::of(Objective { confidence, tolerable, expected }, population)?;
                let Planned { size, expected_deviations: allowed, finite_size: finite, .. } = planned;
                global.report(&planned, || {
                    say!(
                        "Test {}. With at most {}, you can be {confidence}% confident that the rate is within {tolerable}%.",
                        count(size, "item"),
                        count(allowed, "deviation")
                    );
                    if let Some((population, finite)) = population.zip(finite) {
                        say!("For a population of {}, the finite size is {}.", number(population), number(finite));
                    }
                })
            }
            Self::Evaluate { confidence, size, deviations, tolerable, basis, population } => {
                let limit = upper_limit(confidence, size, deviations)?;
                let meaning = Tested { size, deviations, basis, population }.evaluation(confidence, tolerable)?.meaning;
                global.report(&json!({ "upper_limit_pct": limit, "meaning": meaning }), || say!("{meaning}"))
            }
            Self::Draw(ref draw) => draw.run(global),
        }
    }
}

impl DrawArgs {
    fn selection(&self, population: &Population) -> Result<Selection> {
        population.check_not_empty()?;
        let method = self.method.unwrap_or(if self.list.is_some() { Method::List } else { Method::Random });

        let listed = match (&self.list, method) {
            (Some(path), Method::List) => {
                let bytes = read_at_most(path, list::MAX_FILE_BYTES as u64)?;
                list::read(&bytes, population, self.list_zone).with_context(|| path.display().to_string())?
            }
            (None, Method::List) => bail!("name the file that holds the list with --list"),
            (Some(_), _) => bail!("a list decides the items itself; leave out --list or --method"),
            (None, _) => Vec::new(),
        };
        ensure!(
            method.is_seeded() || self.seed.is_none() && self.size.is_none(),
            "this method takes no seed and no size; leave out --seed and --size"
        );
        ensure!(
            !method.is_seeded() || self.seed.is_some(),
            "give --seed: any text that you choose now, after the freeze"
        );
        let (seed, size) = (self.seed.clone().unwrap_or_default(), self.size.map_or(Size::Binomial, Size::Own));
        Ok(Selection { method, seed, size, listed })
    }

    fn run(&self, global: &Global) -> Result<Status> {
        let reader = global.open()?.reader(&self.by);
        let (control, population) = self.population.prove(&reader)?;
        let objective = Objective { confidence: self.confidence, tolerable: self.tolerable, expected: self.expected };
        let sample = control.draw(&population, self.selection(&population)?, objective)?;
        let (draw, id) = (&sample.draws[0], sample.id());
        let items = draw.select(&population)?;
        let folder = self.bundle.as_deref().and_then(std::path::Path::parent).filter(|it| !it.as_os_str().is_empty());
        if let Some(folder) = folder.filter(|it| !it.is_dir()) {
            bail!("there is no folder {}, so nothing was drawn; make it first", folder.display());
        }
        let standing = reader.standing(&sample)?;
        reader.keep_sample(&sample)?;
        if !standing.reused_seeds.is_empty() {
            complain!(
                "warning: your team had used this seed before, so the company could have known which items it picks"
            );
        }
        let mut status = Status::Done;
        if let Some(path) = &self.bundle {
            status = bundle::save(&control, &sample, path)
                .with_context(|| format!("sample {id} is in the trail, but has no bundle"))?;
        }
        let caveats = sample.caveats([&population]);
        let report = json!({
            "id": id, "sample": sample, "items": items, "population_size": population.items.len(),
            "cautions": caveats.cautions, "notes": caveats.notes,
            "sealed_by": population.sealed_by, "provisional": population.provisional,
        });
        global.report(&report, || {
            print_items(items.iter().copied());
            let size = count(items.len() as u64, "item");
            say!("Sample {id}: {size}. {}. The draw is in the trail.", draw.method.describe());
            summarize(&population, &caveats);
            self.bundle.iter().for_each(|path| say!("Bundle: {}", path.display()));
        })?;
        Ok(status)
    }
}
