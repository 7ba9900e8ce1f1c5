//! What a file leaves unsaid. It comes from the flags and from what is registered, so that importing a matrix again
//! changes only what changed in it.

use std::collections::BTreeSet;

use jiff::civil::Date;
use tickmark_evidence::{
    ControlId, Invalid,
    definition::{Definition, Frequency, zone_named},
    words::count,
};

use super::{Company, Options, about, columns::Column, entry::Entry, report::Report, values};
use crate::shown;

pub struct Unsaid<'a> {
    pub company: &'a Company,
    time_zone: Option<String>,
    pub first_day: Option<Date>,
    /// The zone of all registered controls, if they have but one.
    usual_zone: Option<&'a String>,
    /// Registered controls whose row has no first day.
    pub undated: BTreeSet<ControlId>,
    /// How many controls lacked a zone, took the usual one, lacked a first day, or start now.
    zoneless: u64,
    zoned_as_usual: u64,
    dayless: u64,
    starting: u64,
}

impl<'a> Unsaid<'a> {
    pub fn new(options: &Options, company: &'a Company) -> Result<Self, Invalid> {
        fn flag<T>(name: &str, text: Option<&str>, read: fn(&str) -> Result<T, String>) -> Result<Option<T>, Invalid> {
            text.map(|text| read(text).map_err(|fault| Invalid(format!("{name} {} {fault}", shown(text))))).transpose()
        }
        let month = company.quarter_start_month;
        if !(1..=12).contains(&month) {
            return Err(Invalid(format!("a quarter cannot start in month {month}; use 1 to 12")));
        }
        let theirs = company.registered.values().filter(|it| !it.control_id.is_built_in());
        let zones: BTreeSet<_> = theirs.map(|it| &it.time_zone).collect();
        Ok(Self {
            company,
            time_zone: flag("--time-zone", options.time_zone.as_deref(), values::time_zone)?,
            first_day: flag("--effective-from", options.effective_from.as_deref(), values::date)?.map(|it| it.date),
            usual_zone: zones.first().copied().filter(|_| zones.len() == 1),
            undated: BTreeSet::new(),
            zoneless: 0,
            zoned_as_usual: 0,
            dayless: 0,
            starting: 0,
        })
    }

    pub fn today(&self, zone: &str) -> Option<Date> {
        Some(self.company.now?.date_in(&zone_named(zone).ok()?))
    }

    pub fn time_zone(&mut self, before: Option<&Definition>) -> Option<String> {
        let stated = self.time_zone.as_ref().or(before.map(|it| &it.time_zone));
        let counter = if self.usual_zone.is_some() { &mut self.zoned_as_usual } else { &mut self.zoneless };
        *counter += u64::from(stated.is_none());
        stated.or(self.usual_zone).cloned()
    }

    pub fn effective_from(
        &mut self,
        id: &ControlId,
        before: Option<&Definition>,
        frequency: Frequency,
        zone: &str,
    ) -> Option<Date> {
        let today = self.today(zone);
        if let Some(before) = before {
            self.undated.insert(id.clone());
            // A day that has not come yet can still be put right.
            return self.first_day.filter(|_| Some(before.effective_from) > today).or(Some(before.effective_from));
        }
        if self.first_day.is_some() {
            return self.first_day;
        }
        *(if today.is_some() { &mut self.starting } else { &mut self.dayless }) += 1;
        // Or the hours that have passed today would be missed.
        if matches!(frequency, Frequency::Minutes(_)) { today?.tomorrow().ok() } else { today }
    }

    /// It ends today, or on the eve of a first day that is still to come.
    pub fn retired(&self, before: &Definition) -> Definition {
        let last = self.today(&before.time_zone).max(self.first_day.and_then(|day| day.yesterday().ok()));
        let last = last.max(Some(before.effective_from));
        Definition { effective_to: before.effective_to.into_iter().chain(last).min(), ..before.clone() }
    }

    /// `None` for a control that has a fault, or that ended before it was ever registered.
    pub fn complete(&mut self, entry: &Entry, report: &mut Report) -> Option<Definition> {
        let company = self.company;
        let before = entry.control_id().and_then(|id| company.registered.get(&id));
        let (is_retired, id) = (about::is_retired(entry), shown(entry.text(Column::ControlId).unwrap_or_default()));
        if is_retired == Some(true) && entry.value(Column::EffectiveTo).is_none() {
            if before.is_none() {
                report.pass_over(format!("{}, a retired control: {id}", entry.place));
            }
            return before.map(|it| self.retired(it));
        }
        let mut new = entry.definition(before, self, report)?;
        if let Some(before) = before.filter(|_| !entry.is_whole) {
            let lacks = |column| !entry.fields.contains_key(&column);
            keep(&mut new, before, lacks);
            if lacks(Column::EffectiveTo) && is_retired != Some(false) {
                new.effective_to = before.effective_to;
                if let Some(last) = new.effective_to.filter(|last| Some(*last) < self.today(&new.time_zone)) {
                    let place = &entry.place;
                    report.warn(format!("{place}: {id} ended on {last}; to revive it, add an empty effective_to"));
                }
            }
        }
        match new.effective_to.filter(|last| *last < new.effective_from) {
            Some(last) if before.is_none() => {
                report.pass_over(format!("{}, a control that ended on {last}: {id}", entry.place));
                None
            }
            Some(last) => Some(Definition { effective_from: last, ..new }),
            None => Some(new),
        }
    }

    /// One line for all the rows that lack a thing.
    pub fn tell(&self, report: &mut Report) {
        let of = |n| count(n, "control");
        if self.zoneless > 0 {
            let advice = "give --time-zone, such as America/New_York, or add a time_zone column";
            report.error(format!("there is no time zone for {}; {advice}", of(self.zoneless)));
        }
        if self.dayless > 0 {
            report.error(format!("there is no first day for {}; add effective_from", of(self.dayless)));
        }
        if let Some(zone) = self.usual_zone.filter(|_| self.zoned_as_usual > 0) {
            let controls = of(self.zoned_as_usual);
            report.warn(format!("the zone of {controls} is {zone}, as for all others; --time-zone gives another"));
        }
        if self.starting > 0 {
            let controls = of(self.starting);
            report.warn(format!("there is no first day for {controls}, so it is now; --effective-from gives another"));
        }
        if let Some(remark) = self.time_zone.as_deref().and_then(values::surprise_in_zone) {
            report.warn(format!("--time-zone {remark}"));
        }
    }
}

/// The settings for which the file has no column stay as they are.
fn keep(new: &mut Definition, before: &Definition, lacks: impl Fn(Column) -> bool) {
    macro_rules! keep {
        ($($column:ident: $member:ident),*) => {$(
            if lacks(Column::$column) {
                new.$member.clone_from(&before.$member);
            }
        )*};
    }
    keep!(CdeId: cde_id, Regulations: regulations, Match: match_rules, Requires: requires, ExemptDates: exempt_dates);
    keep!(FollowUpDays: follow_up_days, FollowUpWarnings: follow_up_warnings, KeepRowValues: keep_row_values);
    keep!(ProductionEnvironments: production_environments, ChangeKey: row_changes);
    // A grace or an offset was chosen for one frequency, and a due day's grace was not chosen at all.
    if new.frequency == before.frequency {
        keep!(Offset: offset_minutes);
        if before.due_business_days.is_none() {
            keep!(Grace: grace_seconds);
        }
    }
}
