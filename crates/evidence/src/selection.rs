//! Filtering and grouping lists of controls by what the company's matrix says of them.

use std::collections::BTreeMap;

use crate::{
    Invalid,
    definition::{About, Definition},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Attribute {
    Process,
    Key,
    Assertion,
    Nature,
    Risk,
    Description,
}

impl Attribute {
    pub const ALL: [Self; 6] = [Self::Process, Self::Key, Self::Assertion, Self::Nature, Self::Risk, Self::Description];

    /// As a flag or a parameter.
    pub fn name(self) -> &'static str {
        match self {
            Self::Process => "process",
            Self::Key => "key",
            Self::Assertion => "assertion",
            Self::Nature => "nature",
            Self::Risk => "risk",
            Self::Description => "description",
        }
    }

    pub fn values(self, about: &About) -> Vec<&str> {
        match self {
            Self::Process => Vec::from_iter(about.process.as_deref()),
            Self::Key => Vec::from_iter(about.key.map(key_word)),
            Self::Assertion => about.assertions.iter().map(String::as_str).collect(),
            Self::Nature => Vec::from_iter(about.nature.as_deref()),
            Self::Risk => about.risks.iter().map(String::as_str).collect(),
            Self::Description => Vec::from_iter(about.description.as_deref()),
        }
    }

    /// The items under each value, whatever its case, and last those with none. One with two values is under both.
    pub fn groups<'a, T>(
        self,
        items: impl IntoIterator<Item = (Option<&'a Definition>, T)>,
    ) -> Vec<(Option<&'a str>, Vec<T>)>
    where
        T: Clone,
    {
        let (mut named, mut rest) = (BTreeMap::new(), Vec::new());
        for (definition, item) in items {
            let values = definition.map_or(Vec::new(), |it| self.values(&it.about));
            let values: BTreeMap<_, _> = values.into_iter().map(|it| (it.to_lowercase(), it)).collect();
            if values.is_empty() {
                rest.push(item.clone());
            }
            for (lower, value) in values {
                named.entry(lower).or_insert((Some(value), Vec::new())).1.push(item.clone());
            }
        }
        named.into_values().chain((!rest.is_empty()).then_some((None, rest))).collect()
    }
}

pub fn key_word(is_key: bool) -> &'static str {
    if is_key { "Key" } else { "Non-key" }
}

#[derive(Debug, Clone)]
pub struct Selection {
    /// In lower case.
    wanted: Vec<(Attribute, String)>,
    pub group_by: Option<Attribute>,
}

impl Selection {
    /// `given` has what was typed for an attribute's name, and for `group_by`.
    pub fn read<'a>(given: impl Fn(&str) -> Option<&'a str>) -> Result<Self, Invalid> {
        let mut wanted = Vec::new();
        for attribute in Attribute::ALL {
            let Some(text) = given(attribute.name()) else { continue };
            let lower = text.trim().to_lowercase();
            let value = match (attribute, lower.as_str()) {
                (Attribute::Key, "key" | "yes" | "true") => key_word(true).to_lowercase(),
                (Attribute::Key, "non-key" | "no" | "false") => key_word(false).to_lowercase(),
                (Attribute::Key, _) => return Err(Invalid(format!("key cannot be {text:?}; use yes or no"))),
                _ => lower.clone(),
            };
            wanted.push((attribute, value));
        }
        let named = |text: &str| {
            let found = Attribute::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(text.trim()));
            let names = Attribute::ALL.map(Attribute::name).join(", ");
            found.ok_or_else(|| Invalid(format!("controls cannot be grouped by {text:?}; use one of {names}")))
        };
        Ok(Self { wanted, group_by: given("group_by").map(named).transpose()? })
    }

    /// Risks and descriptions are sentences, so a part of one is enough.
    pub fn admits(&self, definition: Option<&Definition>) -> bool {
        self.wanted.iter().all(|(attribute, wanted)| {
            let is_prose = matches!(attribute, Attribute::Risk | Attribute::Description);
            let values = definition.into_iter().flat_map(|it| attribute.values(&it.about));
            values.map(str::to_lowercase).any(|value| value == *wanted || is_prose && value.contains(wanted.as_str()))
        })
    }
}
