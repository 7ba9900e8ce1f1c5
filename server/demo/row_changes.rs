//! A small trail of row changes, in three batches. One bonus is raised tenfold outside it.

use std::io::Write;

use anyhow::Result;
use jiff::{ToSpan, tz::TimeZone};
use tickmark_emitter::{EmitOptions, Emitter, Registry, SealedRun, Submission};
use tickmark_evidence::{Digest, Time, period::FiscalCalendar};
use tickmark_tables::changes::{
    MaskKey, SOURCE,
    sent::{Sending, split},
};

use super::company::Calendar;

const HEADER: &str = "header__change_seq,header__change_oper,header__transaction_id,header__timestamp,\
                      changed_by,bonus_id,driver_name,amount,currency,status";

/// Each batch with its day of the audited quarter. A row is its change's number, its transaction's, and its cells.
type Batch = (i64, &'static [(u8, u8, &'static str, &'static str)]);

const BATCHES: [Batch; 3] = [
    (
        12,
        &[
            (1, 1, "I", "app_bonuses,B-1001,Driver 7,38.00,BRL,proposed"),
            (2, 1, "I", "app_bonuses,B-1002,Driver 12,55.50,PLN,proposed"),
            (3, 1, "I", "app_bonuses,B-1003,Driver 31,20.00,PLN,proposed"),
            (5, 2, "B", "app_review,B-1001,Driver 7,38.00,BRL,proposed"),
            (5, 2, "U", "app_review,B-1001,Driver 7,38.00,BRL,approved"),
        ],
    ),
    (
        33,
        &[
            (7, 3, "B", "app_review,B-1002,Driver 12,55.50,PLN,proposed"),
            (7, 3, "U", "app_review,B-1002,Driver 12,45.50,PLN,approved"),
            (8, 4, "D", ",B-1003,,,,"),
            (9, 5, "I", "app_bonuses,B-1004,Driver 44,61.25,BRL,proposed"),
        ],
    ),
    (
        54,
        &[
            (11, 6, "B", "app_payouts,B-1001,Driver 7,380.00,BRL,approved"),
            (11, 6, "U", "app_payouts,B-1001,Driver 7,380.00,BRL,paid"),
            (13, 6, "B", "app_payouts,B-1002,Driver 12,45.50,PLN,approved"),
            (13, 6, "U", "app_payouts,B-1002,Driver 12,45.50,PLN,paid"),
        ],
    ),
];

/// Seals the batches up to `until` that `sealed` lacks.
pub fn seal(
    emitter: &Emitter,
    registry: &Registry,
    calendar: &Calendar,
    until: Time,
    sealed: &mut Vec<SealedRun>,
) -> Result<()> {
    for (day, rows) in BATCHES.iter().skip(sealed.len()) {
        let day = calendar.audited.days(FiscalCalendar::default()).0.checked_add(day.days())?;
        if until < TimeZone::UTC.to_timestamp(day.at(9, 30, 0, 0))?.into() {
            break;
        }
        let mut export = tempfile::NamedTempFile::new()?;
        writeln!(export, "{HEADER}")?;
        for (number, transaction, operation, cells) in *rows {
            let time = day.at(9, *transaction as i8, 0, 0);
            let stamp = time.strftime("%Y%m%d%H%M%S");
            writeln!(export, "{stamp}00{number:019},{operation},{transaction:08X},{time},{cells}")?;
        }
        let sending = Sending {
            control: None,
            source: SOURCE,
            table: Some("PAY.DRIVER_BONUSES"),
            // The drivers are fictional, so this key need be no secret.
            mask_key: &|control| MaskKey::new(Digest::of(control.as_str())).map(Some),
        };
        let options = EmitOptions { environment: Some("production".into()), ..EmitOptions::default() };
        let submission = Submission { output: None, options: &options, attached: &[], sent_by: None };
        for part in split(export.path(), &registry.claims(until), &sending)?.0 {
            sealed.extend(emitter.seal_changes(part, &submission, registry, false)?.runs);
        }
    }
    Ok(())
}
