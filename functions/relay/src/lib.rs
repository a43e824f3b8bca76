//! The work-order relay's front door. A client that called a partner calls `/relay/{to}` in its place.

use axum::Router;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use tocsin_core::{Code, Error, Result};
use tocsin_engine::{Incoming, Relayed, Reply};
use tocsin_http::{Parameters, Problem, Site, Wrapping, header, idempotency_key, inert};
use tocsin_ogc::soap::Soap;
use tocsin_orders::Heading;

pub fn routes() -> Router<Site> {
    Router::new().route("/relay/{*path}", any(respond))
}

/// How the caller is answered: in JSON if it posted fields, and otherwise in XML, in its own envelope.
struct Manner {
    is_json: bool,
    wrapping: Wrapping,
}

async fn respond(State(site): State<Site>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let is_json =
        header(&head, "content-type").is_some_and(|kind| kind.to_ascii_lowercase().contains("json"));
    let mut manner = Manner { is_json, wrapping: Wrapping::guess(&head) };
    let mut path = head.uri.path().split('/').skip(2).filter(|segment| !segment.is_empty());
    let answer = match (&head.method, path.next(), path.next(), path.next()) {
        (&Method::POST, Some(to), interface, None) => {
            relay(&site, &head, body, to, interface, &mut manner).await
        }
        (&Method::GET | &Method::HEAD, Some(to), _, None) => wsdl(&site, &head, to).await,
        (_, Some(_), _, None) => Err(Error::new(Code::MethodNotAllowed, "POST an order, or GET ?wsdl")),
        _ => Err(Error::new(Code::NotFound, "the path is /relay/{to} or /relay/{to}/{interface}")),
    };
    answer.unwrap_or_else(|error| {
        if manner.is_json { Problem(error).into_response() } else { manner.wrapping.refusal(&error) }
    })
}

async fn relay(
    site: &Site,
    head: &Parts,
    body: axum::body::Body,
    to: &str,
    interface: Option<&str>,
    manner: &mut Manner,
) -> Result<Response> {
    let body = site.read_body(head, body).await?;
    let content_type = header(head, "content-type").unwrap_or_default().trim().to_owned();
    let text = tocsin_xml::display(&body.bytes, &content_type);
    let heading = Heading::of(&text);
    manner.is_json = text.trim_start().starts_with('{') || (manner.is_json && heading.operation.is_empty());
    if !heading.operation.is_empty() {
        manner.wrapping = Wrapping(heading.envelope.as_deref().and_then(Soap::of_namespace));
    }
    let caller = site.caller(head).await?;
    let fields = manner.is_json.then(|| body.text().map(String::from)).transpose()?;
    if let Ok(encoding) = tocsin_xml::encoding_of(&body.bytes, body.charset()) {
        body.require_intact(encoding)?;
    }
    let incoming = Incoming {
        to: to.into(),
        interface: interface.map(Into::into),
        soap_action: header(head, "soapaction").map(Into::into),
        body: body.bytes.clone(),
        idempotency_key: idempotency_key(head),
        content_type,
        heading,
        fields,
    };
    let Relayed { id, reply } = site.engine.relay(&caller, incoming).await?;
    let answer = match reply {
        Reply::Answer(answer) => (
            StatusCode::from_u16(answer.status).unwrap_or_default(),
            inert(&answer.content_type, answer.body),
        )
            .into_response(),
        Reply::Acknowledgement(_) if manner.is_json => {
            (StatusCode::ACCEPTED, axum::Json(serde_json::json!({"id": id}))).into_response()
        }
        // An acknowledgement may have been configured with an envelope of its own.
        Reply::Acknowledgement(xml) if xml.contains("Envelope") && Heading::of(&xml).envelope.is_some() => {
            Wrapping(None).answer(&xml)
        }
        Reply::Acknowledgement(xml) => manner.wrapping.answer(&xml),
    };
    Ok(([("tocsin-message-id", id.to_string())], answer).into_response())
}

async fn wsdl(site: &Site, head: &Parts, to: &str) -> Result<Response> {
    let (caller, parameters) = (site.caller(head).await?, Parameters::of(head));
    if parameters.get("wsdl").or(parameters.get("singleWsdl")).is_none() {
        return Err(Error::new(
            Code::MethodNotAllowed,
            "POST an order here, or append ?wsdl for the partner's WSDL",
        ));
    }
    let number = parameters.parse("wsdl", |number| {
        number.parse().map_err(|_| Error::invalid("it is not a document's number"))
    })?;
    let address = format!("{}{}{}", site.url(head), head.uri.path(), parameters.key_query());
    Ok(Wrapping(None).answer(&site.engine.wsdl(&caller, to, number.unwrap_or(0), &address).await?))
}
