//! Reading JSON requests, and the shapes that many answers share.

use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::error::Category;
use tocsin_core::hours::parse_moment;
use tocsin_core::schedule::parse_duration;
use tocsin_core::text::{quoted, shorten};
use tocsin_core::{Code, Error, Id, Result, Time};
use tocsin_engine::{Page, PageRequest};
use tocsin_http::{Body, Parameters, Problem, Site};
use utoipa::{IntoParams, ToSchema};

/// A JSON body under any content type, so that a plain `curl -d` works. It keeps the body's share of memory.
pub struct Input<T>(pub T, pub Body);

impl<T: DeserializeOwned> FromRequest<Site> for Input<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, site: &Site) -> Result<Self, Problem> {
        let Upload(body) = Upload::from_request(request, site).await?;
        Ok(Self(parse(&body)?, body))
    }
}

/// A body in any format.
pub struct Upload(pub Body);

impl FromRequest<Site> for Upload {
    type Rejection = Problem;

    async fn from_request(request: Request, site: &Site) -> Result<Self, Problem> {
        let (head, body) = request.into_parts();
        Ok(Self(site.read_body(&head, body).await?))
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Renewal {
    /// If it is left out, the server's lifetime from now.
    #[schema(format = DateTime)]
    expires: Option<String>,
}

impl Renewal {
    pub fn until(self, site: &Site) -> Result<Option<Time>> {
        end_of(site, "expires", self.expires)
    }
}

/// A date stands for its last instant.
pub fn end_of(site: &Site, place: &str, typed: Option<String>) -> Result<Option<Time>> {
    let moment = typed.map(|typed| parse_moment(&typed, &site.engine.config.time_zone)).transpose();
    Ok(moment.map_err(|error| error.at(place))?.map(|(_, last)| last))
}

pub fn duration(place: &str, typed: Option<&str>) -> Result<Option<Duration>> {
    typed.map(parse_duration).transpose().map_err(|error| error.at(place))
}

pub fn id_of(what: &str, typed: &str) -> Result<Id> {
    Id::parse(typed).ok_or_else(|| Error::invalid(format!("{} is not the id of {what}", quoted(typed))))
}

/// An empty body counts as `{}`.
pub fn parse<T: DeserializeOwned>(body: &Body) -> Result<T> {
    let text = body.text()?;
    let text = if text.trim().is_empty() { "{}" } else { &text };
    serde_json::from_str(text).map_err(|error| {
        let detail = shorten(&error.to_string(), 300);
        if error.classify() != Category::Data {
            return Error::new(Code::Malformed, format!("the JSON cannot be read: {detail}"));
        }
        // Tracking the path is slow, so it is done only to explain a refusal.
        let traced = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text));
        let place =
            traced.err().map(|error| shorten(&error.path().to_string(), 100)).filter(|path| path != ".");
        Error { place, ..Error::invalid(detail) }
    })
}

/// The parameters in a route's path.
pub struct Named<T = String>(pub T);

impl<T: DeserializeOwned + Send> FromRequestParts<Site> for Named<T> {
    type Rejection = Problem;

    async fn from_request_parts(head: &mut Parts, site: &Site) -> Result<Self, Problem> {
        let path = Path::from_request_parts(head, site).await;
        Ok(Self(
            path.map_err(|_| {
                Error::new(Code::NotFound, "the path is not valid UTF-8, or has no number where one belongs")
            })?
            .0,
        ))
    }
}

/// Describes what `page` reads.
#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "only the OpenAPI document uses it")]
pub struct Paging {
    /// The `next` of the page before.
    cursor: Option<String>,
    /// The most items on the page; 100 if not given.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
}

/// The page asked for, of a list that also takes `filters`.
pub fn page(parameters: &Parameters, filters: &[&str]) -> Result<PageRequest> {
    parameters.allow_only(&[filters, &["cursor", "limit"]].concat())?;
    parameters.page()
}

#[derive(Serialize, ToSchema)]
pub struct List<T> {
    items: Vec<T>,
    /// The cursor of the next page, or null at the end. A page may be short or empty and still have one.
    #[schema(required)]
    next: Option<String>,
}

impl<T> From<Page<T>> for List<T> {
    fn from(Page { items, next }: Page<T>) -> Self {
        Self { items, next }
    }
}

impl<T> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self { items: items.into_iter().collect(), next: None }
    }
}

/// The status of a PUT.
pub fn created(is_new: bool) -> StatusCode {
    if is_new { StatusCode::CREATED } else { StatusCode::OK }
}

/// The schema of a closed set of words.
pub fn words<T: strum::IntoEnumIterator + ToString>() -> utoipa::openapi::ObjectBuilder {
    let words = T::iter().map(|word| word.to_string());
    utoipa::openapi::ObjectBuilder::new().schema_type(utoipa::openapi::Type::String).enum_values(Some(words))
}
