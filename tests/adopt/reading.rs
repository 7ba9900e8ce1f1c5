//! Reading another emitter's record, and writing again the text that it signed.

use tickmark_evidence::{
    Digest,
    existing::{ExistingRecord, Serialization, read_time},
    verdict::Doubt,
};

fn stored(observed: &str) -> String {
    format!(
        r#"{{"evidence_version": "1.0", "evidence_id": "ev_2026091506000007_ctl_a", "control_id": "CTL_A",
        "timestamp_utc": "2026-09-15T06:00:00.07+00:00", "engine": {{"tool": "soda"}}, "rule": {{"rule_id": "r"}},
        "result": "fail", "observed_values": {observed},
        "signature": {{"algorithm": "HMAC-SHA256", "key_id": "alias/a", "value": "{}"}}}}"#,
        Digest::default()
    )
}

fn read(observed: &str) -> Result<ExistingRecord, Doubt> {
    ExistingRecord::read(stored(observed).as_bytes())
}

#[test]
fn python_writes_numbers_and_text_in_its_own_way() {
    let dumps = |observed: &str| {
        let text = read(observed).unwrap().signed_texts(Serialization::Python).unwrap().remove(0);
        text.split_once(r#""observed_values": "#).unwrap().1.split_once(r#", "result""#).unwrap().0.to_owned()
    };
    let same = "[0.0, -0.0, 1.0, 120.0, 0.0001, 1e-05, 1.5e-07, 1000000000000000.0, 1e+16, 2.9802322387695312e-08, \
                -12.25, 5e-324, 1.7976931348623157e+308, 123456789012345678901234567890, NaN, -Infinity, true, null]";
    assert_eq!(dumps(same), same);
    assert_eq!(dumps("[1E2,0.10]"), "[100.0, 0.1]");
    assert_eq!(
        dumps("{\"é\":\"😀\u{7f}\\n\\u0001/\",\"a\":{}}"),
        r#"{"a": {}, "\u00e9": "\ud83d\ude00\u007f\n\u0001/"}"#
    );
}

#[test]
fn a_number_that_the_signed_text_would_round_is_not_vouched_for() {
    let record = read(r#"{"n": 9007199254740993}"#).unwrap();
    assert_eq!(record.record.observed_values["n"], "9007199254740993");
    assert!(matches!(record.signed_texts(Serialization::Rfc8785), Err(Doubt::Unchecked(_))));
    assert!(record.signed_texts(Serialization::PythonCompact).unwrap()[0].contains(r#"{"n":9007199254740993}"#));
}

#[test]
fn what_two_readers_could_read_differently_is_refused() {
    let deep = format!("{}{}", "[".repeat(10_000), "]".repeat(10_000));
    for observed in
        [r#"{"a": 1, "\u0061": 2}"#, "[1,]", "[,1]", "01", "1e999", "nan", r#""\ud800""#, "{1: 2}", "", &deep]
    {
        assert!(matches!(read(observed), Err(Doubt::Unchecked(_))), "{observed}");
    }
    assert!(ExistingRecord::read(stored("1").replace("CTL_A", "CTL_B").as_bytes()).is_err());
    assert!(ExistingRecord::read((stored("1") + "{}").as_bytes()).is_err());
}

#[test]
fn times_are_read_as_python_writes_them() {
    for text in
        ["2026-09-15T06:00:00Z", "2026-09-15 06:00:00.999999", "2026-09-15T08:30:00+02:30", "2026-09-15T01:00:00-05:00"]
    {
        assert_eq!(read_time(text), "2026-09-15T06:00:00Z".parse().ok(), "{text}");
    }
    assert_eq!(["2026-09-15", "2026-09-15T06:00:60Z", "2026-09-15T06:00:00 CET"].map(read_time), [None; 3]);
}
