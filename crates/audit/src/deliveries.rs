//! The alerts and events that have not reached their sinks, by the emitter's word.

use serde::Serialize;
use tickmark_archive::{
    Archive,
    sink_notes::{SinkState, Trouble},
};
use tickmark_evidence::{Time, catalog::Catalog, time::DAY, words::utc};

use crate::Result;

/// How long a message that was refused for good is spoken of.
const SHOWN_FOR: i64 = 7 * DAY;
/// The name in `tickmark.toml`, the name on a page, and what it is sent.
const SINKS: [(&str, &str, &str); 4] = [
    ("pagerduty", "PagerDuty", "Alerts"),
    ("slack", "Slack", "Alerts"),
    ("openlineage", "OpenLineage", "Events"),
    ("kafka", "Kafka", "Events"),
];

#[derive(Serialize)]
pub struct Undelivered {
    pub sink: &'static str,
    /// `waiting`, `passed_over` or `unknown`.
    pub state: &'static str,
    pub at: Option<Time>,
    pub words: String,
}

pub(crate) fn undelivered(archive: &Archive, catalog: &Catalog, now: Time) -> Result<Vec<Undelivered>> {
    let (noted, mut all) = (archive.sink_states(catalog)?, Vec::new());
    for (sink, name, messages) in SINKS {
        let mut say = |state, at, words| all.push(Undelivered { sink, state, at, words });
        match noted.iter().find(|(it, _)| it == sink).map(|(_, state)| state) {
            None => {}
            Some(None) => say("unknown", None, format!("How delivery to {name} stands could not be checked")),
            Some(Some(SinkState { waiting, passed_over })) => {
                if let Some(Trouble { at, why }) = waiting {
                    say("waiting", Some(*at), format!("{messages} for {name} have waited since {}: {why}", utc(*at)));
                }
                if let Some(Trouble { at, why }) = passed_over.as_ref().filter(|it| now < it.at.plus(SHOWN_FOR)) {
                    say(
                        "passed_over",
                        Some(*at),
                        format!("A message for {name} was passed over at {}: {why}", utc(*at)),
                    );
                }
            }
        }
    }
    Ok(all)
}
