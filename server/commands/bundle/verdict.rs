//! What `bundle verify` prints for people.

use tickmark_audit::bundle::{
    Brought, listing,
    report::{Checked, Report, Tested},
};
use tickmark_evidence::{
    caution::{Caution, Caveats},
    population::Witnessed,
    words::{count, number},
};

use crate::{
    commands::{AGAINST_ADVICE, population::print_caveats},
    terminal,
};

/// Of more controls, only those that need a look are listed.
const LISTED_WHOLE: usize = 30;
/// Of an export's notes, and of its cautions of one kind.
const TOLD_WHOLE: usize = 5;

pub fn print(report: &Report, brought: &Brought) {
    let has_checkpoint = !brought.against.is_empty();
    let is_export = report.format > 1;
    if is_export {
        print_export(report, brought)
    } else {
        print_sample(report)
    }
    report.findings.iter().for_each(|it| say!("{}: {}\n  {}", it.kind, it.subject, it.detail));
    report.unchecked.iter().for_each(|it| say!("could not be checked: {}\n  {}", it.subject, it.detail));
    if is_export {
        print_briefly(&report.caveats)
    } else {
        print_caveats(&report.caveats)
    }
    match report.state() {
        "intact" => {
            let (items, objects) = (count(report.items.len() as u64, "item"), count(report.objects, "object"));
            let extends = if has_checkpoint { " It extends the checkpoint that you gave." } else { "" };
            let seed = if brought.seeds.is_empty() { "" } else { " It has your seed." };
            let cautions = match report.caveats.cautions.len() {
                0 => String::new(),
                n => format!(" Read the {} above.", count(n as u64, "caution")),
            };
            let named = if brought.controls.is_empty() { "" } else { " It holds the controls that you named." };
            let proven = match is_export {
                true => {
                    let items = count(report.populations.iter().map(|it| it.size).sum(), "item");
                    format!(
                        "the populations of {} are complete, with {items}",
                        count(report.controls.len() as u64, "control")
                    )
                }
                false => format!("the draw gives the {items} above"),
            };
            say!("Intact: {proven}, and their {objects} are as sealed under your key.{extends}{seed}{named}{cautions}");
            if !has_checkpoint && brought.trust.witnesses.is_none() {
                say!("{AGAINST_ADVICE}");
            }
        }
        "findings" => {
            let findings = count(report.findings.len() as u64, "finding");
            say!("{findings}. If your key is right and the ZIP is as you got it, raise this with the company.");
        }
        _ => say!("Could not be checked. Nothing was found wrong, but do not rely on the bundle until that is mended."),
    }
}

fn print_sample(report: &Report) {
    let rows = report.items.iter().map(|it| {
        let authentic = it.authentic.map_or("-", |is| if is { "yes" } else { "NO" });
        let [id, status, _, timing, _, followed_up, hashed, _] = listing::row(&it.item);
        [id, status, timing, authentic.into(), followed_up, hashed, it.deviation.unwrap_or_default().into()]
    });
    if !report.items.is_empty() {
        terminal::table(["ITEM", "STATUS", "TIMING", "AUTHENTIC", "FOLLOW-UP", "HASHED", "PROPOSED DEVIATION"], rows);
        say!("");
    }
    for Checked { item, .. } in
        report.items.iter().filter(|it| it.authentic != Some(false) && report.state() == "intact")
    {
        if let Some(Witnessed { at, by }) = &item.witnessed {
            say!("{} existed by {at}, witnessed by {}.", item.id, by.join(", "));
        }
    }
    if let Some((id, sample)) = report.sample_id.as_ref().zip(report.sample.as_ref()) {
        say!(
            "Sample {id} of {}. Its parameters are not sealed; see that they are the ones you chose:",
            sample.control_id
        );
        for draw in &sample.draws {
            let seed = format!(", seed {:?}, size {}", draw.seed, number(draw.size));
            say!("  {}: {}{}", draw.period, draw.method.describe(), if draw.method.is_seeded() { &seed } else { "" });
            for it in &draw.replaced {
                let counts = report.items.iter().any(|counted| counted.item.id == it.item);
                let standing = if counts { "It still counts, as a deviation" } else { "Its evidence was not checked" };
                say!("    replaced {}: {:?}. {standing}.", it.item, it.reason);
            }
        }
    }
    for it in &report.populations {
        let claim = if report.state() == "intact" { "complete as sealed by" } else { "in the bundle's log as of" };
        let provisional = if it.provisional { " (provisional)" } else { "" };
        let (size, not_passed) = (count(it.size, it.noun), number(it.not_passed));
        say!("{}: {size}, {claim} {}{provisional}; {not_passed} did not pass.", it.period, it.sealed_by);
        say!("  That period is {} up to {}.", it.start, it.end);
        it.adopted.iter().for_each(|caveat| say!("  {caveat}"));
        if it.unscheduled > 0 {
            say!("  Not counted: {} in no slot.", count(it.unscheduled as u64, "run"));
        }
    }
    for it in &report.sign_offs {
        let (said, standing) = (&it.signed.statement, it.signed.standing.words().to_lowercase());
        let (name, capacity, meaning) = (&said.name, said.capacity(), said.meaning.words());
        say!("Sign-off of {}: {meaning} ({standing}), by {name}, {capacity}, at {}.", said.period, it.signed.sealed_at);
        let state = match it.state {
            "verified" => "Verified",
            "not_fresh" => "No fresh sign-in",
            "weaker" => "The weaker kind",
            "failed" => "FAILED",
            _ => "Could not be checked",
        };
        say!("  {state}: {}.", it.detail);
    }
    for it in report.controls.iter().filter_map(|it| it.deviations.as_ref()).filter(|it| !it.is_empty()) {
        say!("The whole population has {}, whatever the sample shows.", count(it.len() as u64, "proposed deviation"));
    }
}

fn deviations(control: &Tested) -> Option<usize> {
    control.deviations.as_ref().map(Vec::len)
}

fn print_export(report: &Report, brought: &Brought) {
    let (Some(period), controls) = (report.period, &report.controls) else { return };
    let needs_a_look =
        |it: &&Tested| it.state != "intact" || it.provisional || deviations(it) != Some(0) || it.changes != Some(0);
    let listed = Vec::from_iter(controls.iter().filter(|it| controls.len() <= LISTED_WHOLE || needs_a_look(it)));
    let shown = |n: Option<usize>| n.map_or("-".into(), |n| number(n as u64));
    let row = |it: &&Tested| {
        let proven = match it.state {
            "intact" if it.provisional => "so far",
            "intact" => "yes",
            "findings" => "NO",
            _ => "not checked",
        };
        let [items, deviations, changes, sample, cautions] =
            [it.items, deviations(it), it.changes, Some(it.sample.len()), Some(it.cautions)].map(shown);
        [it.control_id.to_string(), proven.into(), items, deviations, changes, sample, cautions]
    };
    if !listed.is_empty() {
        let header = ["CONTROL", "PROVEN", "ITEMS", "PROPOSED DEVIATIONS", "CHANGES", "SAMPLE", "CAUTIONS"];
        terminal::table(header, listed.iter().map(row));
    }
    if listed.len() < controls.len() {
        let rest = count((controls.len() - listed.len()) as u64, "proven control");
        say!("Not listed: {rest} with no proposed deviation and no change; --json has all.");
    }
    let sample =
        report.sampling.as_ref().map_or("no sample".into(), |it| format!("seed {:?}, size {}", it.seed, it.size));
    say!("\nExport of {period}, {sample}. That is not sealed; see that it is what you chose.");
    if brought.controls.is_empty() {
        say!("Only the company says that these are all the controls; name yours with --control.");
    }
    let populations = || report.populations.iter();
    if let Some(earliest) = populations().map(|it| it.sealed_by).min() {
        say!("Each proven population is as of {earliest} or later.");
    }
    if let n @ 1.. = populations().filter(|it| it.provisional).count() {
        say!("Provisional, for {}: the period and its grace had not ended at the freeze.", count(n as u64, "control"));
    }
    if let n @ 1.. = populations().map(|it| it.unscheduled).sum::<usize>() {
        say!("Not counted: {} in no slot.", count(n as u64, "run"));
    }
    populations().for_each(|it| it.adopted.iter().for_each(|caveat| say!("{}: {caveat}", it.control_id)));
    let states = [
        ("verified", "verified"),
        ("not_fresh", "with no fresh sign-in"),
        ("weaker", "of the weaker kind"),
        ("unchecked", "not checked"),
        ("failed", "FAILED"),
    ];
    let signed = states.map(|(state, words)| (report.sign_offs.iter().filter(|it| it.state == state).count(), words));
    let signed = Vec::from_iter(signed.iter().filter(|(n, _)| *n > 0).map(|(n, words)| format!("{n} {words}")));
    if !signed.is_empty() {
        say!("Sign-offs: {}; --json has each.", signed.join(", "));
    }
    let proven = report.sign_offs.iter().filter(|it| matches!(it.state, "verified" | "not_fresh"));
    if let n @ 1.. = proven.filter(|it| !it.address_confirmed).count() {
        say!("  For {n}, the token does not vouch for the signer's address, so that is the company's word.");
    }
}

/// Many controls have the same caution, and a wall of those would hide the rare one.
fn print_briefly(Caveats { cautions, notes }: &Caveats) {
    let mut kinds: Vec<Vec<&Caution>> = Vec::new();
    for caution in cautions {
        match kinds.iter_mut().find(|it| it[0].kind == caution.kind) {
            Some(alike) => alike.push(caution),
            None => kinds.push(vec![caution]),
        }
    }
    for alike in kinds {
        let told = if alike.len() <= TOLD_WHOLE { alike.len() } else { 1 };
        alike[..told].iter().for_each(|it| say!("Caution: {}", it.detail));
        if told < alike.len() {
            say!("  And {} of this kind; --json has them.", count((alike.len() - told) as u64, "more caution"));
        }
    }
    notes.iter().take(TOLD_WHOLE).for_each(|note| say!("{note}"));
    if let n @ 1.. = notes.len().saturating_sub(TOLD_WHOLE) {
        say!("And {}; --json has them.", count(n as u64, "more note"));
    }
}
