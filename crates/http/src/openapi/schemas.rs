//! Turns the JSON's types into OpenAPI's schemas and parameters.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

/// An answer has every field, if only as null, while a request may leave some out.
pub(super) struct Schemas {
    answers: SchemaGenerator,
    requests: SchemaGenerator,
}

impl Schemas {
    pub fn new() -> Self {
        let settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(reword));
        let answers = settings.clone().for_serialize();
        let answers = answers.with(|it| it.definitions_path = "/components/schemas".into());
        let requests = settings.with(|it| (it.inline_subschemas, it.meta_schema) = (true, None));
        Self { answers: answers.into_generator(), requests: requests.into_generator() }
    }

    pub fn answer<T: JsonSchema>(&mut self) -> Value {
        self.answers.subschema_for::<T>().into()
    }

    pub fn body<T: JsonSchema>(&mut self) -> Value {
        self.requests.root_schema_for::<T>().into()
    }

    /// One optional parameter for each field. A query cannot spell null.
    pub fn query<T: JsonSchema>(&mut self) -> Vec<Value> {
        let Value::Object(fields) = self.body::<T>()["properties"].take() else {
            return Vec::new();
        };
        let parameter = |(name, mut schema): (String, Value)| {
            if let Some(kind) = schema["type"].get(0).cloned() {
                schema["type"] = kind;
            }
            if let Some(words) = schema.get_mut("enum").and_then(Value::as_array_mut) {
                words.retain(|word| !word.is_null());
            }
            let description = schema.get("description").cloned().unwrap_or_else(|| "".into());
            json!({"name": name, "in": "query", "description": description, "schema": schema})
        };
        fields.into_iter().map(parameter).collect()
    }

    pub fn into_components(mut self) -> Map<String, Value> {
        self.answers.take_definitions(true)
    }
}

/// The descriptions come from comments that were written for Rust.
fn reword(schema: &mut Schema) {
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace("`None`", "`null`").replace('\n', " ");
    }
}
