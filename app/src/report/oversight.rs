//! The report's second part: grants, sign-offs, incidents, direct access and findings, as the server reads them.

use std::{cmp::Reverse, collections::BTreeSet};

use leptos::{either::Either, prelude::*};
use tickmark_evidence::{
    access::Role,
    sign_off::{Meaning, Standing},
};

use super::{
    ControlStatus, QuarterStatus, Report, additions,
    charts::{Bars, Strip},
    covered_days, day,
    parts::{Excerpt, Part, Row},
    revocations, unsigned,
};
use crate::{
    components::{Badge, Figure, Table},
    count, number,
    text::sentence,
};

#[component]
fn Grants<'a>(report: &'a Report) -> impl IntoView {
    let engagements = report.engagements.iter().map(|it| {
        let controls = if it.controls.is_empty() { "All".into() } else { number(it.controls.len() as u64) };
        let dates = format!("{} to {}", day(it.opens), day(it.granted_until.plus(-1)));
        view! {
            <tr>
                <td>{it.name.as_str()}</td>
                <td>{it.people.join(", ")}{additions(it).into_iter().chain(revocations(it)).map(|it| view! { <small>{it}</small> }).collect_view()}</td>
                <td>{controls}</td>
                <td>{dates}</td>
                <td>{it.state.describe()}</td>
            </tr>
        }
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
    let rows = noted.into_iter().map(|it| {
        let kind = format!("{} {}", it.role, if it.is_token() { "token" } else { "link" });
        let remarks = sentence(&it.remarks().join(", "));
        let grant = it.engagement.clone().unwrap_or(kind);
        view! { <Row words=[it.subject.clone(), grant, day(it.until.plus(-1)), remarks.trim_end_matches('.').into()]/> }
    });
    let header = &["Engagement", "People", "Controls", "Access", "State"];
    let samples = report.selections.samples.iter().map(|it| &it.sample).collect::<BTreeSet<_>>().len() as u64;
    let selections = format!(
        "What auditors selected is hidden until their access ends. {} still hidden; the workbook shows {} and {}.",
        count(report.selections.hidden, "event"),
        count(samples, "sample"),
        count(report.selections.reads.len() as u64, "request"),
    );
    view! {
        <Part class="engagements" title="Who had access">
            <Excerpt label="Engagements" header rows=engagements most=4 empty="No engagement."/>
        </Part>
        <p class="none">{selections}</p>
        <Part class="grants" title><Excerpt label="Grants to look at" header=&["Who", "Grant", "Until", "Why"] rows most=5/></Part>
    }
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

#[component]
fn ControlRow<'a>(control: &'a ControlStatus) -> impl IntoView {
    let ControlStatus { control_id: id, title, sign_offs, incidents, .. } = control;
    if control.damaged {
        let unknown = (0..3).map(|_| view! { <td class="figure">"?"</td> }).collect_view();
        return Either::Left(
            view! { <tr><td>{id.as_str()}</td><td><Badge class="fail" word="Unreadable"/></td>{unknown}</tr> },
        );
    }
    let sign_off = sign_offs.iter().min_by_key(|it| rank(it)).map_or(Either::Left("None due"), |it| {
        let quarter = if sign_offs.len() > 1 { format!("{}: ", it.quarter) } else { String::new() };
        let (class, word) = (STANDINGS[rank(it)].1, quarter + &it.words());
        Either::Right(view! { <Badge class word/> })
    });
    let overdue = incidents.iter().filter(|it| it.overdue).count() as u64;
    Either::Right(view! {
        <tr>
            <td>{format!("{id} {}", title.as_deref().unwrap_or("(unregistered)"))}</td>
            <td>{sign_off}</td>
            <Figure n={incidents.len() as u64}/>
            <Figure n=overdue class="bad"/>
            <td class="figure">{incidents.first().map_or("–".into(), |it| count(it.age_days, "day"))}</td>
        </tr>
    })
}

#[component]
fn Controls<'a>(report: &'a Report) -> impl IntoView {
    let quarters = || report.controls.iter().flat_map(|it| &it.sign_offs);
    let signed = (0..)
        .zip(STANDINGS)
        .map(|(at, (name, tone))| (name, tone, quarters().filter(|it| rank(it) == at).count() as u64))
        .collect();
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
    let header = &["Control, the most pressing first", "Sign-off", "#Unresolved", "#Overdue", "#Oldest"];
    let incidents = format!("Unresolved incidents of {}, by age", report.incidents_in);
    let rows = sorted.into_iter().map(|control| view! { <ControlRow control/> });
    view! {
        <div class="halves">
            <Part title=sign_offs><Bars name="Sign-offs" rows=signed/></Part>
            <Part title=incidents><Bars name="Unresolved incidents by age" rows=ages.into()/></Part>
        </div>
        <div class="controls"><Excerpt label="Controls" header rows most=8 empty="No control."/></div>
    }
}

/// Every one of them, however many pages that takes.
#[component]
pub fn Unsigned<'a>(report: &'a Report) -> impl IntoView {
    let controls: Vec<_> = report.controls.iter().filter(|it| it.damaged || unsigned(it).next().is_some()).collect();
    let title = format!(
        "Controls that are not signed: {} of {}",
        number(controls.len() as u64),
        number(report.controls.len() as u64)
    );
    let is_any = !controls.is_empty();
    let rows = controls.into_iter().map(|it| {
        let quarters = Vec::from_iter(unsigned(it).map(|it| format!("{}: {}", it.quarter, it.words()))).join("; ");
        let state = if it.damaged { "Unreadable".into() } else { quarters };
        view! { <Row words=[it.control_id.to_string(), it.title.clone().unwrap_or_default(), it.owner.clone().unwrap_or_default(), state]/> }
    });
    is_any.then(|| {
        view! {
            <section id="unsigned" class="sheet">
                <h2>{title}" "<span class="tag">"Not checked by your browser"</span></h2>
                <Table label="Controls that are not signed" header=&["Control", "Title", "Owner", "Sign-off"] rows/>
            </section>
        }
    })
}

#[component]
fn DirectAccess<'a>(report: &'a Report) -> impl IntoView {
    let title = "Direct access, which bypassed the portal";
    let Some(direct) = &report.direct_access else {
        let words = "The imports could not be read, so nothing is known.";
        return view! { <Part class="direct" title><p class="none">{words}</p></Part> };
    };
    let logs = direct.coverage.iter().map(|(kind, coverage)| {
        view! {
            <tr>
                <td>{kind.to_string()}</td>
                <td><Strip coverage first=report.first_day last=report.last_day/></td>
                <td>{covered_days(coverage)}</td>
            </tr>
        }
    });
    let rows = direct.visitors.iter().map(|it| {
        view! {
            <tr>
                <td>{it.who.as_str()}{(!it.remark().is_empty()).then(|| view! { <small>{it.remark()}</small> })}</td>
                <td>{it.target.as_str()}</td>
                <td>{day(it.last)}</td>
                <Figure n=it.reads/>
                <Figure n=it.writes class="bad"/>
                <Figure n=it.refused class="warn"/>
            </tr>
        }
    });
    let is_imported = direct.coverage.values().any(|it| it.not_covered != [(report.first_day, report.last_day)]);
    let empty = match is_imported {
        true => "None in what was imported. Of the other days and logs nothing is known.",
        false => "No log was imported for this period, so nothing is known of who came directly.",
    };
    let own =
        format!("Tickmark's own portal and emitter made {}, not counted here.", count(direct.own_requests, "request"));
    let scans: u64 = direct.visitors.iter().filter(|it| it.scanner).map(|it| it.reads + it.refused).sum();
    let scans = if scans == 0 {
        String::new()
    } else {
        format!("AWS's own scanners made {}, listed after other readers. ", count(scans, "request"))
    };
    let caveats = if direct.caveats.is_empty() { "" } else { " The workbook says what the imports do not prove." };
    let header = &["Who", "Where", "Last", "#Reads", "#Writes", "#Refused"];
    view! {
        <Part class="direct" title>
            <div class="imports"><Table label="Imported logs" header=&["Log", "The period", "Dates"] rows=logs/></div>
            <div class="visitors"><Excerpt label=title header rows most=3 empty/></div>
            {is_imported.then(|| view! { <p class="none">{scans + &own + caveats}</p> })}
        </Part>
    }
}

#[component]
fn Findings<'a>(report: &'a Report) -> impl IntoView {
    let (is_well, words) = report.verdict();
    let (class, word) = match &report.verification {
        _ if !report.damage.is_empty() => ("fail", "Damage"),
        _ if report.witnesses.alarms().next().is_some() => ("fail", "Alarm"),
        None => ("warn", "Unknown"),
        Some(it) if it.findings > 0 => ("fail", "Findings"),
        Some(it) if is_well => ("pass", if it.coverage.whole { "Intact" } else { "Checked in shares" }),
        Some(_) => ("warn", "Not conclusive"),
    };
    let found = report.finding_rows();
    let listed = (!found.is_empty()).then(|| {
        let rows = found.into_iter().map(|[what, subject, _, said]| view! { <Row words=[what, subject, said]/> });
        view! { <Excerpt label="Findings" header=&["Finding", "Concerns", "Explanation"] rows most=3/> }
    });
    view! { <Part class="findings" title="The archive's findings"><p class="none"><Badge class word/>" "{words}</p>{listed}</Part> }
}

#[component]
fn Witnesses<'a>(report: &'a Report) -> impl IntoView {
    let events = report.witnesses.events();
    let listed = (!events.is_empty()).then(|| {
        let rows = events.into_iter().map(|(at, key, what)| view! { <Row words=[day(at), key.name().into(), what]/> });
        view! { <Excerpt label="Witnesses" header=&["Day", "Witness", "What happened"] rows most=4/> }.into_any()
    });
    let title = format!("Outside witnesses: {}", report.witnesses.names());
    let is_any = listed.is_some() || !report.witnesses.listed.is_empty();
    is_any.then(|| view! { <Part class="findings" title>{listed}</Part> })
}

#[component]
pub fn Oversight<'a>(report: &'a Report) -> impl IntoView {
    view! { <Grants report/><Controls report/><super::corrections::Corrections report/><DirectAccess report/><Findings report/><Witnesses report/> }
}
