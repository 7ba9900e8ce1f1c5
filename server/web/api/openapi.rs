//! The OpenAPI document, made from the route table so that no route can be left out.

use serde_json::{Value, json};

use crate::web::{
    Call, Problem, Reply, Result,
    routes::{self, Route},
};

fn reference(kind: &str, name: &str) -> Value {
    json!({ "$ref": format!("#/components/{kind}/{name}") })
}

fn operation(route: &Route, described: &Value) -> Value {
    let parameter = |place: &str, name: &str| json!({ "name": name, "in": place, "required": place == "path", "description": described[name], "schema": { "type": "string" } });
    let in_path = route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let parameters =
        in_path.map(|name| parameter("path", name)).chain(route.parameters.iter().map(|name| parameter("query", name)));
    let media = match route.answer {
        "Bytes" => "application/octet-stream",
        "Text" => "text/plain",
        _ => "application/json",
    };
    let roles = route.roles().map(|roles| roles.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "));
    let mut operation = json!({
        "summary": route.summary,
        "description": format!("Open to: {}.", roles.as_deref().unwrap_or("anyone")),
        "security": if roles.is_some() { json!([{ "token": [] }]) } else { json!([]) },
        "parameters": parameters.collect::<Vec<_>>(),
        "responses": {
            "2XX": { "description": "Done", "content": { media: { "schema": reference("schemas", route.answer) } } },
            "default": reference("responses", "Problem"),
        },
    });
    if route.is_post() {
        operation["requestBody"] = reference("requestBodies", route.answer);
    }
    operation
}

pub fn document(_: &Call) -> Result<Reply> {
    let mut components: Value = serde_json::from_str(include_str!("components.json"))
        .map_err(|cause| Problem::unavailable("the document is broken", cause))?;
    let described = components.as_object_mut().and_then(|it| it.remove("parameters")).unwrap_or_default();
    let mut paths = json!({});
    for route in routes::API {
        paths[route.path][route.method] = operation(route, &described);
    }
    let about = "What lies outside a caller's scope answers 404. Every call is in the trail before it is answered.";
    let info = json!({ "title": "Tickmark", "version": env!("CARGO_PKG_VERSION"), "description": about });
    Reply::json(&json!({ "openapi": "3.1.0", "info": info, "paths": paths, "components": components }))
}
