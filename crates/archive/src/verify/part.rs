//! One machine's share of a verification.

use std::{fmt, str::FromStr};

use tickmark_evidence::{ControlId, Digest, Invalid};

/// Part `number` of `parts`, counted from 1.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Part {
    number: u32,
    parts: u32,
}

impl Part {
    /// The id alone decides, so machines that start at different times leave no control out between them.
    /// What is of no control falls to the first part.
    pub fn takes(self, control: Option<&ControlId>) -> bool {
        let place = |id: &ControlId| {
            let [a, b, c, d, ..] = Digest::of(id.as_str()).0;
            u32::from_be_bytes([a, b, c, d]) % self.parts
        };
        control.map_or(0, place) + 1 == self.number
    }
}

impl FromStr for Part {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let read =
            |(number, parts): (&str, &str)| Some(Self { number: number.parse().ok()?, parts: parts.parse().ok()? });
        let part = text.split_once('/').and_then(read).filter(|it| (1..=it.parts).contains(&it.number));
        part.ok_or_else(|| Invalid(format!("{text:?} is not a part; four machines take 1/4, 2/4, 3/4 and 4/4")))
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "part {} of {}", self.number, self.parts)
    }
}
