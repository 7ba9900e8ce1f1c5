//! `population`.

use anyhow::{Result, bail};
use clap::Args;
use serde_json::json;
use tickmark_app::item::marks_of;
use tickmark_archive::store::s3::Fallback;
use tickmark_audit::{
    Control, Error, Library, Reader, Sources,
    population::{Reconciled, adoption_caveat},
};
use tickmark_evidence::{
    ControlId,
    caution::Caveats,
    period::Period,
    population::{Freeze, Item, ItemStatus, Population},
    record::CheckResult,
    words::{count, number},
};

use super::read_checkpoint;
use crate::{Status, cli::Global, terminal};

/// A longer list shows only what needs a look; `--json` has all.
const LISTED_WHOLE: usize = 100;

#[derive(Args)]
pub struct PopulationArgs {
    #[arg(long, value_name = "ID")]
    pub control: ControlId,
    /// 2026-Q3, 2026-09, 2026 or 2026-07-01..2026-09-30
    #[arg(long)]
    pub period: Period,
    /// Freeze it at this checkpoint, of the catalog or of the control's log [default: the newest]
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<String>,
    /// Freeze it as an earlier report or the portal did
    #[arg(long, conflicts_with = "checkpoint")]
    freeze: Option<Freeze>,
}

impl PopulationArgs {
    pub fn prove<'a>(&self, reader: &'a Reader) -> Result<(Control<'a>, Population)> {
        let control = match reader.control(&self.control) {
            Err(Error::NotFound) => {
                bail!("the archive has no control {}; `tickmark controls list` shows them", self.control)
            }
            control => control?,
        };
        control.check_intact()?;
        if !reader.is_from_replica() && control.has_waiting_entry()? {
            complain!(
                "warning: an entry of this control awaits its checkpoint, and is left out; `tickmark checkpoint` signs it"
            );
        }
        let held = self.checkpoint.as_deref().map(read_checkpoint).transpose()?;
        let freeze = match &held {
            Some(held) => control.freeze_at(held)?,
            None => self.freeze.unwrap_or(control.freeze()),
        };
        let (population, _) = control.prove(self.period, freeze, held.as_slice())?;
        Ok((control, population))
    }

    pub fn run(&self, global: &Global) -> Result<Status> {
        let home = global.open()?;
        let sources = Sources { archive: home.archive_with(Fallback::ObjectsAndListings), ..home.sources() };
        let reader = Library::new(sources).operator(Reader::COMMAND_LINE);
        let (control, population) = match self.prove(&reader) {
            Ok(proven) => proven,
            Err(_) if reader.is_from_replica() => bail!(
                "could not be checked: the bucket fails, and its replica, which may be behind, does not prove this \
                 population; try again when the bucket answers"
            ),
            Err(error) if matches!(error.downcast_ref(), Some(Error::Damaged(_))) => {
                global.report(&json!({ "error": error.to_string() }), || complain!("Not proven: {error}."))?;
                return Ok(Status::Findings);
            }
            Err(error) => return Err(error),
        };
        if reader.is_from_replica() {
            complain!("warning: this is the replica's log, as the bucket fails; it may lack what was sealed last");
        }
        let reconciled @ Reconciled { population, index } = &control.reconcile(population);
        if let Some(words) = index.as_ref().and_then(|it| it.disagreement()) {
            complain!("warning: {words} The population does not rest on it; `tickmark verify` names the rows.");
        }
        global.report(reconciled, || {
            let is_listed = |item: &&Item| {
                population.items.len() <= LISTED_WHOLE || item.status != ItemStatus::Pass || !marks(item).is_empty()
            };
            print_items(population.items.iter().filter(is_listed));
            summarize(population, &population.caveats.clone().unwrap_or_default());
        })
    }
}

fn marks(item: &Item) -> String {
    let corrected = item.corrected.map(|it| format!("corrected to {}", it.as_str().replace('_', " ")));
    marks_of(item)
        .into_iter()
        .chain(item.warning.then(|| "warning".into()))
        .chain(corrected)
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn print_items<'a>(items: impl IntoIterator<Item = &'a Item>) {
    let rows: Vec<_> = items
        .into_iter()
        .map(|it| [it.id.clone(), it.status.as_str().into(), it.runs.len().to_string(), marks(it)])
        .collect();
    if !rows.is_empty() {
        terminal::table(["ITEM", "STATUS", "RUNS", "MARKS"], rows);
    }
}

pub fn print_caveats(Caveats { cautions, notes }: &Caveats) {
    for it in cautions {
        say!("Caution: {}", it.detail);
        let names: Vec<_> = it.items.iter().cloned().chain(it.entries.iter().map(|it| format!("entry {it}"))).collect();
        match names.as_slice() {
            [] => {}
            [first, _, _, _, .., last] => say!("  From {first} to {last}; --json lists them."),
            few => say!("  {}", few.join(", ")),
        }
    }
    notes.iter().for_each(|note| say!("{note}"));
}

pub fn summarize(population: &Population, caveats: &Caveats) {
    let counted = ItemStatus::ALL.map(|status| format!("{} {}", number(population.count(status)), status.as_str()));
    let items = count(population.items.len() as u64, population.noun());
    say!("{items}, complete as sealed by {}: {}.", population.sealed_by, counted.join(", "));
    if !population.corrections.is_empty() {
        let counted =
            ItemStatus::ALL.map(|it| format!("{} {}", number(population.count_as_corrected(it)), it.as_str()));
        say!("As corrected: {}.", counted.join(", "));
    }
    let mut told = std::collections::BTreeSet::new();
    for it in population.corrections.iter().map(|it| &it.body).filter(|it| told.insert(it.id)) {
        say!("  {}: {}. Proposed by {}, approved by {}: {}", it.id, it.claim, it.proposed, it.approved, it.reason);
    }
    adoption_caveat(population).iter().for_each(|caveat| say!("{caveat}"));
    if population.schedule.latest().is_none() {
        say!("The control is unregistered, so it has no slots; see `tickmark controls import`.");
    } else if population.provisional {
        say!(
            "Provisional: the period and its grace had not ended then. `tickmark checkpoint` brings that time up to now."
        );
    }
    let apart =
        [(population.not_yet_due as usize, "slot", "not yet due"), (population.unscheduled.len(), "run", "in no slot")];
    for (n, noun, what) in apart.into_iter().filter(|(n, ..)| *n > 0) {
        say!("Not counted: {} {what}.", count(n as u64, noun));
    }
    for run in population.runs_of(&population.unscheduled).filter(|run| run.body.result != CheckResult::Pass) {
        say!("  In no slot: entry {}, {}, {}", run.index, run.body.slot_time(), run.body.result);
    }
    print_caveats(caveats);
    say!("Period: {} is {} up to {}.", population.period, population.window.start, population.window.end);
    say!("Freeze: {}", population.freeze);
}
