//! The report's second page: grants, sign-offs, incidents, direct access and findings, as the server reads them.

use std::{cmp::Reverse, collections::BTreeSet};

use jiff::civil::Date;
use leptos::prelude::*;
use tickmark_evidence::{
    access::Role,
    direct::Coverage,
    sign_off::{Meaning, Standing},
};

use super::{
    ControlStatus, QuarterStatus, Report,
    access::{excerpt, part},
    charts, day,
};
use crate::{
    count, number,
    parts::{badge, figure, table, text},
    text::sentence,
};

fn line(words: String) -> AnyView {
    view! { <p class="none">{text(words)}</p> }.into_any()
}

fn grants(report: &Report) -> AnyView {
    let engagements = report.engagements.iter().map(|it| {
        let controls = if it.controls.is_empty() { "All".into() } else { number(it.controls.len() as u64) };
        let dates = format!("{} to {}", day(it.opens), day(it.closes.plus(-1)));
        [&it.name, &it.people.join(", "), &controls, &dates, it.state.describe()].map(text).into()
    });
    let mut noted: Vec<_> = report.grants.iter().filter(|it| !it.remarks().is_empty()).collect();
    noted.sort_by_key(|it| {
        let is_staff_link = it.role != Role::Auditor && !it.is_token();
        (is_staff_link, ["expired", "revoked"].contains(&it.state), Reverse(it.remarks().len()))
    });
    let with = |remark: &str| number(noted.iter().filter(|it| it.remarks().contains(&remark)).count() as u64);
    let title = format!(
        "Grants to look at: {} unused, {} expired, {} revoked, {} outside any engagement",
        with("unused"),
        with("expired"),
        with("revoked"),
        with("outside any engagement")
    );
    let rows = noted.iter().map(|it| {
        let kind = format!("{} {}", it.role, if it.is_token() { "token" } else { "link" });
        let remarks = sentence(&it.remarks().join(", "));
        let grant = it.engagement.as_ref().unwrap_or(&kind);
        [&it.subject, grant, &day(it.until.plus(-1)), remarks.trim_end_matches('.')].map(text).into()
    });
    let header = ["Engagement", "People", "Controls", "Access", "State"];
    let samples = report.selections.samples.iter().map(|it| &it.sample).collect::<BTreeSet<_>>().len() as u64;
    let selections = format!(
        "What auditors selected is hidden until their access ends. {} still hidden; the workbook shows {} and {}.",
        count(report.selections.hidden, "event"),
        count(samples, "sample"),
        count(report.selections.reads.len() as u64, "request"),
    );
    view! {
        {part("engagements", "Who had access", excerpt("Engagements", &header, engagements.collect(), 4, "No engagement."))}
        {line(selections)}
        {part("grants", &title, excerpt("Grants to look at", &["Who", "Grant", "Until", "Why"], rows.collect(), 5, "None."))}
    }
    .into_any()
}

/// Worst first: each standing's name, and its tone.
const STANDINGS: [(&str, &str); 5] = [
    ("Not effective or declined", "fail"),
    ("Not signed", "warn"),
    ("Overtaken by late evidence", "warn"),
    ("Effective with exceptions", "exception"),
    ("Effective", "pass"),
];

fn rank(quarter: &QuarterStatus) -> usize {
    match quarter.signed.as_ref().map(|it| (it.meaning, it.standing)) {
        Some((Meaning::NotEffective | Meaning::Declined, _)) => 0,
        None => 1,
        Some((_, Standing::Overtaken | Standing::Superseded)) => 2,
        Some((Meaning::EffectiveWithExceptions, _)) => 3,
        Some((Meaning::Effective, _)) => 4,
    }
}

fn control_row(control: &ControlStatus) -> Vec<AnyView> {
    let name = text(format!("{} {}", control.control_id, control.title.as_deref().unwrap_or("(unregistered)")));
    if control.damaged {
        return vec![text(control.control_id.as_str()), badge("fail", "Unreadable"), text("?"), text("?"), text("?")];
    }
    let worst = control.sign_offs.iter().min_by_key(|it| rank(it));
    let sign_off = worst.map_or(text("None due"), |it| {
        let quarter = if control.sign_offs.len() > 1 { format!("{}: ", it.quarter) } else { String::new() };
        badge(STANDINGS[rank(it)].1, &(quarter + &it.words()))
    });
    vec![
        name,
        sign_off,
        figure(control.incidents.len() as u64, ""),
        figure(control.incidents.iter().filter(|it| it.overdue).count() as u64, "bad"),
        text(control.incidents.first().map_or("–".into(), |it| count(it.age_days, "day"))),
    ]
}

fn controls(report: &Report) -> AnyView {
    let quarters = || report.controls.iter().flat_map(|it| &it.sign_offs);
    let signed = (0..)
        .zip(STANDINGS)
        .map(|(at, (name, tone))| (name, tone, quarters().filter(|it| rank(it) == at).count() as u64));
    let ages =
        [("Over 90 days", 91, u64::MAX), ("31 to 90 days", 31, 90), ("8 to 30 days", 8, 30), ("Up to 7 days", 0, 7)];
    let ages = ages.map(|(name, from, to)| {
        let incidents = report.controls.iter().flat_map(|it| &it.incidents);
        let tone = if from > 30 { "fail" } else { "warn" };
        (name, tone, incidents.filter(|it| (from..=to).contains(&it.age_days)).count() as u64)
    });
    let names: BTreeSet<_> = quarters().map(|it| it.quarter.to_string()).collect();
    let sign_offs = match (names.first(), names.last()) {
        (Some(first), Some(last)) if first != last => format!("Sign-offs for {first} to {last}"),
        (Some(only), _) => format!("Sign-offs for {only}"),
        _ => "Sign-offs: none is due".into(),
    };
    let mut sorted: Vec<_> = report.controls.iter().collect();
    sorted.sort_by_key(|it| {
        let worst = it.sign_offs.iter().map(rank).min().unwrap_or(STANDINGS.len());
        (!it.damaged, worst > 0, Reverse(it.incidents.first().map(|it| it.age_days)), worst)
    });
    let header = ["Control, the most pressing first", "Sign-off", "#Unresolved", "#Overdue", "#Oldest"];
    let incidents = format!("Unresolved incidents of {}, by age", report.incidents_in);
    view! {
        <div class="halves">
            {part("", &sign_offs, charts::bars("Sign-offs", &signed.collect::<Vec<_>>()))}
            {part("", &incidents, charts::bars("Unresolved incidents by age", &ages))}
        </div>
        <div class="controls">{excerpt("Controls", &header, sorted.into_iter().map(control_row).collect(), 8, "No control.")}</div>
    }
    .into_any()
}

/// `Covers 2026-07-01 to 2026-07-31; 61 days not imported`.
pub fn covered_days(coverage: &Coverage) -> String {
    let days = |spans: &[(Date, Date)]| spans.iter().map(|(from, to)| (*to - *from).get_days() as u64 + 1).sum::<u64>();
    if [&coverage.covered, &coverage.stated, &coverage.partly_covered].iter().all(|it| it.is_empty()) {
        return "Not imported: nothing is known".into();
    }
    let some = |words: &str, spans: &[(Date, Date)]| match spans {
        [] => None,
        [(from, to)] if from != to => Some(format!("{from} to {to} {words}")),
        _ => Some(format!("{} {words}", count(days(spans), "day"))),
    };
    let parts = [
        (!coverage.not_covered.is_empty())
            .then(|| format!("{} not imported", count(days(&coverage.not_covered), "day"))),
        some("covered", &coverage.covered),
        some("on the operator's word", &coverage.stated),
        some("in part", &coverage.partly_covered),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

fn direct(report: &Report) -> AnyView {
    let title = "Direct access, which bypassed the portal";
    let Some(direct) = &report.direct_access else {
        return part("direct", title, line("The imports could not be read, so nothing is known.".into()));
    };
    let logs = direct.coverage.iter().map(|(kind, it)| {
        vec![text(kind.to_string()), charts::coverage(it, report.first_day, report.last_day), text(covered_days(it))]
    });
    let rows = direct.visitors.iter().map(|it| {
        let figures = [figure(it.reads, ""), figure(it.writes, "bad"), figure(it.refused, "warn")];
        [&it.who, &it.target, &day(it.last)].map(text).into_iter().chain(figures).collect()
    });
    let is_imported = direct.coverage.values().any(|it| it.not_covered != [(report.first_day, report.last_day)]);
    let if_none = match is_imported {
        true => "None in what was imported. Of the other days and logs nothing is known.",
        false => "No log was imported for this period, so nothing is known of who came directly.",
    };
    let own =
        format!("Tickmark's own portal and emitter made {}, not counted here.", count(direct.own_requests, "request"));
    let caveats = if direct.caveats.is_empty() { "" } else { " The workbook says what the imports do not prove." };
    let body = view! {
        <div class="imports">{table("Imported logs", &["Log", "The period", "Dates"], logs)}</div>
        <div class="visitors">{excerpt(title, &["Who", "Where", "Last", "#Reads", "#Writes", "#Refused"], rows.collect(), 3, if_none)}</div>
        {is_imported.then(|| line(own + caveats))}
    };
    part("direct", title, body.into_any())
}

fn findings(report: &Report) -> AnyView {
    let (is_well, words) = report.verdict();
    let state = match &report.verification {
        _ if !report.damage.is_empty() => badge("fail", "Damage"),
        None => badge("warn", "Unknown"),
        Some(it) if it.findings > 0 => badge("fail", "Findings"),
        Some(_) if is_well => badge("pass", "Intact"),
        Some(_) => badge("warn", "Not conclusive"),
    };
    let rows: Vec<Vec<_>> =
        report.finding_rows().iter().map(|[what, subject, _, said]| [what, subject, said].map(text).into()).collect();
    let listed = (!rows.is_empty()).then(|| excerpt("Findings", &["Finding", "Concerns", "Explanation"], rows, 3, ""));
    part("findings", "The archive's findings", view! { <p class="none">{state}" "{words}</p>{listed} }.into_any())
}

impl Report {
    /// Each as its kind, subject, detail and explanation: today's damage, the last findings, then those explained before.
    pub(super) fn finding_rows(&self) -> Vec<[String; 4]> {
        let said = |it: &super::Explained| format!("{} ({}, {})", it.text, it.by, day(it.at));
        let kind = |kind: &str| kind.replace('_', " ");
        let listed = || self.verification.iter().flat_map(|it| &it.listed);
        let met = self.damage.iter().map(|why| ["met while reading".into(), why.clone(), why.clone(), "None".into()]);
        let found = listed().map(|it| {
            let explained = self.explanations.iter().rfind(|said| said.finding_id == it.id);
            [kind(&it.kind), it.subject.clone(), it.detail.clone(), explained.map_or("None".into(), said)]
        });
        let others = self.explanations.iter().filter(|said| listed().all(|it| it.id != said.finding_id));
        met.chain(found).chain(others.map(|it| [kind(&it.kind), it.subject.clone(), String::new(), said(it)])).collect()
    }
}

pub fn view(report: &Report) -> AnyView {
    view! { {grants(report)}{controls(report)}{direct(report)}{findings(report)} }.into_any()
}
