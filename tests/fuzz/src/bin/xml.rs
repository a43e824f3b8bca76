//! The XML reader agrees with another, and what the writers write is read back unchanged.

#![no_main]

use tocsin_fuzz::{judged, seen, seen_within};
use tocsin_xml::{Document, cdata, decode, escape, is_xml_char};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(source) = decode(input, None) else { return };
    if source.chars().all(is_xml_char) {
        let written = format!("<a b='{}'>{}</a>", escape(&source), cdata(&source, |c| c == '\r'));
        let read = &seen(&written)[0];
        assert_eq!((&*read.attributes[0].1, &*read.text), (&*source, &*source));
    }
    let document = match Document::parse(&source) {
        Ok(document) => document,
        Err(error) => {
            assert!(error.position.line <= source.split(['\n', '\r']).count());
            return;
        }
    };
    // The declaration is left out of the comparison: Tocsin reads only its encoding.
    let root = document.root();
    // The judge errs twice: it refuses an element with the prefix `xml`, and keeps a CR that comes before a reference.
    if !source.contains("<xml:") && !source.contains("\r&") {
        assert_eq!(Ok(seen_within(root)), judged(&root.detach()), "{source:?}");
    }
    if let Some(inner) = root.descendants().nth(input.len() % 4) {
        let embedded = format!("<o xmlns='urn:other'>{}</o>", inner.detach_for_embedding());
        let embedded = Document::parse(&embedded).expect("a detached element is well-formed");
        let moved = embedded.root().children().next().expect("it is there");
        assert_eq!(seen_within(moved), seen_within(inner), "{source:?}");
    }
});
