//! The workpaper's tables.

use tickmark_evidence::{
    entry::Sealed,
    population::{FollowedUp, Hashed, Item, ItemStatus, Timing},
    record::CheckResult,
    run::Run,
};

use super::{Part, Workpaper};
use crate::{
    sheets::{Cell, Column},
    text::tally,
};

#[rustfmt::skip]
pub const POPULATION: &[Column] = &[
    ("Item", 46), ("Period", 12), ("Start (UTC)", 19), ("Status", 12), ("Runs", 7), ("Ran on time", 16),
    ("Data passed", 14), ("Failure followed up", 14), ("Remarks", 30), ("Sampled", 11),
];
#[rustfmt::skip]
pub const SAMPLE: &[Column] = &[
    ("No.", 6), ("Item", 46), ("Ran on time", 15), ("Authentic (server's word)", 17), ("Data passed", 13),
    ("Failure followed up", 14), ("Input hash present", 13), ("Proposed deviation", 19), ("Tick mark", 9),
    ("Conclusion", 14), ("Your notes", 28), ("Remarks", 28), ("Evidence", 16), ("Period", 12),
];
/// The columns of [`SAMPLE`] up to the conclusion.
pub const PRINTED: usize = 10;
#[rustfmt::skip]
pub const RUNS: &[Column] = &[
    ("Item", 46), ("Entry", 8), ("Source", 28), ("Engine", 24), ("Run id", 36), ("Started (UTC)", 19),
    ("Sealed (UTC)", 19), ("Checks", 22), ("Evidence", 16),
];
#[rustfmt::skip]
pub const FOLLOW_UPS: &[Column] = &[
    ("Entry", 8), ("From (UTC)", 19), ("To (UTC)", 19), ("Sealed (UTC)", 19), ("By", 26), ("Cause", 36), ("Action", 36),
    ("Remarks", 28),
];
pub const CHANGES: &[Column] = &[
    ("Time (UTC)", 19),
    ("Source", 28),
    ("Change", 18),
    ("What", 44),
    ("Before", 30),
    ("After", 30),
    ("Authorization", 50),
];

fn alert(words: &str) -> Cell {
    Cell::Alert(words.into())
}

fn on_time(item: &Item) -> Cell {
    match item.timing {
        Some(Timing::OnTime) => "Yes".into(),
        Some(Timing::SealedLate) => alert("No: sealed late"),
        Some(Timing::Adopted) => alert("Not proven: adopted"),
        Some(Timing::StartedLate) => alert("No: started late"),
        None => alert("No: missed"),
    }
}

fn passed(item: &Item) -> Cell {
    match item.result {
        Some(CheckResult::Pass) if item.status == ItemStatus::Incomplete => alert("Incomplete"),
        Some(CheckResult::Pass) => "Yes".into(),
        Some(CheckResult::Fail) if item.warning => alert("No: warning"),
        Some(CheckResult::Fail) => alert("No"),
        Some(CheckResult::Exception) => alert("No verdict"),
        None => "No run".into(),
    }
}

fn followed_up(item: &Item) -> Cell {
    let words = crate::item::follow_up_words(item);
    if matches!(item.followed_up, FollowedUp::Late | FollowedUp::Overdue) { alert(words) } else { words.into() }
}

pub fn joined(parts: impl IntoIterator<Item = String>) -> Cell {
    let parts: Vec<_> = parts.into_iter().collect();
    (!parts.is_empty()).then(|| parts.join("; ")).into()
}

fn folder(entry: &u64) -> String {
    format!("evidence/{entry}")
}

fn remarks(part: &Part, item: &Item) -> Vec<String> {
    let is_in_conflict = item.runs.iter().any(|run| part.population.conflicts.contains(run));
    let marks = [
        (item.repeated, "repeated"),
        (is_in_conflict, "also sealed with other results"),
        (crate::item::failure_since(part.population, item).is_some(), "a run sealed after the freeze did not pass"),
    ];
    let marks = marks.into_iter().filter(|(holds, _)| *holds).map(|(_, words)| words.to_owned());
    marks.chain(item.missing.iter().map(|it| format!("lacks {it}"))).collect()
}

impl Workpaper<'_> {
    pub(super) fn deviation(&self, item: &Item) -> Option<&'static str> {
        item.deviation().or(self.damage.contains_key(&item.id).then_some("not authentic"))
    }

    fn sampled(&self) -> impl Iterator<Item = (&Part<'_>, &Item)> {
        self.parts.iter().flat_map(|part| part.items.iter().map(move |item| (part, *item)))
    }

    pub(super) fn population_rows(&self) -> impl Iterator<Item = Vec<Cell>> {
        let numbers: std::collections::HashMap<_, _> = self.sampled().map(|(_, item)| &item.id).zip(1_u64..).collect();
        let items = self.parts.iter().flat_map(|part| part.population.items.iter().map(move |item| (part, item)));
        items.map(move |(part, item)| {
            let status = item.status.as_str();
            let is_replaced = part.draw.has_replaced(item);
            vec![
                item.id.as_str().into(),
                part.draw.period.to_string().into(),
                item.start.into(),
                if item.status == ItemStatus::Pass { status.into() } else { alert(status) },
                (item.runs.len() as u64).into(),
                on_time(item),
                passed(item),
                followed_up(item),
                joined(remarks(part, item)),
                numbers.get(&item.id).map(|n| format!("No. {n}")).or(is_replaced.then(|| "Replaced".into())).into(),
            ]
        })
    }

    pub(super) fn sample_rows(&self) -> impl Iterator<Item = Vec<Cell>> {
        self.sampled().zip(1_u64..).map(|((part, item), n)| {
            let damaged =
                self.damage.get(&item.id).into_iter().flatten().map(|path| format!("{path} is not as sealed"));
            let replaced = part.draw.has_replaced(item).then(|| "replaced, and still counts".to_owned());
            vec![
                n.into(),
                item.id.as_str().into(),
                on_time(item),
                match () {
                    () if self.damage.contains_key(&item.id) => alert("No"),
                    () if self.expired.contains(&item.id) => "Expired".into(),
                    () if item.runs.is_empty() => "No run".into(),
                    () => "No damage seen".into(),
                },
                passed(item),
                followed_up(item),
                Cell::from(match item.inputs_hashed {
                    _ if item.runs.is_empty() => "No run",
                    Hashed::All => "Yes",
                    Hashed::Some => "In part",
                    Hashed::None => "No",
                }),
                self.deviation(item).map(alert).into(),
                Cell::Input,
                Cell::Input,
                Cell::Input,
                joined(replaced.into_iter().chain(remarks(part, item)).chain(damaged)),
                joined(item.runs.iter().map(folder)),
                part.draw.period.to_string().into(),
            ]
        })
    }

    pub(super) fn run_rows(&self) -> impl Iterator<Item = Vec<Cell>> {
        let row = |place: &str, Sealed { index, sealed_at, body: run }: &Sealed<Run>, is_carried: bool| {
            vec![
                place.into(),
                (*index).into(),
                run.source.as_str().into(),
                format!("{} {}", run.engine, run.engine_version.as_deref().unwrap_or_default()).trim_end().into(),
                run.run_id.as_str().into(),
                run.time.into(),
                (*sealed_at).into(),
                if run.result == CheckResult::Pass { tally(run.counts).into() } else { alert(&tally(run.counts)) },
                is_carried.then(|| folder(index)).into(),
            ]
        };
        let sampled = self
            .sampled()
            .flat_map(move |(part, item)| part.population.runs_of(&item.runs).map(move |run| row(&item.id, run, true)));
        let apart = self.parts.iter().flat_map(move |Part { population: it, .. }| {
            let lists = [
                ("(in no slot)", &it.unscheduled),
                ("(outside production)", &it.not_production),
                ("(sealed after the freeze)", &it.sealed_later),
            ];
            lists
                .into_iter()
                .flat_map(move |(place, entries)| it.runs_of(entries).map(move |run| row(place, run, false)))
        });
        sampled.chain(apart)
    }

    pub(super) fn follow_up_rows(&self) -> impl Iterator<Item = Vec<Cell>> {
        let answers = self.sampled().flat_map(|(part, item)| {
            part.population.follow_ups.iter().filter(|it| item.follow_ups.contains(&it.index)).map(|it| (it.index, it))
        });
        answers.collect::<std::collections::BTreeMap<_, _>>().into_values().map(|Sealed { index, sealed_at, body }| {
            let remarks = [
                body.delegate_of.as_ref().map(|it| format!("as delegate of {it}")),
                (!body.resolved).then(|| "not resolved".into()),
                body.until.filter(|_| !body.resolved).map(|it| format!("stands for the same failure until {it}")),
                body.handled.as_ref().map(ToString::to_string),
                body.ticket.as_ref().map(|it| format!("ticket {it}")),
                body.compensating_control.as_ref().map(|it| format!("compensated by {it}")),
                body.corrects.map(|it| format!("corrects entry {it}")),
                body.attachment.as_ref().map(|it| format!("{} is in {}", it.name, folder(index))),
            ];
            let texts = [&body.by, &body.cause, &body.action].map(|text| Cell::from(text.as_str()));
            let start = [(*index).into(), body.from.into(), body.to.into(), (*sealed_at).into()];
            start.into_iter().chain(texts).chain([joined(remarks.into_iter().flatten())]).collect()
        })
    }

    pub(super) fn change_rows(&self) -> impl Iterator<Item = Vec<Cell>> {
        self.parts.iter().flat_map(|Part { changes, .. }| {
            let note = |text: &String| {
                let note = format!("{}: {text}", changes.period).into();
                vec![Cell::Blank, Cell::Blank, "Note".into(), note, Cell::Blank, Cell::Blank, Cell::Blank]
            };
            crate::pack::change_rows(changes).into_iter().chain(changes.notes.iter().map(note))
        })
    }
}
