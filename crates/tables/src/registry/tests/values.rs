use super::*;

/// The sample with other cells in its first control.
fn with(cells: &[(&str, &str)]) -> String {
    let mut rows = csv_rows();
    for (column, text) in cells {
        let index = rows[0].iter().position(|name| name == column).unwrap();
        rows[1][index] = (*text).into();
    }
    written(&rows, ",")
}

fn first_with(cells: &[(&str, &str)]) -> Definition {
    read("c.csv", with(cells).as_bytes(), 2).unwrap().definitions.remove(0)
}

#[test]
fn other_spellings_give_the_same_definition() {
    for cell in [
        ("control_id", " ctl-pay-001\u{a0}"),
        ("owner", "Payments, Team <Payments@Example.org>"),
        ("time_zone", "EUROPE/warsaw"),
        ("regulations", "SOX 404, BCBS 239, SOX 404"),
        ("regulations", r#"["SOX 404", "BCBS 239"]"#),
        ("match", "Engine: dbt,\ndataset = “*.fct_*”;\ntag:'sox';"),
        ("match", r#"[{"engine": "dbt", "dataset": "*.fct_*"}, {"tag": "sox"}]"#),
        ("requires", "source=payments; trips, check=not_null*, column=fare"),
        ("grace", "2:00"),
        ("grace", "120 Minutes"),
        ("follow_up_days", "10,0"),
        ("follow_up_days", "1.0E+01"),
        ("follow_up_days", "10 days"),
        ("offset", "6:30:00 AM"),
        ("offset", "6h30m"),
        ("offset", "6,5 hours"),
        ("exempt_dates", "2026-04-06, 2026-12-25 2026-04-06"),
        ("exempt_dates", "December 25, 2026\n6 Apr 2026"),
        ("exempt_dates", "2026-12-25 00:00:00, 2026-04-06 00:00:00"),
        ("follow_up_warnings", "Yes"),
    ] {
        assert_clean("c.csv", with(&[cell]), &[]);
    }
    assert_clean("c.csv", with(&[("exempt_dates", "06.04.2026; 25.12.2026")]), &["which gives 2026-04-06"]);
}

#[test]
fn wrong_values_name_their_row_column_and_cause() {
    for (column, text, cause) in [
        ("control_id", "unassigned", "choose another id"),
        ("cde_id", "a b", "\"a b\" is not a CDE id"),
        ("owner", "NULL", "no value"),
        ("title", "#REF!", "formula's error"),
        ("title", "a\u{1b}[2J", "control character"),
        ("owner", "a@example.org; b@example.org", "one e-mail"),
        ("owner", "A <a@example.org>; B <b@example.org>", "one e-mail"),
        ("frequency", "3M", "minutes or months"),
        ("time_zone", "UTC+2", "not a time zone"),
        ("effective_from", "1989-12-31", "1990 to 2200"),
        ("effective_to", "9999-12-31", "1990 to 2200"),
        ("effective_to", "2026-01-14", "before effective_from"),
        ("exempt_dates", "2026-12-25, 01/05/2026", "\"01/05/2026\" is ambiguous"),
        ("exempt_dates", "2026-12-24 - 2026-12-26", "not a date"),
        ("grace", "30", "with its unit"),
        ("grace", "None", "with its unit"),
        ("grace", "400d", "longer than"),
        ("follow_up_days", "1.000", "whole number"),
        ("offset", "-06:30", "with its unit"),
        ("offset", "90s", "whole number of minutes"),
        ("keep_row_values", "x", "neither yes nor no"),
        ("match", ";", "empty rule"),
        ("match", "{}", "empty rule"),
        ("match", "table=x", "unknown key \"table\""),
        ("match", "tag!=x", "unknown key"),
        ("match", "tag==x", "second condition or sign"),
        ("match", "dbt", "without a key"),
        ("match", "tag=a, tag=b", "twice"),
        ("match", r#"{"tag": "a", "tag": "b"}"#, "twice"),
        ("match", "engine=dbt and tag = sox", "put a comma between"),
        ("match", "engine=dbt\ntag=sox", "line break"),
        ("match", "name=\"a", "not closed"),
        ("requires", "check=duplicates(a, b)", "quotes around a glob"),
        ("requires", "chek:x", "unknown key"),
    ] {
        assert_refused("c.csv", with(&[(column, text)]), &format!("row 2, {column}: "));
        assert_refused("c.csv", with(&[(column, text)]), cause);
    }
}

#[test]
fn an_offset_is_below_its_interval() {
    for (frequency, last, minutes, too_long) in [
        ("every 15 minutes", "14m", 14, "15m"),
        ("daily", "11:59 PM", 1439, "24:00"),
        ("weekdays", "23:59", 1439, "1d"),
        ("weekly", "6d 23:59", 10_079, "7d"),
        ("monthly", "27d", 38_880, "28d"),
        ("quarterly", "27 days 12:00 AM", 38_880, "4w"),
        ("per event", "0", 0, "1m"),
    ] {
        assert_eq!(first_with(&[("frequency", frequency), ("offset", last)]).offset_minutes, minutes);
        assert_refused("c.csv", with(&[("frequency", frequency), ("offset", too_long)]), "row 2, offset");
    }
}

#[test]
fn globs_keep_their_signs() {
    let read =
        first_with(&[("match", r#"name="f(a, b); ""c""", source=dbt:shop; name=rows = 0"#), ("requires", "a, b\nc")]);
    let names: Vec<_> = read.match_rules.iter().map(|rule| (rule.name.clone(), rule.source.clone())).collect();
    assert_eq!(names, [(glob("f(a, b); \"c\""), glob("dbt:shop")), (glob("rows = 0"), None)]);
    assert_eq!(
        read.requires.iter().map(Requirement::to_string).collect::<Vec<_>>(),
        ["source a", "source b", "source c"]
    );
}

#[test]
fn zones_are_spelled_as_in_the_database() {
    for (text, name) in [("utc", "UTC"), ("america/new york", "America/New_York"), ("us/eastern", "US/Eastern")] {
        assert_eq!(first_with(&[("time_zone", text)]).time_zone, name);
    }
    let warnings = read("c.csv", with(&[("time_zone", "est")]).as_bytes(), 1).unwrap().remarks.warnings;
    assert!(warnings[0].contains("no daylight saving"));
}

#[test]
fn an_engine_that_would_match_nothing_gets_a_warning() {
    for engine in ["dbt.", "ｄｂｔ", "GX", "dbt|soda", "Great Expectations"] {
        let text = with(&[("match", &format!("engine={engine}"))]);
        assert!(read("c.csv", text.as_bytes(), 1).unwrap().remarks.warnings[0].contains("the usual ones"), "{engine}");
    }
}
