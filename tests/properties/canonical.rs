//! Canonical bytes: one spelling for each value, which JavaScript and another RFC 8785 library give too.

use std::collections::BTreeMap;

use proptest::{collection::vec, prelude::*, sample::select};
use serde::Serialize;
use serde_json::{Value, json};
use tickmark_evidence::canonical::{self, MAX_SAFE_INTEGER};

use super::{Twin, cases};

/// What needs an escape, what only seems to, and both sides of the surrogates, which UTF-8 and UTF-16 order apart.
const AWKWARD: &str = "\0\u{1}\u{8}\t\n\u{b}\u{c}\r\u{1f} !\"/019:A\\a\u{7f}\u{80}\u{e9}\u{2028}\u{2029}\u{d7ff}\u{e000}\
                       \u{fb33}\u{feff}\u{ffff}\u{10000}\u{1f600}\u{10ffff}";

fn text(most: usize) -> BoxedStrategy<String> {
    let letter = prop_oneof![4 => select(Vec::from_iter(AWKWARD.chars())), 1 => any::<char>()];
    vec(letter, 0..=most).prop_map(String::from_iter).boxed()
}

fn float() -> BoxedStrategy<f64> {
    // Where JavaScript turns to exponents, where integers end, and the ends of the range.
    let edges =
        vec![0.0, 5e-324, f64::MIN_POSITIVE, 1e-7, 1e-6, 1.0, 2_f64.powi(53), 2_f64.powi(64), 1e21, 1e23, f64::MAX];
    let size = prop_oneof![
        any::<u64>().prop_map(f64::from_bits),
        (select(edges), -2..=2_i64).prop_map(|(edge, by)| f64::from_bits(edge.to_bits().saturating_add_signed(by))),
        (0..100_000, -30..30)
            .prop_map(|(digits, power): (i32, i32)| format!("{digits}e{power}").parse::<f64>().unwrap()),
        // These can lie midway between their two shortest spellings.
        (any::<u64>(), 0..12).prop_map(|(bits, halvings): (u64, i32)| (bits >> 11) as f64 / 2_f64.powi(halvings)),
    ];
    (size, any::<bool>()).prop_map(|(size, is_negative)| if is_negative { -size } else { size }).boxed()
}

fn integer() -> BoxedStrategy<Value> {
    let edge = MAX_SAFE_INTEGER as i64;
    prop_oneof![
        (select(vec![0, edge, -edge, i64::MIN, i64::MAX]), -2..=2_i64).prop_map(|(n, by)| json!(n.saturating_add(by))),
        (any::<u64>(), 0..64_u32).prop_map(|(n, shift)| json!(n >> shift)),
        (any::<i64>(), 0..64_u32).prop_map(|(n, shift)| json!(n >> shift)),
    ]
    .boxed()
}

fn value() -> BoxedStrategy<Value> {
    let leaf = prop_oneof![
        1 => select(vec![json!(null), json!(true), json!(false)]),
        3 => float().prop_map(Value::from),
        2 => integer(),
        2 => text(40).prop_map(Value::from),
    ];
    let nested = leaf.prop_recursive(3, 40, 8, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..6).prop_map(Value::from),
            vec((text(3), inner), 0..10).prop_map(Value::from_iter),
        ]
    });
    nested.boxed()
}

/// Numbers travel as bits and digits, so that no printer or parser of floats stands between the two sides.
fn exactly(value: &Value) -> Value {
    match value {
        Value::Number(n) if n.is_f64() => json!({ "bits": format!("{:016x}", n.as_f64().unwrap().to_bits()) }),
        Value::Number(n) => json!({ "digits": n.to_string() }),
        Value::Array(items) => items.iter().map(exactly).collect(),
        Value::Object(all) => json!({ "members": Vec::from_iter(all.iter().map(|(name, it)| (name, exactly(it)))) }),
        _ => value.clone(),
    }
}

#[test]
fn javascript_and_another_library_spell_each_value_alike() {
    let (mut twin, mut reordered) = (Twin::default(), 0);
    for value in cases(1500, value()).into_iter().chain(cases(4000, float().prop_map(Value::from))) {
        let text = canonical::to_string(&value);
        let stored: Value = serde_json::from_str(&text).unwrap();
        assert_eq!(canonical::as_stored(&stored), text, "{value}");
        assert_eq!(serde_json_canonicalizer::to_string(&stored).unwrap(), text, "{value}");
        twin.expect("canonical", exactly(&value), json!([text, canonical::digest(&value)]));

        let mut names = Vec::from_iter(value.as_object().into_iter().flat_map(|it| it.keys()));
        names.sort();
        reordered += usize::from(!names.is_sorted_by_key(|name| Vec::from_iter(name.encode_utf16())));
    }
    assert!(reordered > 10, "only {reordered} objects have another order in UTF-16 than in UTF-8");
    twin.agrees();
}

#[derive(Serialize)]
enum Choice {
    Bare,
    Pair(i64, f64),
    Named { z: u64, a: Option<char> },
}

#[derive(Serialize)]
struct Typed {
    zebra: (f64, ()),
    #[serde(rename = "\u{ffff}")]
    by_number: BTreeMap<u64, bool>,
    #[serde(rename = "\u{10000}")]
    choices: [Choice; 3],
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

#[test]
fn a_type_is_spelled_as_the_value_that_it_stands_for() {
    let parts = (float(), any::<(i64, u64, Option<char>)>(), vec((text(3), value()), 0..4));
    for (float, (signed, z, a), rest) in cases(200, parts) {
        let typed = Typed {
            zebra: (float, ()),
            by_number: [(9, true), (10, false), (z, true)].into(),
            choices: [Choice::Bare, Choice::Pair(signed, float), Choice::Named { z, a }],
            rest: rest.into_iter().map(|(name, value)| (format!("_{name}"), value)).collect(),
        };
        assert_eq!(canonical::to_string(&typed), canonical::to_string(&json!(typed)));
    }
}
