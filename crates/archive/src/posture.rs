//! The result of one check of how an archive is set up.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Ok,
    Warning,
    Problem,
    /// Nothing is known either way.
    Unchecked,
}

#[derive(Debug, Clone, Serialize)]
pub struct Check {
    pub name: String,
    pub outcome: Outcome,
    pub detail: String,
    pub fix: Option<String>,
}

/// A check's name, from which each of its outcomes is made. Every one but `ok` needs a next step.
#[derive(Clone, Copy)]
pub struct Subject(pub &'static str);

impl Subject {
    fn check(self, outcome: Outcome, detail: impl ToString, fix: Option<String>) -> Check {
        Check { name: self.0.into(), outcome, detail: detail.to_string(), fix }
    }

    pub fn ok(self, detail: impl ToString) -> Check {
        self.check(Outcome::Ok, detail, None)
    }

    pub fn warning(self, detail: impl ToString, fix: impl ToString) -> Check {
        self.check(Outcome::Warning, detail, Some(fix.to_string()))
    }

    pub fn problem(self, detail: impl ToString, fix: impl ToString) -> Check {
        self.check(Outcome::Problem, detail, Some(fix.to_string()))
    }

    pub fn unchecked(self, detail: impl ToString, fix: impl ToString) -> Check {
        self.check(Outcome::Unchecked, detail, Some(fix.to_string()))
    }

    /// For an error that names its own next step.
    pub fn failed(self, error: impl ToString) -> Check {
        self.unchecked(error, "mend that, and run `tickmark doctor` again")
    }
}
