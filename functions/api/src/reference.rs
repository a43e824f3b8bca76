//! The OpenAPI document as a page to read. It needs no script and nothing from elsewhere, so it works on an intranet.

use std::collections::BTreeMap;

use askama::Template;
use serde_json::Value;

#[derive(Template)]
#[template(path = "reference.html")]
pub struct Reference {
    url: String,
    version: String,
    tags: BTreeMap<String, Vec<Operation>>,
    schemas: BTreeMap<String, Schema>,
}

struct Operation {
    id: String,
    method: String,
    path: String,
    summary: String,
    description: Prose,
    is_open: bool,
    parameters: Vec<Field>,
    /// By content type.
    bodies: Vec<Field>,
    /// By status.
    answers: Vec<Field>,
}

struct Schema {
    description: Prose,
    shape: Shape,
    fields: Vec<Field>,
}

struct Field {
    name: String,
    note: String,
    shape: Shape,
    description: Prose,
}

/// Pieces of text, and whether each is code.
type Prose = Vec<(String, bool)>;
/// Pieces of text, and whether each is the name of a schema.
type Shape = Vec<(String, bool)>;

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn prose(described: &Value) -> Prose {
    let description =
        [described].into_iter().chain(items(&described["oneOf"])).find_map(|one| one["description"].as_str());
    let pieces = description.unwrap_or_default().split('`').enumerate();
    pieces.map(|(number, piece)| (piece.into(), number % 2 == 1)).collect()
}

fn shape(schema: &Value) -> Shape {
    let plain = |words: &str| vec![(words.to_owned(), false)];
    let either = |shapes: Vec<Shape>| shapes.join(&(" or ".to_owned(), false));
    let kinds = || items(&schema["type"]).chain([&schema["type"]]).filter_map(Value::as_str);
    if let Some(target) = schema["$ref"].as_str() {
        vec![(target.rsplit('/').next().unwrap_or_default().into(), true)]
    } else if schema["oneOf"].is_array() {
        either(items(&schema["oneOf"]).map(shape).collect())
    } else if schema["allOf"].is_array() {
        items(&schema["allOf"]).map(shape).collect::<Vec<_>>().join(&(" and ".to_owned(), false))
    } else if schema["enum"].is_array() {
        either(items(&schema["enum"]).map(|word| plain(&word.to_string())).collect())
    } else if schema["items"].is_object() {
        [plain("list of "), shape(&schema["items"])].concat()
    } else if schema["additionalProperties"].is_object() {
        [plain("names, each with "), shape(&schema["additionalProperties"])].concat()
    } else if schema["properties"].is_object() {
        let named = members(&schema["properties"])
            .map(|(name, inner)| [plain(&format!("{name}: ")), shape(inner)].concat());
        [plain("{"), named.collect::<Vec<_>>().join(&(", ".to_owned(), false)), plain("}")].concat()
    } else {
        let name = |kind| if kind == "string" && schema["format"] == "date-time" { "time" } else { kind };
        either(kinds().map(|kind| plain(name(kind))).collect())
    }
}

impl Operation {
    fn new(method: &str, path: &str, declared: &Value) -> Self {
        let parameter = |one: &Value| Field {
            name: text(&one["name"]),
            note: text(&one["in"]),
            shape: shape(&one["schema"]),
            description: prose(one),
        };
        let body = |(kind, content): (&String, &Value)| Field {
            name: kind.clone(),
            note: String::new(),
            shape: shape(&content["schema"]),
            description: Vec::new(),
        };
        let answer = |(status, one): (&String, &Value)| Field {
            name: if status == "default" { "4xx, 5xx".into() } else { status.clone() },
            note: String::new(),
            shape: members(&one["content"]).flat_map(|(_, content)| shape(&content["schema"])).collect(),
            description: prose(one),
        };
        Self {
            id: text(&declared["operationId"]),
            method: method.to_uppercase(),
            path: path.into(),
            summary: text(&declared["summary"]),
            description: prose(declared),
            is_open: items(&declared["security"]).any(|way| members(way).next().is_none()),
            parameters: items(&declared["parameters"]).map(parameter).collect(),
            bodies: members(&declared["requestBody"]["content"]).map(body).collect(),
            answers: members(&declared["responses"]).map(answer).collect(),
        }
    }
}

impl Schema {
    fn new(declared: &Value) -> Self {
        let field = |(name, schema): (&String, &Value)| Field {
            name: name.clone(),
            note: if items(&declared["required"]).any(|one| one == name) { "required" } else { "" }.into(),
            shape: shape(schema),
            description: prose(schema),
        };
        let fields: Vec<Field> = members(&declared["properties"]).map(field).collect();
        Self {
            description: prose(declared),
            shape: if fields.is_empty() { shape(declared) } else { Vec::new() },
            fields,
        }
    }
}

impl Reference {
    pub fn of(document: &Value) -> Self {
        let mut tags = BTreeMap::<_, Vec<_>>::new();
        for (path, methods) in members(&document["paths"]) {
            for (method, declared) in members(methods) {
                tags.entry(text(&declared["tags"][0]))
                    .or_default()
                    .push(Operation::new(method, path, declared));
            }
        }
        let schemas =
            members(&document["components"]["schemas"]).map(|(name, one)| (name.clone(), Schema::new(one)));
        let (url, version) = (text(&document["servers"][0]["url"]), text(&document["info"]["version"]));
        Self { url, version, tags, schemas: schemas.collect() }
    }
}
