//! What the HTTP front doors share: the key, the query, the body and problem documents.

pub mod board;
mod body;
mod credential;
pub mod imports;
pub mod ogc;
mod problem;
mod query;
mod xml;

use std::sync::Arc;

use axum::Router;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HOST, HeaderValue,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use tocsin_core::{Code, Error};
use tocsin_engine::Engine;
use tokio::sync::Semaphore;

pub use body::{Body, PassedAsText};
pub use credential::{Authenticated, credential};
pub use problem::{Problem, ProblemDocument, error_response};
pub use query::Parameters;
pub use xml::Wrapping;

#[derive(Clone)]
pub struct Site {
    pub engine: Engine,
    /// With no trailing slash.
    public_url: Option<Arc<str>>,
    body_budget: Arc<Semaphore>,
}

impl Site {
    pub fn new(engine: Engine, public_url: Option<&str>) -> Self {
        Self {
            engine,
            public_url: public_url.map(Into::into),
            body_budget: Arc::new(Semaphore::new(body::BUDGET_BYTES)),
        }
    }

    /// For links in the answer to this request, and for nothing that goes to anyone else: a caller chooses its `Host`.
    pub fn url(&self, request: &Parts) -> String {
        match &self.public_url {
            Some(url) => url.to_string(),
            None => format!("http://{}", header(request, HOST.as_str()).unwrap_or("localhost")),
        }
    }

    /// Completes `routes` with what every answer has in common.
    pub fn serve(self, routes: Router<Self>) -> Router {
        routes
            .fallback(async || {
                Problem(Error::new(Code::NotFound, "no route has this path; /docs lists the API's"))
            })
            .method_not_allowed_fallback(async || {
                Problem(Error::new(Code::MethodNotAllowed, "see the Allow header"))
            })
            .layer(axum::middleware::map_response(async |mut response: Response| {
                let headers = response.headers_mut();
                headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
                headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
                response
            }))
            .with_state(self)
    }
}

pub fn header<'a>(request: &'a Parts, name: &str) -> Option<&'a str> {
    std::str::from_utf8(request.headers.get(name)?.as_bytes()).ok()
}

pub fn idempotency_key(request: &Parts) -> Option<String> {
    let key = request.headers.get("idempotency-key").filter(|key| !key.is_empty())?;
    Some(key.as_bytes().escape_ascii().to_string())
}

/// Bytes that somebody else wrote, served so that a browser runs nothing in them.
pub fn inert(content_type: &str, body: impl Into<axum::body::Body>) -> Response {
    let content_type = HeaderValue::from_str(content_type).ok().filter(|value| !value.is_empty());
    let content_type =
        [(CONTENT_TYPE, content_type.unwrap_or(HeaderValue::from_static("application/octet-stream")))];
    (
        content_type,
        [(CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'; style-src 'unsafe-inline'")],
        body.into(),
    )
        .into_response()
}

pub fn csv_download(name: &str, csv: Vec<u8>) -> Response {
    (
        [(CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.csv\""))],
        inert("text/csv; charset=utf-8", csv),
    )
        .into_response()
}
