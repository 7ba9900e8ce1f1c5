//! `engagement` and `people`.

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::json;
use tickmark_app::{
    engagements::routes::{Engagements, Stated},
    first_day, last_day,
};
use tickmark_emitter::Emitter;
use tickmark_evidence::{
    ControlId, Time,
    access::Role,
    engagement::{Engagement, Standing},
    period::Period,
    time::DAY,
};

use crate::{Status, cli::Global, provider::shut_out, terminal};

#[derive(Subcommand)]
pub enum EngagementCommand {
    /// Grant named auditors some controls and a period, between two dates
    Create(Terms),
    /// List engagements with their states
    List,
    /// Add a colleague to a running engagement
    Add {
        name: String,
        /// The auditor's e-mail address
        #[arg(long, value_name = "EMAIL")]
        person: String,
        #[command(flatten)]
        by: By,
    },
    /// Give the second approval that an engagement, or an added colleague, waits for
    Approve {
        name: String,
        /// Approve the adding of this person
        #[arg(long, value_name = "EMAIL")]
        person: Option<String>,
        #[command(flatten)]
        by: By,
    },
    /// End an engagement, with its sessions and tokens
    Revoke {
        name: String,
        /// Take only this person off it
        #[arg(long, value_name = "EMAIL")]
        person: Option<String>,
        #[command(flatten)]
        by: By,
    },
}

#[derive(Args)]
pub struct By {
    /// Your e-mail address, which is sealed with the change
    #[arg(long, value_name = "EMAIL")]
    by: String,
}

#[derive(Args)]
pub struct Terms {
    /// Its name, such as "Annual audit 2026"
    name: String,
    /// An auditor's e-mail address; may be repeated
    #[arg(long = "person", value_name = "EMAIL", required = true, value_delimiter = ',')]
    people: Vec<String>,
    /// A control that it covers; may be repeated [default: all]
    #[arg(long = "control", value_name = "ID", value_delimiter = ',')]
    controls: Vec<ControlId>,
    /// The period whose evidence it covers
    #[arg(long)]
    period: Period,
    /// The first day of access (UTC), or a time [default: now]
    #[arg(long, value_name = "DAY")]
    from: Option<String>,
    /// The last day of access (UTC), or the time at which it ends
    #[arg(long, value_name = "DAY")]
    to: String,
    /// Keep it shut until a second admin approves
    #[arg(long)]
    second_approver: bool,
    #[command(flatten)]
    by: By,
}

impl Terms {
    fn grant(&self, emitter: &Emitter, always_approve: bool) -> tickmark_emitter::Result<()> {
        emitter.grant(Engagement {
            name: self.name.clone(),
            people: self.people.clone(),
            controls: self.controls.clone(),
            period: self.period,
            fiscal: emitter.archive().catalog()?.settings().fiscal,
            opens: self.from.as_deref().map_or(Ok(emitter.now()), |day| Time::from_day_or_time(day, 0))?,
            closes: Time::from_day_or_time(&self.to, DAY)?,
            granted_by: self.by.by.clone(),
            needs_approval: self.second_approver || always_approve,
        })
    }
}

fn print<'a>(engagements: impl IntoIterator<Item = &'a Standing>, now: Time) {
    let row = |it: &Standing| {
        let Engagement { name, controls, period, opens, closes, .. } = &it.terms;
        let waiting = it.waiting().map(|it| format!("{} (awaiting approval)", it.person));
        let people: Vec<_> = it.people().filter(|person| it.includes(person)).cloned().chain(waiting).collect();
        let controls = Vec::from_iter(controls.iter().map(ControlId::as_str)).join(",");
        let controls = if controls.is_empty() { "all".into() } else { controls };
        let state = match it.withdrawals.iter().find(|(_, it)| it.person.is_none()) {
            Some((at, it)) => format!("revoked by {} at {at}", it.by),
            None => it.state(now).describe().into(),
        };
        [name.clone(), state, period.to_string(), first_day(*opens), last_day(*closes), controls, people.join(",")]
    };
    let rows = engagements.into_iter().map(row);
    terminal::table(["NAME", "STATE", "PERIOD", "FROM", "TO", "CONTROLS", "PEOPLE"], rows);
}

impl EngagementCommand {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let home = global.open()?;
        let emitter = home.emitter();
        // Whoever can run this can make links, and a link needs its engagement first.
        let warn_of = |people: &[String]| -> Result<()> {
            if let Some(why) = shut_out(&home.config.oidc, &emitter, people, Role::Auditor)? {
                complain!("warning: {why}, or make them a link with `tickmark link create --engagement`");
            }
            Ok(())
        };
        let changed = match self {
            Self::List => None,
            Self::Create(terms) => {
                terms.grant(&emitter, home.config.second_approver)?;
                warn_of(&terms.people)?;
                Some(&terms.name)
            }
            Self::Add { name, person, by } => {
                emitter.add_person(name, person, &by.by, home.config.second_approver)?;
                warn_of(std::slice::from_ref(person))?;
                Some(name)
            }
            Self::Approve { name, person: None, by } => emitter.approve(name, &by.by).map(|()| Some(name))?,
            Self::Approve { name, person: Some(person), by } => {
                emitter.approve_person(name, person, &by.by).map(|()| Some(name))?
            }
            Self::Revoke { name, person, by } => {
                emitter.withdraw(name, person.as_deref(), &by.by).map(|()| Some(name))?
            }
        };
        let (grants, now) = (emitter.archive().grants()?, emitter.now());
        match changed.and_then(|name| grants.engagement(name)) {
            Some(standing) => global.report(&Stated::of(standing, now), || print([standing], now)),
            None => global.report(&Engagements::of(&grants, now), || print(&grants.engagements, now)),
        }
    }
}

#[derive(Subcommand)]
pub enum People {
    /// List who has signed on, and with which account
    List,
    /// End a person's sessions, and let their next sign-in bind another account
    Unbind {
        email: String,
        #[command(flatten)]
        by: By,
    },
}

impl People {
    pub fn run(&self, global: &Global) -> Result<Status> {
        let emitter = global.open()?.emitter();
        if let Self::Unbind { email, by } = self {
            emitter.unbind(email, &by.by)?;
            return global.report(&json!({ "unbound": email }), || say!("Unbound {email}."));
        }
        let grants = emitter.archive().grants()?;
        let people: Vec<_> = grants.bindings.values().map(|it| &it.body).collect();
        global.report(&json!({ "people": people }), || {
            let rows = people.iter().map(|it| [&it.email, &it.issuer, &it.subject].map(String::clone));
            terminal::table(["E-MAIL", "ISSUER", "SUBJECT"], rows);
        })
    }
}
