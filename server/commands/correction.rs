//! `correction`. Nobody signs in on the command line, so the names are the operator's statement.

use anyhow::{Context, Result};
use clap::{ArgGroup, Args, Subcommand};
use jiff::civil::Date;
use tickmark_emitter::Emitter;
use tickmark_evidence::{
    ControlId,
    correction::{Claim, Outcome, ProposalId, Proposed, Proposing},
    definition::Frequency,
    period::Period,
    words::count,
};

use crate::{Status, cli::Global, terminal};

#[derive(Subcommand)]
pub enum CorrectionCommand {
    /// Say that the registry or a run's label was wrong. It changes nothing until someone else approves
    Propose(Box<Propose>),
    /// Seal a proposed correction
    Approve(Decide),
    /// Turn a proposed correction down, or withdraw it
    Decline(Decide),
    /// List the corrections, and what became of each
    List {
        #[arg(long, value_name = "ID")]
        control: Option<ControlId>,
    },
}

#[derive(Args)]
#[command(group = ArgGroup::new("claim").required(true).multiple(true))]
#[command(group = ArgGroup::new("schedule").multiple(true).conflicts_with_all(["run", "environment", "belongs_to"]))]
pub struct Propose {
    /// The control under which the slots or the runs are sealed
    #[arg(long, value_name = "ID")]
    control: ControlId,
    /// 2026-Q3, 2026-09, 2026 or 2026-07-01..2026-09-30
    #[arg(long)]
    period: Period,
    /// What was wrong, and why. The auditor reads it
    #[arg(long)]
    reason: String,
    /// Who proposes it
    #[arg(long, value_name = "NAME")]
    by: String,
    /// How often the control was really due in the period
    #[arg(long, groups = ["claim", "schedule"])]
    frequency: Option<Frequency>,
    /// The control's real last day
    #[arg(long, value_name = "DATE", groups = ["claim", "schedule"])]
    effective_to: Option<Date>,
    /// Days on which it was not due
    #[arg(long, value_name = "DATE", num_args = 1.., value_delimiter = ',', groups = ["claim", "schedule"])]
    exempt: Vec<Date>,
    /// A run, by its engine's run id
    #[arg(long, value_name = "RUN_ID")]
    run: Vec<String>,
    /// The environment that the run was really of
    #[arg(long, group = "claim", requires = "run", conflicts_with = "belongs_to")]
    environment: Option<String>,
    /// The control that the run was meant for. Without --run, all the period's runs were
    #[arg(long, value_name = "ID", group = "claim")]
    belongs_to: Option<ControlId>,
}

#[derive(Args)]
pub struct Decide {
    id: ProposalId,
    /// Who decides
    #[arg(long, value_name = "NAME")]
    by: String,
}

impl Propose {
    fn asked(&self) -> Proposing {
        let claim = match (self.environment.clone(), self.belongs_to.clone()) {
            (Some(environment), _) => Claim::NotProduction { environment },
            (_, Some(control)) => Claim::BelongsTo { control },
            _ => {
                let exempt_dates = self.exempt.clone();
                Claim::Schedule { frequency: self.frequency, effective_to: self.effective_to, exempt_dates }
            }
        };
        let (control, run_ids, reason, by) =
            (self.control.clone(), self.run.clone(), self.reason.clone(), self.by.clone());
        Proposing { control, period: self.period, claim, run_ids, reason, by, stated: true }
    }
}

fn state(it: &Proposed) -> String {
    match &it.outcome {
        Outcome::Pending => "waits for approval".into(),
        Outcome::Approved(act) => format!("approved by {}", act.by),
        Outcome::Declined(act) => format!("declined by {}", act.by),
    }
}

fn list(emitter: &Emitter, control: Option<&ControlId>, global: &Global) -> Result<Status> {
    let grants = emitter.archive().grants()?;
    let is_asked = |it: &&Proposed| control.is_none_or(|id| it.proposal.control_id == *id);
    let all: Vec<_> = grants.proposals.iter().filter(is_asked).collect();
    global.report(&serde_json::json!({ "corrections": all }), || {
        let row = |it @ Proposed { id, proposal, .. }: &Proposed| {
            let [control, period] = [proposal.control_id.to_string(), proposal.period.to_string()];
            [id.to_string(), control, period, proposal.claim.to_string(), proposal.proposed.by.clone(), state(it)]
        };
        match all.is_empty() {
            true => say!("No correction has been proposed."),
            false => terminal::table(["ID", "CONTROL", "PERIOD", "SAYS", "BY", "STATE"], all.iter().copied().map(row)),
        }
    })
}

impl CorrectionCommand {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let emitter = global.open()?.emitter();
        let id = match self {
            Self::List { control } => return list(&emitter, control.as_ref(), global),
            Self::Propose(it) => emitter.propose(&it.asked())?,
            Self::Approve(Decide { id, by }) => emitter.approve_correction(id, by, true).map(|()| *id)?,
            Self::Decline(Decide { id, by }) => emitter.decline_correction(id, by, true).map(|()| *id)?,
        };
        let grants = emitter.archive().grants()?;
        let it = grants.proposals.iter().find(|it| it.id == id).context("it is sealed, but cannot be read back")?;
        global.report(it, || {
            let (proposal, runs) = (&it.proposal, it.proposal.runs.len() as u64);
            let runs = if runs > 0 { format!(", {}", count(runs, "run")) } else { String::new() };
            say!("{id}: {}, {}{runs}. {}.", proposal.control_id, proposal.period, proposal.claim);
            match it.outcome {
                Outcome::Pending => {
                    say!("It changes nothing until someone else runs: tickmark correction approve {id} --by NAME")
                }
                _ => say!("It is {}.", state(it)),
            }
        })
    }
}
