//! SwiftRide, a fictional company: its calendar, its sources of checks, and its visitors.

use anyhow::{Context, Result};
use jiff::{ToSpan, civil::Date, tz::TimeZone};
use tickmark_emitter::{Emitter, Grant};
use tickmark_evidence::{
    Time,
    access::{Credential, CredentialKind, Role},
    definition::Definition,
    engagement::Engagement,
    period::{FiscalCalendar, Period},
    time::{DAY, HOUR, MINUTE},
};

pub struct Persona {
    pub name: String,
    pub blurb: String,
    pub grant: Grant,
}

pub const NAME: &str = "SwiftRide (fictional)";
/// With less history than this, the demo reaches back one more quarter.
const LEAST_DAYS: i64 = 150;

pub struct Calendar {
    pub now: Time,
    pub today: Date,
    pub first_day: Date,
    /// The last quarter that has ended, in which most of the story plays.
    pub audited: Period,
    pub audited_from: Date,
}

impl Calendar {
    pub fn at(now: Time) -> Self {
        let fiscal = FiscalCalendar::default();
        let today = now.date_in(&TimeZone::UTC);
        let audited_from = fiscal.quarter_of(today).days(fiscal).0.saturating_sub(3.months());
        let is_enough = audited_from.saturating_add(LEAST_DAYS.days()) <= today;
        let first_day = if is_enough { audited_from } else { audited_from.saturating_sub(3.months()) };
        Self { now, today, first_day, audited: fiscal.quarter_of(audited_from), audited_from }
    }

    pub fn definitions(&self) -> Result<Vec<Definition>> {
        let years = self.first_day.year()..=self.today.year();
        let holidays: Vec<_> = years.map(|year| format!("{year}-01-01, {year}-12-25")).collect();
        let text = include_str!("controls.yaml")
            .replace("$FIRST_DAY", &self.first_day.to_string())
            .replace("$HOLIDAYS", &holidays.join(", "));
        Ok(tickmark_tables::registry::read("controls.yaml", text.as_bytes(), 1)?.definitions)
    }

    pub fn personas(&self) -> Result<Vec<Persona>> {
        let persona = |name: &str, job: &str, domain: &str, role, blurb: &str| Persona {
            name: format!("{name} (fictional)"),
            blurb: format!("{job}. {blurb}"),
            grant: grant(format!("{}@{domain}.example", name.to_lowercase().replace(' ', ".")), role, 30 * DAY),
        };
        let (firm, us, quarter) = ("harlow-finch", "swiftride", self.audited);
        let sees = format!("Sees only the two controls over driver earnings, and only {quarter}.");
        let mut personas = [
            persona("Maya Brandt", "Audit associate at an outside firm", firm, Role::Auditor, "Sees every control."),
            persona("Jonas Weber", "Auditor with a narrow engagement", firm, Role::Auditor, &sees),
            persona("Amara Okafor", "Control owner", us, Role::Owner, "Answers for earnings, payouts and revenue."),
            persona("Helen Marsh", "Audit committee member", us, Role::Committee, "Oversees controls and auditors."),
            persona("Ravi Menon", "Administrator", us, Role::Admin, "Runs the archive and grants access."),
        ];
        let [associate, narrow, ..] = &mut personas;
        associate.grant.engagement = Some(format!("Annual audit {}", self.audited_from.year()));
        associate.grant.period = Some(Period::Days(self.first_day, Date::new(self.today.year(), 12, 31)?));
        narrow.grant.engagement = Some(format!("Driver earnings review {quarter}"));
        narrow.grant.controls = vec![EARNINGS.control.parse()?, PARITY.control.parse()?];
        narrow.grant.period = Some(quarter);
        Ok(personas.into())
    }
}

pub fn grant(subject: impl Into<String>, role: Role, lifetime_seconds: i64) -> Grant {
    Grant { subject: subject.into(), role, controls: Vec::new(), period: None, engagement: None, lifetime_seconds }
}

/// Makes a link, and uses it.
pub fn sign_in(emitter: &Emitter, grant: Grant) -> Result<Credential> {
    Ok(emitter.redeem(&emitter.create_credential(CredentialKind::Link, grant)?.0)?)
}

/// Opens the engagement that `grant` comes under, if any, for its subject and `others`.
pub fn engage(emitter: &Emitter, grant: &Grant, others: &[&str], days: i64) -> Result<()> {
    let Some((name, period)) = grant.engagement.clone().zip(grant.period) else { return Ok(()) };
    let opens = emitter.now();
    Ok(emitter.grant(Engagement {
        name,
        people: others.iter().map(|it| it.to_string()).chain([grant.subject.clone()]).collect(),
        controls: grant.controls.clone(),
        period,
        fiscal: FiscalCalendar::default(),
        opens,
        closes: opens.plus(days * DAY),
        granted_by: "ravi.menon@swiftride.example".into(),
        needs_approval: false,
    })?)
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Engine {
    GreatExpectations,
    Soda,
    Dbt,
    /// A home-made script that writes the plain form.
    Parity,
}

impl Engine {
    /// As its reader calls it, and the version that the story starts with.
    pub fn name_and_version(self) -> (&'static str, &'static str) {
        match self {
            Self::GreatExpectations => ("great_expectations", "1.17.1"),
            Self::Soda => ("soda", "3.5.6"),
            Self::Dbt => ("dbt", "1.9.11"),
            Self::Parity => ("parity.py", "2.4.0"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rule {
    Filled(&'static str),
    /// Warns of empty cells, and fails above [`TOLERATED`].
    MostlyFilled(&'static str),
    Unique(&'static str),
    /// From zero to this limit.
    AtMost(&'static str, u64),
    /// The same as in the ledger.
    Agrees(&'static str),
}

pub const TOLERATED: u64 = 20;

impl Rule {
    pub fn is_tolerant(self) -> bool {
        matches!(self, Self::MostlyFilled(_))
    }

    /// In the words that Soda, dbt and the plain form share.
    pub fn outcome(self, bad_rows: u64) -> &'static str {
        match bad_rows {
            0 => "pass",
            ..=TOLERATED if self.is_tolerant() => "warn",
            _ => "fail",
        }
    }

    pub fn column(self) -> &'static str {
        let (Self::Filled(it) | Self::MostlyFilled(it) | Self::Unique(it) | Self::AtMost(it, _) | Self::Agrees(it)) =
            self;
        it
    }
}

#[derive(Debug, PartialEq)]
pub struct Source {
    pub name: &'static str,
    pub control: &'static str,
    pub engine: Engine,
    pub table: &'static str,
    pub usual_rows: u64,
    /// How long after a slot's start the scheduler starts it.
    pub starts_after: i64,
    /// Whether its job also sends a snapshot pointer and an input hash.
    pub pins_input: bool,
    pub rules: &'static [Rule],
}

impl Source {
    pub fn definition<'a>(&self, all: &'a [Definition]) -> Result<&'a Definition> {
        all.iter().find(|it| it.control_id.as_str() == self.control).context("a source of the demo has no control")
    }
}

pub const SOURCES: [&Source; 9] =
    [&TRIPS, &PAYMENTS, &EARNINGS, &PARITY, &FX_FEED, &TREASURY, &TAX_PROFILES, &REVENUE, &TARIFFS];

/// Thousands of these runs are sealed at each start, so it has one check.
pub const TRIPS: Source = Source {
    name: "trips_hourly",
    control: "CTL-CDE-SWR-001-001",
    engine: Engine::Soda,
    table: "fct_trips",
    usual_rows: 18_000,
    starts_after: 5 * MINUTE,
    pins_input: false,
    rules: &[Rule::MostlyFilled("fare_amount")],
};

pub const PAYMENTS: Source = Source {
    name: "swiftride_payments",
    control: "CTL-CDE-SWR-002-001",
    engine: Engine::Dbt,
    table: "fct_rider_payments",
    usual_rows: 104_000,
    starts_after: 20 * MINUTE,
    pins_input: false,
    rules: &[Rule::Unique("payment_id"), Rule::Filled("trip_id")],
};

pub const EARNINGS: Source = Source {
    name: "driver_earnings",
    control: "CTL-CDE-SWR-003-002",
    engine: Engine::GreatExpectations,
    table: "fct_driver_earnings",
    usual_rows: 421_000,
    starts_after: 4 * HOUR,
    pins_input: true,
    rules: &[Rule::Filled("driver_id"), Rule::Unique("trip_id"), Rule::AtMost("net_amount", 500)],
};

pub const PARITY: Source = Source {
    name: "payouts_vs_ledger",
    control: "CTL-CDE-SWR-003-003",
    engine: Engine::Parity,
    table: "fct_driver_payouts",
    usual_rows: 36_500,
    starts_after: 7 * HOUR,
    pins_input: true,
    rules: &[Rule::Agrees("net_amount"), Rule::Agrees("currency")],
};

pub const FX_FEED: Source = Source {
    name: "fx_rates_feed",
    control: "CTL-CDE-SWR-004-001",
    engine: Engine::Soda,
    table: "stg_fx_rates",
    usual_rows: 160,
    starts_after: 16 * HOUR,
    pins_input: false,
    rules: &[Rule::Filled("rate"), Rule::Unique("currency_pair")],
};

pub const TREASURY: Source = Source {
    name: "swiftride_treasury",
    engine: Engine::Dbt,
    table: "fct_fx_revaluations",
    usual_rows: 2_900,
    starts_after: 17 * HOUR,
    rules: &[Rule::Unique("balance_id"), Rule::MostlyFilled("rate_source")],
    ..FX_FEED
};

pub const TAX_PROFILES: Source = Source {
    name: "driver_tax_profiles",
    control: "CTL-CDE-SWR-005-001",
    engine: Engine::GreatExpectations,
    table: "dim_drivers",
    usual_rows: 58_000,
    starts_after: 6 * HOUR,
    pins_input: false,
    rules: &[Rule::Filled("tax_id"), Rule::Unique("tax_id"), Rule::Filled("country_code")],
};

pub const REVENUE: Source = Source {
    name: "swiftride_finance",
    control: "CTL-CDE-SWR-006-001",
    engine: Engine::Dbt,
    table: "fct_recognized_revenue",
    usual_rows: 12_700_000,
    starts_after: 2 * DAY + 9 * HOUR,
    pins_input: true,
    rules: &[
        Rule::Unique("trip_id"),
        Rule::Filled("gl_account"),
        Rule::Filled("legal_entity"),
        Rule::AtMost("commission_pct", 35),
    ],
};

pub const TARIFFS: Source = Source {
    name: "tariff_release",
    control: "CTL-CDE-SWR-007-001",
    engine: Engine::Soda,
    table: "dim_tariffs",
    usual_rows: 640,
    starts_after: 11 * HOUR,
    pins_input: false,
    rules: &[Rule::AtMost("surge_cap", 3), Rule::Filled("approved_by")],
};
