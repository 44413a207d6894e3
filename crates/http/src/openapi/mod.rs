//! The OpenAPI document, made from the table of routes and the JSON's own types.

mod operations;
mod schemas;

use std::sync::LazyLock;

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde_json::{Value, json};

use crate::{Access, Endpoint, ErrorBody, endpoints};
use operations::{Operation, operations};
use schemas::Schemas;

/// GET answers with the OpenAPI 3.1 document of everything under `/api/v1`.
pub const OPENAPI_PATH: &str = "/api/v1/openapi.json";

const JSON: &str = "application/json";
const INTRODUCTION: &str = "Any node answers for the whole cluster. Within /api/v1, answers may \
    gain fields and words, and lose none. A request with an unknown field is refused.";

pub(crate) async fn serve() -> impl IntoResponse {
    static DOCUMENT: LazyLock<String> = LazyLock::new(|| document().to_string());
    ([(CONTENT_TYPE, JSON)], DOCUMENT.as_str())
}

fn document() -> Value {
    let (mut schemas, mut paths, endpoints) = (Schemas::new(), json!({}), endpoints());
    for operation in operations() {
        for endpoint in endpoints.iter().filter(|endpoint| operation.is_for(endpoint)) {
            let method = endpoint.method.as_str().to_ascii_lowercase();
            paths[endpoint.path][method] = describe(&operation, endpoint, &mut schemas);
        }
    }
    let error = content(schemas.answer::<ErrorBody>());
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Carril",
            "version": env!("CARGO_PKG_VERSION"),
            "description": INTRODUCTION,
        },
        "paths": paths,
        "security": [{}, {"password": []}, {"token": []}, {"certificate": []}],
        "components": {
            "schemas": schemas.into_components(),
            "responses": {"Error": {"description": "The request is refused.", "content": error}},
            "securitySchemes": {
                "password": {"type": "http", "scheme": "basic"},
                "token": {
                    "type": "http",
                    "scheme": "bearer",
                    "description": "A JWT, or the token of a session.",
                },
                "certificate": {"type": "mutualTLS"},
            },
        },
    })
}

fn describe(operation: &Operation, endpoint: &Endpoint, schemas: &mut Schemas) -> Value {
    let mut parameters = path_parameters(endpoint.path);
    parameters.extend(operation.query.map(|query| query(schemas)).unwrap_or_default());
    let answer = content((operation.answer)(schemas));
    let mut described = json!({
        "operationId": operation.id,
        "summary": operation.summary,
        "description": rule(endpoint.access),
        "parameters": parameters,
        "responses": {
            "200": {"description": "It is done.", "content": answer},
            "default": {"$ref": "#/components/responses/Error"},
        },
    });
    if let Some(body) = operation.body {
        described["requestBody"] = json!({"required": true, "content": content(body(schemas))});
    }
    described
}

fn content(schema: Value) -> Value {
    json!({JSON: {"schema": schema}})
}

fn path_parameters(path: &str) -> Vec<Value> {
    let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let parameter = |name| {
        let kind = if name == "id" { "integer" } else { "string" };
        json!({"name": name, "in": "path", "required": true, "schema": {"type": kind}})
    };
    names.map(parameter).collect()
}

fn rule(access: Access) -> String {
    let needs = |operation, on| format!("Under ACLs it needs {operation} on the {on}.");
    match access {
        Access::Cluster(operation) => needs(operation, "cluster"),
        Access::Topic(operation) => needs(operation, "topic"),
        Access::Group(operation) => needs(operation, "group"),
        Access::Open | Access::Metrics | Access::Anyone => "It needs no ACL.".into(),
        Access::Filtered => "Under ACLs it leaves out what the caller may not see.".into(),
        Access::ByHandler => "Under ACLs it needs rights on the topics that it bears on.".into(),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_document_has_exactly_the_routes_of_the_table() {
        let routed = endpoints().into_iter().filter(|it| it.path.starts_with("/api/"));
        let routed: BTreeSet<_> = routed.map(|it| (it.path, it.method.to_string())).collect();
        let described = operations().into_iter().map(|it| (it.path, it.method.to_string()));
        assert_eq!(described.collect::<BTreeSet<_>>(), routed);
        let ids: BTreeSet<_> = operations().iter().map(|it| it.id).collect();
        assert_eq!(ids.len(), routed.len());
    }

    /// Of two types with one name, the second would get a number, and generated clients with it.
    #[test]
    fn each_schema_has_a_name_of_its_own() {
        let document = document();
        let names = document["components"]["schemas"].as_object().unwrap().keys();
        let numbered: Vec<_> = names.filter(|name| name.ends_with(char::is_numeric)).collect();
        assert!(numbered.is_empty(), "{numbered:?}");
    }
}
