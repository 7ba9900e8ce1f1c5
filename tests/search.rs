//! The embedded index's search: what it finds, how little it reads, and its hold on the file.

use std::{cmp::Reverse, fs};

use tickmark_archive::index::{Index, Query, Row, Sqlite};
use tickmark_evidence::{Digest, record::CheckResult, time::Window};

use crate::support::{Home, hour};

const CONTROLS: [&str; 3] = ["A", "B", "C"];
const CHECKS: usize = 20;

/// Two controls share their instants and run ids. `A` has several datasets, and took another CDE after ten runs.
fn rows(control: &str, runs: usize) -> Vec<Row> {
    let row = |n: usize| {
        let (run, check) = (n / CHECKS, n % CHECKS);
        let at = if control == "B" { 2 * run } else { run };
        Row {
            evidence_id: format!("ev_{}", Digest::of(format!("{control}{n}")).short()),
            control_id: control.into(),
            cde_id: if control == "A" && run < 10 { "CDE-OLD".into() } else { format!("CDE-{control}") },
            result: if n % 997 == 3 { "fail" } else { "pass" }.into(),
            slot_time: hour(at),
            entry_index: run as u64,
            run_id: format!("Run {at}"),
            dataset_fqn: match (control, check) {
                ("A", 0) => None,
                ("A", 1) if run < 5 => Some("marts.Old fares".into()),
                ("A", _) => Some(format!("marts.fares_{}", check % 3)),
                _ => Some("marts.trips".into()),
            },
            check_name: Some("x".repeat(300)),
            ..Row::default()
        }
    };
    (0..runs * CHECKS).map(row).collect()
}

fn filled(home: &Home, runs: usize) -> (Sqlite, Vec<Row>) {
    let index = Sqlite::new(home.path("index.db"));
    let mut all = Vec::new();
    for control in CONTROLS {
        let rows = rows(control, runs);
        index.add(&control.parse().unwrap(), &rows, 0, runs as u64).unwrap();
        all.extend(rows);
    }
    all.sort_by_key(|row| Reverse((row.slot_time.clone(), row.evidence_id.clone())));
    (index, all)
}

fn everything(limit: usize) -> Query {
    Query { within: CONTROLS.map(|it| (it.parse().unwrap(), Window::ALL)).into(), limit, ..Query::default() }
}

/// Every mix of filters.
fn queries(base: &Query, oldest: &Row) -> Vec<Query> {
    let mut queries = Vec::new();
    for cde in [None, Some("cde-old"), Some("CDE-B"), Some("CDE")] {
        for dataset in [None, Some("MARTS"), Some("old FARES"), Some("fares_"), Some("cde")] {
            for result in [None, Some(CheckResult::Pass), Some(CheckResult::Fail), Some(CheckResult::Exception)] {
                for id in [None, Some("Run 2"), Some(oldest.evidence_id.as_str()), Some("none")] {
                    let [cde, dataset, id] = [cde, dataset, id].map(|it| it.map(String::from));
                    queries.push(Query { cde, dataset, result, id, ..base.clone() });
                }
            }
        }
    }
    queries
}

#[test]
fn every_mix_of_filters_pages_through_just_what_matches() {
    let home = Home::empty();
    let (index, all) = filled(&home, 12);
    let mut base = everything(37);
    base.within[2].1 = Window { start: hour(2).parse().unwrap(), end: hour(9).parse().unwrap() };
    for mut query in queries(&base, all.last().unwrap()) {
        let matches = |row: &&Row| {
            let dataset = row.dataset_fqn.clone().unwrap_or_default().to_lowercase();
            (row.control_id != "C" || (hour(2)..hour(9)).contains(&row.slot_time))
                && query.cde.as_ref().is_none_or(|it| it.to_uppercase() == row.cde_id)
                && query.dataset.as_ref().is_none_or(|it| dataset.contains(&it.to_lowercase()))
                && query.result.is_none_or(|it| it.as_str() == row.result)
                && query.id.as_ref().is_none_or(|it| [&row.evidence_id, &row.run_id].contains(&it))
        };
        let wanted: Vec<_> = all.iter().filter(matches).cloned().collect();
        for page in wanted.chunks(query.limit).chain([&[][..]]) {
            assert_eq!(index.search(&query).unwrap(), page, "{query:?}");
            query.after = page.last().map(|row| (row.slot_time.clone(), row.evidence_id.clone()));
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn no_filter_and_no_page_reads_more_than_a_sliver_of_the_index() {
    let bytes_read = || -> u64 {
        fs::read_to_string("/proc/thread-self/io").unwrap().split_whitespace().nth(1).unwrap().parse().unwrap()
    };
    let home = Home::empty();
    let (_, all) = filled(&home, 500);
    let size = fs::metadata(home.path("index.db")).unwrap().len();
    let late = &all[all.len() - 30];
    let last_page = Query { after: Some((late.slot_time.clone(), late.evidence_id.clone())), ..everything(10) };
    for query in [everything(10), last_page].iter().flat_map(|base| queries(base, late)) {
        let before = bytes_read();
        Sqlite::new(home.path("index.db")).search(&query).unwrap();
        let read = bytes_read() - before;
        assert!((1..size / 40).contains(&read), "{read} of {size} bytes for {query:?}");
    }
}

#[test]
fn a_search_sees_new_rows_and_a_new_file_at_once() {
    let home = Home::empty();
    let (reader, _) = filled(&home, 1);
    let (writer, a) = (Sqlite::new(home.path("index.db")), "A".parse().unwrap());
    let query = Query { dataset: Some("novel".into()), ..everything(10) };
    let novel = |id: &str| Row { evidence_id: id.into(), dataset_fqn: Some("novel".into()), ..rows("A", 1).remove(0) };
    assert_eq!(reader.search(&query).unwrap(), []);
    writer.add(&a, &[novel("ev_1")], 1, 2).unwrap();
    assert_eq!(reader.search(&query).unwrap(), [novel("ev_1")]);
    fs::remove_file(home.path("index.db")).unwrap();
    writer.reset().unwrap();
    writer.add(&a, &[novel("ev_2")], 0, 1).unwrap();
    assert_eq!(reader.search(&query).unwrap(), [novel("ev_2")]);
    home.write("index.db", "not a database");
    assert!(reader.search(&query).is_err());
}

#[test]
fn a_check_is_found_by_part_of_its_name_in_any_case_with_or_without_its_b_tree() {
    let home = Home::empty();
    let (index, _) = filled(&home, 2);
    let names = ["Größe der Beträge", "Счета сходятся", "ΠΟΣΟΣ οδός", "İzmir ışık 100%"];
    let named = |name: &str| {
        let (check_name, dataset_fqn) = (Some(name.into()), Some(name.into()));
        Row { evidence_id: name.into(), check_name, dataset_fqn, ..rows("A", 1).remove(0) }
    };
    index.add(&"A".parse().unwrap(), &names.map(named), 2, 3).unwrap();
    for change in ["", "DROP INDEX evidence_by_check"] {
        rusqlite::Connection::open(home.path("index.db")).unwrap().execute_batch(change).unwrap();
        for (part, at) in [("GRÖSSE", 0), ("BETRÄGE", 0), ("сЧЕТА", 1), ("ποσος ΟΔΌΣ", 2), ("izmir IŞIK", 3), ("%", 3)]
        {
            let (check, dataset) = (Some(part.into()), Some(part.into()));
            assert_eq!(index.search(&Query { check, ..everything(10) }).unwrap(), [named(names[at])], "{part}");
            assert_eq!(index.search(&Query { dataset, ..everything(10) }).unwrap(), [named(names[at])], "{part}");
        }
        assert_eq!(index.search(&Query { check: Some("XX".into()), ..everything(10) }).unwrap().len(), 10);
        assert_eq!(index.search(&Query { check: Some("none".into()), ..everything(10) }).unwrap(), []);
    }
}
