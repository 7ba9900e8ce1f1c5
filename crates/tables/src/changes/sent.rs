//! One control's rows of an export, masked, on their way to the emitter: gzipped JSON Lines under a heading.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    fs::File,
    io::{BufWriter, Read, Seek, Write},
    path::Path,
};

use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tickmark_evidence::{
    ControlId, Invalid,
    definition::{RowChanges, glob_matches},
};

use super::{
    Batch, Cell, Change, Claim, Export, MaskKey, Op, Sorting,
    change::{SEQ_DIGITS, gzipped_lines},
    from_json,
    mask::MASK_BYTES,
    settings::{Clearance, key_of},
    times::TIME_FORMAT,
    to_json,
};
use crate::{rows::no_room, shown};

const START: &[u8] = br#"{"tickmark_changes":"#;

#[derive(Debug, Serialize, Deserialize)]
pub struct Heading {
    tickmark_changes: u8,
    pub control_id: ControlId,
    /// See [`MaskKey::id`].
    pub mask_key: Option<String>,
    has_seq: bool,
    /// The table of a file that holds one, so that an empty batch has one too.
    table: Option<String>,
}

pub fn is_sent(bytes: &[u8]) -> bool {
    let mut start = [0; START.len()];
    MultiGzDecoder::new(bytes).read_exact(&mut start).is_ok() && start == START
}

/// What the sender says of an export.
pub struct Sending<'a> {
    pub control: Option<&'a ControlId>,
    pub source: &'a str,
    pub table: Option<&'a str>,
    /// `None` where nothing can be masked.
    pub mask_key: &'a dyn Fn(&ControlId) -> Result<Option<MaskKey>, Invalid>,
}

struct Writer<'a> {
    claim: &'a Claim,
    clearance: Clearance<'a>,
    mask: Option<MaskKey>,
    keys: BTreeMap<String, Vec<String>>,
    out: BufWriter<GzEncoder<File>>,
}

fn not_clear(control: &ControlId, column: &str) -> String {
    format!(
        "{control} does not keep {column} in the clear, and nothing sealed can be erased; send the export with \
         `tickmark emit --server`, which masks it first, or change the control in the registry"
    )
}

impl<'a> Writer<'a> {
    fn new(claim: &'a Claim, sending: &Sending, has_seq: bool, table: Option<String>) -> Result<Self, Invalid> {
        let clearance = Clearance::new(&claim.settings);
        let mask = if clearance.is_total() { None } else { (sending.mask_key)(&claim.control_id)? };
        let (control_id, mask_key) = (claim.control_id.clone(), mask.as_ref().map(MaskKey::id));
        let heading = Heading { tickmark_changes: 1, control_id, mask_key, has_seq, table };
        let mut out = BufWriter::new(GzEncoder::new(tempfile::tempfile().map_err(no_room)?, Compression::fast()));
        writeln!(out, "{}", to_json(&heading)).map_err(no_room)?;
        Ok(Self { claim, clearance, mask, keys: BTreeMap::new(), out })
    }

    fn write(&mut self, mut change: Change) -> Result<(), Invalid> {
        let key = self.keys.entry(change.table.clone()).or_insert_with(|| key_of(&self.claim.settings, &change.table));
        change.keys(key)?;
        change.trim_delete(key);
        // Without a key the values stay as they are, and the emitter refuses them.
        if let Some(mask) = &self.mask {
            for (column, cell) in [&mut change.before, &mut change.after].into_iter().flatten().flatten() {
                if !self.clearance.allows(&change.table, column) {
                    *cell = mask.mask(column, cell);
                }
            }
            if change.user != Cell::Null && !self.clearance.allows_user() {
                change.user = mask.mask("", &change.user);
            }
        }
        writeln!(self.out, "{}", to_json(&change)).map_err(no_room)
    }

    fn finish(self) -> std::io::Result<File> {
        let mut file = self.out.into_inner().map_err(|it| it.into_error())?.finish()?;
        file.rewind().map(|()| file)
    }
}

/// A temporary file for each control that the export concerns, and warnings. The whole export has been read by then.
pub fn split(path: &Path, claims: &[Claim], sending: &Sending) -> Result<(Vec<File>, BTreeSet<String>), Invalid> {
    let mut by_headers = BTreeMap::<_, Vec<_>>::new();
    for claim in claims.iter().filter(|it| sending.control.map_or(!it.has_ended, |id| *id == it.control_id)) {
        by_headers.entry(&claim.settings.headers).or_default().push(claim);
    }
    let (mut files, mut warnings, mut first_fault) = (Vec::new(), BTreeSet::new(), None);
    let (mut seen, mut taken, mut meanings) = (BTreeSet::new(), BTreeSet::new(), BTreeMap::<_, BTreeSet<_>>::new());
    for (headers, claims) in by_headers {
        let mut export = match Export::open(path, headers).and_then(|export| named(export, sending.table)) {
            Ok(export) => export,
            Err(fault) => {
                first_fault.get_or_insert(fault);
                continue;
            }
        };
        let (has_seq, is_audit) = (export.has_seq(), export.is_audit_table());
        let takers = |table: &str| {
            let is_forced = |claim: &Claim| sending.control.is_some() && (!is_audit || claim.rules.is_empty());
            Vec::from_iter(
                (0..claims.len()).filter(|at| is_forced(claims[*at]) || claims[*at].matches(sending.source, table)),
            )
        };
        let (mut writers, mut routes) = (BTreeMap::new(), BTreeMap::new());
        if let Some(table) = export.name.clone() {
            for at in routes.entry(table.clone()).or_insert(takers(&table)).iter() {
                writers.insert(*at, Writer::new(claims[*at], sending, has_seq, Some(table.clone()))?);
            }
        }
        if is_audit || !writers.is_empty() {
            warnings.extend(export.each(|change| {
                for at in routes.entry(change.table.clone()).or_insert_with(|| takers(&change.table)).iter() {
                    let writer = match writers.entry(*at) {
                        Entry::Occupied(it) => it.into_mut(),
                        Entry::Vacant(it) => it.insert(Writer::new(claims[*at], sending, has_seq, None)?),
                    };
                    writer.write(change.clone())?;
                }
                Ok(())
            })?);
        }
        taken.extend(routes.iter().filter(|(_, takers)| !takers.is_empty()).map(|(table, _)| table.clone()));
        for (table, takers) in routes.iter().filter(|_| sending.control.is_none()) {
            // All of a file that is no Audit Table is of one table, whatever each control calls it.
            let meant = meanings.entry(is_audit.then(|| table.clone())).or_default();
            meant.extend(takers.iter().flat_map(|at| claims[*at].full_names(table)));
        }
        seen.extend(routes.into_keys());
        files.extend(writers.into_values().map(Writer::finish).collect::<Result<Vec<_>, _>>().map_err(no_room)?);
    }
    meanings.iter().try_for_each(|(table, names)| refuse_rivals(table.is_some(), names))?;
    let left = seen.difference(&taken).map(|table| shown(table)).collect::<Vec<_>>().join(", ");
    let advice = "register a control with change_key, clear_columns and a match rule such as dataset=TABLE";
    if files.is_empty() {
        return Err(match (first_fault, sending.control) {
            _ if !left.is_empty() => Invalid(format!("no control takes the row changes of {left}; {advice}")),
            (Some(fault), _) => fault,
            (None, Some(id)) if claims.iter().all(|it| it.control_id != *id) => {
                Invalid(format!("{id} takes no row changes, or not from you; give it change_key and clear_columns"))
            }
            _ if claims.iter().all(|it| it.has_ended) => Invalid(format!("no control takes row changes; {advice}")),
            _ => {
                Invalid("it holds no change; to seal that, name the table with --dataset and the time with --at".into())
            }
        });
    }
    warnings.extend(
        (!left.is_empty()).then(|| format!("the changes of {left} are NOT sealed, as no control takes them; {advice}")),
    );
    Ok((files, warnings))
}

/// Or one table's rows would be sealed for good under another's control, and shown to its readers.
fn refuse_rivals(is_audit: bool, names: &BTreeSet<String>) -> Result<(), Invalid> {
    let covers = |glob: &str, name: &str| glob_matches(glob, name) || glob_matches(&format!("*.{glob}"), name);
    let mut pairs = names.iter().flat_map(|one| names.iter().map(move |other| (one, other)));
    let Some((one, other)) = pairs.find(|(one, other)| !covers(one, other) && !covers(other, one)) else {
        return Ok(());
    };
    let advice =
        if is_audit { "export its schema_name, or give --control" } else { "say which with --dataset or --control" };
    Err(Invalid(format!("it could be the export of {} and of {}; {advice}", shown(one), shown(other))))
}

fn named(mut export: Export, table: Option<&str>) -> Result<Export, Invalid> {
    let own = export.name.take().filter(|_| !export.is_audit_table());
    export.name = table.map(str::to_ascii_uppercase).or(own);
    if export.name.is_none() && !export.is_audit_table() {
        return Err(Invalid("its name does not say which table it is of; name the table with --dataset".into()));
    }
    Ok(export)
}

fn is_digest(text: &str) -> bool {
    text.len() == 2 * MASK_BYTES && text.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
}

/// Reads what was sent, believing none of it. `settings_of` refuses a control that the sender may not use.
pub fn read<'a, E: From<Invalid>>(
    from: impl Read,
    settings_of: impl FnOnce(&ControlId) -> Result<&'a RowChanges, E>,
) -> Result<(Heading, Batch), E> {
    let mut lines = gzipped_lines(from);
    let heading: Heading = from_json(&lines.next().transpose()?.unwrap_or_default())?;
    if heading.tickmark_changes != 1 || heading.mask_key.as_ref().is_some_and(|id| !is_digest(id)) {
        return Err(
            Invalid("the batch is of another release; use the same one for the sender and the server".into()).into()
        );
    }
    let settings = settings_of(&heading.control_id)?;
    let (mut sorting, mut clearance) = (Sorting::new(settings, heading.has_seq), Clearance::new(settings));
    if let Some(table) = &heading.table {
        sorting.add_table(table)?;
    }
    let mut last_time = String::new();
    for line in lines {
        let change: Change = from_json(&line?)?;
        if change.time != last_time || last_time.is_empty() {
            let time = change.time.parse::<Timestamp>().ok().map(|at| at.strftime(TIME_FORMAT).to_string());
            last_time = time.filter(|it| *it == change.time).ok_or_else(|| change.fault("its time is malformed"))?;
        }
        admit(&change, &heading, &mut clearance).map_err(|cause| change.fault(cause))?;
        sorting.push(change)?;
    }
    Ok((heading, sorting.finish()?))
}

fn admit(change: &Change, heading: &Heading, clearance: &mut Clearance) -> Result<(), String> {
    let has_images = match (change.op, change.before.is_some(), change.after.is_some()) {
        (Op::Truncate, before, after) => !before && !after,
        (Op::Insert | Op::Load, before, after) => !before && after,
        (Op::Update, _, after) => after,
        (Op::Delete | Op::Before, before, after) => before && !after,
    };
    if !has_images || change.seq.len() != SEQ_DIGITS || !change.seq.bytes().all(|it| it.is_ascii_digit()) {
        return Err("the change is malformed; emit the export again".into());
    }
    let is_masked =
        |cell: &Cell| matches!(cell, Cell::Masked { masked } if is_digest(masked) && heading.mask_key.is_some());
    for (column, cell) in [&change.before, &change.after].into_iter().flatten().flatten() {
        if !is_masked(cell) && (cell.is_masked() || !clearance.allows(&change.table, column)) {
            return Err(not_clear(&heading.control_id, &format!("the column {}", shown(column))));
        }
    }
    match &change.user {
        user if *user == Cell::Null || is_masked(user) || !user.is_masked() && clearance.allows_user() => Ok(()),
        _ => Err(not_clear(&heading.control_id, "the user")),
    }
}
