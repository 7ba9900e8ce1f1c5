//! `sinks deliver`, and the short try that other commands make after sealing.

use anyhow::{Result, ensure};
use clap::Subcommand;
use serde_json::json;
use tickmark_archive::Clock;
use tickmark_emitter::sinks::{Delivery, Sinks};
use tickmark_evidence::{ControlId, words::count};

use crate::{Status, cli::Global, home::Home};

#[derive(Subcommand)]
pub enum SinksCommand {
    /// Send the events and alerts that are waiting; `serve` does so by itself
    Deliver,
}

pub fn of(home: &Home) -> Sinks {
    Sinks {
        archive: home.archive(),
        vault: home.emitter().vault,
        clock: Clock::default(),
        settings: home.config.sinks.clone(),
        folder: home.folder.join("sinks"),
        portal_url: home.portal_url(),
    }
}

/// Never fails, and takes a few seconds at most.
pub fn try_briefly(home: &Home, controls: Vec<ControlId>) {
    of(home).deliver_briefly(controls).iter().for_each(warn);
}

fn warn(Delivery { sink, skipped, stopped, .. }: &Delivery) {
    skipped.iter().for_each(|why| complain!("warning: {sink} was not sent {why}"));
    if let Some(why) = stopped {
        complain!("warning: {sink} is not up to date: {why}. `tickmark sinks deliver` or `serve` sends the rest");
    }
}

impl SinksCommand {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let done = of(&global.open()?).deliver();
        ensure!(!done.is_empty(), "tickmark.toml names no sink; add [sinks.slack] or another, as its comments show");
        global.report(&json!({ "sinks": done }), || {
            done.iter().for_each(|it| say!("{}: sent {}.", it.sink, count(it.sent, "message")));
            done.iter().for_each(warn);
        })?;
        let is_whole = done.iter().all(|it| it.skipped.is_empty() && it.stopped.is_none());
        Ok(if is_whole { Status::Done } else { Status::Refused })
    }
}
