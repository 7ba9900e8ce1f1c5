//! The registry of controls.

use jiff::civil::Date;
use tickmark_evidence::{
    CdeId, ControlId, Invalid,
    definition::{Definition, MatchRule, Requirement},
};

#[derive(Debug, Clone, PartialEq)]
pub struct Registry {
    pub definitions: Vec<Definition>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Suggestion {
    pub control_id: ControlId,
    pub cde_id: Option<CdeId>,
    pub title: String,
    pub match_rules: Vec<MatchRule>,
    pub requires: Vec<Requirement>,
}

pub fn read(file_name: &str, _bytes: &[u8], _quarter_start_month: u8) -> Result<Registry, Invalid> {
    Err(Invalid(format!("{file_name}: registries cannot be read yet")))
}

pub fn draft(_controls: &[Suggestion], _effective_from: Date) -> String {
    "controls: []\n".into()
}
