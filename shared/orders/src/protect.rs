//! Wraps typed text in CDATA, so that it reaches the partner as the text it was.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::OnceLock;

use tocsin_xml::{Document, XmlError, cdata, escaped};

use crate::scan::{DEEPEST, find, is_named, leaves, looks_like_xml, text_of};

/// Borrowed if nothing needed changing.
pub fn protect<'a>(source: &'a str, free_text: &[String]) -> Cow<'a, str> {
    if free_text.is_empty() { source.into() } else { protect_within(source, free_text, DEEPEST) }
}

fn protect_within<'a>(source: &'a str, free_text: &[String], depth: usize) -> Cow<'a, str> {
    // A character that came only as a reference may not exist in the document's encoding, so it stays one.
    let literal = OnceLock::<HashSet<char>>::new();
    let needs_reference = |c: char| {
        c == '\r'
            || !(c.is_ascii()
                || literal.get_or_init(|| source.chars().filter(|c| !c.is_ascii()).collect()).contains(&c))
    };
    let (mut protected, mut copied) = (String::new(), 0);
    for leaf in leaves(source, |name| is_named(free_text, name)) {
        let content = &source[leaf.content.clone()];
        let text = text_of(content);
        let replacement = match leaf.is_wanted {
            true => cdata(&text, needs_reference),
            false if depth > 0 && looks_like_xml(&text) => {
                match protect_within(&text, free_text, depth - 1) {
                    Cow::Owned(inner) => escaped(&inner, needs_reference),
                    Cow::Borrowed(_) => continue,
                }
            }
            false => continue,
        };
        if replacement != content {
            protected.reserve(source.len() - copied + 64);
            protected.push_str(&source[copied..leaf.content.start]);
            protected.push_str(&replacement);
            copied = leaf.content.end;
        }
    }
    if copied == 0 { source.into() } else { (protected + &source[copied..]).into() }
}

/// The first fault in XML that a string parameter carries, and that parameter's name.
///
/// A string counts as XML only if it has a declaration or one of the elements in `named`. Anything else, such as a
/// piece of HTML, is the partner's business.
pub fn inner_fault(source: &str, named: &[String], free_text: &[String]) -> Option<(String, XmlError)> {
    leaves(source, |name| is_named(free_text, name)).filter(|leaf| !leaf.is_wanted).find_map(|leaf| {
        let text = text_of(&source[leaf.content]);
        let is_xml = || {
            text.trim_start().starts_with("<?xml")
                || named.iter().any(|name| find(&text, name, &[]).is_some())
        };
        let fault = (looks_like_xml(&text) && is_xml()).then(|| Document::parse(&text).err())??;
        // Several elements side by side, with no root, are common there.
        Document::parse(&format!("<t>{text}</t>")).is_err().then(|| (leaf.name.to_owned(), fault))
    })
}
