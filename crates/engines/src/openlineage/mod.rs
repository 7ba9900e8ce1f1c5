//! OpenLineage events. A run is read from its terminal event alone, so that it is the same run whether its events
//! come in one file or one to a request, once or twice, in any order.

mod assertions;
mod clean;

use std::collections::BTreeSet;

use jiff::{Timestamp, civil::DateTime, tz::Offset};
use serde_json::Value;

use crate::{
    Check, Document, Execution, Outcome, ReadError,
    clean::Cleaned,
    envelope,
    format::{Choice, Format},
    limits::{MAX_ASSERTIONS, Tally, check_text},
    value::Lenient,
};

pub const FORMAT: Format =
    Format { prepare: Some(prepare), remove_secrets: clean::secrets, remove_rows: clean::rows, executions, part };

pub const ENGINE: &str = "openlineage";
const TERMINAL: [&str; 3] = ["COMPLETE", "FAIL", "ABORT"];
const OTHER: [&str; 3] = ["START", "RUNNING", "OTHER"];

pub fn is_event(value: &Value) -> bool {
    let is_named = |name: &str| value[name].get("namespace").is_some();
    value["run"].get("runId").is_some() && value.get("job").is_some()
        || value.get("eventTime").is_some() && (is_named("job") || is_named("dataset"))
}

pub fn recognizes(file: &Value) -> bool {
    is_event(file) || is_event(&file[0])
}

fn event_type(event: &Value) -> String {
    event["eventType"].label().map_or_else(|| "OTHER".into(), |name| name.to_uppercase())
}

fn is_terminal(event: &Value) -> bool {
    TERMINAL.contains(&&*event_type(event))
}

fn has_failed(event: &Value) -> bool {
    is_terminal(event) && event_type(event) != "COMPLETE"
}

/// What a sink of ours sent about evidence that is sealed already.
fn is_ours(event: &Value) -> bool {
    event["producer"].as_str().is_some_and(|producer| producer.starts_with("urn:tickmark:"))
        || event["run"]["facets"].get("tickmark_evidence").is_some()
}

/// The clients' own examples write times without an offset.
fn time(event: &Value) -> Option<Timestamp> {
    let local = || event["eventTime"].as_str()?.parse::<DateTime>().ok();
    event["eventTime"].time().or_else(|| Offset::UTC.to_timestamp(local()?).ok())
}

fn is_envelope(name: &str, facet: &Value) -> bool {
    let plain = |text: &str| text.to_ascii_lowercase().replace(['_', '-'], "");
    let is_named = plain(name).trim_end_matches("facet").trim_end_matches("run").ends_with("auditenvelope");
    let has_schema = facet["_schemaURL"].as_str().is_some_and(|url| plain(url).contains("auditenvelope"));
    facet.is_object() && (is_named || has_schema || facet.get("job_id").and(facet.get("input_hash")).is_some())
}

fn envelope_facet(event: &Value) -> Option<(&String, &Value)> {
    event["run"]["facets"].as_object()?.iter().find(|(name, facet)| is_envelope(name, facet))
}

/// The job and the run that the event's envelope names, or else the event's own.
fn named_by_envelope(event: &Value) -> [Option<String>; 2] {
    let field = |name: &str| envelope_facet(event).and_then(|(_, facet)| facet[name].label());
    let [job, run] = named(event);
    [field("job_id").or(job), field("run_id").or(run)]
}

fn named(event: &Value) -> [Option<String>; 2] {
    [event["job"]["name"].text(), event["run"]["runId"].text()]
}

fn is_evidence(event: &Value) -> bool {
    let has_checks = || envelope_facet(event).is_some() || !assertions::of(event).is_empty();
    is_terminal(event) && !is_ours(event) && (has_failed(event) || has_checks())
}

fn check_shape(event: &Value) -> Result<(), String> {
    let kind = event_type(event);
    if !is_event(event) {
        Err("it is no OpenLineage event".into())
    } else if !is_terminal(event) {
        OTHER.contains(&&*kind).then_some(()).ok_or("its eventType is none that OpenLineage has".into())
    } else if named(event).contains(&None) {
        Err("it lacks job.name or run.runId".into())
    } else if time(event).is_none() {
        Err("its eventTime is not a time like 2026-09-15T06:00:00Z".into())
    } else {
        assertions::check_shape(event)
    }
}

fn prepare(Cleaned { file, .. }: &mut Cleaned, _manifest: Option<&[u8]>) -> Result<Vec<String>, ReadError> {
    let events = match file.take() {
        Value::Array(events) => events,
        event => vec![event],
    };
    for (event, number) in events.iter().zip(1_usize..) {
        let refuse = |why| ReadError::Broken(format!("event {number}: {why}; send events as the client wrote them"));
        check_shape(event).map_err(refuse)?;
        if assertions::count(event) > MAX_ASSERTIONS {
            return Err(ReadError::TooLarge(format!(
                "event {number} holds more than the limit of {MAX_ASSERTIONS} assertions; split the job's checks"
            )));
        }
    }
    let asserted = |terminal: bool| {
        let (mut keys, mut bytes) = (BTreeSet::new(), 0);
        for event in events.iter().filter(|it| !is_ours(it) && is_terminal(it) == terminal) {
            for assertion in assertions::of(event) {
                let (names, key) = (named(event), assertion.check(false).key);
                bytes += names.iter().flatten().chain([&key]).map(String::len).sum::<usize>();
                check_text(bytes)?;
                keys.insert((names, key));
            }
        }
        Ok::<_, ReadError>(keys)
    };
    let mut notes = Vec::new();
    if !asserted(false)?.is_subset(&asserted(true)?) {
        notes.push("assertions count only on a COMPLETE, FAIL or ABORT event, and others were not sealed".into());
    }
    if events.iter().any(is_ours) {
        notes.push("events that Tickmark itself sent were passed over, as their runs are sealed already".into());
    }
    *file = events.into_iter().filter(is_evidence).collect();
    if file.items().is_empty() && notes.is_empty() {
        notes.push("events with lineage alone hold no check, and seal nothing".into());
    }
    Ok(notes)
}

fn executions(Cleaned { file, .. }: &Cleaned) -> Result<Vec<Execution>, ReadError> {
    let mut tally = Tally::default();
    file.items().iter().map(|event| execution(event, &mut tally)).collect()
}

fn part(Cleaned { file, .. }: &Cleaned, choice: &Choice) -> Vec<Document> {
    let mut event = file[choice.execution].clone();
    if !choice.is_all || choice.checks.is_empty() {
        clean::keep_only(&mut event, &choice.checks);
    }
    vec![Document::new("event.json", &event)]
}

/// The run's tags, then the job's. dbt-ol gives a model's tags to the event of all its tests, which inherit none.
fn tags(event: &Value) -> impl Iterator<Item = &Value> {
    let node = event["job"]["facets"]["dbt_node"]["unique_id"].as_str();
    let is_inherited =
        event["job"]["facets"]["jobType"]["jobType"] == "TEST" && node.is_some_and(|id| !id.starts_with("test."));
    let all = ["run", "job"].into_iter().flat_map(move |holder| event[holder]["facets"]["tags"]["tags"].items());
    all.filter(move |tag| !is_inherited && tag["source"] != "OPENLINEAGE_CLIENT")
}

fn tag(event: &Value, key: &str) -> Option<String> {
    tags(event).find(|tag| tag["key"] == key).and_then(|tag| tag["value"].label())
}

fn envelope_check(event: &Value) -> Option<Check> {
    let (mut audit, [job, run]) = (envelope_facet(event)?.1.clone(), named_by_envelope(event));
    (audit["job_id"], audit["run_id"]) = (job.into(), run.into());
    let output = match event["outputs"].items() {
        [only] => only["name"].text(),
        _ => None,
    };
    let check = envelope::check(&audit, output, &Value::Null);
    let message = Some("The job did not complete.".into());
    Some(if has_failed(event) { Check { outcome: Outcome::Skipped, message, ..check } } else { check })
}

fn error(event: &Value) -> Option<String> {
    let what = if event_type(event) == "ABORT" { "The job was aborted" } else { "The job failed" };
    has_failed(event).then(|| match event["run"]["facets"]["errorMessage"]["message"].text() {
        Some(message) => format!("{what}: {}", message.replace('\n', " ")),
        None => format!("{what}."),
    })
}

fn execution(event: &Value, tally: &mut Tally) -> Result<Execution, ReadError> {
    let (facets, is_aborted) = (&event["run"]["facets"], event_type(event) == "ABORT");
    let asserted = assertions::of(event);
    let [job, run] = if asserted.is_empty() && !has_failed(event) { named_by_envelope(event) } else { named(event) };
    let label = |tag: &Value| match tag["value"].label().filter(|value| value != "true") {
        Some(value) => Some(format!("{}:{value}", tag["key"].text()?)),
        None => tag["key"].text(),
    };
    let [control_id, cde_id, rule_version] = assertions::IDS.map(|key| tag(event, key));
    let labels: Vec<_> =
        tags(event).filter(|it| !assertions::IDS.iter().any(|id| it["key"] == *id)).filter_map(label).collect();
    let tagged = |check: Check| Check {
        control_id: check.control_id.or_else(|| control_id.clone()),
        cde_id: check.cde_id.or_else(|| cde_id.clone()),
        rule_version: check.rule_version.or_else(|| rule_version.clone()),
        tags: labels.clone(),
        ..check
    };
    let checks = tally.all(asserted.iter().map(|it| it.check(is_aborted)).chain(envelope_check(event)).map(tagged))?;
    let (engine, code) = (&facets["processing_engine"], &event["job"]["facets"]["sourceCodeLocation"]);
    let is_local = event["eventTime"].time().is_none();
    Ok(Execution {
        engine: ENGINE.into(),
        engine_version: crate::value::join([engine["name"].text(), engine["version"].text()], " "),
        source: job.unwrap_or_default(),
        run_id: run.unwrap_or_default(),
        started_at: time(event),
        runner: facets["parent"]["job"]["name"].text(),
        git_sha: code["version"].text().filter(|_| code["type"] == "git"),
        environment: tag(event, "environment"),
        error: error(event),
        named_controls: control_id.into_iter().collect(),
        notes: Vec::from_iter(is_local.then(|| "The event's time has no offset, and was read as UTC.".to_owned())),
        checks,
        ..Execution::default()
    })
}
