//! The reader, with roxmltree as an independent judge.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tocsin_xml::{Document, MAX_DEPTH, decode, escape};

fn refusal(source: &str) -> String {
    Document::parse(source).err().map(|error| error.to_string()).unwrap_or_default()
}

#[test]
fn a_refusal_names_the_cause_and_the_place() {
    let cases = [
        ("<a>\n 水<b></a>", "line 2, column 6"),
        ("<a>\n\n  R&D; x</a>", "&D; is not an entity of XML; write & in text as &amp;, at line 3, column 4"),
        ("<a>x & y</a>", "line 1, column 6"),
        ("<a>1 < 2 </a>", "write < in text as &lt;, at line 1, column 6"),
        ("<a>x]]>y</a>", "]]&gt;, at line 1, column 5"),
        ("<a>\u{1}</a>", "U+0001 is not allowed in XML, at line 1, column 4"),
        ("<a b='&#1;'/>", "U+0001"),
        ("<!DOCTYPE a [<!ENTITY e 'x'>]><a>&e;</a>", "a DTD is not accepted"),
        ("<p:a/>", "the prefix p is not declared"),
        ("<a xmlns:p='u' xmlns:q='u' p:x='1' q:x='2'/>", "given twice"),
        ("<a/><b/>", "second root"),
        ("<a><b>", "the element b is never closed"),
        (" ", "no root element"),
        ("<a></b>", "expected `</a>`"),
        (&format!("<a xmlns='{}'/>", "u".repeat(513)), "limit of 512 bytes"),
        (
            &format!("<a {}/>", (0..513).map(|n| format!("xmlns:p{n}='u' ")).collect::<String>()),
            "limit of 512",
        ),
    ];
    for (source, expected) in cases {
        assert!(refusal(source).contains(expected), "{source:?} gave {:?}", refusal(source));
    }
}

#[test]
fn nesting_stops_at_the_limit() {
    let nested = |depth| "<a>".repeat(depth) + &"</a>".repeat(depth);
    assert_eq!(refusal(&nested(MAX_DEPTH)), "");
    assert!(refusal(&nested(MAX_DEPTH + 1)).contains("limit of 256"));
}

#[test]
fn the_declared_encoding_wins_over_the_transports() {
    let gbk = b"\r\n<?xml version='1.0' encoding='gb2312'?><a>\xcb\xae</a>";
    assert!(decode(gbk, Some("utf-8")).unwrap().ends_with("<a>水</a>"));
    assert_eq!(decode(b"<a>\xcb\xae</a>", Some("GBK")).unwrap(), "<a>水</a>");
    assert!(
        decode("<?xml version='1.0' encoding='utf-16'?><a>水</a>".as_bytes(), None).unwrap().contains('水')
    );
    // These bytes are valid UTF-8 as well.
    assert!(
        tocsin_xml::display(b"<?xml version='1.0' encoding='GBK'?><a>\xd0\xa1\xd1\xa7</a>", "text/xml")
            .contains("小学")
    );
    let undeclared = decode(b"<a>\n\xe4</a>", None).unwrap_err().to_string();
    assert!(
        undeclared.contains("not valid UTF-8") && undeclared.ends_with("line 2, column 1"),
        "{undeclared}"
    );
}

#[test]
fn a_detached_element_keeps_its_namespaces() {
    let source = r#"<r xmlns="urn:d" xmlns:p="urn:far" xmlns:t="urn:a&amp;b"><m xmlns:p="urn:near" xmlns=""><p:x t:k="t:v"><y/></p:x></m></r>"#;
    let document = Document::parse(source).unwrap();
    let inner = document.root().descendants().nth(2).unwrap();
    assert_eq!(inner.detach(), r#"<p:x xmlns:p="urn:near" xmlns:t="urn:a&amp;b" t:k="t:v"><y/></p:x>"#);
    let embedded = format!("<o xmlns='urn:other'>{}</o>", inner.detach_for_embedding());
    let judged = roxmltree::Document::parse(&embedded).unwrap();
    assert_eq!(judged.descendants().next_back().unwrap().tag_name().namespace().unwrap_or_default(), "");
}

#[test]
fn a_namespace_is_read_like_any_attribute() {
    assert_eq!(Document::parse("<a xmlns='u\r\n\t&#10;'/>").unwrap().root().namespace(), "u  \n");
}

const PIECES: [&str; 24] = [
    "<a>",
    "</a>",
    "<p:b>",
    "</p:b>",
    "<c x='1' p:y=\"&lt;\"/>",
    "<c xmlns='urn:c'/>",
    "<c x='1'y='2'/>",
    "<c x='<'/>",
    "<q:c/>",
    "水",
    "\u{feff}",
    " ",
    "\r\n",
    "&amp;",
    "&#x41;",
    "&#0;",
    "&",
    "<",
    ">",
    "]]>",
    "<![CDATA[<&\r]]>",
    "<!-- c -->",
    "<!-- -- -->",
    "<?pi x?>",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn agrees_with_another_parser(pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..6)) {
        let source = format!("<r xmlns:p='urn:p'>{}</r>", pieces.concat());
        let (ours, theirs) = (Document::parse(&source), roxmltree::Document::parse(&source));
        prop_assert_eq!(ours.is_ok(), theirs.is_ok(), "{}", source);
        if let (Ok(ours), Ok(theirs)) = (ours, theirs) {
            let ours: Vec<_> = ours.root().descendants().map(|e| (e.namespace(), e.name(), e.text())).collect();
            let theirs = theirs.descendants().filter(|node| node.is_element()).map(|node| {
                let text = node.children().filter(|child| child.is_text()).filter_map(|child| child.text()).collect();
                (node.tag_name().namespace().unwrap_or_default(), node.tag_name().name(), text)
            });
            prop_assert_eq!(ours, theirs.collect::<Vec<_>>());
        }
    }

    #[test]
    fn escaped_text_is_read_back_unchanged(text in "[<>&'\"\\]\t\r\n a水]{1,12}") {
        let source = format!("<a b='{0}'>{0}</a>", escape(&text));
        let judged = roxmltree::Document::parse(&source).unwrap();
        prop_assert_eq!(judged.root_element().text(), Some(&text[..]));
        prop_assert_eq!(judged.root_element().attribute("b"), Some(&text[..]));
    }
}
