//! The `tickmark` command.

#[macro_use]
mod terminal;

mod assets;
mod cli;
mod commands;
mod demo;
mod doctor;
mod existing;
mod health;
mod home;
mod lambda;
mod logs;
mod provider;
mod service;
mod supervisor;

use std::process::ExitCode;

use clap::Parser;

/// Reading and writing records is mostly small allocations, and the system's allocator takes a third of the time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The exit status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Status {
    Done = 0,
    Findings = 1,
    /// Bad input, or it could not be checked.
    Refused = 2,
}

impl Status {
    /// A finding outweighs what could not be checked.
    fn of(has_findings: bool, has_unchecked: bool) -> Self {
        match (has_findings, has_unchecked) {
            (true, _) => Self::Findings,
            (_, true) => Self::Refused,
            _ => Self::Done,
        }
    }
}

fn main() -> ExitCode {
    let cli = cli::Cli::parse_from(lambda::arguments());
    logs::start(cli.global.log_format);
    let status = cli.command.run(&cli.global).unwrap_or_else(|error| {
        complain!("error: {error:#}");
        if cli.global.json {
            terminal::json(&serde_json::json!({ "error": format!("{error:#}") }));
        }
        Status::Refused
    });
    ExitCode::from(status as u8)
}
