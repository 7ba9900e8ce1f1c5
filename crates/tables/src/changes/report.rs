//! What was found in a batch, and the three verdicts on each of its tables.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tickmark_evidence::record::CheckResult;

use super::{Cell, Change, Op};

/// All are counted; this many are listed, breaks first.
const MAX_LISTED: usize = 10_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The before-image differs from the last recorded state.
    Changed,
    /// The row is updated or deleted, though the trail had removed it.
    Appeared,
    /// The key is taken anew, though the trail had not freed it.
    Vanished,
    RepeatDiffers,
    /// It stands before a change with a lower `seq`.
    OutOfOrder,
    /// A later change of its table was sealed first.
    Late,
}

impl Kind {
    pub fn is_break(self) -> bool {
        self <= Self::Vanished
    }

    /// The check that it fails.
    pub fn rule_id(self) -> &'static str {
        match self {
            Self::Changed | Self::Appeared | Self::Vanished => "change_chain",
            Self::RepeatDiffers => "change_repeats",
            Self::OutOfOrder | Self::Late => "change_order",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub seq: String,
    pub table: String,
    pub kind: Kind,
    pub key: Vec<Cell>,
    /// With the two values, only for [`Kind::Changed`].
    pub column: Option<String>,
    pub last_recorded: Cell,
    pub before_image: Cell,
}

impl Finding {
    pub fn new(kind: Kind, table: &str, seq: &str, key: &[Cell]) -> Self {
        let (last_recorded, before_image) = Default::default();
        Self { seq: seq.into(), table: table.into(), kind, key: key.into(), column: None, last_recorded, before_image }
    }

    pub fn of(kind: Kind, change: &Change) -> Self {
        Self::new(kind, &change.table, &change.seq, &change.key)
    }
}

/// One table's counts.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub key: Vec<String>,
    pub first_seq: Option<String>,
    pub last_seq: Option<String>,
    pub changes: u64,
    pub out_of_order: u64,
    pub late: u64,
    pub repeats: u64,
    pub repeats_that_differ: u64,
    pub breaks: u64,
    /// Before-images that were held against a recorded state.
    pub compared: u64,
    /// Before-images of rows that the trail had not seen.
    pub first_seen: u64,
    pub without_before_image: u64,
    pub without_update: u64,
    pub key_only_deletes: u64,
    /// Values that are masked on one side only.
    pub not_comparable: u64,
    /// Contradictions that a full load, or a gap in the export, may account for.
    pub unexplained: u64,
}

impl Tally {
    pub(super) fn count(&mut self, change: &Change, repeats: u64) {
        self.first_seq.get_or_insert_with(|| change.seq.clone());
        self.last_seq = Some(change.seq.clone());
        self.repeats += repeats;
        *if change.op == Op::Before { &mut self.without_update } else { &mut self.changes } += 1;
        self.without_before_image += u64::from(change.lacks_before());
        let is_bare = change.before.as_ref().is_some_and(|it| it.len() <= change.key.len());
        self.key_only_deletes += u64::from(change.op == Op::Delete && is_bare);
    }
}

#[derive(Debug, Clone, Default)]
pub struct Report {
    /// False for a target table without one, whose changes are put in the order of their times.
    pub has_seq: bool,
    pub tables: BTreeMap<String, Tally>,
    /// Why some earlier batch could not be read.
    pub doubt: Option<String>,
    /// For a table, another name under which it may have changes that it was not held against.
    pub(super) other_names: BTreeMap<String, String>,
    listed: BTreeSet<(bool, Finding)>,
    pub unlisted: u64,
}

#[derive(Debug, Serialize)]
pub struct Verdict {
    pub table: String,
    pub rule_id: &'static str,
    pub name: &'static str,
    pub result: CheckResult,
    pub found: u64,
    /// Why it could not be checked, or not all of it. It holds no value of a row.
    pub doubt: Option<String>,
}

impl Report {
    pub(super) fn new(has_seq: bool) -> Self {
        Self { has_seq, ..Self::default() }
    }

    pub(super) fn tally(&mut self, table: &str) -> &mut Tally {
        self.tables.entry(table.into()).or_default()
    }

    pub(super) fn add(&mut self, finding: Finding) {
        let tally = self.tally(&finding.table);
        *match finding.kind {
            Kind::Changed | Kind::Appeared | Kind::Vanished => &mut tally.breaks,
            Kind::RepeatDiffers => &mut tally.repeats_that_differ,
            Kind::OutOfOrder => &mut tally.out_of_order,
            Kind::Late => &mut tally.late,
        } += 1;
        self.listed.insert((!finding.kind.is_break(), finding));
        if self.listed.len() > MAX_LISTED {
            self.listed.pop_last();
            self.unlisted += 1;
        }
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.listed.iter().map(|(_, finding)| finding)
    }

    pub fn verdicts(&self) -> Vec<Verdict> {
        let of_table = |(table, it): (&String, &Tally)| {
            let split = self.other_names.get(table).map(|other| {
                format!("the trail also has {other}, which may be the same table; keep to one name for a table")
            });
            let unread = self.doubt.as_ref().map(|why| format!("an earlier batch could not be read: {why}"));
            let unread = unread.or(split.clone());
            let no_seq = (!self.has_seq).then(|| "the export has no change_seq".to_owned()).or(unread.clone());
            let gaps = [
                (it.without_before_image, "updates without a before-image"),
                (it.without_update, "before-images without their update"),
                (it.not_comparable, "values that are masked in one batch and clear in another"),
                (it.unexplained, "rows that were loaded, inserted or changed against their last recorded state"),
                (if it.compared == 0 { it.first_seen } else { 0 }, "before-images, all of rows with no recorded state"),
            ];
            let gap = split.or(gaps.iter().find(|(n, _)| *n > 0).map(|(n, what)| format!("{what}: {n}"))).or(unread);
            [
                ("change_order", "Changes are in the order of change_seq", it.out_of_order + it.late, no_seq.clone()),
                ("change_repeats", "No change is repeated with other content", it.repeats_that_differ, no_seq.clone()),
                ("change_chain", "Each before-image is the row's last recorded state", it.breaks, gap),
            ]
            .map(|(rule_id, name, found, doubt)| {
                let result = match (found, &doubt) {
                    (1.., _) => CheckResult::Fail,
                    (0, Some(_)) => CheckResult::Exception,
                    (0, None) => CheckResult::Pass,
                };
                Verdict { table: table.clone(), rule_id, name, result, found, doubt }
            })
        };
        self.tables.iter().flat_map(of_table).collect()
    }
}
