//! `sample plan`, `sample evaluate` and `sample draw`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Subcommand};
use serde_json::json;
use tickmark_app::{count, number};
use tickmark_archive::{Clock, samples};
use tickmark_evidence::{
    access::Role,
    draw::{Draw, Method, Objective, Sample},
    population::Population,
    statistics::{Basis, Tested, upper_limit},
    time::Window,
};
use tickmark_tables::list::{self, Zone};

use super::{
    bundle,
    population::{PopulationArgs, print_items, summarize},
    read_at_most,
};
use crate::{Status, bundle::Export, cli::Global};

/// Stands for a credential and, unless `--by` is given, for a person.
const COMMAND_LINE: &str = "command-line";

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
    #[arg(long, value_name = "EMAIL", default_value = COMMAND_LINE)]
    by: String,
    /// Also write the bundle: the workpaper, the original bytes, the proofs and a verifier
    #[arg(long, value_name = "F.zip")]
    bundle: Option<PathBuf>,
}

/// A percentage, with or without its sign.
pub fn percent(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches('%').trim_end().parse::<f64>().ok().filter(|it| it.is_finite());
    number.ok_or_else(|| format!("{text:?} is not a percentage; write it like 5 or 2.5"))
}

impl SampleCommand {
    pub fn run(&self, global: &Global) -> Result<Status> {
        match *self {
            Self::Plan { confidence, tolerable, expected, population } => {
                let objective = Objective { confidence, tolerable, expected };
                let (size, finite) = (objective.size()?, population.map(|n| objective.finite_size(n)).transpose()?);
                let allowed = objective.expected_deviations(size);
                let report = json!({ "size": size, "expected_deviations": allowed, "finite_size": finite, "objective": objective });
                global.report(&report, || {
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
    fn sample(&self, population: &Population) -> Result<Sample> {
        population.check_not_empty()?;
        let method = self.method.unwrap_or(if self.list.is_some() { Method::List } else { Method::Random });
        let objective = Objective { confidence: self.confidence, tolerable: self.tolerable, expected: self.expected };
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
        let (size, size_basis) = match self.size {
            _ if !method.is_seeded() => (0, method.describe()),
            Some(size) => (size, Basis::Own.describe()),
            None => (objective.size()?, Basis::Binomial.describe()),
        };
        let sample = Sample {
            control_id: population.control_id.clone(),
            draws: vec![Draw::new(population, method, self.seed.as_deref().unwrap_or_default(), size, listed)],
            objective,
            size_basis: size_basis.into(),
            drawn_by: self.by.clone(),
            drawn_at: Clock::default().now(),
            engagement: None,
            follows: None,
        };
        sample.check(std::slice::from_ref(population))?;
        Ok(sample)
    }

    fn run(&self, global: &Global) -> Result<Status> {
        let home = global.open()?;
        let archive = home.archive();
        let (population, proof, view) = self.population.prove(&archive)?;
        let sample = self.sample(&population)?;
        let (draw, id) = (&sample.draws[0], sample.id());
        let items = draw.select(&population)?;
        let folder = self.bundle.as_deref().and_then(std::path::Path::parent).filter(|it| !it.as_os_str().is_empty());
        if let Some(folder) = folder.filter(|it| !it.is_dir()) {
            bail!("there is no folder {}, so nothing was drawn; make it first", folder.display());
        }
        let mut earlier = archive.samples()?;
        earlier.drawn.retain(|it| it.access.role == Role::Admin && it.access.is_teamed_with(&self.by, None));
        let standing = earlier.standing(&sample);
        let mut writer = home.trail_writer(samples::LABEL);
        samples::keep(&mut writer, &view.catalog, samples::event(&sample, Role::Admin, COMMAND_LINE.into()), &sample)
            .context("the draw cannot be written to the trail, so it was not made")?;
        if !standing.reused_seeds.is_empty() {
            complain!(
                "warning: your team had used this seed before, so the company could have known which items it picks"
            );
        }
        let mut status = Status::Done;
        if let Some(path) = &self.bundle {
            let (proven, made_at) = (vec![(population.clone(), proof)], sample.drawn_at);
            let export = Export {
                archive: &archive,
                view: &view,
                allowed: Window::ALL,
                sample: &sample,
                standing,
                proven,
                made_at,
            };
            status = bundle::save(export, path)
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
            say!(
                "Sample {id}: {}. {}. The draw is in the trail.",
                count(items.len() as u64, "item"),
                draw.method.describe()
            );
            summarize(&population, &caveats);
            self.bundle.iter().for_each(|path| say!("Bundle: {}", path.display()));
        })?;
        Ok(status)
    }
}
