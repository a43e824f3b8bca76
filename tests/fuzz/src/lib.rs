//! What the targets share. roxmltree is the independent judge of XML.

/// An element as its reader sees it.
#[derive(Debug, PartialEq)]
pub struct Seen {
    pub depth: usize,
    pub namespace: String,
    pub name: String,
    /// Those that have no prefix.
    pub attributes: Vec<(String, String)>,
    pub text: String,
}

pub fn judged(source: &str) -> Result<Vec<Seen>, roxmltree::Error> {
    // Tocsin forgives white space before the declaration.
    let document = roxmltree::Document::parse(source.trim_start_matches('\u{feff}').trim_ascii_start())?;
    let seen = |node: roxmltree::Node| Seen {
        depth: node.ancestors().count() - 2,
        namespace: node.tag_name().namespace().unwrap_or_default().into(),
        name: node.tag_name().name().into(),
        attributes: node
            .attributes()
            .filter(|attribute| attribute.namespace().is_none())
            .map(|attribute| (attribute.name().into(), attribute.value().into()))
            .collect(),
        text: node.children().filter(|child| child.is_text()).filter_map(|child| child.text()).collect(),
    };
    Ok(document.descendants().filter(|node| node.is_element()).map(seen).collect())
}

pub fn seen_within(top: tocsin_xml::Element) -> Vec<Seen> {
    let seen = |element: tocsin_xml::Element| Seen {
        depth: depth_below(element, top.span().start),
        namespace: element.namespace().into(),
        name: element.name().into(),
        attributes: element
            .attributes()
            .filter(|(name, _)| *name != "xmlns" && !name.contains(':'))
            .map(|(name, value)| (name.into(), value.into()))
            .collect(),
        text: element.text(),
    };
    top.descendants().map(seen).collect()
}

fn depth_below(element: tocsin_xml::Element, top_start: usize) -> usize {
    let ancestors = std::iter::successors(element.parent(), |ancestor| ancestor.parent());
    ancestors.take_while(|ancestor| ancestor.span().start >= top_start).count()
}

/// As Tocsin's own reader sees it, which the target `xml` holds to the judge.
pub fn seen(source: &str) -> Vec<Seen> {
    match tocsin_xml::Document::parse(source) {
        Ok(document) => seen_within(document.root()),
        Err(error) => panic!("{source:?} is not well-formed: {error}"),
    }
}

/// An input that has several parts has a line of `%%` between them.
pub fn parts<const N: usize>(input: &[u8]) -> Option<[&str; N]> {
    std::str::from_utf8(input).ok()?.splitn(N, "\n%%\n").collect::<Vec<_>>().try_into().ok()
}
