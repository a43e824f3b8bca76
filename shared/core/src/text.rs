//! Small rules for text that people typed or will read.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, IntoEnumIterator};
use unicode_segmentation::UnicodeSegmentation;
use utoipa::ToSchema;

use crate::{Error, Result, limits};

pub const PLAIN_TEXT: &str = "text/plain; charset=utf-8";

/// `text` on one line, with each run of white space or control characters as one space.
pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

/// At most `chars` characters, ending in `…` if anything was cut.
pub fn shorten(text: &str, chars: usize) -> String {
    if text.chars().nth(chars).is_none() {
        return text.to_owned();
    }
    let mut used = 0;
    let kept = text.graphemes(true).take_while(|grapheme| {
        used += grapheme.chars().count();
        used < chars
    });
    kept.chain(["…"]).collect()
}

/// The items of a typed list, divided by any of `separators` or by line ends.
pub fn listed(text: &str, separators: &str) -> Vec<String> {
    let items = text.split(|c| c == '\n' || separators.contains(c)).map(str::trim);
    items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

/// A caller's own value, made fit to stand in an error.
pub fn quoted(value: &str) -> String {
    format!("'{}'", one_line(&shorten(value, 60)))
}

/// An error and each cause behind it, for a log.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// The name of a recipient, a key or the like.
pub fn name(text: &str) -> Result<String> {
    limits::check("the name", text.chars().count(), limits::NAME_CHARS, "characters")?;
    Ok(one_line(text))
}

/// A name that also stands in URLs and keys, such as a partner's code. Letter case makes no difference.
pub fn code(text: &str) -> Result<String> {
    let code = text.trim().to_ascii_lowercase();
    let is_plain = code.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'));
    if is_plain && (1..=64).contains(&code.len()) {
        return Ok(code);
    }
    Err(Error::invalid(format!("{} is not 1 to 64 ASCII letters, digits, - and _", quoted(text))))
}

/// Full-width letters, digits and signs, as Chinese and Japanese keyboards type them, in their ASCII forms.
pub fn narrow(text: &str) -> String {
    let narrow = |c: char| match c {
        '！'..='～' => char::from_u32(c as u32 - 0xfee0).unwrap_or(c),
        _ => c,
    };
    text.chars().map(narrow).collect()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumIter, ToSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Language {
    #[default]
    En,
    Zh,
}

impl Language {
    /// Both wordings stand side by side wherever one is used, so neither can be missing.
    pub fn pick<T>(self, english: T, chinese: T) -> T {
        if self == Self::En { english } else { chinese }
    }
}

/// One of a closed set of words, in any letter case. The refusal lists the set.
pub fn choice<T: IntoEnumIterator + ToString>(what: &str, text: &str) -> Result<T> {
    T::iter().find(|choice| choice.to_string().eq_ignore_ascii_case(text.trim())).ok_or_else(|| {
        let known: Vec<String> = T::iter().map(|choice| choice.to_string()).collect();
        Error::invalid(format!("{} is not a {what}; use one of {}", quoted(text), known.join(", ")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_keeps_whole_characters() {
        assert_eq!(shorten("水位上涨", 4), "水位上涨");
        assert_eq!(shorten("水位上涨了", 4), "水位上…");
        assert_eq!(shorten("abe\u{301}cd", 4), "ab…");
    }
}
