//! `changes`.

use anyhow::Result;
use tickmark_audit::Reader;
use tickmark_evidence::{changes::Change, words::count};

use super::population::PopulationArgs;
use crate::{Status, cli::Global};

pub fn run(args: &PopulationArgs, global: &Global) -> Result<Status> {
    let reader = global.open()?.reader(Reader::COMMAND_LINE);
    let (control, population) = args.prove(&reader)?;
    let changes = control.changes(&population)?;
    global.report(&changes, || {
        for source in &changes.sources {
            say!("{}: {}", source.source, source.statement);
            source.changes.iter().for_each(print);
        }
        if changes.sources.is_empty() {
            say!("No production run is sealed for this period, so no rules can be compared.");
        }
        say!("Schedule, definition and keys: {} in the period.", count(changes.control.len() as u64, "change"));
        changes.control.iter().for_each(print);
        changes.notes.iter().for_each(|note| say!("{note}"));
    })
}

fn print(change: &Change) {
    match (change.before, change.after) {
        (Some(before), Some(after)) => say!("  {}, between entries {} and {}", change.time, before.entry, after.entry),
        (None, Some(after)) => say!("  {}, entry {}", change.time, after.entry),
        _ => say!("  {}", change.time),
    }
    for it in &change.differences {
        say!("    {}: {}", it.kind.words(), it.subject);
        for (word, value, other) in [("was:", &it.before, &it.after), ("now:", &it.after, &it.before)] {
            let is_new = |line: &&str| !other.iter().flat_map(|it| it.lines()).any(|it| it == *line);
            value.iter().flat_map(|it| it.lines()).filter(is_new).for_each(|line| say!("      {word} {line}"));
        }
    }
    change.authorization_words().lines().for_each(|line| say!("    {line}"));
}
