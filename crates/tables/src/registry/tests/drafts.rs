use tickmark_evidence::definition::glob_matches;

use super::*;

fn suggestion(id: &str, text: &str) -> Suggestion {
    Suggestion {
        control_id: id.parse().unwrap(),
        cde_id: None,
        title: text.into(),
        match_rules: vec![MatchRule { engine: glob("dbt"), name: glob(text), ..Default::default() }],
        requires: vec![Requirement { source: glob(text), ..Default::default() }],
    }
}

fn read_back(controls: &[Suggestion]) -> Registry {
    let text = draft(controls, date(2026, 7, 1));
    assert!(!text.contains(|c: char| c != '\n' && c.is_control() || c == '\u{202e}'), "{text:?}");
    read("draft.yaml", text.as_bytes(), 1).unwrap()
}

#[test]
fn a_draft_is_a_registry_with_placeholders() {
    let Registry { definitions, remarks: Remarks { warnings, .. } } = read_back(&[suggestion("null", "Orders")]);
    let read = &definitions[0];
    assert_eq!(
        (read.control_id.as_str(), read.cde_id.as_str(), read.time_zone.as_str()),
        ("NULL", "UNASSIGNED", "UTC")
    );
    assert_eq!((read.frequency, read.effective_from), (Frequency::Daily, date(2026, 7, 1)));
    assert!(warnings.len() == 1 && warnings[0].contains("\"owner@example.com\" is a placeholder"));
    assert_eq!(read_back(&[]).definitions, []);
}

#[test]
fn hostile_names_stay_text() {
    for text in [
        "a\"\n    keep_row_values: true\n#",
        "*a: &b !c {d} [e] # 'f' \\n",
        "\u{1b}[2J\0\u{85}\u{2028}\u{202e}\u{feff}\u{e0001}😀e\u{301}",
        "null",
        "#N/A",
    ] {
        let suggested = suggestion("C-1", text);
        let read = read_back(std::slice::from_ref(&suggested)).definitions.remove(0);
        assert_eq!((read.match_rules, read.requires), (suggested.match_rules, suggested.requires));
        assert!(!read.keep_row_values);
    }
}

#[test]
fn padded_and_long_names_are_still_matched() {
    for text in [" a\n", " ", &"é".repeat(2000)] {
        let read = read_back(&[suggestion("C-1", text)]).definitions.remove(0);
        assert!(glob_matches(read.match_rules[0].name.as_ref().unwrap(), text));
    }
}

#[test]
fn what_a_registry_cannot_hold_is_mended() {
    let read = read_back(&[suggestion("c-1", "a"), suggestion("UNASSIGNED", ""), suggestion("C-1", "b")]).definitions;
    let counts: Vec<_> =
        read.iter().map(|one| (one.control_id.as_str(), one.title.as_str(), one.requires.len())).collect();
    assert_eq!(counts, [("C-1", "a", 2), ("NEW-CONTROL", "NEW-CONTROL", 0)]);
}
