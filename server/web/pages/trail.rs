//! An auditor's own trail.

use serde_json::json;
use tickmark_app::{TrailPage, report::is_success};
use tickmark_archive::frozen::{Event, Frozen};

use crate::{
    report::describe,
    web::{Call, Reply, Result},
};

const PAGE: usize = 100;

/// One page of the caller's events under her present engagement, newest first, and the next page's cursor.
fn own<'a>(call: &Call, frozen: &'a Frozen) -> Result<(Vec<Event<'a>>, Option<String>)> {
    let grant = &call.caller.credential;
    let is_hers = |Event { access: it, .. }: &Event| {
        // What a wider token of hers was given stays out; what she asked for in vain she knows already.
        let is_in_scope =
            it.control_id.as_ref().is_none_or(|id| grant.controls.is_empty() || grant.controls.contains(id));
        it.subject.eq_ignore_ascii_case(&grant.subject)
            && (it.role, &it.engagement) == (grant.role, &grant.engagement)
            && (is_in_scope || !is_success(it))
    };
    let skipped = call.request.number("cursor")?.map_or(0, |n| n.try_into().unwrap_or(usize::MAX));
    let mut rest = frozen.events().into_iter().rev().filter(is_hers).skip(skipped);
    let events = rest.by_ref().take(PAGE).collect();
    Ok((events, rest.next().map(|_| (skipped + PAGE).to_string())))
}

pub fn page(call: &Call) -> Result<Reply> {
    call.at_checkpoint(|frozen| {
        let (events, next_cursor) = own(call, frozen)?;
        let events = events.iter().map(|it| (it.access.clone(), describe(it).unwrap_or("Unreadable".into()))).collect();
        let damage = frozen.damage().into_iter().next();
        call.render(TrailPage { address: call.address(), as_of: frozen.heads.at, events, next_cursor, damage })
    })
}

pub fn json(call: &Call) -> Result<Reply> {
    call.at_checkpoint(|frozen| {
        let (events, next_cursor) = own(call, frozen)?;
        let described = |it: &Event| {
            let mut event = json!(it.access);
            event["item"] = it.item.and_then(|item| serde_json::from_str(&item.body).ok()).unwrap_or_default();
            event
        };
        Reply::json(&json!({
            "checkpoint_id": frozen.id().to_string(), "as_of": frozen.heads.at, "damage": frozen.damage(),
            "items": events.iter().map(described).collect::<Vec<_>>(), "next_cursor": next_cursor,
        }))
    })
}

pub fn proof(call: &Call) -> Result<Reply> {
    call.at_checkpoint(|frozen| Reply::json(&frozen.proof(&own(call, frozen)?.0, true, &call.wanted()?)))
}
