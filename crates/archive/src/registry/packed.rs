//! The text of a registry's summary. Most definitions differ only in their ids and rules, so the rest is said once.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, OnceLock},
};

use serde::{Deserialize, Serialize};
use tickmark_evidence::{
    CdeId, ControlId, Time, canonical,
    definition::{About, Definition, MatchRule, Requirement},
    entry::Sealed,
    schedule::Schedule,
};

use super::{Defined, State};

/// A definition's index, its sealing, its place among the shapes, and what it has of its own.
type Row = (u64, Time, usize, CdeId, Vec<MatchRule>, Vec<Requirement>);

#[derive(Serialize, Deserialize)]
struct Packed {
    shapes: Vec<Definition>,
    controls: Vec<(ControlId, Vec<Row>)>,
    open: BTreeMap<ControlId, u64>,
}

fn defined(definitions: Vec<Sealed<Definition>>) -> Option<Defined> {
    (!definitions.is_empty()).then(|| Defined { definitions, schedule: OnceLock::new() })
}

pub(super) fn for_routing(schedule: &Schedule) -> Option<Defined> {
    let mut definitions = Vec::from_iter(schedule.terms().iter().map(|term| term.definition.clone()));
    for Sealed { body, .. } in &mut definitions {
        (body.title, body.owner, body.about) = (String::new(), String::new(), About::default());
    }
    defined(definitions)
}

pub(super) fn pack(state: &State) -> String {
    let (mut shapes, mut places) = (Vec::new(), HashMap::new());
    let mut row = |Sealed { index, sealed_at, body }: &Sealed<Definition>| -> Row {
        let mut shape = Definition { control_id: ControlId::unassigned(), ..body.clone() };
        let cde = std::mem::replace(&mut shape.cde_id, CdeId::unassigned());
        let (rules, requires) = (std::mem::take(&mut shape.match_rules), std::mem::take(&mut shape.requires));
        let place = *places.entry(canonical::to_string(&shape)).or_insert_with(|| {
            shapes.push(shape);
            shapes.len() - 1
        });
        (*index, *sealed_at, place, cde, rules, requires)
    };
    let controls = state.controls.iter().map(|(id, it)| (id.clone(), it.definitions.iter().map(&mut row).collect()));
    let controls = controls.collect();
    canonical::to_string(&Packed { shapes, controls, open: state.open.clone() })
}

pub(super) fn unpack(text: &str) -> Option<State> {
    let Packed { shapes, controls, open } = serde_json::from_str(text).ok()?;
    shapes.iter().try_for_each(|shape| shape.zone().ok().map(drop))?;
    let control = |(id, rows): (ControlId, Vec<Row>)| {
        let definition = |(index, sealed_at, place, cde_id, match_rules, requires): Row| {
            let body =
                Definition { control_id: id.clone(), cde_id, match_rules, requires, ..shapes.get(place)?.clone() };
            Some(Sealed { index, sealed_at, body })
        };
        let defined = defined(rows.into_iter().map(definition).collect::<Option<_>>()?)?;
        Some((id, defined))
    };
    Some(State { controls: Arc::new(controls.into_iter().map(control).collect::<Option<_>>()?), open })
}
