//! Writing text into XML.

use std::fmt::Write;

use crate::parse::is_xml_char;

/// `text` as element content or an attribute value that any parser reads back unchanged. The few characters that
/// XML cannot carry at all become U+FFFD.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '"' => escaped.push_str("&quot;"),
            '\'' => escaped.push_str("&apos;"),
            '\t' => escaped.push_str("&#9;"),
            '\n' => escaped.push_str("&#10;"),
            '\r' => escaped.push_str("&#13;"),
            _ => escaped.push(if is_xml_char(c) { c } else { char::REPLACEMENT_CHARACTER }),
        }
    }
    escaped
}

/// `text` as CDATA, broken only around `]]>` and the characters that must be written as references,
/// which printable ASCII never is.
pub fn cdata(text: &str, needs_reference: impl Fn(char) -> bool) -> String {
    // Most text needs no break, and a search of bytes shows that quickest.
    if !text.is_empty()
        && text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'\\' | b'^'..=b'~'))
    {
        return ["<![CDATA[", text, "]]>"].concat();
    }
    let mut written = String::new();
    for run in text.split_inclusive(&needs_reference) {
        let plain = run.strip_suffix(&needs_reference).unwrap_or(run);
        if !plain.is_empty() {
            let _ = write!(written, "<![CDATA[{}]]>", plain.replace("]]>", "]]]]><![CDATA[>"));
        }
        written.push_str(&escaped(&run[plain.len()..], &needs_reference));
    }
    written
}

/// Like `escape`, for element content alone and text that XML can carry.
pub fn escaped(text: &str, needs_reference: impl Fn(char) -> bool) -> String {
    let mut written = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '<' => written.push_str("&lt;"),
            '>' => written.push_str("&gt;"),
            '&' => written.push_str("&amp;"),
            _ if needs_reference(c) => _ = write!(written, "&#{};", c as u32),
            _ => written.push(c),
        }
    }
    written
}
