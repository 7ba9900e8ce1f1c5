//! Draws: both sides select the same items or refuse, and a sample only ever grows.

use std::collections::BTreeSet;

use jiff::civil::date;
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::json;
use tickmark_evidence::{
    Digest, Time,
    draw::{Draw, Method},
    entry::Sealed,
    period::Period,
    population::{Basis, Item, ItemStatus, Population},
    schedule::Schedule,
};

use super::{Twin, cases, slots::definition};

/// Up to 60 days of a year, in up to four rule versions.
fn population() -> BoxedStrategy<Population> {
    let days = (date(2026, 1, 1), date(2026, 12, 31));
    let schedule = Schedule::new(vec![Sealed { index: 0, sealed_at: Time::MIN, body: definition(days.0) }]).unwrap();
    let mut empty = Population::derive(Basis {
        control: "C".parse().unwrap(),
        period: Period::Year(2026),
        freeze: format!("1.1.{}", Digest::default()).parse().unwrap(),
        sealed_by: Time::MAX,
        window: schedule.window(days),
        schedule,
        runs: Vec::new(),
        follow_ups: Vec::new(),
        delegations: Vec::new(),
        overlay: Default::default(),
        rule_sets: Default::default(),
    })
    .unwrap();
    let year = std::mem::take(&mut empty.items);
    let status = prop_oneof![2 => Just(ItemStatus::Pass), 1 => select(ItemStatus::ALL.to_vec())];
    let version = select(vec!["", "0a", "0a", "0a", "0a+f1", "9"]);
    let filled = (vec((status, version), 0..60), 1..5_usize).prop_map(move |(traits, step)| {
        let items = year.iter().step_by(step).zip(traits);
        let items =
            items.map(|(item, (status, version))| Item { status, rule_version: version.into(), ..item.clone() });
        Population { items: items.collect(), ..empty.clone() }
    });
    filled.boxed()
}

/// Rust and JavaScript differ on what is white space, unless they take care.
fn words() -> BoxedStrategy<String> {
    let odd =
        select(vec!["", " ", "\u{85}", "\u{a0}", "\u{180e}", "\u{200b}", "\u{2028}", "\u{feff}", "a\nb", "a\u{9f}"]);
    prop_oneof![1 => odd.prop_map(String::from), 5 => "[ -~é😀]{1,12}"].boxed()
}

fn ids(draw: &Draw, population: &Population) -> Option<Vec<String>> {
    Some(draw.select(population).ok()?.iter().map(|item| item.id.clone()).collect())
}

#[test]
fn the_browser_selects_or_refuses_the_same() {
    let (mut twin, mut seen) = (Twin::default(), BTreeSet::new());
    let replaced = prop_oneof![Just(Vec::new()), vec((0..99_usize, words()), 1..4)];
    let all = (population(), select(Method::ALL.to_vec()), words(), 0..30_u64, vec(0..40_usize, 0..5), replaced);
    for (population, method, seed, size, list, replaced) in cases(400, all) {
        let id = |at: usize| population.items.get(at).map_or("C/unknown".into(), |item| item.id.clone());
        let mut draw = Draw::new(&population, method, &seed, size, list.into_iter().map(id).collect());
        for (at, reason) in replaced {
            let drawn = ids(&draw, &population).filter(|_| at % 10 != 0);
            draw.replace(&drawn.map_or_else(|| id(at), |drawn| drawn[at % drawn.len()].clone()), &reason);
        }
        let item =
            |it: &Item| json!({ "id": it.id, "status": it.status, "month": it.month, "rule_version": it.rule_version });
        let (items, selected) = (Vec::from_iter(population.items.iter().map(item)), ids(&draw, &population));
        seen.insert((method.as_str(), selected.is_some(), selected.is_some() && !draw.replaced.is_empty()));
        twin.expect("draw", json!({ "draw": draw, "items": items }), json!(selected));
    }
    assert_eq!(seen.len(), 5 + 5 + 3, "a method was never refused, drawn, or drawn with a replacement: {seen:?}");
    twin.agrees();
}

#[test]
fn a_sample_covers_every_stratum_and_keeps_its_items_when_it_changes() {
    let (method, mut tried) = (select(Method::ALL[..3].to_vec()), 0);
    for (population, method, seed, size, at) in cases(300, (population(), method, "[a-z]{1,9}", 1..25_u64, 0..99_usize))
    {
        let draw = Draw::new(&population, method, &seed, size, Vec::new());
        let stratum = |item: &Item| match method {
            Method::ByMonth => item.month.clone(),
            Method::ByRuleVersion => item.rule_version.clone(),
            _ => String::new(),
        };
        let (strata, size) = (BTreeSet::from_iter(population.items.iter().map(stratum)), size as usize);
        let drawn = draw.select(&population);
        assert_eq!(drawn.is_ok(), (strata.len()..=population.items.len()).contains(&size), "{draw:?}");
        let Ok(drawn) = drawn else { continue };
        assert_eq!(BTreeSet::from_iter(drawn.iter().map(|it| &it.id)).len(), size, "{draw:?}");
        assert_eq!(BTreeSet::from_iter(drawn.iter().copied().map(stratum)), strata, "{draw:?}");

        let mut backwards = population.clone();
        backwards.items.reverse();
        assert_eq!(ids(&draw, &backwards), ids(&draw, &population), "{draw:?}");

        let whole = Draw { size: population.items.len() as u64, ..draw.clone() };
        assert_eq!(whole.select(&population).unwrap()[..size], drawn, "{draw:?}");

        let (out, mut changed) = (drawn[at % size], draw.clone());
        changed.replace(&out.id, "void");
        let after = changed.select(&population);
        assert_eq!(after.is_ok(), out.status < ItemStatus::Incomplete && size < population.items.len(), "{changed:?}");
        if let Ok(after) = after {
            assert_eq!(after.len(), size, "{changed:?}");
            assert_eq!(Vec::from_iter(drawn.iter().filter(|it| !after.contains(*it))), [&out], "{changed:?}");
            tried += 1;
        }
    }
    assert!(tried > 100, "only {tried} replacements were tried");
}
