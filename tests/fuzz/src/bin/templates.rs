//! In any template that is accepted, a value stays text: the result is that for a plain word, with the value in its place.
//!
//! The parts are the template, whose placeholders are `{{to}}` and `{{text}}`, and the value.

#![no_main]

use serde_json::{Value, json};
use tocsin_fuzz::seen;
use tocsin_orders::{Gateway, Interface};
use tocsin_xml::{Document, is_xml_char};

const WORD: &str = "Qz7Wq";

fn check_xml(plain: &str, filled: &str, value: &str) {
    let (plain, filled) = (seen(plain), seen(filled));
    assert_eq!(plain.len(), filled.len());
    for (plain, filled) in plain.iter().zip(&filled) {
        assert_eq!((plain.depth, &plain.name), (filled.depth, &filled.name));
        let attributes =
            plain.attributes.iter().map(|(name, text)| (name.clone(), text.replace(WORD, value)));
        assert_eq!(attributes.collect::<Vec<_>>(), filled.attributes);
        let (inner, is_markup) = (plain.text.trim(), plain.text.trim().starts_with('<'));
        if is_markup && Document::parse(inner).is_ok() {
            check_xml(inner, filled.text.trim(), value);
        } else if !is_markup {
            assert_eq!(plain.text.replace(WORD, value), filled.text);
        }
    }
}

fn with_value(plain: Value, value: &str) -> Value {
    match plain {
        Value::String(text) => text.replace(WORD, value).into(),
        Value::Array(items) => items.into_iter().map(|item| with_value(item, value)).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(name, item)| (name.replace(WORD, value), with_value(item, value)))
            .collect(),
        other => other,
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some([template, value]) = tocsin_fuzz::parts(input) else { return };
    if template.contains(WORD) || !value.chars().all(is_xml_char) {
        return;
    }
    let interface = Interface { template: Some(template.into()), ..Interface::default() };
    let order = |text| interface.order_from_fields(&json!({"text": text}).to_string()).ok();
    if let (Ok(()), Some(plain), Some(filled)) = (interface.check(), order(WORD), order(value)) {
        check_xml(&tocsin_xml::display(&plain, ""), &tocsin_xml::display(&filled, ""), value);
    }

    // Nothing is sent: a `Call` only describes a request.
    let gateway = Gateway {
        url: "http://127.0.0.1/?to={{to}}".into(),
        template: Some(template.into()),
        content_type: Some("application/json".into()),
        ..Gateway::default()
    };
    if template.trim_start().starts_with(['{', '[']) && gateway.check().is_ok() {
        let body = |text| {
            let body = gateway.request("+12025550101", text, "id").expect("it was checked").body;
            serde_json::from_slice::<Value>(&body.unwrap_or_default()).expect("the body is JSON")
        };
        assert_eq!(with_value(body(WORD), value), body(value));
    }
});
