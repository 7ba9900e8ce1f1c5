//! What the population's page is made from.

use std::str::FromStr;

use tickmark_evidence::{Invalid, population::Population};

use crate::Address;

/// The name of one of the list's filters, which the browser applies.
pub struct Show(pub String);

const FILTERS: &str = "pass, fail, exception, incomplete, missed, late, repeated, unanswered, unscheduled, not_production, conflicts, sealed_later";

impl FromStr for Show {
    type Err = Invalid;

    fn from_str(value: &str) -> Result<Self, Invalid> {
        if FILTERS.split(", ").any(|name| name == value) {
            return Ok(Self(value.into()));
        }
        Err(Invalid(format!("{value:?} is not a filter; use one of {FILTERS}")))
    }
}

/// One of the control's pages, for this very population.
pub fn frozen(population: &Population, page: &str) -> Address {
    let path = format!("/controls/{}/{page}", population.control_id);
    Address::of(path).with("period", population.period).with("freeze", population.freeze)
}
