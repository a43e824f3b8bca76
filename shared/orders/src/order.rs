//! An order as it came, and as the partner will get it.

use std::borrow::Cow;

use encoding_rs::{Encoding, GB18030, GBK, UTF_8, UTF_16BE, UTF_16LE};
use tocsin_core::text::{narrow, one_line, quoted};
use tocsin_core::{Code, Error, Result, limits};
use tocsin_xml::{Document, XmlError, charset_of, decode, display, encoding_of};

use crate::protect::{inner_fault, protect};
use crate::scan::{end_tags, find, local_name, start_tag, tagless};

/// What an order says of itself at its top, read without counting on the rest to be well-formed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Heading {
    /// The namespace of its SOAP envelope, if it has one.
    pub envelope: Option<String>,
    /// The name of the first element in the body, or of the root.
    pub operation: String,
    pub namespace: String,
}

impl Heading {
    pub fn of(text: &str) -> Self {
        let (mut path, mut at) = (Vec::new(), 0);
        // Gathers the start tags of the envelope, its body and the operation, to be parsed as a document of their own.
        while let Some(offset) = text[at..].find('<') {
            at += offset;
            let rest = &text[at..];
            let tag = start_tag(rest).filter(|_| !rest.starts_with("<?") && !rest.starts_with("<!"));
            at += tagless(rest).unwrap_or(1);
            let Some((written, length)) = tag else { continue };
            let name = local_name(written);
            if path.len() == 1 && name != "Body" {
                // A header may hold anything, even an element called Body.
                let is_open = !rest[..length].ends_with("/>");
                at += if is_open {
                    end_tags(&text[at..], written).next().unwrap_or(text.len() - at)
                } else {
                    0
                };
                continue;
            }
            path.push((written, rest[..length - 1].trim_end_matches('/')));
            if path.len() == 3 || (path.len() == 1 && name != "Envelope") {
                break;
            }
        }
        let opened = path.iter().map(|(_, tag)| format!("{tag}>"));
        let skeleton: String =
            opened.chain(path.iter().rev().map(|(written, _)| format!("</{written}>"))).collect();
        let Ok(document) = Document::parse(&skeleton) else { return Self::default() };
        let (root, innermost) =
            (document.root(), document.root().descendants().last().unwrap_or(document.root()));
        Self {
            envelope: (path.len() > 1).then(|| root.namespace().to_owned()),
            operation: innermost.name().to_owned(),
            namespace: innermost.namespace().to_owned(),
        }
    }
}

pub struct Order<'a> {
    pub bytes: &'a [u8],
    pub content_type: &'a str,
    pub free_text: &'a [String],
}

impl<'a> Order<'a> {
    /// The bytes for the partner: the same ones, unless typed text had to be wrapped.
    pub fn forwarded(&self) -> Result<Cow<'a, [u8]>> {
        if self.free_text.is_empty() {
            return Ok(self.bytes.into());
        }
        match protect(&self.text()?, self.free_text) {
            Cow::Borrowed(_) => Ok(self.bytes.into()),
            Cow::Owned(protected) => encode(&protected, self.bytes, self.content_type).map(Into::into),
        }
    }

    /// Refuses what would still be malformed when it is forwarded, and gives the case number.
    pub fn check(&self, case_element: Option<&String>) -> Result<Option<String>> {
        let text = self.text()?;
        let protected = protect(&text, self.free_text);
        Document::parse(&protected).map_err(|mut fault| {
            // Wrapping adds no lines, but it moves the columns of those it touches. Count in what the sender sent.
            let line = |text| str::split(text, '\n').nth(fault.position.line - 1).unwrap_or_default().chars();
            let (sent, wrapped) = (line(&text), line(&protected));
            let same_start = sent.clone().zip(wrapped.clone()).take_while(|(a, b)| a == b).count();
            let same_end = sent.clone().rev().zip(wrapped.clone().rev()).take_while(|(a, b)| a == b).count();
            let from_end = (wrapped.count() + 1).saturating_sub(fault.position.column);
            if fault.position.column > same_start && from_end <= same_end {
                fault.position.column = sent.count() + 1 - from_end;
            }
            malformed("the XML", &fault)
        })?;
        let named: Vec<String> = self.free_text.iter().chain(case_element).cloned().collect();
        if let Some((parameter, fault)) = inner_fault(&protected, &named, self.free_text) {
            return Err(malformed(&format!("the XML inside {parameter}"), &fault));
        }
        if let Cow::Owned(protected) = &protected {
            encode(protected, self.bytes, self.content_type)?;
        }
        let case = self.case_in(&protected, case_element);
        limits::check(
            "the case number",
            case.as_ref().map_or(0, |case| case.chars().count()),
            limits::CASE_CHARS,
            "characters",
        )?;
        Ok(case)
    }

    /// The case number of an order that `check` refused, as far as it can be made out.
    pub fn guess_case(&self, case_element: Option<&String>) -> Option<String> {
        let case = self.case_in(&display(self.bytes, self.content_type), case_element)?;
        (case.chars().count() <= limits::CASE_CHARS).then_some(case)
    }

    /// What two spellings of one case number have in common.
    pub fn case_key(case: &str) -> String {
        one_line(&narrow(case)).to_lowercase()
    }

    fn case_in(&self, text: &str, element: Option<&String>) -> Option<String> {
        find(text, element?, self.free_text).map(|case| one_line(&case)).filter(|case| !case.is_empty())
    }

    fn text(&self) -> Result<Cow<'a, str>> {
        decode(self.bytes, charset_of(self.content_type)).map_err(|fault| malformed("the XML", &fault))
    }
}

fn malformed(what: &str, fault: &XmlError) -> Error {
    Error::new(Code::Malformed, format!("{what} cannot be read near {}: {fault}", quoted(&fault.near)))
        .at(fault.position.to_string())
}

/// `text` in the encoding of `original`, with a byte order mark if that had one.
pub fn encode(text: &str, original: &[u8], content_type: &str) -> Result<Vec<u8>> {
    let encoding = encoding_of(original, charset_of(content_type)).unwrap_or(UTF_8);
    let mark = Encoding::for_bom(original).map_or(&[][..], |(_, length)| &original[..length]);
    if encoding == UTF_16LE || encoding == UTF_16BE {
        let bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        return Ok(mark.iter().copied().chain(text.encode_utf16().flat_map(bytes)).collect());
    }
    // What is labelled GBK is read as GB18030, so it must be written back as that.
    let writer = if encoding == GBK { GB18030 } else { encoding };
    match writer.encode(text) {
        (bytes, _, false) => Ok([mark, &bytes].concat()),
        _ => Err(Error::new(
            Code::Malformed,
            format!("the text has a character that {} cannot hold", encoding.name()),
        )),
    }
}
