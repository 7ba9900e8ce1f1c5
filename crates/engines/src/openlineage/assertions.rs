//! An event's assertions, each once, wherever its producer put them.

use serde_json::{Map, Value};

use crate::{Check, Former, Outcome, value::Lenient};

pub const SIDES: [&str; 2] = ["inputs", "outputs"];
pub const HOLDERS: [&str; 3] = ["inputFacets", "outputFacets", "facets"];
/// The second is what older integrations of Great Expectations write.
pub const FACETS: [&str; 2] = ["dataQualityAssertions", "greatExpectations_assertions"];
/// What `params` and tags say about a check, and not to it.
pub const IDS: [&str; 3] = ["control_id", "cde_id", "rule_version"];

pub struct Assertion<'a> {
    /// Null for an entry of the run's `test` facet.
    pub dataset: &'a Value,
    pub entry: &'a Value,
    /// The other datasets on which the event repeats it.
    also_on: Vec<&'a Value>,
}

fn datasets(event: &Value) -> impl Iterator<Item = &Value> {
    SIDES.into_iter().flat_map(move |side| event[side].items())
}

fn facets(dataset: &Value) -> impl Iterator<Item = &Value> {
    let all = HOLDERS.into_iter().flat_map(move |holder| FACETS.map(|name| &dataset[holder][name]));
    all.filter(|facet| !facet.is_null() && facet["_deleted"] != true)
}

/// Assertions of another shape would otherwise be taken for lineage alone, and lost.
pub fn check_shape(event: &Value) -> Result<(), String> {
    let is_list = |list: &Value| list.as_array().is_some_and(|items| items.iter().all(Value::is_object));
    if !SIDES.iter().all(|side| event[side].is_null() || is_list(&event[side])) {
        return Err("its inputs or outputs are not a list of datasets".into());
    }
    let tests = &event["run"]["facets"]["test"]["tests"];
    let are_lists = datasets(event).flat_map(facets).all(|facet| is_list(&facet["assertions"]));
    (are_lists && (tests.is_null() || is_list(tests))).then_some(()).ok_or("its assertions are not a list".into())
}

/// With repeats. An empty list counts as one.
pub fn count(event: &Value) -> usize {
    let lists = datasets(event).flat_map(facets).map(|facet| facet["assertions"].items().len().max(1));
    lists.sum::<usize>() + event["run"]["facets"]["test"]["tests"].items().len()
}

pub fn of(event: &Value) -> Vec<Assertion<'_>> {
    let mut found = Vec::<Assertion>::new();
    for dataset in datasets(event) {
        let is_same = |other: &Value| other["name"] == dataset["name"] && other["namespace"] == dataset["namespace"];
        for facet in facets(dataset) {
            // Twins within one list are two checks. What another list of the dataset has said is a repeat.
            let mut said: Vec<_> = found.iter().filter(|it| is_same(it.dataset)).map(|it| it.entry).collect();
            for entry in facet["assertions"].items() {
                match said.iter().position(|other| *other == entry) {
                    Some(at) => _ = said.remove(at),
                    None => found.push(Assertion { dataset, entry, also_on: Vec::new() }),
                }
            }
        }
    }
    if is_of_one_test(event) && found.iter().all(|it| it.entry == found[0].entry) {
        // By name, so that its key does not depend on the order of the inputs.
        found.sort_by_key(|it| it.dataset["name"].as_str());
        if let [first, others @ ..] = &mut found[..] {
            first.also_on = others.iter().map(|it| it.dataset).collect();
        }
        found.truncate(1);
    }
    let tests = event["run"]["facets"]["test"]["tests"].items().iter().filter(|test| !is_repeat(test, event, &found));
    let tests: Vec<_> = tests.map(|entry| Assertion { dataset: &Value::Null, entry, also_on: Vec::new() }).collect();
    found.extend(tests);
    found
}

/// With structured logs, dbt-ol sends an event for each test, and puts its assertion on every table that it reads.
fn is_of_one_test(event: &Value) -> bool {
    let (job, tests) = (&event["job"], event["run"]["facets"]["test"]["tests"].items());
    let names = [&job["facets"]["dbt_node"]["unique_id"], &job["name"]].into_iter();
    let is_test = |name: &Value| name.as_str().is_some_and(|name| name.starts_with("test."));
    job["facets"]["jobType"]["integration"] == "DBT" && names.chain(tests.iter().map(|it| &it["name"])).any(is_test)
}

/// dbt-ol reports a singular test twice: as an assertion, in this event or in its model's, and in the `test` facet.
/// There it has its SQL only if this event is the one with the assertion, or if it reads no model.
fn is_repeat(test: &Value, event: &Value, assertions: &[Assertion]) -> bool {
    let name = test["name"].as_str().unwrap_or_default();
    let is_named = |own: &str| name == own || name.starts_with("test.") && name.split('.').nth(2) == Some(own);
    let agrees = |it: &Assertion| it.entry["success"] == (test["status"] == "pass") || test["status"] == "skip";
    let is_dbt = event["job"]["facets"]["jobType"]["integration"] == "DBT" && name.starts_with("test.");
    assertions.iter().any(|it| it.name().is_some_and(|own| is_named(&own)) && (is_dbt || agrees(it)))
        || is_dbt && !event["inputs"].items().is_empty() && test["content"].is_null()
}

impl Assertion<'_> {
    fn kind(&self) -> Option<String> {
        ["assertion", "expectationType", "type"].into_iter().find_map(|name| self.entry[name].text())
    }

    fn name(&self) -> Option<String> {
        self.entry["name"].text().or_else(|| self.kind())
    }

    fn facet(&self, name: &str) -> &Value {
        HOLDERS.into_iter().find_map(|holder| self.dataset[holder].get(name)).unwrap_or(&Value::Null)
    }

    pub fn check(&self, is_aborted: bool) -> Check {
        let (entry, params) = (self.entry, &self.entry["params"]);
        let status = entry["status"].as_str().filter(|_| self.dataset.is_null()).map(str::to_ascii_lowercase);
        let (outcome, message) = match (entry["success"].as_bool(), status.as_deref()) {
            _ if is_aborted => (Outcome::Skipped, Some("The job was aborted.")),
            (Some(false), _) | (_, Some("fail")) => (Outcome::Fail, None),
            (_, Some("skip")) => (Outcome::Skipped, Some("The test was skipped.")),
            (Some(true), None) | (_, Some("pass")) => (Outcome::Pass, None),
            _ => (Outcome::Error, Some("The event gives no verdict.")),
        };
        let mut thresholds = entry.pick(&["expected", "content"]);
        let arguments = params.omit(&[&IDS[..], &["batch_id"]].concat());
        thresholds.insert("params".into(), if arguments.is_empty() { Value::Null } else { arguments.into() });
        thresholds.retain(|_, value| !value.is_null());
        // dbt-ol makes up a 0 for a test that never ran.
        let actual = entry.get("actual").filter(|actual| message.is_none() && !actual.is_null());
        let name = self.name().unwrap_or_else(|| "assertion".into());
        let (dataset, column) = (self.dataset["name"].text(), entry["column"].text());
        let own_key = column.as_ref().map_or_else(|| name.clone(), |column| format!("{name}[{column}]"));
        let key =
            |dataset: &Value| dataset["name"].text().map_or_else(|| own_key.clone(), |it| format!("{it}/{own_key}"));
        let repeats: Vec<_> = self.also_on.iter().copied().map(key).collect();
        Check {
            key: key(self.dataset),
            former: (!repeats.is_empty()).then(|| Box::new(Former { outcome, value: actual.cloned(), repeats })),
            rule_id: self.kind().unwrap_or_else(|| name.clone()),
            name,
            rule_version: params["rule_version"].label(),
            thresholds: (!thresholds.is_empty()).then_some(thresholds),
            severity: entry["severity"].text().map(|severity| severity.to_lowercase()),
            dataset,
            column,
            control_id: params["control_id"].label(),
            cde_id: params["cde_id"].label(),
            outcome,
            message: message.map(String::from),
            observed: Map::from_iter(actual.map(|actual| ("value".to_owned(), actual.clone()))),
            row_count: self.facet("dataQualityMetrics")["rowCount"].count(),
            snapshot: self.facet("version")["datasetVersion"].label(),
            ..Check::default()
        }
    }
}
