//! A URL's parameters, whose names are matched in any letter case.

use std::convert::Infallible;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use jiff::tz::TimeZone;
use tocsin_core::hours::parse_moment;
use tocsin_core::text::{choice, code, quoted};
use tocsin_core::{Error, Id, Result};
use tocsin_engine::{DeliveryFilter, PageRequest, Selection};

#[derive(Default)]
pub struct Parameters(Vec<(String, String)>);

impl Parameters {
    pub const FILTERS: [&str; 10] =
        ["message", "state", "partner", "interface", "channel", "reason", "case", "text", "since", "until"];

    pub fn of_form(body: &[u8]) -> Self {
        Self(form_urlencoded::parse(body).into_owned().collect())
    }

    /// A second `?` separates like `&`: clients append `?wsdl` or `?service=...` to a URL that already holds a key.
    pub fn of(request: &Parts) -> Self {
        let parts = request.uri.query().into_iter().flat_map(|query| query.split('?'));
        Self(parts.flat_map(|part| form_urlencoded::parse(part.as_bytes()).into_owned()).collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(given, _)| given.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// An empty value counts as none, as a form or a template with a blank leaves it.
    pub fn parse<T>(&self, name: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        let value = self.get(name).map(str::trim).filter(|value| !value.is_empty());
        value.map(parse).transpose().map_err(|error| error.at(name))
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        let read = |typed: &str| {
            typed.to_ascii_lowercase().parse().map_err(|_| Error::invalid("it is true or false"))
        };
        match self.get(name) {
            Some("") => Ok(true),
            _ => Ok(self.parse(name, read)?.unwrap_or_default()),
        }
    }

    /// A misspelt filter is refused, since passing over it would answer another question.
    pub fn allow_only(&self, names: &[&str]) -> Result<()> {
        let is_known =
            |given: &str| names.iter().chain(&["authkey"]).any(|name| name.eq_ignore_ascii_case(given));
        match self.0.iter().find(|(given, _)| !is_known(given)) {
            Some((given, _)) => Err(Error::invalid(format!(
                "{} is not a parameter here{}{}",
                quoted(given),
                if names.is_empty() { "" } else { "; use " },
                names.join(", ")
            ))),
            None => Ok(()),
        }
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(str::trim).filter(|value| !value.is_empty()).map(str::to_owned)
    }

    /// Every value of a name that a form may repeat.
    pub fn all(&self, name: &str) -> Vec<String> {
        self.0.iter().filter(|(given, _)| given == name).map(|(_, value)| value.clone()).collect()
    }

    /// These parameters as a query, less the empty ones and those called `dropped`.
    pub fn without(&self, dropped: &[&str]) -> String {
        let kept =
            self.0.iter().filter(|(name, value)| !value.is_empty() && !dropped.contains(&name.as_str()));
        form_urlencoded::Serializer::new(String::new()).extend_pairs(kept).finish()
    }

    /// The filter that `FILTERS` name. Times with no offset are in `zone`.
    pub fn delivery_filter(&self, selection: Selection, zone: &TimeZone) -> Result<DeliveryFilter> {
        let message = |text: &str| {
            Id::parse(text).ok_or_else(|| Error::invalid(format!("{} is not a message's id", quoted(text))))
        };
        Ok(DeliveryFilter {
            selection,
            message: self.parse("message", message)?,
            state: self.parse("state", |text| choice("state", text))?,
            partner: self.parse("partner", code)?,
            interface: self.text("interface"),
            channel: self.parse("channel", |text| choice("channel", text))?,
            reason: self.parse("reason", |text| choice("reason", text))?,
            case: self.text("case"),
            text: self.text("text"),
            since: self.parse("since", |text| parse_moment(text, zone))?.map(|(first, _)| first),
            until: self.parse("until", |text| parse_moment(text, zone))?.map(|(_, last)| last),
        })
    }

    pub fn page(&self) -> Result<PageRequest> {
        let number = |text: &str| {
            text.parse().map_err(|_| Error::invalid(format!("{} is not a number", quoted(text))))
        };
        let cursor = self.get("cursor").or(self.get("after")).map(str::to_owned);
        PageRequest::new(cursor, self.parse("limit", number)?)
    }

    /// `?authkey=...` if the request came with one, for links that the same client will follow.
    pub fn key_query(&self) -> String {
        let encoded = |key: &str| form_urlencoded::byte_serialize(key.as_bytes()).collect::<String>();
        self.get("authkey").map(|key| format!("?authkey={}", encoded(key))).unwrap_or_default()
    }
}

impl FromIterator<(String, String)> for Parameters {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(pairs: I) -> Self {
        Self(pairs.into_iter().collect())
    }
}

impl<S: Sync> FromRequestParts<S> for Parameters {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::of(request))
    }
}
