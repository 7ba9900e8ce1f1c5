//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use tickmark_evidence::access::CredentialKind;

use crate::{Status, commands::*, demo, home::Home};

#[derive(Parser)]
#[command(
    version,
    about,
    after_help = "Exit status: 0 done or intact, 1 findings, 2 bad input or could not be checked."
)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Global {
    /// The folder that holds tickmark.toml [default: the current folder]
    #[arg(long, global = true, env = "TICKMARK_HOME", value_name = "DIR")]
    pub home: Option<PathBuf>,
    /// Report in JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// How to write the log, on standard error
    #[arg(long, global = true, env = "TICKMARK_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    pub log_format: crate::logs::LogFormat,
}

impl Global {
    pub fn folder(&self) -> PathBuf {
        self.home.clone().unwrap_or_else(|| ".".into())
    }

    pub fn open(&self) -> anyhow::Result<Home> {
        Home::open(&self.folder())
    }

    /// Prints `value` as JSON if that was asked for, and otherwise has `for_people` speak.
    pub fn report(&self, value: &impl serde::Serialize, for_people: impl FnOnce()) -> anyhow::Result<Status> {
        if self.json {
            crate::terminal::json(value)
        } else {
            for_people()
        }
        Ok(Status::Done)
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Build a fictional company's archive and serve it
    Demo(demo::Demo),
    /// Make a new archive, its keys and its index
    Init(init::Init),
    /// Register controls, list them, or draft a registry
    #[command(subcommand)]
    Controls(controls::Controls),
    /// Seal an engine's results, an output's envelope, a folder of them, or a crash
    Emit(Box<emit::Emit>),
    /// Seal the records of an existing archive into their controls' logs
    Adopt(adopt::Adopt),
    /// Serve the portal and the API
    Serve(serve::Serve),
    /// Be the emitter, as an AWS Lambda function
    Lambda(crate::lambda::Lambda),
    /// List a control's slots in a period, proven complete
    Population(population::PopulationArgs),
    /// Propose, approve or list corrections of the registry and of runs' labels
    #[command(subcommand)]
    Correction(correction::CorrectionCommand),
    /// Plan, draw or evaluate a sample
    #[command(subcommand)]
    Sample(sample::SampleCommand),
    /// Show what changed in a control's rules, schedule and keys in a period
    Changes(population::PopulationArgs),
    /// Export a period, check a bundle, or print the page that checks one in a browser
    #[command(subcommand)]
    Bundle(bundle::Bundle),
    /// Print a table's input hash, to compare with a record's
    HashInput(hash_input::HashInput),
    /// Give a job's output its Audit Envelope, or check one
    #[command(subcommand)]
    Envelope(envelope::EnvelopeCommand),
    /// Check an export of row changes, or make a key that masks them
    #[command(subcommand)]
    Cdc(cdc::Cdc),
    /// Check the whole archive and list every finding
    Verify(verify::Verify),
    /// Seal an explanation of a finding; the finding stays listed
    Explain(verify::Explain),
    /// Bring back from cold storage all that a sample, or a control's period, needs
    Restore(restore::Restore),
    /// Check or extend the locks, or place a legal hold
    #[command(subcommand)]
    Retention(retention::Retention),
    /// Rebuild the index from the archive; on Snowflake this needs `reindex_role`
    Reindex,
    /// Print the SQL that sets up the index on Snowflake
    #[command(subcommand)]
    Index(index::IndexCommand),
    /// Deliver OpenLineage events and alerts
    #[command(subcommand)]
    Sinks(sinks::SinksCommand),
    /// Pin every log, and print the checkpoint to keep elsewhere
    Checkpoint(checkpoint::Checkpoint),
    /// Have outside witnesses cosign the archive's history
    #[command(subcommand)]
    Witness(witness::WitnessCommand),
    /// Check how the archive is set up: bucket, keys, clock and the portal's rights
    Doctor(crate::doctor::Doctor),
    /// Export, list or rotate the keys
    #[command(subcommand)]
    Keys(keys::Keys),
    /// Show the company's settings, or seal new ones
    Settings(init::SettingsArgs),
    /// Grant, approve, list or revoke auditors' engagements
    #[command(subcommand)]
    Engagement(engagement::EngagementCommand),
    /// List or unbind the people who came through single sign-on
    #[command(subcommand)]
    People(engagement::People),
    /// Import the logs of access that bypasses the portal
    #[command(subcommand)]
    Access(access::AccessCommand),
    /// Create, list or revoke bearer tokens
    #[command(subcommand)]
    Token(credentials::Token),
    /// Create one-time sign-in links
    #[command(subcommand)]
    Link(credentials::Link),
    /// Print a script that completes these commands in a shell
    Completions(completions::Completions),
}

impl Command {
    pub fn run(&self, global: &Global) -> anyhow::Result<Status> {
        match self {
            Self::Demo(command) => command.run(global),
            Self::Init(command) => command.run(global),
            Self::Controls(controls::Controls::Import(import)) => import.run(global),
            Self::Controls(controls::Controls::List(list)) => list.run(global),
            Self::Controls(controls::Controls::Suggest { files }) => controls::suggest(global, files),
            Self::Emit(command) => command.run(global),
            Self::Adopt(command) => command.run(global),
            Self::Serve(command) => command.run(global),
            Self::Lambda(command) => command.run(global),
            Self::Population(command) => command.run(global),
            Self::Correction(command) => command.run(global),
            Self::Sample(command) => command.run(global),
            Self::Changes(args) => changes::run(args, global),
            Self::Bundle(command) => command.run(global),
            Self::HashInput(command) => command.run(global),
            Self::Envelope(envelope::EnvelopeCommand::Seal(command)) => command.run(global),
            Self::Envelope(envelope::EnvelopeCommand::Verify { output }) => envelope::verify::run(output, global),
            Self::Cdc(command) => command.run(global),
            Self::Verify(command) => command.run(global),
            Self::Explain(command) => command.run(global),
            Self::Restore(command) => command.run(global),
            Self::Retention(command) => command.run(global),
            Self::Reindex => verify::reindex(global),
            Self::Index(command) => command.run(global),
            Self::Checkpoint(command) => command.run(global),
            Self::Witness(command) => command.run(global),
            Self::Doctor(command) => command.run(global),
            Self::Sinks(command) => command.run(global),
            Self::Keys(command) => command.run(global),
            Self::Settings(command) => command.run(global),
            Self::Engagement(command) => command.run(global),
            Self::People(command) => command.run(global),
            Self::Access(access::AccessCommand::Import(command)) => command.run(global),
            Self::Access(access::AccessCommand::Report(command)) => command.run(global),
            Self::Token(credentials::Token::Create(grant)) => grant.create(global, CredentialKind::Token),
            Self::Token(credentials::Token::List) => credentials::list(global),
            Self::Token(credentials::Token::Revoke { id, by }) => credentials::revoke(global, id, by),
            Self::Link(credentials::Link::Create(grant)) => grant.create(global, CredentialKind::Link),
            Self::Completions(command) => Ok(command.run()),
        }
    }
}
