//! Named texts, from a query or a form. An empty one, as forms send them, counts as absent.

use std::str::FromStr;

use tickmark_evidence::{Invalid, period::Period};

use super::{Problem, Result};

/// As an extractor, the query's.
#[derive(Clone, Default)]
pub struct Fields(pub Vec<(String, String)>);

impl Fields {
    pub(crate) fn decode(bytes: &[u8]) -> Self {
        Self(serde_urlencoded::from_bytes(bytes).unwrap_or_default())
    }

    /// With its spaces, which count in a seed.
    pub fn as_typed(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| &**value).filter(|it| !it.trim().is_empty())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.as_typed(name).map(str::trim)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(String::from)
    }

    pub fn required(&self, name: &str) -> Result<&str> {
        self.get(name).ok_or_else(|| Problem::Bad(format!("the field {name:?} is empty; fill it in")))
    }

    pub fn parse<T: FromStr<Err = Invalid>>(&self, name: &str) -> Result<Option<T>> {
        Ok(self.get(name).map(str::parse).transpose()?)
    }

    /// Of a name that is repeated, as a checkbox's is.
    pub fn all<T: FromStr<Err = Invalid>>(&self, name: &str) -> Result<Vec<T>> {
        Ok(self.0.iter().filter(|(key, _)| key == name).map(|(_, value)| value.parse()).collect::<Result<_, _>>()?)
    }

    pub fn number(&self, name: &str) -> Result<Option<u64>> {
        Ok(self.numbers(name)?.first().copied())
    }

    /// A value such as `3,17`.
    pub fn numbers(&self, name: &str) -> Result<Vec<u64>> {
        let number =
            |it: &str| it.parse().map_err(|_| Problem::Bad(format!("{name} must be a whole number, not {it:?}")));
        self.get(name).into_iter().flat_map(|list| list.split(',')).map(number).collect()
    }

    /// How many lines the pages before this one hold.
    pub fn skipped(&self) -> Result<usize> {
        Ok(self.number("cursor")?.map_or(0, |n| n.try_into().unwrap_or(usize::MAX)))
    }
}

/// A percentage, with or without its sign.
pub fn percent(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches('%').trim_end().parse::<f64>().ok().filter(|it| it.is_finite());
    number.ok_or_else(|| format!("{text:?} is not a percentage; write it like 5 or 2.5"))
}

/// A quarter as people write it, such as `Q3 2026` or `2026q3`, where that is not a period's own spelling.
pub(super) fn respelled_quarter(text: &str) -> Option<Period> {
    let plain = text.to_ascii_uppercase().replace(|c: char| c.is_whitespace() || "-/,".contains(c), "");
    let (year, quarter) = match plain.split_once('Q')? {
        ("", rest) => rest.split_at_checked(1).map(|(quarter, year)| (year, quarter))?,
        parts => parts,
    };
    format!("{year}-Q{quarter}").parse().ok().filter(|_| text.parse::<Period>().is_err())
}
