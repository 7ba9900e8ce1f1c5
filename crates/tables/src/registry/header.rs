//! Which column each name of a header, or each key of a YAML control, stands for.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
    sync::LazyLock,
};

use tickmark_evidence::Invalid;

use super::{
    columns::{Column, listed, squeezed},
    report::Report,
};
use crate::shown;

/// Who does the work is the owner only where no column names one. "Process Owner" and "Reviewer" never are.
const PERFORMERS: &str = "controlperformeremail controlperformer controloperator performeremail performer performedby \
                          responsibleperson personresponsible responsibleparty responsible assignedto assignee";
/// Beside the owner's name, such a column is the owner's.
const ADDRESSES: [&str; 4] = ["email", "emailaddress", "mail", "emailid"];
/// In brackets, these make a column another's: "Frequency (testing)".
const OTHERS: [&str; 7] = ["test", "process", "risk", "review", "attest", "audit", "backup"];
/// Words that must not be passed over as unknown in a file that was written for Tickmark.
const SYNONYMS: [(Column, &str); 6] = [
    (Column::Requires, "requirement requirements requiredsources requiredchecks"),
    (Column::FollowUpDays, "followup"),
    (Column::ExemptDates, "exempt exemptions exemptdays holidays"),
    (Column::FollowUpWarnings, "followupwarn"),
    (Column::KeepRowValues, "keeprows rowvalues"),
    (Column::ProductionEnvironments, "productiontargets productiontarget prodtargets"),
];

/// For each name, the columns that it may be, each with its rank among that column's names.
static RANKS: LazyLock<HashMap<&str, Vec<(Column, usize)>>> = LazyLock::new(|| {
    let mut ranks = HashMap::<_, Vec<_>>::new();
    for column in Column::all() {
        column.names().enumerate().for_each(|(rank, name)| ranks.entry(name).or_default().push((column, rank)));
    }
    ranks
});

fn readings(name: &str) -> &'static [(Column, usize)] {
    // "Risk #" is not "Risk".
    let find = |name: &str| RANKS.get(squeezed(&name.replace(['#', '№'], "no")).as_str());
    let before_remark = || {
        let (name, remark) = name.split_once(['(', '[', '\n'])?;
        let remark = squeezed(remark);
        let is_plain = |all: &&Vec<(Column, usize)>| all.iter().all(|(it, _)| it.is_basic() || it.is_attribute());
        find(name).filter(is_plain).filter(|_| !OTHERS.iter().any(|word| remark.contains(word)))
    };
    let own = || Column::named(name).and_then(|_| RANKS.get(squeezed(name).as_str()));
    find(name).or_else(before_remark).or_else(own).map_or(&[], Vec::as_slice)
}

/// The user's word on names: `owner=Accountable`, in either order. `owner=` has the usual column ignored.
#[derive(Default)]
pub struct Map(Vec<(String, String)>);

impl Map {
    pub fn new(pairs: &[String]) -> Result<Self, Invalid> {
        let read = |pair: &String| {
            let sides = [pair.split_once('='), pair.rsplit_once('=').map(|(name, column)| (column, name))];
            let found = sides.into_iter().flatten().find(|(column, _)| target(column).is_some());
            found.map(|(column, name)| (column.trim().to_owned(), name.trim().to_owned())).ok_or_else(|| {
                let all = listed(Column::all());
                Invalid(format!(
                    "--map {} names no column; write it like owner=Accountable, with one of {all}",
                    shown(pair)
                ))
            })
        };
        pairs.iter().map(read).collect::<Result<_, _>>().map(Self)
    }

    /// Each column with the index of its name, if that is among `names`, and with the name as it was given.
    fn among<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = (Column, Option<usize>, &'a str)> {
        let position = |wanted: &str| {
            let exact = names.iter().position(|name| name.trim().eq_ignore_ascii_case(wanted));
            let alike = || names.iter().position(|name| squeezed(name) == squeezed(wanted));
            exact.or_else(|| alike().filter(|_| !squeezed(wanted).is_empty()))
        };
        self.0.iter().filter_map(move |(column, name)| match (position(name), target(name).zip(position(column))) {
            // In `Description=title` both sides are columns, and the file tells which is meant.
            (None, Some((meant, at))) => Some((meant, Some(at), column.as_str())),
            (at, _) => Some((target(column)?, at, name.as_str())),
        })
    }

    /// The columns that these names may be.
    pub fn known(&self, names: &[&str]) -> BTreeSet<Column> {
        let usual = names.iter().filter_map(|name| Some(readings(name).first()?.0));
        usual.chain(self.among(names).filter_map(|(column, at, _)| at.map(|_| column))).collect()
    }
}

fn target(name: &str) -> Option<Column> {
    Column::named(name).or(match squeezed(name).as_str() {
        "id" => Some(Column::ControlId),
        "cde" => Some(Column::CdeId),
        "risk" => Some(Column::Risks),
        "assertion" => Some(Column::Assertions),
        _ => None,
    })
}

pub struct Header {
    /// Columns with the index of their name. Only the owner may have several, the surest first.
    pub columns: Vec<(Column, usize)>,
    /// The indexes of the other names.
    pub unknown: Vec<usize>,
    /// Whether it has every basic column under its own name.
    pub is_ours: bool,
    /// Required columns that it lacks, and of which nothing has been reported.
    pub missing: Vec<Column>,
}

/// Reports repeated and misspelt names. `as_ids` says how much the values under a name look like ids, from 0 to 2.
pub fn resolve(names: &[&str], map: &Map, as_ids: impl Fn(usize) -> u8, place: &str, report: &mut Report) -> Header {
    let own: Vec<_> = names.iter().map(|name| Column::named(name)).collect();
    let is_ours = Column::all().filter(|it| it.is_basic()).all(|it| own.contains(&Some(it)));
    let read: Vec<_> = names.iter().map(|name| readings(name)).collect();
    let (mut columns, mut mapped) = (Vec::new(), Vec::new());
    for (column, at, name) in map.among(names) {
        mapped.push(column);
        match at {
            Some(at) => columns.push((column, at)),
            None if name.is_empty() => {}
            None => report.error(format!("{place}: --map names {}, which is not there; copy the name", shown(name))),
        }
    }
    for column in Column::all().filter(|it| !mapped.contains(it)) {
        let free = (0..names.len()).filter(|at| columns.iter().all(|(_, taken)| taken != at));
        let rank = |at: usize| read[at].iter().find(|(it, _)| *it == column).map(|(_, rank)| (*rank, at));
        let mut found: Vec<_> = free.clone().filter_map(rank).collect();
        found.sort_unstable();
        if is_ours && column.is_basic() {
            found.retain(|(_, at)| own[*at] == Some(column));
        } else if column == Column::ControlId {
            // "No." may count the rows, and "Control" may describe them.
            let is_sure = |at: usize| squeezed(names[at]).contains("control") && read[at].len() == 1;
            found.sort_by_key(|(_, at)| Reverse(if is_sure(*at) { 3 } else { as_ids(*at) }));
            found.retain(|(_, at)| read[*at].len() == 1 || as_ids(*at) > 0);
        } else if column == Column::Owner {
            if found.is_empty() {
                let rank = |at: usize| Some((PERFORMERS.split(' ').position(|it| it == squeezed(names[at]))?, at));
                found.extend(free.filter_map(rank));
                found.sort_unstable();
            }
            let is_address = |at: &usize| names.get(*at).is_some_and(|it| ADDRESSES.contains(&squeezed(it).as_str()));
            let beside: Vec<_> = found.iter().map(|(_, at)| at + 1).filter(is_address).collect();
            found.extend(beside.into_iter().map(|at| (usize::MAX, at)));
        }
        let Some(&(best, first)) = found.first() else { continue };
        let is_twin = |(rank, at): &&(usize, usize)| *rank == best && squeezed(names[*at]) == squeezed(names[first]);
        let twins = found.iter().filter(is_twin).count();
        if twins > 1 && !column.is_attribute() {
            report.error(format!("{place}: {column} is there {twins} times; keep one"));
        }
        found.truncate(if column == Column::Owner { found.len() } else { twins });
        columns.extend(found.into_iter().map(|(_, at)| (column, at)));
    }
    let present: Vec<_> = columns.iter().map(|(column, _)| *column).collect();
    let has = |it: &Column| present.contains(it) || *it == Column::Title && present.contains(&Column::Description);
    let mut missing: Vec<_> = Column::REQUIRED.into_iter().filter(|it| !has(it)).collect();
    let mut unknown = Vec::new();
    for at in (0..names.len()).filter(|at| columns.iter().all(|(_, taken)| taken != at)) {
        let meant = near_miss(names[at], &present, &missing, is_ours);
        match meant.filter(|it| read[at].is_empty() && !mapped.contains(it)) {
            Some(meant) => {
                missing.retain(|column| *column != meant);
                report.error(format!(
                    "{place}: {} is not a column, but is close to {meant}; name it so or give --map {}, \
                     or give it a clearly different name to have it ignored",
                    shown(names[at]),
                    shown(&format!("{meant}={}", names[at]))
                ));
            }
            None => unknown.push(at),
        }
    }
    Header { columns, unknown, is_ours, missing }
}

/// A company's matrix has many columns of its own, and its "Batch" is no slip for `match`.
fn near_miss(name: &str, present: &[Column], missing: &[Column], is_ours: bool) -> Option<Column> {
    let name = squeezed(name);
    let close = Column::all().filter(|it| !it.is_attribute()).filter_map(|column| {
        let known = squeezed(&column.to_string());
        let slips = strsim::osa_distance(&name, &known);
        let is_synonym = SYNONYMS.iter().any(|(it, words)| *it == column && words.split(' ').any(|it| it == name));
        // "Owner's title" beside "Owner" is another column; "Grace (hours)" with no "Grace" is that column.
        let stands_in = !present.contains(&column) && (name.starts_with(&known) || is_synonym);
        let is_long = known.len() >= 8;
        let is_close = slips <= if is_long { 2 } else { 1 } || stands_in;
        let is_telling = !present.contains(&column) && !is_synonym && (is_long || column == Column::Grace && stands_in);
        (is_close && (is_ours || is_telling || missing.contains(&column))).then_some((slips, column))
    });
    close.min().map(|(_, column)| column)
}
