//! What every `Index` does.

use std::collections::HashMap;

use tickmark_archive::index::{Field, Index, Query, Row, Sqlite};
use tickmark_evidence::{ControlId, record::CheckResult, time::Window};

use super::Database;
use crate::support::*;

macro_rules! on_both {
    ($($test:ident),*) => {
        $(mod $test {
            use super::*;

            #[test]
            fn sqlite() {
                let folder = Home::empty();
                let index = Sqlite::new(folder.path("index.db"));
                index.reset().unwrap();
                super::$test(&index);
            }

            #[test]
            fn snowduck() {
                super::$test(&Database::new().index());
            }
        })*
    };
}

on_both!(rows_come_back_as_given, the_cursor_skips_nothing, search_filters_and_pages, a_large_write_is_whole);
on_both!(envelopes_are_found_by_each_field_and_hash);

fn id(control: &str) -> ControlId {
    control.parse().unwrap()
}

fn hours(from: usize, to: usize) -> Window {
    Window { start: hour(from).parse().unwrap(), end: hour(to).parse().unwrap() }
}

/// Two rows to an entry, and an entry to an hour.
fn row(control: &str, n: usize) -> Row {
    Row {
        evidence_id: format!("ev_{}_{n:04}", control.to_lowercase()),
        control_id: control.into(),
        cde_id: format!("CDE-{control}"),
        timestamp_utc: TIME.into(),
        retention_expires: "2033-09-15T06:00:00Z".into(),
        result: if n.is_multiple_of(3) { "fail" } else { "pass" }.into(),
        slot_time: hour(n / 2),
        entry_index: n as u64 / 2,
        run_id: format!("Run-{control}{}", n / 2),
        dataset_fqn: (n > 0).then(|| if n == 1 { "marts.100%_Trips" } else { "marts.fares" }.into()),
        check_name: Some(if n == 2 { "Größe der Счета, İzmir" } else { "Totals" }.into()),
        ..Row::default()
    }
}

fn fill(index: &dyn Index, control: &str, count: usize) {
    let rows: Vec<_> = (0..count).map(|n| row(control, n)).collect();
    index.add(&id(control), &rows, 0, count as u64 / 2).unwrap();
}

fn all_ids(index: &dyn Index) -> Vec<String> {
    let ids = std::sync::Mutex::new(Vec::new());
    index.scan(Default::default(), &|cells| ids.lock().unwrap().push(cells[0].clone().unwrap().into())).unwrap();
    ids.into_inner().unwrap()
}

fn rows_come_back_as_given(index: &dyn Index) {
    let odd = Row {
        check_name: Some("O'Hare \"é\" \\ ? %s $$;\n-- 車".into()),
        column_name: Some("null".into()),
        severity: Some(String::new()),
        ..row("A", 0)
    };
    index.add(&id("A"), &[odd.clone(), odd.clone()], 0, 1).unwrap();
    index.add(&id("A"), &[row("A", 0), row("A", 1)], 0, 1).unwrap();
    let found = index.get(&["ev_a_0001", "' OR 1=1", "ev_a_0000", "ev_a_0001"]).unwrap();
    assert_eq!(found, [Some(row("A", 1)), None, Some(odd.clone()), Some(row("A", 1))]);
    assert_eq!(index.variants(&["ev_a_0000"]).unwrap(), [[odd]]);
    assert_eq!(index.get(&[]).unwrap(), []);
    index.reset().unwrap();
    assert_eq!((all_ids(index).len(), index.cursor(&id("A")).unwrap()), (0, 0));
}

fn the_cursor_skips_nothing(index: &dyn Index) {
    for (from, to, cursor) in [(2, 4, 0), (0, 3, 3), (5, 7, 3), (0, 2, 3), (2, 6, 6)] {
        index.add(&id("A"), &[], from, to).unwrap();
        assert_eq!(index.cursor(&id("A")).unwrap(), cursor, "{from}..{to}");
    }
    assert_eq!(index.cursor(&id("B")).unwrap(), 0);
}

fn search_filters_and_pages(index: &dyn Index) {
    ["A", "B", "C"].iter().for_each(|control| fill(index, control, 6));
    let all = Query { within: vec![(id("A"), hours(0, 2)), (id("B"), hours(1, 3))], limit: 50, ..Query::default() };
    let finds = |query: Query| {
        let rows = index.search(&query).unwrap();
        rows.iter().map(|row| row.evidence_id[3..].replace("_000", "")).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(finds(all.clone()), "b5 b4 b3 b2 a3 a2 a1 a0");
    assert_eq!(finds(Query { within: vec![], ..all.clone() }), "");
    assert_eq!(finds(Query { within: vec![(id("C"), Window::ALL)], limit: 1, ..all.clone() }), "c5");
    assert_eq!(finds(Query { after: Some((hour(1), "ev_b_0002".into())), limit: 3, ..all.clone() }), "a3 a2 a1");
    assert_eq!(
        finds(Query { after: Some((hour(9), "z".into())), cde: Some("cde-a".into()), ..all.clone() }),
        "a3 a2 a1 a0"
    );
    assert_eq!(finds(Query { dataset: Some("%_tRIP".into()), ..all.clone() }), "a1");
    for part in ["GRÖSSE", "сЧЕТА", "izmir"] {
        assert_eq!(finds(Query { check: Some(part.into()), ..all.clone() }), "b2 a2");
    }
    assert_eq!(finds(Query { dataset: Some("m%s".into()), ..all.clone() }), "");
    assert_eq!(finds(Query { result: Some(CheckResult::Fail), ..all.clone() }), "b3 a3 a0");
    assert_eq!(finds(Query { id: Some("Run-B2".into()), ..all.clone() }), "b5 b4");
    assert_eq!(finds(Query { id: Some("EV_A_0001".into()), ..all.clone() }), "a1");
    assert_eq!(finds(Query { id: Some("ev_c_0001".into()), ..all }), "");
    assert_eq!(index.counts(&id("A"), hours(1, 2)).unwrap(), HashMap::from([(1, 2)]));
}

fn envelopes_are_found_by_each_field_and_hash(index: &dyn Index) {
    let some = |text: &str| Some(text.to_owned());
    let job = |n: usize, input: &str, inputs: &str| Row {
        input_hash: some(input),
        input_hashes: some(inputs),
        output_hash: Some(format!("out{n}")),
        file_hash: Some(format!("file{n}")),
        job_id: Some(format!("job'{n}")),
        envelope_run_id: Some(format!("run{n}")),
        envelope_time: Some(format!("time{n}")),
        prompt_version: Some(format!("v{}", n % 2)),
        parent_invocation: Some(format!("dag/{n}")),
        ..row("A", n)
    };
    let check = Row { input_hash: some("rows"), file_hash: some("file2"), ..row("A", 3) };
    let rows =
        [job(2, "raw", r#"["raw"]"#), check, job(4, "both", r#"["out2","rates"]"#), job(7, "out2", r#"["out2"]"#)];
    index.add(&id("A"), &rows, 0, 4).unwrap();
    assert_eq!(index.get(&["ev_a_0004"]).unwrap(), [Some(rows[2].clone())]);
    let all = Query { within: vec![(id("A"), Window::ALL)], limit: 50, ..Query::default() };
    let finds = |query: &Query, field, values: &[&str]| {
        let matching = vec![(field, values.iter().map(ToString::to_string).collect())];
        let rows = index.search(&Query { matching, ..query.clone() }).unwrap();
        rows.iter().map(|row| &row.evidence_id[8..]).collect::<String>()
    };
    for (field, values, wanted) in [
        (Field::Job, &["job'4"][..], "4"),
        (Field::Run, &["run2", "run7"], "72"),
        (Field::Time, &["time7"], "7"),
        (Field::PromptVersion, &["v0"], "42"),
        (Field::Parent, &["dag/2"], "2"),
        (Field::OutputName, &["marts.fares"], "742"),
        (Field::Input, &["out2"], "74"),
        (Field::Input, &["rate", "rows"], ""),
        (Field::Output, &["file2", "out7"], "72"),
        (Field::Hash, &["out2", "file2"], "7432"),
        (Field::Hash, &["rates", "rows"], "43"),
        (Field::Hash, &[], ""),
    ] {
        assert_eq!(finds(&all, field, values), wanted, "{field:?} {values:?}");
    }
    assert_eq!(finds(&Query { envelopes: Some(false), ..all.clone() }, Field::Hash, &["file2"]), "3");
    assert_eq!(finds(&Query { within: vec![(id("A"), hours(2, 3))], ..all.clone() }, Field::Hash, &["out2"]), "4");
    assert_eq!(finds(&Query { within: vec![(id("B"), Window::ALL)], ..all }, Field::Hash, &["out2"]), "");
}

fn a_large_write_is_whole(index: &dyn Index) {
    fill(index, "A", 1100);
    let ids = all_ids(index);
    let found = index.get(&ids.iter().map(String::as_str).collect::<Vec<_>>()).unwrap();
    assert_eq!((ids.len(), found.iter().flatten().count()), (1100, 1100));
}

#[test]
fn reads_fold_the_repeats_that_a_race_leaves() {
    let database = Database::new();
    let index = database.index();
    (0..2).for_each(|_| fill(&index, "A", 4));
    assert_eq!((database.count("evidence_index"), database.count("index_cursor")), (4, 1));
    database.sql("INSERT INTO evidence_index SELECT * FROM evidence_index", &[]);
    let query = Query { within: vec![(id("A"), Window::ALL)], limit: 2, ..Query::default() };
    assert_eq!(index.search(&query).unwrap(), [row("A", 3), row("A", 2)]);
    assert_eq!(index.counts(&id("A"), Window::ALL).unwrap(), HashMap::from([(0, 2), (1, 2)]));
    assert_eq!((all_ids(&index).len(), database.count("evidence_index_audit_view")), (4, 4));
}
