//! Typed text survives, and answers are judged, with roxmltree as the partner's parser.

#![cfg(test)]

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tocsin_core::delivery::{Failure, Reason};
use tocsin_orders::*;

const SOAP: &str = "http://schemas.xmlsoap.org/soap/envelope/";

fn envelope(content: &str) -> String {
    format!(
        "<s:Envelope xmlns:s='{SOAP}'><s:Header><h>1</h></s:Header><s:Body><d:dispatch xmlns:d='urn:d'>{content}</d:dispatch></s:Body></s:Envelope>"
    )
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// The case number, and the bytes that the partner gets.
fn relay(bytes: &[u8]) -> Result<(Option<String>, Vec<u8>), String> {
    let order = Order { bytes, content_type: "text/xml", free_text: &["note".into()] };
    let case = order.check(Some(&"caseNo".into())).map_err(|error| error.detail)?;
    Ok((case, order.forwarded().unwrap().into_owned()))
}

/// Reads the elements in `path`, each from the text of the one before.
fn read(xml: &[u8], path: &[&str]) -> String {
    path.iter().fold(tocsin_xml::decode(xml, None).unwrap().into_owned(), |text, name| {
        let document = roxmltree::Document::parse(&text).unwrap_or_else(|error| panic!("{error} in {text}"));
        document
            .descendants()
            .find(|node| node.has_tag_name(*name))
            .unwrap()
            .children()
            .filter_map(|node| node.text())
            .collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn typed_text_survives_every_way_of_sending_it(
        pieces in prop::collection::vec(prop::sample::select(&["<", ">", "&", "'", "\"", "]]>", "]", "a", " ", "\n", "井", "<b/>", "<caseNo>9</caseNo>", "{{case}}", "<!--"][..]), 1..7),
    ) {
        let typed = pieces.concat();
        let fields = |note: &str| format!("<note>{note}</note><caseNo>7</caseNo>");
        let inner = format!("<order>{}</order>", fields(&typed));
        let mut sent = vec![
            (envelope(&fields(&typed)), &["note"][..]),
            (envelope(&fields(&escape(&typed))), &["note"]),
            (envelope(&format!("<arg0>{}</arg0>", escape(&inner))), &["arg0", "note"]),
            (envelope(&format!("<arg0><![CDATA[{inner}]]></arg0>")), &["arg0", "note"]),
            (envelope(&format!("<arg0>&lt;order>&lt;note>{typed}&lt;/note>&lt;caseNo>7&lt;/caseNo>&lt;/order></arg0>")), &["arg0", "note"]),
        ];
        let placeholders = "<order><note>{{note}}</note><caseNo>{{ case }}</caseNo></order>";
        for (template, path) in [(placeholders.to_owned(), &["note"][..]), (format!("<arg0><![CDATA[{placeholders}]]></arg0>"), &["arg0", "note"])] {
            let interface = Interface { template: Some(envelope(&template)), ..Default::default() };
            let filled = interface.order_from_fields(&serde_json::json!({"note": typed, "case": 7}).to_string()).unwrap();
            sent.push((String::from_utf8(filled).unwrap(), path));
        }
        for (order, path) in sent {
            let (case, forwarded) = relay(order.as_bytes()).map_err(|error| TestCaseError::fail(format!("{error}: {order}")))?;
            prop_assert_eq!((case.as_deref(), read(&forwarded, path)), (Some("7"), typed.clone()), "{}", order);
        }
    }
}

#[test]
fn an_order_with_no_typed_text_keeps_its_bytes() {
    let order = b"<?xml version='1.0' encoding='GBK'?>\r\n<a><!-- <note>& --><note/><x>&#65;\xbe\xae</x></a>";
    assert_eq!(relay(order).unwrap(), (None, order.to_vec()));
}

#[test]
fn text_that_is_partly_in_cdata_keeps_its_meaning() {
    for (content, meant) in
        [("1 <![CDATA[a<b]]> 2<!-- c -->", "1 a<b 2"), ("<![CDATA[a&lt;]]> & &lt;", "a&lt; & <")]
    {
        assert_eq!(read(&relay(format!("<note>{content}</note>").as_bytes()).unwrap().1, &["note"]), meant);
    }
}

#[test]
fn wrapping_keeps_the_encoding_and_the_references_that_it_needs() {
    let latin = b"<?xml version='1.0' encoding='ISO-8859-1'?><note>\xfc & &#8364;&#13;</note>";
    assert!(relay(latin).unwrap().1.ends_with(b"<note><![CDATA[\xfc & ]]>&#8364;&#13;</note>"));
    let gbk = b"<?xml version='1.0' encoding='gb2312'?><note>\xbe\xae<\x95\x32\x82\x36</note>";
    assert!(relay(gbk).unwrap().1.ends_with(b"<note><![CDATA[\xbe\xae<\x95\x32\x82\x36]]></note>"));
    let utf16: Vec<u8> = "\u{feff}<note>井<盖</note>".encode_utf16().flat_map(u16::to_be_bytes).collect();
    let forwarded = relay(&utf16).unwrap().1;
    assert_eq!((&forwarded[..2], read(&forwarded, &["note"]).as_str()), (&utf16[..2], "井<盖"));
}

#[test]
fn what_is_still_malformed_is_refused_at_the_senders_own_line_and_column() {
    let refusal = relay(b"<a>\n<note>x & y</note><road>A & B</road></a>").unwrap_err();
    assert!(
        refusal.ends_with("<road>A & B</road></a>': write & in text as &amp;, at line 2, column 27"),
        "{refusal}"
    );
    let inner = relay(
        envelope("<arg0>&lt;o>&lt;caseNo>1&lt;/caseNo>&lt;road>A &amp; B&lt;/road>&lt;/o></arg0>").as_bytes(),
    );
    assert!(inner.unwrap_err().starts_with("the XML inside arg0 cannot be read"));
    for fine in ["&lt;p>a&lt;br>b&lt;/p>", "&lt;caseNo>1&lt;/caseNo>&lt;x/>"] {
        assert!(relay(envelope(&format!("<arg0>{fine}</arg0>")).as_bytes()).is_ok(), "{fine}");
    }
}

#[test]
fn the_heading_is_read_even_from_a_malformed_order() {
    let heading = Heading::of(&format!("<?xml version='1.0'?><!-- <x> -->{}", envelope("<note>a<b & c")));
    assert_eq!(
        heading,
        Heading { envelope: Some(SOAP.into()), operation: "dispatch".into(), namespace: "urn:d".into() }
    );
    assert_eq!(Heading::of("<report a='>'/>"), Heading { operation: "report".into(), ..Default::default() });
}

#[test]
fn a_tag_in_a_comment_or_an_instruction_is_no_element() {
    for aside in ["<?note <note> ?>", "<!--><note>-->"] {
        let order = format!("{aside}<dispatch><note>a<b</note></dispatch>");
        assert_eq!(Heading::of(&order).operation, "dispatch");
        assert_eq!(read(&relay(order.as_bytes()).unwrap().1, &["note"]), "a<b");
    }
}

#[test]
fn http_200_is_not_success_by_itself() {
    let rule = ResultRule {
        element: Some("result".into()),
        success: vec!["TRUE".into(), "ok*".into()],
        message_element: Some("why".into()),
    };
    let verdict = |answer: &str, rule| {
        judge(Ok(()), answer, rule, false).err().map(|Failure { reason, detail, .. }| (reason, detail))
    };
    let fault = format!(
        "<s:Envelope xmlns:s='{SOAP}'><s:Body><s:Fault><faultstring>ORA-01843</faultstring></s:Fault></s:Body></s:Envelope>"
    );
    assert_eq!(verdict(&fault, None), Some((Reason::Fault, "ORA-01843".into())));
    assert_eq!(verdict("\n<!DOCTYPE HTML><html><title>Sign in</title>", None).unwrap().0, Reason::NotXml);
    for page in
        ["<br />\n<b>Fatal error</b>", "<!-- <a> --><html>", "<BODY bgcolor=white>Login", "<div>err</div>"]
    {
        assert_eq!(verdict(page, None).unwrap().0, Reason::NotXml, "{page}");
    }
    assert_eq!(judge(Ok(()), "Database error", None, true).unwrap_err().reason, Reason::NotXml);
    assert!(verdict(&fault.replace("<s:Body>", "<s:Header><Body/></s:Header><s:Body>"), None).is_some());
    let refused =
        envelope("<result>&lt;r>&lt;result>false&lt;/result>&lt;why>no such case&lt;/why>&lt;/r></result>");
    assert_eq!(
        verdict(&refused, Some(&rule)),
        Some((Reason::NegativeResult, "result is 'false' no such case".into()))
    );
    assert_eq!(verdict("", Some(&rule)).unwrap().1, "the answer has no result");
    for good in [
        &envelope("<result> true </result>"),
        r#"{"data": {"Result": true}}"#,
        &envelope("<return>{&quot;result&quot;: \"OK 17\"}</return>"),
    ] {
        assert_eq!(verdict(good, Some(&rule)), None, "{good}");
    }
    assert_eq!(
        [verdict("", None), verdict("OK", None), verdict(&envelope("<Fault/>"), None)],
        [None, None, None]
    );
}

#[test]
fn a_gateways_values_are_escaped_for_where_they_go() {
    let request = |url: &str, content_type: &str, template: Option<&str>| {
        let gateway = Gateway {
            url: url.into(),
            content_type: Some(content_type.into()),
            template: template.map(Into::into),
            ..Default::default()
        };
        gateway.check().unwrap();
        let request = gateway.request("+8613800138000", "井 \"a\"&b", "1").unwrap();
        request.body.map_or(request.url, |body| String::from_utf8(body).unwrap())
    };
    let url = "http://sms.example/send";
    assert_eq!(
        request(&format!("{url}?m={{{{to}}}}&c={{{{text}}}}"), "text/plain; charset=GBK", None),
        format!("{url}?m=%2B8613800138000&c=%BE%AE%20%22a%22%26b")
    );
    assert_eq!(
        request(url, "application/json", Some(r#"{"m":{"to":"{{to_national}}"},"c":"{{text}}"}"#)),
        r#"{"m":{"to":"13800138000"},"c":"井 \"a\"&b"}"#
    );
    assert_eq!(
        request(url, "text/xml", Some("<m to='{{to_digits}}'>{{text}}</m>")),
        "<m to='8613800138000'>井 &quot;a&quot;&amp;b</m>"
    );
}

fn with_template(template: &str) -> Interface {
    Interface { template: Some(template.into()), ..Interface::default() }
}

#[test]
fn a_value_stays_text_in_cdata_that_follows_other_content() {
    let interface = with_template("<a>Note: <![CDATA[<{{text}}]]></a>");
    let order = interface.order_from_fields(r#"{"text": "a & ]]>"}"#).unwrap();
    assert_eq!(read(&order, &["a"]), "Note: <a & ]]>");
}

#[test]
fn a_template_is_refused_if_a_value_could_become_markup() {
    let misplaced = [
        "<{{text}}/>",
        "<a b{{text}}='1'/>",
        "<a><!-- {{text}} --></a>",
        "<a>{{text}}></a>",
        "<a>]]{{text}}></a>",
        "<a><![CDATA[<{{text}}/>]]></a>",
    ];
    for template in misplaced {
        assert!(with_template(template).check().unwrap_err().detail.contains("must stand in"), "{template}");
    }
    let acknowledgement =
        Some("<{{operation}}Response xmlns='{{namespace}}'>{{case}}</{{operation}}Response>".into());
    Interface { acknowledgement, ..Interface::default() }.check().unwrap();

    let gateway = |template: &str| Gateway {
        url: "http://127.0.0.1/".into(),
        template: Some(template.into()),
        content_type: Some("application/json".into()),
        ..Gateway::default()
    };
    gateway(r#"{"to": {{to_digits}}, "text": "{{text}}"}"#).check().unwrap();
    assert!(gateway(r#"{"to": {{to_digits}}, "text": {{text}}}"#).check().is_err());
}
