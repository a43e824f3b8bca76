//! Fills `{{name}}` in a template, so that each value stays text wherever it lands.

use std::collections::BTreeSet;

use tocsin_core::text::quoted;
use tocsin_core::{Code, Error, Result};
use tocsin_xml::{Document, escape, escaped, is_xml_char};

use crate::scan::{CDATA_START, DEEPEST, leaves, looks_like_xml, text_of};

pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The template in pieces: some text, and then perhaps a placeholder's name.
fn pieces(mut rest: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    std::iter::from_fn(move || {
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
        let placeholder = rest.match_indices("}}").find_map(|(end, _)| {
            let before = rest[..end].trim_end_matches(|c| c != '{' && c != '}');
            let name = rest[before.len()..end].trim();
            before.strip_suffix("{{").filter(|_| is_name(name)).map(|text| (text, name, end + 2))
        });
        let (text, name, length) =
            placeholder.map_or((rest, None, rest.len()), |(text, name, end)| (text, Some(name), end));
        rest = &rest[length..];
        (length > 0).then_some((text, name))
    })
}

pub fn names(template: &str) -> BTreeSet<&str> {
    pieces(template).filter_map(|(_, name)| name).collect()
}

/// Refuses a template that has any placeholder but those `known`.
pub fn check_names(template: &str, known: &[&str]) -> Result<()> {
    match names(template).into_iter().find(|name| !known.contains(name)) {
        Some(name) => Err(Error::invalid(format!(
            "{} is not a placeholder here; use {}",
            quoted(name),
            known.join(", ")
        ))),
        None => Ok(()),
    }
}

pub fn fill(template: &str, lookup: Lookup, escape: impl Fn(&str) -> String) -> Result<String> {
    let mut filled = String::new();
    for (text, name) in pieces(template) {
        filled.push_str(text);
        if let Some(name) = name {
            let missing = || Error::new(Code::MissingValue, format!("the field {name} is missing")).at(name);
            filled.push_str(&escape(&lookup(name).ok_or_else(missing)?));
        }
    }
    Ok(filled)
}

/// A value is escaped once for each document that it lies within. The result has no CDATA around a value.
pub fn fill_xml(template: &str, lookup: Lookup) -> Result<String> {
    for name in names(template) {
        if let Some(c) = lookup(name).and_then(|value| value.chars().find(|&c| !is_xml_char(c))) {
            return Err(Error::invalid(format!(
                "the field {name} has U+{:04X}, which XML cannot carry",
                c as u32
            ))
            .at(name));
        }
    }
    fill_within(template, lookup, DEEPEST)
}

fn fill_within(template: &str, lookup: Lookup, depth: usize) -> Result<String> {
    let (mut filled, mut copied) = (String::new(), 0);
    for leaf in leaves(template, |_| false) {
        filled.push_str(&fill_markup(&template[copied..leaf.content.start], lookup)?);
        copied = leaf.content.end;
        let text = text_of(&template[leaf.content]);
        let inner = match depth > 0 && looks_like_xml(&text) {
            true => fill_within(&text, lookup, depth - 1)?,
            false => fill(&text, lookup, str::to_owned)?,
        };
        filled.push_str(&escaped(&inner, |c| c == '\r'));
    }
    Ok(filled + &fill_markup(&template[copied..], lookup)?)
}

/// CDATA that follows other content becomes plain text, since a value that is escaped inside it would stay escaped.
fn fill_markup(mut rest: &str, lookup: Lookup) -> Result<String> {
    let mut filled = String::new();
    while let Some((before, opened)) = rest.split_once(CDATA_START)
        && let Some((inside, after)) = opened.split_once("]]>")
    {
        filled.push_str(&fill(before, lookup, escape)?);
        filled
            .push_str(&escaped(&fill(&inside.replace("\r\n", "\n"), lookup, str::to_owned)?, |c| c == '\r'));
        rest = after;
    }
    Ok(filled + &fill(rest, lookup, escape)?)
}

/// Refuses a template that some value would break. Only the placeholders in `words` may stand in a name or a comment.
pub fn check_xml(template: &str, words: &[&str]) -> Result<()> {
    let sample =
        |text: &str| fill_xml(template, &|name| Some(if words.contains(&name) { "x" } else { text }.into()));
    let plain = sample("x")?;
    Document::parse(&plain).map_err(|fault| Error::invalid(format!("it is not well-formed: {fault}")))?;
    for awkward in ["", "-- ]]"] {
        if documents_in(&sample(awkward)?, DEEPEST) < documents_in(&plain, DEEPEST) {
            return Err(Error::invalid(
                "a placeholder must stand in an element's text or an attribute's value",
            ));
        }
    }
    Ok(())
}

/// How many are well-formed, of `text` and those that its strings carry.
fn documents_in(text: &str, depth: usize) -> usize {
    let Ok(document) = Document::parse(text) else { return 0 };
    let strings = document.root().descendants().filter(|_| depth > 0).map(|element| element.text());
    1 + strings.map(|inner| documents_in(&inner, depth - 1)).sum::<usize>()
}
