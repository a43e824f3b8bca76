//! Builds the element list, adding the well-formedness checks that quick-xml leaves to its caller.

use std::collections::{HashMap, HashSet};

use quick_xml::errors::IllFormedError;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::name::{Namespace, NamespaceError, NamespaceResolver, ResolveResult};
use quick_xml::{NsReader, XmlVersion, escape};

use crate::XmlError;

pub const MAX_DEPTH: usize = 256;
pub const MAX_ELEMENTS: usize = 1_000_000;
/// Each element is looked up among the bindings, and by its namespace, so these two keep parsing linear.
pub const MAX_BINDINGS: usize = 512;
pub const MAX_NAMESPACE_BYTES: usize = 512;

/// Offsets into the source, and indexes into the element and namespace lists.
pub struct Node {
    pub start: u32,
    pub name_end: u32,
    pub content_start: u32,
    pub content_end: u32,
    pub end: u32,
    pub parent: u32,
    /// The first element that is not within this one.
    pub following: u32,
    pub namespace: u32,
}

pub fn parse(source: &str) -> Result<(Vec<Node>, Vec<String>), XmlError> {
    if u32::try_from(source.len()).is_err() {
        return Err(XmlError::at(source, 0, "the document is too large"));
    }
    if let Some((offset, c)) = first_illegal_char(source) {
        return Err(XmlError::at(source, offset, illegal(c)));
    }
    let mut reader = NsReader::from_str(source);
    reader.config_mut().check_comments = true;
    reader.resolver_mut().set_max_namespace_bindings(MAX_BINDINGS);
    let mut tree = Tree::default();
    loop {
        let start = reader.buffer_position() as usize;
        let event = reader.read_event();
        let event = event.map_err(|error| {
            XmlError::at(source, start.max(reader.error_position() as usize), cause(error))
        })?;
        let end = reader.buffer_position() as usize;
        let outside = tree.open.is_empty();
        let checked = match &event {
            Event::Start(tag) => tree.open(tag, reader.resolver(), start, end),
            Event::Empty(tag) => tree.open(tag, reader.resolver(), start, end).map(|()| tree.close(end, end)),
            Event::End(_) => {
                tree.close(start, end);
                Ok(())
            }
            Event::Text(text) if outside && text.trim_ascii().is_empty() => Ok(()),
            Event::Text(_) | Event::CData(_) | Event::GeneralRef(_) if outside => {
                Err("there is text outside the root element".into())
            }
            Event::Text(text) => match text.find("]]>") {
                Some(offset) => {
                    return Err(XmlError::at(source, start + offset, "write ]]> in text as ]]&gt;"));
                }
                None => Ok(()),
            },
            Event::GeneralRef(reference) => referenced_char(reference).map(drop),
            Event::DocType(_) => Err("a DTD is not accepted".into()),
            // White space before the declaration is forgiven: templates often leave some.
            Event::Decl(_) if source[..start].trim_ascii().is_empty() => Ok(()),
            Event::Decl(_) => Err("the XML declaration must come first".into()),
            Event::PI(instruction) if instruction.target().eq_ignore_ascii_case("xml") => {
                Err("the XML declaration must be in lower case".into())
            }
            Event::PI(instruction) => check_name(instruction.target()),
            Event::CData(_) | Event::Comment(_) => Ok(()),
            Event::Eof => return tree.finish(source),
        };
        checked.map_err(|cause| XmlError::at(source, start, cause))?;
    }
}

/// quick-xml's own message gives only the kind of error.
fn cause(error: quick_xml::Error) -> String {
    match error {
        quick_xml::Error::Namespace(NamespaceError::TooManyBindings(_)) => {
            format!("more namespaces are declared at once than the limit of {MAX_BINDINGS}")
        }
        quick_xml::Error::Namespace(cause) => cause.to_string(),
        quick_xml::Error::IllFormed(IllFormedError::UnclosedReference) => "write & in text as &amp;".into(),
        quick_xml::Error::IllFormed(cause) => cause.to_string(),
        quick_xml::Error::Syntax(cause) => cause.to_string(),
        other => other.to_string(),
    }
}

#[derive(Default)]
struct Tree {
    nodes: Vec<Node>,
    open: Vec<usize>,
    /// Each namespace as written, and its number.
    namespaces: HashMap<String, u32>,
}

impl Tree {
    fn open(
        &mut self,
        tag: &BytesStart,
        resolver: &NamespaceResolver,
        start: usize,
        end: usize,
    ) -> Result<(), String> {
        if self.open.is_empty() && !self.nodes.is_empty() {
            return Err("there is a second root element".into());
        } else if self.open.len() == MAX_DEPTH {
            return Err(format!("elements are nested deeper than the limit of {MAX_DEPTH}"));
        } else if self.nodes.len() == MAX_ELEMENTS {
            return Err(format!("there are more elements than the limit of {MAX_ELEMENTS}"));
        }
        check_name(tag.name().0)?;
        check_attributes(tag, resolver)?;
        let namespace = bound(resolver.resolve_element(tag.name()).0)?;
        let count = self.namespaces.len() as u32;
        let namespace = match self.namespaces.get(namespace) {
            Some(&number) => number,
            None => *self.namespaces.entry(namespace.to_owned()).or_insert(count),
        };
        let parent = self.open.last().copied().unwrap_or(0) as u32;
        self.open.push(self.nodes.len());
        let (start, content_start) = (start as u32, end as u32);
        let name_end = start + 1 + tag.name().0.len() as u32;
        self.nodes.push(Node {
            start,
            name_end,
            content_start,
            content_end: 0,
            end: 0,
            parent,
            following: 0,
            namespace,
        });
        Ok(())
    }

    fn close(&mut self, content_end: usize, end: usize) {
        let following = self.nodes.len() as u32;
        if let Some(node) = self.open.pop().map(|index| &mut self.nodes[index]) {
            (node.content_end, node.end, node.following) = (content_end as u32, end as u32, following);
        }
    }

    fn finish(self, source: &str) -> Result<(Vec<Node>, Vec<String>), XmlError> {
        if let Some(node) = self.open.last().map(|&index| &self.nodes[index]) {
            let name = &source[node.start as usize + 1..node.name_end as usize];
            return Err(XmlError::at(
                source,
                node.start as usize,
                format!("the element {name} is never closed"),
            ));
        } else if self.nodes.is_empty() {
            return Err(XmlError::at(source, source.len(), "there is no root element"));
        }
        let mut namespaces = vec![String::new(); self.namespaces.len()];
        for (written, number) in self.namespaces {
            if !written.contains(['&', '\t', '\r', '\n']) {
                namespaces[number as usize] = written;
                continue;
            }
            // As in any attribute's value, a tab or a line end is a space.
            let written = written.replace("\r\n", " ").replace(['\t', '\r', '\n'], " ");
            namespaces[number as usize] = escape::unescape(&written).map(Into::into).unwrap_or_default();
        }
        Ok((self.nodes, namespaces))
    }
}

fn check_attributes(tag: &BytesStart, resolver: &NamespaceResolver) -> Result<(), String> {
    let mut qualified = HashSet::new();
    for attribute in tag.attributes() {
        let attribute = attribute.map_err(|error| format!("an attribute is malformed: {error}"))?;
        let name = attribute.key.0;
        check_name(name)?;
        let offset = name.as_ptr().addr() - tag.as_ptr().addr();
        if !tag[..offset].ends_with([' ', '\t', '\r', '\n']) {
            return Err(format!("the attribute {name} needs a space before it"));
        } else if attribute.key.as_namespace_binding().is_some()
            && attribute.value.len() > MAX_NAMESPACE_BYTES
        {
            return Err(format!(
                "the namespace in {name} is longer than the limit of {MAX_NAMESPACE_BYTES} bytes"
            ));
        } else if attribute.value.contains('<') {
            return Err(format!("write < in the attribute {name} as &lt;"));
        }
        let value = attribute.normalized_value(XmlVersion::Implicit1_0);
        let value = value.map_err(|error| format!("the attribute {name} is malformed: {error}"))?;
        if let Some((_, c)) = first_illegal_char(&value) {
            return Err(illegal(c));
        }
        let (namespace, local) = resolver.resolve_attribute(attribute.key);
        let namespace = bound(namespace)?;
        if !namespace.is_empty() && !qualified.insert((namespace, local.into_inner())) {
            return Err(format!("the attribute {name} is given twice"));
        }
    }
    Ok(())
}

fn bound(resolved: ResolveResult<'_>) -> Result<&str, String> {
    match resolved {
        ResolveResult::Bound(Namespace(namespace)) => Ok(namespace),
        ResolveResult::Unbound => Ok(""),
        ResolveResult::Unknown(prefix) => Err(format!("the prefix {prefix} is not declared")),
    }
}

pub fn referenced_char(reference: &BytesRef) -> Result<char, String> {
    let named = || escape::resolve_xml_entity(reference).and_then(|text| text.chars().next());
    match reference.resolve_char_ref().map_err(|error| error.to_string())?.or_else(named) {
        Some(c) if is_xml_char(c) => Ok(c),
        Some(c) => Err(illegal(c)),
        None => Err(format!("&{}; is not an entity of XML; write & in text as &amp;", &**reference)),
    }
}

pub fn is_xml_char(c: char) -> bool {
    matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..)
}

fn first_illegal_char(text: &str) -> Option<(usize, char)> {
    // Only these bytes can begin one, and looking for bytes is much faster than decoding characters.
    let is_suspect = |byte: u8| byte < 0x20 || byte == 0xef;
    let blocks = text.as_bytes().chunks(64).enumerate();
    // A fold has no early exit, and so takes many bytes at a time.
    let blocks = blocks.filter(|(_, block)| block.iter().fold(false, |any, &byte| any | is_suspect(byte)));
    let offsets = blocks.flat_map(|(number, block)| (number * 64..).zip(block));
    let suspects = offsets.filter(|&(_, &byte)| is_suspect(byte));
    suspects
        .filter_map(|(offset, _)| Some((offset, text[offset..].chars().next()?)))
        .find(|&(_, c)| !is_xml_char(c))
}

fn illegal(c: char) -> String {
    format!("the character U+{:04X} is not allowed in XML", c as u32)
}

/// The `QName` production of Namespaces in XML 1.0.
fn check_name(name: &str) -> Result<(), String> {
    let starts = |c: char| {
        matches!(c, 'A'..='Z' | 'a'..='z' | '_' | '\u{c0}'..='\u{d6}' | '\u{d8}'..='\u{f6}' | '\u{f8}'..='\u{2ff}'
            | '\u{370}'..='\u{37d}' | '\u{37f}'..='\u{1fff}' | '\u{200c}'..='\u{200d}' | '\u{2070}'..='\u{218f}'
            | '\u{2c00}'..='\u{2fef}' | '\u{3001}'..='\u{d7ff}' | '\u{f900}'..='\u{fdcf}' | '\u{fdf0}'..='\u{fffd}'
            | '\u{10000}'..='\u{effff}')
    };
    let continues = |c| {
        starts(c)
            || matches!(c, '-' | '.' | '0'..='9' | '\u{b7}' | '\u{300}'..='\u{36f}' | '\u{203f}'..='\u{2040}')
    };
    if name.splitn(2, ':').all(|part| part.starts_with(starts) && part.chars().all(continues)) {
        return Ok(());
    }
    Err(format!("'{name}' is not a name; write < in text as &lt;"))
}
