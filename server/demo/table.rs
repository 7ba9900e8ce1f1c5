//! The one table that the demo really has, so that an input hash can be reperformed.

use std::{fmt::Write as _, io::Write as _};

use anyhow::Result;
use tickmark_emitter::{Attached, ForDataset, InputHash};

use super::{company::Rule, story::Run};
use crate::commands::hash_input::input_hash;

const CURRENCIES: [&str; 14] =
    ["AED", "BRL", "CHF", "CZK", "EUR", "GBP", "GEL", "HUF", "KZT", "MXN", "PLN", "RON", "TRY", "USD"];

/// The exchange rates that a run of the feed checked, with as many rows and faults as the run reports.
fn rates(run: &Run) -> Result<String> {
    let found = |fits: fn(&Rule) -> bool| run.checks.iter().find(|(rule, _)| fits(rule)).and_then(|(_, bad)| *bad);
    let [empty, doubled] = [found(|it| it.column() == "rate"), found(|it| matches!(it, Rule::Unique(_)))];
    let (empty, doubled) = (empty.unwrap_or(0), doubled.unwrap_or(0));
    let pairs =
        CURRENCIES.iter().flat_map(|a| CURRENCIES.iter().filter(move |b| *b != a).map(move |b| format!("{a}/{b}")));
    let rows = pairs.clone().take(doubled as usize).chain(pairs).take(run.rows() as usize);
    let mut table = String::from("currency_pair,rate\n");
    for (n, pair) in (0..).zip(rows) {
        let rate = run.about(20_000 + 700 * n, &pair);
        let rate = if n < empty { String::new() } else { format!("{}.{:04}", rate / 10_000, rate % 10_000) };
        writeln!(table, "{pair},{rate}")?;
    }
    Ok(table)
}

/// What `emit --input FILE --key currency_pair --attach FILE` would send.
pub fn input(run: &Run) -> Result<(ForDataset<InputHash>, Attached)> {
    let (bytes, mut file) = (rates(run)?.into_bytes(), tempfile::NamedTempFile::new()?);
    file.write_all(&bytes)?;
    let input = ForDataset { dataset: None, value: input_hash(file.path(), "currency_pair", None)? };
    Ok((input, Attached::new(format!("{}.csv", run.source.table), bytes)))
}
