//! Finds elements in text that may not be well-formed, and in the XML that a string parameter carries.
//!
//! A parser cannot do this: the point is to mend documents that no parser accepts.

use std::ops::Range;

use tocsin_xml::Document;

/// How many documents deep, one escaped inside the other, the rules look.
pub const DEEPEST: usize = 3;
pub const CDATA_START: &str = "<![CDATA[";

/// An element whose content is text.
pub struct Leaf<'a> {
    pub name: &'a str,
    pub content: Range<usize>,
    /// It is one of those asked for, rather than one whose content begins with escaped markup or CDATA.
    pub is_wanted: bool,
}

/// In document order. Nothing inside a leaf is looked at.
pub fn leaves<'a>(source: &'a str, is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = Leaf<'a>> {
    let (mut at, mut cdata_closes) = (0, true);
    std::iter::from_fn(move || {
        loop {
            at += source[at..].find('<')?;
            let rest = &source[at..];
            if let Some(length) = tagless(rest) {
                at += length;
                continue;
            }
            let Some((written, length)) = start_tag(rest) else {
                at += 1;
                continue;
            };
            at += length;
            let (name, content) = (local_name(written), source[at..].trim_start());
            let (is_wanted, is_cdata) = (is_wanted(name), content.starts_with(CDATA_START));
            let is_escaped =
                ["&lt;", "&#60;", "&#x3c;", "&#x3C;"].iter().any(|start| content.starts_with(start));
            if rest[..length].ends_with("/>") || !(is_wanted || is_cdata || is_escaped) {
                continue;
            }
            let ends = || end_tags(&source[at..], written);
            // CDATA may hold what looks like the end tag. Once none closes, none is sought again, to stay linear.
            let after_cdata = |&end: &usize| source[at..at + end].trim_end().ends_with("]]>");
            let first = ends().next()?;
            let inside = &source[at..at + first];
            let is_in_cdata = is_cdata && inside.rfind(CDATA_START) > inside.rfind("]]>");
            let end = if is_in_cdata && cdata_closes { ends().find(after_cdata) } else { Some(first) };
            cdata_closes &= end.is_some();
            let content = at..at + end.unwrap_or(first);
            at = content.end;
            return Some(Leaf { name, content, is_wanted });
        }
    })
}

/// The length of the comment, CDATA or instruction that `text` begins with. One that never closes takes all the rest.
pub fn tagless(text: &str) -> Option<usize> {
    [("<!--", "-->"), (CDATA_START, "]]>"), ("<?", "?>")].into_iter().find_map(|(open, close)| {
        let end = text.strip_prefix(open)?.find(close);
        Some(end.map_or(text.len(), |end| open.len() + end + close.len()))
    })
}

/// The name as written and the tag's length, if `text` begins with a start tag.
pub fn start_tag(text: &str) -> Option<(&str, usize)> {
    let name_end = 1 + text[1..].find(|c: char| c.is_whitespace() || "<>/&\"'=".contains(c))?;
    let mut quote = None;
    for (offset, byte) in text.bytes().enumerate().skip(name_end) {
        match (byte, quote) {
            (b'<', _) => return None,
            (b'>', None) => return (name_end > 1).then(|| (&text[1..name_end], offset + 1)),
            (b'"' | b'\'', None) => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            _ => {}
        }
    }
    None
}

pub fn local_name(written: &str) -> &str {
    written.rsplit(':').next().unwrap_or(written)
}

pub fn end_tags<'a>(text: &'a str, written: &'a str) -> impl Iterator<Item = usize> + 'a {
    let closes = move |rest: &str| {
        let after_name = rest.strip_prefix('/').and_then(|rest| rest.strip_prefix(written));
        after_name.is_some_and(|rest| rest.trim_start().starts_with('>'))
    };
    text.match_indices('<').map(|(offset, _)| offset).filter(move |offset| closes(&text[offset + 1..]))
}

/// What the sender meant by an element's content, however much or little of it was escaped.
pub fn text_of(content: &str) -> String {
    if !['<', '&', '\r'].iter().any(|&special| content.contains(special)) {
        return content.to_owned();
    }
    if content.contains(CDATA_START) {
        let wrapped = format!("<t>{content}</t>");
        if let Ok(document) = Document::parse(&wrapped)
            && document.root().children().next().is_none()
        {
            return document.root().text();
        }
    }
    let content = content.replace("\r\n", "\n");
    // The sender wrapped all of it, without splitting a typed `]]>`.
    if let Some(inside) = content.trim().strip_prefix(CDATA_START).and_then(|rest| rest.strip_suffix("]]>")) {
        return inside.to_owned();
    }
    let (mut text, mut rest) = (String::new(), content.as_str());
    while let Some((plain, opened)) = rest.split_once(CDATA_START)
        && let Some((inside, after)) = opened.split_once("]]>")
    {
        text = text + &resolve_references(plain) + inside;
        rest = after;
    }
    text + &resolve_references(rest)
}

/// An `&` that begins no valid reference stays as it is.
fn resolve_references(content: &str) -> String {
    let mut pieces = content.split('&');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let reference = piece.split_once(';').and_then(|(name, rest)| Some((referenced(name)?, rest)));
        let (first, rest) = reference.unwrap_or(('&', piece));
        text.push(first);
        text.push_str(rest);
    }
    text
}

fn referenced(name: &str) -> Option<char> {
    let number = match name {
        "lt" => return Some('<'),
        "gt" => return Some('>'),
        "amp" => return Some('&'),
        "quot" => return Some('"'),
        "apos" => return Some('\''),
        _ => name
            .strip_prefix("#x")
            .map_or(name.strip_prefix('#')?.parse().ok(), |hex| u32::from_str_radix(hex, 16).ok()),
    };
    char::from_u32(number?).filter(|&c| tocsin_xml::is_xml_char(c))
}

pub fn looks_like_xml(text: &str) -> bool {
    text.trim().starts_with('<') && text.trim().ends_with('>')
}

/// Names in a rule match in any letter case, and with any prefix.
pub fn is_named(names: &[String], name: &str) -> bool {
    names.iter().any(|wanted| local_name(wanted).eq_ignore_ascii_case(name))
}

/// The text of the first element called `name`, not counting any within the elements called `opaque`.
pub fn find(source: &str, name: &str, opaque: &[String]) -> Option<String> {
    find_within(source, local_name(name), opaque, DEEPEST)
}

fn find_within(source: &str, name: &str, opaque: &[String], depth: usize) -> Option<String> {
    leaves(source, |found| found.eq_ignore_ascii_case(name) || is_named(opaque, found)).find_map(|leaf| {
        let is_it = leaf.name.eq_ignore_ascii_case(name);
        if leaf.is_wanted && !is_it {
            return None;
        }
        let text = text_of(&source[leaf.content]);
        // `<result>` may well be the string parameter as well as an element inside it.
        let inner = (depth > 0 && looks_like_xml(&text))
            .then(|| find_within(&text, name, opaque, depth - 1))
            .flatten();
        inner.or_else(|| is_it.then(|| text.trim().to_owned()))
    })
}
