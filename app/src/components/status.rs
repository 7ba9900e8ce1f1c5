//! How something turned out.

use leptos::prelude::*;
use tickmark_evidence::{record::CheckResult, run::Counts};

/// Each has a word and a sign of its own, so that colour is never alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Pass,
    Fail,
    Warn,
    Exception,
}

impl Status {
    pub fn of_check(result: CheckResult, is_warning: bool) -> Self {
        match result {
            CheckResult::Pass => Self::Pass,
            CheckResult::Fail if is_warning => Self::Warn,
            CheckResult::Fail => Self::Fail,
            CheckResult::Exception => Self::Exception,
        }
    }

    /// A run is a warning only if nothing in it is worse.
    pub fn of_run(counts: Counts) -> Self {
        Self::of_check(counts.result(), counts.fail == 0 && counts.exception == 0)
    }
}

#[component]
pub fn Badge(class: &'static str, #[prop(into)] word: String) -> impl IntoView {
    view! { <span class=format!("status {class}")>{word}</span> }
}

#[component]
pub fn Outcome(status: Status) -> impl IntoView {
    let (class, word) = match status {
        Status::Pass => ("pass", "Pass"),
        Status::Fail => ("fail", "Fail"),
        Status::Warn => ("warn", "Fail (warning)"),
        Status::Exception => ("exception", "No result"),
    };
    view! { <Badge class word/> }
}
