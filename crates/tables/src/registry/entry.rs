//! One control as the file gives it, and the definition that follows from it.

use std::collections::BTreeMap;

use jiff::civil::Date;
use tickmark_evidence::{
    CdeId, ControlId,
    definition::{Definition, Frequency, MatchRule, RowChanges},
};

use super::{
    about,
    columns::{self, Column},
    draft::PLACEHOLDER_OWNER,
    frequency,
    report::Report,
    rules,
    unsaid::Unsaid,
    values,
};
use crate::{
    changes::header_setting,
    date::Spelled,
    shown,
    tree::{Node, Value},
};

/// What matrices put for the end of a control that has none.
const NO_END: [&str; 6] = ["ongoing", "current", "open", "present", "active", "indefinite"];

#[derive(Default)]
pub struct Entry {
    /// Such as `row 7`.
    pub place: String,
    /// Each column that the file has.
    pub fields: BTreeMap<Column, Field>,
    /// Where each is in a table, such as `I7`.
    pub cells: BTreeMap<Column, String>,
    /// Further values, from the control's other rows.
    pub more: Vec<(Column, String)>,
    /// Where it has a cell of its own, beside the address.
    pub owner_name: String,
    /// A document's control with every basic key states all its settings, so one that it leaves out is unset.
    pub is_whole: bool,
    /// Required keys that a document's control lacks. One that is registered needs none but its id.
    pub missing: Vec<Column>,
}

pub enum Field {
    Empty,
    Given(Node),
    /// Its error has been reported already.
    Refused,
}

impl Field {
    pub fn text(text: &str) -> Self {
        Self::Given(Node { line: None, value: Value::Text(text.into()) })
    }
}

impl From<Node> for Field {
    fn from(node: Node) -> Self {
        match &node.value {
            Value::Null => Self::Empty,
            Value::Text(text) if text.trim().is_empty() => Self::Empty,
            _ => Self::Given(node),
        }
    }
}

impl Entry {
    pub fn value(&self, column: Column) -> Option<&Value> {
        let Some(Field::Given(Node { value, .. })) = self.fields.get(&column) else { return None };
        // "None" as a grace could mean no time at all, and an empty cell means one interval.
        let nothing = |text: &str| {
            values::means_nothing(text) && !(column == Column::Grace && text.trim().eq_ignore_ascii_case("none"))
                || column == Column::EffectiveTo && NO_END.contains(&columns::squeezed(text).as_str())
        };
        (column.is_required() || !matches!(value, Value::Text(text) if nothing(text))).then_some(value)
    }

    pub fn text(&self, column: Column) -> Option<&str> {
        values::single(self.value(column)?).ok()
    }

    pub fn control_id(&self) -> Option<ControlId> {
        values::control_id(self.text(Column::ControlId)?).ok()
    }

    /// A line that names the place, the column and the value, and goes on with `remark`.
    pub fn about(&self, column: Column, remark: &str) -> String {
        let value = match self.value(column) {
            Some(Value::Text(text)) => shown(text.trim()),
            Some(Value::List(_)) => "the list".into(),
            Some(Value::Map(_)) => "the map".into(),
            Some(Value::Null) | None => "the value".into(),
        };
        let cell = self.cells.get(&column).map_or(String::new(), |cell| format!(" (cell {cell})"));
        format!("{}, {column}: {value} {remark}{cell}", self.place)
    }

    /// Reports every fault. The result counts only if the report ends without errors.
    pub fn definition(
        &self,
        before: Option<&Definition>,
        unsaid: &mut Unsaid,
        report: &mut Report,
    ) -> Option<Definition> {
        let about = about::read(self, before.map(|it| &it.about), report);
        let described = self.title_from(about.description.as_deref(), before);
        self.report_lacking(before.is_some(), described.is_some(), report);
        let mut fields = Fields { entry: self, report };
        let control_id = fields.single(Column::ControlId, values::control_id);
        let cde_id = fields.single(Column::CdeId, |text| values::by_evidence(text, str::parse));
        let title = fields.single(Column::Title, values::words).or(described);
        let owner = fields.owner().or_else(|| Some(before?.owner.clone()));
        let spelled = fields.single(Column::Frequency, frequency::read);
        let (frequency, due) = spelled.or(before.map(|it| (it.frequency, it.due_business_days))).unzip();
        let has_days = !matches!(frequency, Some(Frequency::PerEvent | Frequency::Minutes(_)));
        let due_business_days = due.flatten().or(self.text(Column::Due).and_then(frequency::due).filter(|_| has_days));
        let time_zone = match self.value(Column::TimeZone) {
            Some(_) => fields.time_zone(),
            None => unsaid.time_zone(before),
        };
        let (effective_from, effective_to) = fields.effective_dates();
        let regulations = fields.regulations();
        let match_rules = fields.match_rules();
        let requires = fields.rules(Column::Requires, rules::requirements);
        let grace_seconds = fields.single(Column::Grace, values::grace);
        let follow_up_days = fields.single(Column::FollowUpDays, values::follow_up_days);
        let offset_minutes = fields.single(Column::Offset, |text| values::offset(text, frequency)).unwrap_or(0);
        let exempt_dates = fields.exempt_dates();
        let follow_up_warnings = fields.single(Column::FollowUpWarnings, values::yes_or_no).unwrap_or(false);
        let keep_row_values = fields.single(Column::KeepRowValues, values::yes_or_no).unwrap_or(false);
        let production_environments = fields.list(Column::ProductionEnvironments, values::split_names, values::words);
        let row_changes = fields.row_changes();
        let (control_id, frequency, time_zone) = (control_id?, frequency?, time_zone?);
        let effective_from = match self.value(Column::EffectiveFrom) {
            Some(_) => effective_from?,
            None => unsaid.effective_from(&control_id, before, frequency, &time_zone)?,
        };
        Some(Definition {
            control_id,
            cde_id: cde_id.unwrap_or_else(CdeId::unassigned),
            title: title?,
            owner: owner?,
            frequency,
            time_zone,
            offset_minutes,
            quarter_start_month: unsaid.company.quarter_start_month,
            exempt_dates,
            effective_from,
            effective_to,
            grace_seconds,
            follow_up_days,
            follow_up_warnings,
            regulations,
            match_rules,
            requires,
            keep_row_values,
            production_environments,
            row_changes,
            due_business_days,
            holidays: Vec::new(),
            about,
        })
    }

    /// The title of a control that is given none. One that somebody chose stays.
    fn title_from(&self, description: Option<&str>, before: Option<&Definition>) -> Option<String> {
        let is_chosen =
            |it: &&Definition| it.about.description.as_deref().map(about::title_of).as_ref() != Some(&it.title);
        let kept = before.filter(is_chosen).filter(|_| !self.fields.contains_key(&Column::Title));
        kept.map(|it| it.title.clone()).or(description.map(about::title_of))
    }

    fn report_lacking(&self, is_registered: bool, is_described: bool, report: &mut Report) {
        if !is_registered && !self.missing.is_empty() {
            report.error(format!("{}: add the missing {}", self.place, columns::listed(self.missing.iter().copied())));
        }
        let is_empty = |column: &Column| match (column, self.fields.get(column)) {
            (Column::Title, None) => !is_described && self.fields.contains_key(&Column::Description),
            (Column::Title, Some(Field::Empty)) => !is_described,
            (_, field) => matches!(field, Some(Field::Empty)),
        };
        let empty = columns::listed(Column::REQUIRED.into_iter().filter(is_empty));
        if !empty.is_empty() {
            report.error(format!("{}, {empty}: there is no value; give one, or remove what is no control", self.place));
        }
    }
}

/// Reads an entry's fields; one that is wrong is reported, and comes back as absent.
struct Fields<'a> {
    entry: &'a Entry,
    report: &'a mut Report,
}

impl Fields<'_> {
    fn checked<T>(&mut self, column: Column, result: Result<T, String>) -> Option<T> {
        result.map_err(|fault| self.report.error(self.entry.about(column, &fault))).ok()
    }

    fn single<T>(&mut self, column: Column, parse: impl Fn(&str) -> Result<T, String>) -> Option<T> {
        self.checked(column, values::single(self.entry.value(column)?).and_then(parse))
    }

    /// A YAML list, or a cell that `split` takes apart.
    fn list<T>(
        &mut self,
        column: Column,
        split: fn(&str) -> Vec<&str>,
        parse: fn(&str) -> Result<T, String>,
    ) -> Vec<T> {
        let items = self.entry.value(column).and_then(|value| self.checked(column, values::items(value, split)));
        let read = |item: &String| {
            let place = &self.entry.place;
            parse(item).map_err(|fault| self.report.error(format!("{place}, {column}: {} {fault}", shown(item)))).ok()
        };
        items.unwrap_or_default().iter().filter_map(read).collect()
    }

    fn rules<T>(&mut self, column: Column, read: fn(&Value) -> Vec<Result<T, String>>) -> Vec<T> {
        let rules = self.entry.value(column).map(read).unwrap_or_default();
        rules.into_iter().filter_map(|rule| self.checked(column, rule)).collect()
    }

    fn match_rules(&mut self) -> Vec<MatchRule> {
        let read = self.rules(Column::Match, rules::match_rules);
        for engine in read.iter().filter_map(|rule| rule.engine.as_deref()).filter(|e| rules::is_unlikely_engine(e)) {
            let remark =
                format!("has the engine {}; the usual ones are dbt, great_expectations and soda", shown(engine));
            self.report.warn(self.entry.about(Column::Match, &remark));
        }
        read
    }

    fn row_changes(&mut self) -> Option<RowChanges> {
        let [key, clear] =
            [Column::ChangeKey, Column::ClearColumns].map(|it| self.list(it, values::split_names, values::words));
        let settings = match self.entry.value(Column::ChangeHeaders) {
            Some(Value::Map(members)) => {
                let read =
                    |(name, node): &(String, Node)| header_setting(&format!("{name}={}", values::single(&node.value)?));
                members.iter().filter_map(|member| self.checked(Column::ChangeHeaders, read(member))).collect()
            }
            _ => self.list(Column::ChangeHeaders, values::split_names, header_setting),
        };
        let place = &self.entry.place;
        match (key.is_empty(), clear.is_empty()) {
            (true, true) if settings.is_empty() => return None,
            (true, _) => self.report.error(format!("{place}, change_key: there is no value; name the key columns")),
            (_, true) => self.report.warn(format!("{place}, clear_columns: there is none, so every column is masked")),
            _ => {}
        }
        Some(RowChanges { key, clear, headers: settings.into_iter().collect() })
    }

    fn owner(&mut self) -> Option<String> {
        let owner = self.single(Column::Owner, values::owner)?;
        if owner == PLACEHOLDER_OWNER {
            self.report.warn(self.entry.about(Column::Owner, "is a placeholder; name the person who signs off"));
        }
        Some(owner)
    }

    fn time_zone(&mut self) -> Option<String> {
        let zone = self.single(Column::TimeZone, values::time_zone)?;
        if let Some(remark) = values::surprise_in_zone(&zone) {
            self.report.warn(self.entry.about(Column::TimeZone, remark));
        }
        Some(zone)
    }

    fn day(&mut self, column: Column, Spelled { date, by_custom }: Spelled) -> Date {
        if by_custom {
            self.report.warn(self.entry.about(column, &format!("is read with the day first, which gives {date}")));
        }
        date
    }

    fn effective_dates(&mut self) -> (Option<Date>, Option<Date>) {
        let [from, to] = [Column::EffectiveFrom, Column::EffectiveTo]
            .map(|column| self.single(column, values::date).map(|spelled| self.day(column, spelled)));
        if let Some((from, _)) = from.zip(to).filter(|(from, to)| to < from) {
            let fault = format!("is before effective_from, {from}; give a later day, or none if the control goes on");
            self.report.error(self.entry.about(Column::EffectiveTo, &fault));
        }
        (from, to)
    }

    fn regulations(&mut self) -> Vec<String> {
        let mut names = self.list(Column::Regulations, values::split_names, values::words);
        let mut seen = std::collections::HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        names
    }

    fn exempt_dates(&mut self) -> Vec<Date> {
        let spelled = self.list(Column::ExemptDates, values::split_dates, values::date);
        let mut dates: Vec<_> = spelled.into_iter().map(|spelled| self.day(Column::ExemptDates, spelled)).collect();
        dates.sort();
        dates.dedup();
        dates
    }
}
