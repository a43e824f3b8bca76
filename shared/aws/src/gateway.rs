//! Turns API Gateway's events into the requests that the standalone server would see, and answers back into events.

use std::pin::Pin;

use anyhow::{Result, anyhow};
use axum::Router;
use lambda_http::request::RequestContext;
use lambda_http::{Body, IntoResponse, Request, RequestExt, Response, service_fn};
use tocsin_http::PassedAsText;
use tower::ServiceExt;

use crate::meter::EmbeddedMetrics;

/// Lambda's answer is JSON of at most 6 MB. Escaping can grow text sixfold; base64 grows it by a third.
const TEXT_ANSWER_BYTES: usize = 512 * 1024;

pub async fn serve(router: Router, metrics: &EmbeddedMetrics) -> Result<()> {
    let router = &router;
    lambda_http::run(service_fn(move |event| metrics.flushed_after(answer(router.clone(), event))))
        .await
        .map_err(|error| anyhow!(error))
}

async fn answer(router: Router, event: Request) -> Result<Verbatim, lambda_http::Error> {
    let (head, body) = router.oneshot(request(event)?).await?.into_parts();
    let bytes = Vec::from(axum::body::to_bytes(body, usize::MAX).await?);
    let body = match String::from_utf8(bytes) {
        Ok(text) if text.len() <= TEXT_ANSWER_BYTES => Body::Text(text),
        Ok(text) => Body::Binary(text.into_bytes()),
        Err(error) => Body::Binary(error.into_bytes()),
    };
    Ok(Verbatim(Response::from_parts(head, body)))
}

/// lambda_http would decode a plain response by its charset, which changes GBK and drops a byte order mark.
struct Verbatim(Response<Body>);

impl IntoResponse for Verbatim {
    fn into_response(self) -> Pin<Box<dyn Future<Output = Response<Body>> + Send>> {
        Box::pin(std::future::ready(self.0))
    }
}

fn request(event: Request) -> Result<axum::extract::Request, lambda_http::Error> {
    let stage = match event.request_context_ref() {
        Some(RequestContext::ApiGatewayV1(context)) => context.stage.clone(),
        Some(RequestContext::ApiGatewayV2(context)) => context.stage.clone(),
        _ => None,
    };
    let (mut head, body) = event.into_parts();
    // Under a named stage, lambda_http always has the stage at the front of the path.
    let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
    let unstaged = stage
        .and_then(|stage| target.strip_prefix(&format!("/{stage}")).filter(|rest| rest.starts_with('/')));
    head.uri = unstaged.unwrap_or(target).parse()?;
    if matches!(body, Body::Text(_)) {
        head.extensions.insert(PassedAsText);
    }
    Ok(axum::extract::Request::from_parts(head, body.to_vec().into()))
}
