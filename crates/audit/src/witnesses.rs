//! How the outside witnesses stand. They learn of no control, so every reader may know it.

use serde::Serialize;
use tickmark_archive::CatalogView;
pub use tickmark_archive::witness::Refused;
use tickmark_evidence::{Time, time::DAY, witness::VerifierKey, words::utc};

/// A witness may be away for this long before anyone is warned. What it sees later counts as sealed late.
const PATIENCE: i64 = DAY;

#[derive(Serialize)]
pub struct Witnessing {
    /// Those that are listed now.
    pub witnesses: Vec<WitnessRow>,
    /// All, oldest first, of removed witnesses too.
    pub refusals: Vec<Refused>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// It has cosigned all that there is.
    Cosigned,
    Waiting,
    Overdue,
    Refused,
}

#[derive(Serialize)]
pub struct WitnessRow {
    pub name: String,
    pub key: VerifierKey,
    pub state: State,
    /// By its own clock.
    pub cosigned_at: Option<Time>,
    /// When the first entry that it has not cosigned was sealed.
    pub waiting_since: Option<Time>,
}

impl WitnessRow {
    /// How it stands, in the middle of a sentence.
    pub fn words(&self) -> String {
        let last = self.cosigned_at.map_or("has never cosigned".into(), |at| format!("last cosigned at {}", utc(at)));
        let waits = self.waiting_since.map(|since| format!(", and has not seen what was sealed since {}", utc(since)));
        format!("the witness {} {last}{}", self.name, waits.unwrap_or_default())
    }
}

impl Witnessing {
    pub fn of(catalog: &CatalogView, now: Time) -> tickmark_archive::Result<Self> {
        let refusals = catalog.refusal_history()?;
        let rows = catalog.witness_standings()?.into_iter().map(|it| WitnessRow {
            name: it.witness.key.name().into(),
            state: match it.waiting_since {
                _ if it.refusal.is_some() => State::Refused,
                Some(since) if since.plus(PATIENCE) < now => State::Overdue,
                None if it.last.is_some() => State::Cosigned,
                _ => State::Waiting,
            },
            key: it.witness.key,
            cosigned_at: it.last.map(|(_, at)| at),
            waiting_since: it.waiting_since,
        });
        Ok(Self { witnesses: rows.collect(), refusals })
    }

    pub fn alarms(&self) -> impl Iterator<Item = &Refused> {
        self.refusals.iter().filter(|it| it.stands)
    }

    pub fn overdue(&self) -> impl Iterator<Item = &WitnessRow> {
        self.witnesses.iter().filter(|it| it.state == State::Overdue)
    }
}
