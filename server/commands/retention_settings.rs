//! The flags of `init` and `settings` that decide how long runs are kept.

use anyhow::{Result, bail};
use clap::Args;
use tickmark_evidence::{catalog::Settings, retention::bare_name, words::count};

/// With the longest margin and the logs' lead, this stays within the 100 years that S3 allows a lock.
const MOST_YEARS: u8 = 75;

#[derive(Args)]
pub struct RetentionArgs {
    /// How long a run is kept if no regulation asks for longer [at first: 7]
    #[arg(long, value_name = "YEARS", value_parser = clap::value_parser!(u8).range(1..=i64::from(MOST_YEARS)))]
    retention_years: Option<u8>,
    /// Months added to every run's retention [at first: 0]
    #[arg(long, value_name = "MONTHS", value_parser = clap::value_parser!(u8).range(0..=240))]
    retention_margin: Option<u8>,
    /// Set a regulation's years, like "GDPR=8"; may be repeated
    #[arg(long, value_name = "NAME=YEARS", value_parser = row)]
    regulation: Vec<(String, u8)>,
    /// Take a regulation out of the table; may be repeated
    #[arg(long, value_name = "NAME")]
    remove_regulation: Vec<String>,
}

fn row(text: &str) -> Result<(String, u8), String> {
    let row =
        text.rsplit_once('=').and_then(|(name, years)| Some((name.trim().to_owned(), years.trim().parse().ok()?)));
    row.filter(|(name, years)| !bare_name(name).is_empty() && (1..=MOST_YEARS).contains(years))
        .ok_or_else(|| format!("write a name and whole years from 1 to {MOST_YEARS}, like \"GDPR=8\""))
}

impl RetentionArgs {
    pub fn applied_to(&self, mut settings: Settings) -> Result<Settings> {
        let mut table = settings.retention.table();
        for name in &self.remove_regulation {
            let before = table.len();
            table.retain(|it, _| bare_name(it) != bare_name(name));
            if table.len() == before {
                bail!("the table has no regulation {name:?}, and nothing was changed; `tickmark settings` shows it");
            }
        }
        for (name, years) in &self.regulation {
            table.retain(|it, _| bare_name(it) != bare_name(name));
            table.insert(name.clone(), *years);
        }
        if table != settings.retention.table() {
            settings.retention.regulation_years = Some(table);
        }
        if let Some(months) = self.retention_margin {
            settings.retention.retention_margin_months = Some(months).filter(|it| *it > 0);
        }
        Ok(Settings { retention_years: self.retention_years.unwrap_or(settings.retention_years), ..settings })
    }
}

pub fn print(settings: &Settings) {
    let margin = settings.retention.retention_margin_months.map(|it| count(it.into(), "month"));
    let margin = margin.map(|months| format!(", plus a margin of {months}")).unwrap_or_default();
    say!("Retention:   {} or a regulation's if longer{margin}", count(settings.retention_years.into(), "year"));
    let table: Vec<_> = settings.retention.table().iter().map(|(name, years)| format!("{name}={years}")).collect();
    say!("Regulations: {}", if table.is_empty() { "none".into() } else { table.join(", ") });
}
