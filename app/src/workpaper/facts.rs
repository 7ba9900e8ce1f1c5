//! The workpaper's summary and parameters.

use tickmark_evidence::population::{FollowedUp, Item, ItemStatus};

use super::{Part, Workpaper, tables::joined};
use crate::{
    sheets::{Cell, Section},
    text::{count, number, utc},
};

const RANKING: &str = "Ascending SHA-256 of the seed, a line feed and the item's id";

fn section(heading: impl Into<String>, facts: Vec<(&'static str, Cell)>) -> Section {
    Section { heading: heading.into(), facts: facts.into_iter().filter(|(_, cell)| *cell != Cell::Blank).collect() }
}

fn summary_of(part: &Part) -> Section {
    let it = part.population;
    let statuses = ItemStatus::ALL.map(|status| format!("{} {}", number(it.count(status)), status.as_str()));
    let apart = [
        (it.not_yet_due as usize, "slot", "not yet due"),
        (it.unscheduled.len(), "run", "in no slot"),
        (it.not_production.len(), "run", "outside production"),
        (it.sealed_later.len(), "run", "sealed after the freeze"),
    ];
    let apart =
        apart.into_iter().filter(|(n, ..)| *n > 0).map(|(n, noun, what)| format!("{} {what}", count(n as u64, noun)));
    let conflicts = Some(it.conflicts.len() as u64).filter(|n| *n > 0);
    let facts = vec![
        ("Items", format!("{}, as sealed by {}", count(it.items.len() as u64, it.noun()), utc(it.sealed_by)).into()),
        (
            "Provisional",
            it.provisional.then_some(Cell::Alert("Yes: the period and its grace had not ended then".into())).into(),
        ),
        ("By status", statuses.join(", ").into()),
        ("Late", (it.items.iter().filter(|item| item.is_late()).count() as u64).into()),
        ("Adopted", tickmark_audit::population::adoption_caveat(it).map(Cell::Alert).into()),
        ("Not counted", joined(apart)),
        (
            "Conflicts",
            conflicts.map(|n| Cell::Alert(format!("{} also sealed with other results", count(n, "run")))).into(),
        ),
        ("Changes", (part.changes.count() as u64).into()),
        ("Sampled", format!("{}. {}", count(part.items.len() as u64, "item"), part.draw.method.describe()).into()),
    ];
    section(format!("Population, {}", it.period), facts)
}

fn parameters_of(part: &Part) -> Section {
    let (draw, population) = (part.draw, part.population);
    let seeded = |cell: Cell| if draw.method.is_seeded() { cell } else { Cell::Blank };
    let mut facts = vec![
        ("From", population.window.start.into()),
        ("Up to, not including", population.window.end.into()),
        ("Method", draw.method.describe().into()),
        ("Seed", seeded(draw.seed.as_str().into())),
        ("Size", (part.items.iter().filter(|it| !draw.has_replaced(it)).count() as u64).into()),
        ("Order", seeded(RANKING.into())),
        ("Freeze", draw.freeze.to_string().into()),
    ];
    facts.extend(draw.replaced.iter().map(|it| {
        let status = population.item(&it.item).map_or("unknown", |item| item.status.as_str());
        let counts = if part.items.iter().any(|item| item.id == it.item) { ", and still counts" } else { "" };
        ("Replaced", format!("{} ({status}{counts}): {}", it.item, it.reason).into())
    }));
    section(format!("Draw, {} (times in UTC)", draw.period), facts)
}

impl Workpaper<'_> {
    /// Those of the worksheet.
    fn warnings(&self) -> impl Iterator<Item = String> {
        let superseded = self
            .standing
            .superseded_by
            .iter()
            .map(|newer| format!("This sample is superseded by {newer}. Conclude on the workpaper of that one."));
        let reused = self.standing.reused_seeds.iter().map(|seed| {
            format!("Your team had used this seed before. The company could have known which items “{seed}” picks.")
        });
        let extended =
            "A sample that is extended after deviations were seen gives less confidence than the limit states.";
        let tally = |what: &str, holds: fn(&Part, &Item) -> bool| {
            let n: usize = self.parts.iter().map(|part| part.items.iter().filter(|it| holds(part, it)).count()).sum();
            (n > 0).then(|| format!("{what}: {}.", count(n as u64, "item")))
        };
        superseded.chain(reused).chain(self.sample.is_extended().then(|| extended.into())).chain(
            [
                tally("Replaced though a proposed deviation, so still counted", |part, it| part.draw.has_replaced(it)),
                tally("Still had time for a follow-up at the freeze", |_, it| it.followed_up == FollowedUp::NotYetDue),
            ]
            .into_iter()
            .flatten(),
        )
    }

    pub(super) fn summary(&self) -> Vec<Section> {
        // Those that govern an item, as the owner or the frequency can change in the period.
        let governing = self.parts.iter().flat_map(|Part { population, .. }| {
            let terms = population.schedule.terms().iter().map(|term| &term.definition);
            terms.filter(|it| population.items.iter().any(|item| item.definition == it.index))
        });
        let definitions: Vec<_> = governing.map(|it| &it.body).collect();
        let in_turn = |member: fn(&tickmark_evidence::definition::Definition) -> String| {
            let mut values: Vec<_> = definitions.iter().map(|it| member(it)).filter(|it| !it.is_empty()).collect();
            values.dedup();
            Cell::from((!values.is_empty()).then(|| values.join("; then ")))
        };
        let items = self.parts.iter().flat_map(|part| &part.items);
        let proposed = items.filter(|item| self.deviation(item).is_some()).count();
        let damaged = Some(self.damage.len() as u64).filter(|n| *n > 0);
        let mut facts = vec![
            ("Company", self.company.into()),
            ("Control", self.sample.control_id.as_str().into()),
            ("Title", in_turn(|it| it.title.clone())),
            ("Data element", in_turn(|it| it.cde_id.to_string())),
            ("Owner", in_turn(|it| it.owner.clone())),
            ("Frequency", in_turn(|it| format!("{}, {}", it.cadence(), it.time_zone))),
            ("Regulations", in_turn(|it| it.regulations.join(", "))),
            (
                "Proposed deviations",
                format!("{proposed} of {}. The final count is yours.", count(self.size() as u64, "sampled item"))
                    .into(),
            ),
            ("GOVERNANCE mode", self.is_governance.then(|| Cell::Alert(crate::GOVERNANCE.into())).into()),
            (
                "Not authentic",
                damaged
                    .map(|n| Cell::Alert(format!("The evidence of {} is not as it was sealed", count(n, "item"))))
                    .into(),
            ),
        ];
        facts.extend(self.warnings().map(|it| ("Warning", Cell::Alert(it))));
        let caveats = self.sample.caveats(self.parts.iter().map(|part| part.population));
        facts.extend(caveats.cautions.into_iter().map(|it| ("Caution", Cell::Alert(it.detail))));
        facts.extend(caveats.notes.into_iter().map(|it| ("Note", it.into())));
        [section("Control", facts)].into_iter().chain(self.parts.iter().map(summary_of)).collect()
    }

    pub(super) fn parameters(&self) -> Vec<Section> {
        let sample = self.sample;
        let planned = vec![
            ("Sample", sample.id().into()),
            ("Follows the sample", sample.follows.as_deref().into()),
            ("Drawn by", sample.drawn_by.as_str().into()),
            ("Drawn at", utc(sample.drawn_at).into()),
            ("Engagement", sample.engagement.as_deref().into()),
            ("Size from", sample.size_basis.as_str().into()),
            ("Evaluated at confidence", Cell::Percent(sample.objective.confidence)),
            ("Tolerable rate", Cell::Percent(sample.objective.tolerable)),
            ("Expected rate", Cell::Percent(sample.objective.expected)),
        ];
        let key = format!(
            "{}\nOn the server's word. Check the bundle with a key that you got another way.",
            self.fingerprint
        );
        let export = vec![
            ("Log's checkpoint", self.checkpoint.to_string().trim_end().into()),
            ("Catalog's checkpoint", self.catalog_checkpoint.to_string().trim_end().into()),
            ("First key's fingerprint", key.into()),
            ("Exported at", utc(self.made_at).into()),
            ("Product", self.product.into()),
        ];
        let draws = self.parts.iter().map(parameters_of);
        [section("Plan", planned)].into_iter().chain(draws).chain([section("Export", export)]).collect()
    }
}
