//! Pieces that several pages share.

use jiff::ToSpan;
use leptos::prelude::*;
use tickmark_evidence::{
    period::{FiscalCalendar, Period},
    record::CheckResult,
    run::Counts,
};

use crate::{Address, plain_text, text::sentence};

/// How something turned out. Each has a word and a sign of its own, so that colour is never alone.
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

    pub fn class(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Warn => "warn",
            Self::Exception => "exception",
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Pass => "Pass",
            Self::Fail => "Fail",
            Self::Warn => "Fail (warning)",
            Self::Exception => "Exception",
        }
    }

    pub fn view(self) -> AnyView {
        badge(self.class(), self.word())
    }
}

pub fn badge(class: &str, word: &str) -> AnyView {
    view! { <span class=format!("status {class}")>{word.to_owned()}</span> }.into_any()
}

pub fn tag(word: impl Into<String>) -> AnyView {
    view! { <span class="tag">{plain_text(&word.into())}</span> }.into_any()
}

pub fn link(href: impl Into<String>, text: impl Into<String>) -> AnyView {
    view! { <a href=href.into()>{plain_text(&text.into())}</a> }.into_any()
}

pub fn text(text: impl AsRef<str>) -> AnyView {
    plain_text(text.as_ref()).into_any()
}

/// A time or an id, which is misread if it is broken across lines.
pub fn unbroken(text: impl AsRef<str>) -> AnyView {
    view! { <span class="unbroken">{plain_text(text.as_ref())}</span> }.into_any()
}

/// A cell with a quieter second line.
pub fn two_lines(first: AnyView, second: impl AsRef<str>) -> AnyView {
    view! { {first}<small>{plain_text(second.as_ref())}</small> }.into_any()
}

/// A figure in a table. A zero is quiet, so that the eye finds the rest.
pub fn figure(n: u64, class: &'static str) -> AnyView {
    view! { <span class=if n == 0 { "muted" } else { class }>{crate::number(n)}</span> }.into_any()
}

/// `tone` is `bad`, `warn` or `info`.
pub fn notice(tone: &'static str, title: &str, body: AnyView) -> AnyView {
    view! { <div class=format!("notice {tone}")><strong>{title.to_owned()}</strong>" "{body}</div> }.into_any()
}

pub fn damage_notice(why: &str) -> AnyView {
    let advice = "Do not rely on this page. Tell your contact at the company; `tickmark verify` lists every finding.";
    notice("bad", "The server finds the archive damaged.", text(format!("{} {advice}", sentence(why))))
}

pub fn crumbs(links: Vec<(String, String)>) -> AnyView {
    let links = links.into_iter().map(|(href, name)| view! { <li>{link(href, name)}</li> });
    view! { <nav class="crumbs" aria-label="Where you are"><ol>{links.collect_view()}</ol></nav> }.into_any()
}

/// A heading that starts with `#` is that of a column of figures.
pub fn table(label: &str, header: &[&str], rows: impl IntoIterator<Item = Vec<AnyView>>) -> AnyView {
    let class = |heading: &str| heading.starts_with('#').then_some("figure");
    let heading = |it: &&str| view! { <th scope="col" class=class(it)>{it.trim_start_matches('#').to_owned()}</th> };
    let row = |cells: Vec<AnyView>| {
        let cells = cells.into_iter().zip(header).map(|(cell, heading)| view! { <td class=class(heading)>{cell}</td> });
        view! { <tr>{cells.collect_view()}</tr> }
    };
    view! {
        <div class="table" role="group" aria-label=label.to_owned() tabindex="0">
            <table>
                <thead><tr>{header.iter().map(heading).collect_view()}</tr></thead>
                <tbody>{rows.into_iter().map(row).collect_view()}</tbody>
            </table>
        </div>
    }
    .into_any()
}

pub fn pairs(rows: impl IntoIterator<Item = (String, AnyView)>) -> AnyView {
    let rows =
        rows.into_iter().map(|(label, value)| view! { <div><dt>{plain_text(&label)}</dt><dd>{value}</dd></div> });
    view! { <dl class="pairs">{rows.collect_view()}</dl> }.into_any()
}

pub fn empty(sentence: impl Into<String>) -> AnyView {
    view! { <p class="empty">{sentence.into()}</p> }.into_any()
}

pub fn pager(address: &Address, next_cursor: Option<String>) -> AnyView {
    let first = (!address.get("cursor").is_empty())
        .then(|| view! { <a class="button quiet" href=address.with("cursor", "").href()>"First page"</a> });
    let next = next_cursor
        .map(|it| view! { <a class="button quiet" rel="next" href=address.with("cursor", it).href()>"Next page"</a> });
    view! { <div class="pager">{first}{next}</div> }.into_any()
}

/// Links that set one parameter, each as its value and its name.
pub fn filters(address: &Address, name: &'static str, choices: Vec<(&str, String)>) -> AnyView {
    let choice = |(value, label): (&str, String)| {
        view! { <a href=address.with(name, value).href() aria-current=(address.get(name) == value).then_some("true")>{label}</a> }
    };
    view! { <nav class="filters" aria-label=format!("Filter by {name}")>{choices.into_iter().map(choice).collect_view()}</nav> }.into_any()
}

pub struct PeriodChoice {
    pub period: Period,
    pub fiscal: FiscalCalendar,
    /// The period that the viewer's grant is limited to.
    pub granted: Option<Period>,
    pub address: Address,
}

impl PeriodChoice {
    /// `1 Jul 2026 to 30 Sep 2026`.
    pub fn days(&self) -> String {
        let (first, last) = self.period.days(self.fiscal);
        format!("{} to {}", first.strftime("%-d %b %Y"), last.strftime("%-d %b %Y"))
    }

    pub fn form(&self) -> AnyView {
        let (first, last) = self.period.days(self.fiscal);
        let step = |day, sign: &str| {
            let quarter = self.fiscal.quarter_of(day);
            let is_granted =
                self.granted.map(|it| it.days(self.fiscal)).is_none_or(|(from, to)| from <= day && day <= to);
            let label = if sign == "‹" { format!("‹ {quarter}") } else { format!("{quarter} ›") };
            is_granted
                .then(|| view! { <a class="button quiet" href=Address::of(&self.address.path).with("period", quarter).href()>{label}</a> })
        };
        view! {
            <form class="period" action=self.address.path.clone()>
                {step(first.saturating_sub(1.day()), "‹")}
                <label>"Period"<input name="period" size="12" required value=self.period.to_string()
                    title="2026-Q3, 2026-09, 2026 or 2026-07-01..2026-09-30"/></label>
                <button class="button quiet">"Show"</button>
                {step(last.saturating_add(1.day()), "›")}
            </form>
        }
        .into_any()
    }

    /// Says so if the period reaches past the grant, lest a part be taken for the whole.
    pub fn limit(&self) -> Option<AnyView> {
        let (first, last) = self.period.days(self.fiscal);
        let granted = self.granted.filter(|it| first < it.days(self.fiscal).0 || it.days(self.fiscal).1 < last)?;
        Some(notice(
            "info",
            &format!("Your access covers {granted}."),
            text("What lies outside it is not shown or counted."),
        ))
    }
}
