//! Finding the item that one cell names.

use std::{collections::HashMap, str::FromStr};

use jiff::{
    Timestamp,
    civil::{self, Date},
    tz::TimeZone,
};
use tickmark_evidence::{
    Invalid, Time,
    population::{Item, Population},
    time::DAY,
};

use super::{Listed, refusal};
use crate::{
    date,
    grid::{Cell, Kind},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Zone {
    Utc,
    Control,
}

impl FromStr for Zone {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.to_lowercase().as_str() {
            "utc" => Ok(Self::Utc),
            "control" => Ok(Self::Control),
            _ => Err(Invalid(format!("{text:?} is not a list's time zone; use utc or control"))),
        }
    }
}

/// Whether the day comes first, by the list's own dates. The population never decides it: one date that lies outside
/// the period would turn all the others round.
pub fn day_first(cells: &[Listed]) -> Result<bool, Invalid> {
    let dated = cells.iter().filter_map(|(row, cell)| match Moment::parse(&cell.text)? {
        Moment::Civil([one, other], ..) if one != other => Some((*row, *cell, [one, other])),
        _ => None,
    });
    let dated: Vec<_> = dated.collect();
    // A spreadsheet converts the dates that it can read in its own order, and leaves the others as text.
    let is_turnable = |cell: &Cell| match Moment::parse(&cell.text) {
        Some(Moment::Civil([Some(date), _], ..)) => date.day() <= 12,
        _ => false,
    };
    let converted: Vec<_> = cells.iter().filter(|(_, cell)| cell.kind == Kind::DateOrTime).collect();
    let is_left_over = |cell: &Cell| {
        let day = cell.text.trim().split(['/', '.', '-']).take(2).map(|it| it.parse::<u8>().ok());
        cell.kind == Kind::Text
            && matches!(day.collect::<Vec<_>>()[..], [Some(one), Some(other)] if one.max(other) > 12)
    };
    if let Some((row, cell)) = converted.first().filter(|_| converted.iter().all(|(_, cell)| is_turnable(cell)))
        && let Some((text, _)) = cells.iter().find(|(_, cell)| is_left_over(cell))
    {
        let why = format!(
            "became a date in the spreadsheet while row {text} stayed text, so its day and month may be swapped; \
             write them all like 2026-07-31 06:00"
        );
        return Err(refusal(*row, cell, &why));
    }
    let only = |order: usize| dated.iter().find(|(.., dates)| dates[1 - order].is_none());
    match (only(0), only(1), dated.first()) {
        (Some((row, cell, _)), Some((other, ..)), _) => {
            let why =
                format!("has the month first, and row {other} the day first; write them all like 2026-07-31 06:00");
            Err(refusal(*row, cell, &why))
        }
        (None, None, Some((row, cell, _))) => Err(refusal(
            *row,
            cell,
            "can be read with the day first or with the month first, and no other row tells which; \
             write the dates like 2026-07-31 06:00",
        )),
        (_, day_first, _) => Ok(day_first.is_some()),
    }
}

pub enum Moment {
    Exact(Timestamp),
    /// The date with the month first and with the day first, the time of day, and whether it says UTC.
    Civil([Option<Date>; 2], Option<civil::Time>, bool),
}

impl Moment {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ").to_uppercase();
        // Warehouses put a space before the offset.
        if let Ok(exact) = text.replace(" +", "+").replace(" -", "-").parse() {
            return Some(Self::Exact(exact));
        }
        let in_utc = ["UTC", "GMT", "Z"].iter().find_map(|name| text.strip_suffix(name));
        let text = in_utc.unwrap_or(&text).trim_end_matches(" UHR").trim();
        let (day, time) = match text.find(':') {
            Some(colon) => {
                let (day, time) = text.split_at(text[..colon].rfind([' ', 'T'])?);
                (day.trim_end_matches(','), Some(time_of_day(&time[1..])?))
            }
            None => (text, None),
        };
        let dates = dates(day);
        dates.iter().any(Option::is_some).then_some(Self::Civil(dates, time, in_utc.is_some()))
    }
}

/// Whether its date has a year of four digits. `26-09-15` is in 2026 or in 2015.
pub fn has_full_year(text: &str) -> bool {
    let day = text.split(':').next().unwrap_or_default();
    day.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() >= 4)
}

fn time_of_day(text: &str) -> Option<civil::Time> {
    let half = [("AM", 0), ("PM", 12)].iter().find_map(|(name, hours)| Some((text.strip_suffix(name)?.trim(), *hours)));
    let (hour, rest) = half.map_or(text, |(text, _)| text).split_once(':')?;
    let hour = hour.parse::<u8>().ok().filter(|hour| half.is_none() || (1..=12).contains(hour))?;
    let hour = half.map_or(hour, |(_, hours)| hour % 12 + hours);
    let rest = rest.replace(',', ".");
    // The parser would drop an offset without a word.
    rest.bytes().all(|c| c.is_ascii_digit() || b":.".contains(&c)).then(|| format!("{hour:02}:{rest}").parse().ok())?
}

fn dates(text: &str) -> [Option<Date>; 2] {
    let parts: Vec<_> = text.split(['/', '-', '.', ' ']).filter(|part| !part.is_empty()).collect();
    let [first, second, year] = parts[..] else { return [date::parse(text).ok().map(|it| it.date); 2] };
    let year = if first.len() <= 2 && year.len() == 2 { format!("20{year}") } else { year.into() };
    let read = |text: String| date::parse(&text).ok().map(|it| it.date);
    match first.len() <= 2 && year.len() == 4 {
        true if text.contains('.') || second.parse::<u8>().is_err() => [read(format!("{year}-{second}-{first}")); 2],
        true => [read(format!("{year}-{first}-{second}")), read(format!("{year}-{second}-{first}"))],
        false => [read(text.into()); 2],
    }
}

pub struct Finder<'a> {
    population: &'a Population,
    by_id: HashMap<String, &'a str>,
    /// A workbook gives a time at midnight as its day. Only its other cells show that a time was meant.
    has_timed_cells: bool,
}

impl<'a> Finder<'a> {
    pub fn new(population: &'a Population, cells: &[Listed]) -> Self {
        let by_id = population.items.iter().map(|it| (it.id.to_lowercase(), &*it.id)).collect();
        let has_timed_cells = cells.iter().any(|(_, cell)| cell.kind == Kind::DateOrTime && cell.text.contains(':'));
        Self { population, by_id, has_timed_cells }
    }

    fn starting(&self, from: Time, before: Time) -> &'a [Item] {
        let items = &self.population.items;
        &items[items.partition_point(|it| it.start < from)..items.partition_point(|it| it.start < before)]
    }

    /// The error follows the cell's text in a sentence.
    pub fn find(&self, cell: &Cell, zone: Zone, days_first: bool) -> Result<&'a str, String> {
        let Population { control_id, period, schedule, .. } = self.population;
        if let Some(id) = self.by_id.get(&cell.text.trim().to_lowercase()) {
            return Ok(id);
        }
        let absent = || format!("is no item of {control_id} in {period}; correct it, or take it off the list");
        let unknown = "is neither an item id nor a time; write a slot's start like 2026-07-31 06:00, or remove the row";
        let (exact, day) = match Moment::parse(&cell.text) {
            None => return Err(if super::is_id(&cell.text) { absent() } else { unknown.into() }),
            Some(Moment::Exact(exact)) => (exact, None),
            Some(Moment::Civil(dates, time, in_utc)) => {
                let date = dates[usize::from(days_first)].ok_or_else(absent)?;
                let civil = date.to_datetime(time.unwrap_or(civil::Time::midnight()));
                let zone = match zone {
                    Zone::Control if !in_utc => {
                        schedule.zone_at(TimeZone::UTC.to_timestamp(civil).map_err(|_| absent())?.into())
                    }
                    _ => TimeZone::UTC,
                };
                let changed = |_| "is repeated or skipped as the clocks change; give the item's id".to_owned();
                let exact = zone.to_ambiguous_timestamp(civil).unambiguous().map_err(changed)?;
                (exact, time.is_none().then_some((date, zone)))
            }
        };
        let start = Time::from(exact);
        let mut found: Vec<_> = self.starting(start, start.plus(1)).iter().collect();
        // A spreadsheet that adds hours to a time ends a hair short of the hour.
        if found.is_empty() && cell.kind == Kind::DateOrTime && start.second() % 60 == 59 {
            found.extend(self.starting(start.plus(1), start.plus(2)));
        }
        let is_midnight = self.has_timed_cells && cell.kind == Kind::DateOrTime && !found.is_empty();
        if let Some((date, zone)) = day.filter(|_| !is_midnight) {
            let days = self.starting(start, start.plus(2 * DAY)).iter();
            found = days.filter(|it| it.start.date_in(&zone) == date).collect();
            // Half a day, as a day is an hour short when the clocks change.
            let is_part_of_day = |it: &&Item| it.start < it.end && it.end <= it.start.plus(DAY / 2);
            if found.len() > 1 || found.iter().any(is_part_of_day) {
                return Err(
                    "has no time of day, and fits several items; write the slot's start like 2026-07-31 06:00, \
                            or remove the row if it is a heading"
                        .into(),
                );
            }
        }
        match found[..] {
            [] => Err(absent()),
            [item] => Ok(&item.id),
            _ => Err("fits several items; give the item's id".into()),
        }
    }
}
