//! `init` and `settings`.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use clap::Args;
use jiff::civil::Date;
use serde_json::json;
use tickmark_archive::{Clock, random};
use tickmark_evidence::{catalog::Settings, period::FiscalCalendar, retention::Policy};

use super::{init_bucket::BucketArgs, keys::FirstKeyFlags, retention_settings};
use crate::{Status, cli::Global, home::Home, terminal};

/// SOX asks for seven.
pub const RETENTION_YEARS: u8 = 7;

#[derive(Args)]
pub struct Init {
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    bucket: BucketArgs,
    /// Ask no questions
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    keys: FirstKeyFlags,
}

#[derive(Args)]
pub struct SettingsArgs {
    /// The company's name, for pages and checkpoints
    #[arg(long, value_name = "NAME")]
    company: Option<String>,
    /// The month (1 to 12) in which the fiscal year starts
    #[arg(long, value_name = "MONTH", value_parser = clap::value_parser!(u8).range(1..=12))]
    fiscal_year_start: Option<u8>,
    /// Whether a fiscal year is named by the year in which it ends, or starts
    #[arg(long, value_name = "WHICH", value_parser = ["end", "start"])]
    fiscal_year_named_by: Option<String>,
    /// A company holiday, such as 2026-12-25, which is no business day; repeat it, or part days with commas
    #[arg(long, visible_alias = "holidays", value_name = "DATE", value_delimiter = ',', value_parser = day)]
    holiday: Vec<Date>,
    /// A day that is no holiday after all
    #[arg(long, value_name = "DATE", value_delimiter = ',', value_parser = day)]
    remove_holiday: Vec<Date>,
    #[command(flatten)]
    retention: retention_settings::RetentionArgs,
}

fn day(text: &str) -> Result<Date, &'static str> {
    text.trim().parse().map_err(|_| "write a day of the calendar like 2026-12-25")
}

/// The settings of a new archive. Its name gets a random part, so that no two archives share an origin.
pub fn new_settings(company: &str) -> Result<Settings> {
    let words = company.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).take(4);
    let slug: String = words.map(|word| format!("{word:.20}-").to_ascii_lowercase()).collect();
    Ok(Settings {
        archive: format!("tickmark/{slug}{:.12}", random()?.short()),
        company: company.into(),
        fiscal: FiscalCalendar::default(),
        holidays: Vec::new(),
        retention_years: RETENTION_YEARS,
        retention: Policy { regulation_years: Some(Policy::default().table()), ..Policy::default() },
    })
}

impl SettingsArgs {
    fn applied_to(&self, old: &Settings) -> Result<Settings> {
        let fiscal = FiscalCalendar {
            start_month: self.fiscal_year_start.unwrap_or(old.fiscal.start_month),
            named_by_start: self.fiscal_year_named_by.as_ref().map_or(old.fiscal.named_by_start, |it| it == "start"),
        };
        let company = self.company.clone().unwrap_or_else(|| old.company.clone());
        let mut holidays: BTreeSet<_> = old.holidays.iter().chain(&self.holiday).copied().collect();
        for day in &self.remove_holiday {
            ensure!(holidays.remove(day), "{day} is not a holiday; `tickmark settings` lists them");
        }
        self.retention.applied_to(Settings { company, fiscal, holidays: Vec::from_iter(holidays), ..old.clone() })
    }

    pub fn run(&self, global: &Global) -> Result<Status> {
        let home = global.open()?;
        let emitter = home.emitter();
        let old = emitter.archive().catalog()?.settings().clone();
        let new = self.applied_to(&old)?;
        if new != old {
            emitter.change_settings(home.bucket.as_deref(), &old, &new)?;
        }
        // Also if the settings had them already, so that the same command finishes what a crash left.
        if !self.holiday.is_empty() || !self.remove_holiday.is_empty() {
            for control in emitter.apply_holidays(&new)? {
                complain!("note: {control} follows these holidays in the slots that start from now on");
            }
        }
        if new.fiscal.start_month != old.fiscal.start_month {
            complain!("warning: import the registry again, so that its controls follow the new quarters and years");
        }
        if new.fiscal.start_month % 3 != old.fiscal.start_month % 3 {
            complain!("warning: sign-offs of the old quarters stay sealed, but count for none of the new");
        }
        if (new.retention_years, &new.retention) != (old.retention_years, &old.retention) {
            complain!(
                "note: this holds for runs sealed from now on; `tickmark retention extend --until` keeps older ones longer"
            );
        }
        global.report(&new, || {
            let name = if new.fiscal.named_by_start { "starts" } else { "ends" };
            say!("Company:     {}\nArchive:     {}", new.company, new.archive);
            say!("Fiscal year: starts in month {}, named by the year in which it {name}", new.fiscal.start_month);
            if !new.holidays.is_empty() {
                say!("Holidays:    {}", Vec::from_iter(new.holidays.iter().map(Date::to_string)).join(", "));
            }
            retention_settings::print(&new);
        })
    }
}

impl Init {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let mut settings =
            self.settings.applied_to(&new_settings(self.settings.company.as_deref().unwrap_or("My company"))?)?;
        settings.retention.lock_mode = self.bucket.lock_mode();
        let keys = self.keys.resolve()?;
        let advice = keys.advice();
        let archive = self.bucket.agreed(&settings, self.yes)?;
        let home = Home::create(&global.folder(), archive.as_ref(), keys, &settings, Clock::default())?;
        let fingerprint = home.config.key_fingerprint;
        let report = json!({ "home": home.folder, "archive": settings.archive, "key_fingerprint": fingerprint });
        global.report(&report, || {
            let folder = std::path::absolute(&home.folder).unwrap_or_else(|_| home.folder.clone());
            let place = home.bucket.as_ref().map(|it| format!("s3://{}, with its home in ", it.name()));
            say!("Made the archive {} in {}{}", settings.archive, place.unwrap_or_default(), folder.display());
            say!("Give your auditors its key's fingerprint, by another way than the portal:\n  {fingerprint}");
            say!("{advice}");
            if home.bucket.is_some() {
                say!("Back up tickmark.toml: the bucket does not hold it.");
            } else {
                say!("A folder is tamper-evident, not tamper-proof: whoever holds the disk and the keys");
                say!("can rewrite it, and only a checkpoint kept elsewhere (`tickmark checkpoint`) shows that.");
            }
            let named = global.home.as_ref().map(|_| format!(" --home {}", terminal::quoted(&home.folder)));
            say!("Next: tickmark emit FILE{}", named.unwrap_or_default());
        })
    }
}
