//! The log on standard error: lines for people, or one JSON object a line.

use std::{
    io::{self, Write},
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use clap::ValueEnum;
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::terminal::{Escaping, indented};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

static FORMAT: OnceLock<LogFormat> = OnceLock::new();
static IS_CLOSED: AtomicBool = AtomicBool::new(false);

/// Takes one whole event in each write. What a message quotes cannot pass for the next event.
struct Event;

impl Write for Event {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Escaping(io::stderr().lock()).write_all(indented(&String::from_utf8_lossy(bytes)).as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn start(format: LogFormat) {
    // Below a warning, libraries describe their requests and credentials.
    let ours = Targets::new().with_default(Level::WARN).with_target("tickmark", Level::INFO);
    let lines = fmt::layer().with_writer(writer).with_target(false).log_internal_errors(false);
    let lines = match FORMAT.get_or_init(|| format) {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(ours).init();
}

fn writer() -> Box<dyn Write> {
    if IS_CLOSED.load(Ordering::Relaxed) { Box::new(io::sink()) } else { Box::new(Event) }
}

/// Logs nothing more, for a process that is taking the home away from its own background work.
pub fn close() {
    IS_CLOSED.store(true, Ordering::Relaxed);
}

/// A command's own warning or error, which must not break a stream of JSON.
pub fn complain(text: &str) {
    match text.strip_prefix("error: ") {
        _ if FORMAT.get() != Some(&LogFormat::Json) => crate::terminal::line(&mut io::stderr(), text),
        Some(error) => tracing::error!("{error}"),
        None => tracing::warn!("{}", text.trim_start_matches("warning: ")),
    }
}
