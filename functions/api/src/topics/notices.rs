//! A board's notices and their feedback.

use axum::Json;
use axum::extract::{FromRequestParts, RawPathParams, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use serde::Deserialize;
use tocsin_core::{Error, Result};
use tocsin_engine::{Attendance, BoardNotice, NoticeDraft, Opinions, Page, PageRequest, Pinned};
use tocsin_http::board::{Feedback, Notice, Notices};
use tocsin_http::{Parameters, Problem, Site, credential, csv_download, idempotency_key};
use utoipa::{IntoParams, ToSchema};

use super::Name;
use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::{Input, List, Named, Paging, end_of, page};

pub fn routes() -> Routes {
    routes!(list_notices, post_notice)
        .and(routes!(get_notice, correct_notice, withdraw_notice))
        .and(routes!(list_feedback, give_feedback))
        .and(routes!(export_feedback))
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "only the OpenAPI document uses it")]
struct Which {
    name: String,
    number: u64,
}

/// Of the notice that the path names.
struct Number(u64);

impl FromRequestParts<Site> for Number {
    type Rejection = Problem;

    async fn from_request_parts(head: &mut Parts, site: &Site) -> Answer<Self> {
        Named::<(String, u64)>::from_request_parts(head, site).await.map(|Named((_, number))| Self(number))
    }
}

/// At the board that the path names. A public one needs no key.
struct At(Attendance);

impl FromRequestParts<Site> for At {
    type Rejection = Problem;

    async fn from_request_parts(head: &mut Parts, site: &Site) -> Answer<Self> {
        let path =
            RawPathParams::from_request_parts(head, site).await.map_err(|_| Error::not_found("board"))?;
        let board = path.iter().next().map_or("", |(_, name)| name);
        Ok(Self(match credential(head) {
            Err(refusal) if !head.method.is_safe() => return Err(refusal.into()),
            Err(refusal) => site
                .engine
                .attend_by_key(None, board)
                .await
                .map_err(|error| if error.code.status() < 500 { refusal } else { error })?,
            Ok(key) => site.engine.attend_by_key(Some(&site.engine.authenticate(key).await?), board).await?,
        }))
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewNotice {
    title: String,
    text: Option<String>,
    /// Asks for feedback. `{}` will do.
    opinions: Option<NewOpinions>,
    /// When it comes off the board. A date stands for its end.
    until: Option<String>,
    /// Ids from among the board's `notify`, to whom it is also sent.
    notify: Option<Vec<String>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewOpinions {
    closes: Option<String>,
    /// Every named user reads the feedback, and not only the notice's publisher.
    open: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewFeedback {
    text: String,
}

impl NewNotice {
    fn read(self, site: &Site) -> Result<(NoticeDraft, Vec<String>)> {
        let opinions = |NewOpinions { closes, open }| {
            end_of(site, "closes", closes)
                .map(|closes| Opinions { closes, are_open: open.unwrap_or_default() })
        };
        let (opinions, until) =
            (self.opinions.map(opinions).transpose()?, end_of(site, "until", self.until)?);
        let draft = NoticeDraft { title: self.title, text: self.text.unwrap_or_default(), opinions, until };
        Ok((draft, self.notify.unwrap_or_default()))
    }
}

async fn show(site: &Site, at: &Attendance, notice: BoardNotice) -> Result<Json<Notice>> {
    let feedback = site.engine.feedback(at, &notice, PageRequest::default()).await?;
    Ok(Json(Pinned { notice, feedback }.into()))
}

/// List a board's notices, with the feedback that this key may see
#[utoipa::path(get, path = "/v1/boards/{name}/notices", tag = "boards", security((), ("key" = [])),
    params(Name, Paging, ("down" = Option<bool>, Query, description = "For publishers: those that are withdrawn or past their date")),
    responses((status = 200, description = "A page", body = Notices)))]
async fn list_notices(State(site): State<Site>, At(at): At, parameters: Parameters) -> Answer<Json<Notices>> {
    let found: Page<Pinned> =
        site.engine.pinned(&at, !parameters.flag("down")?, page(&parameters, &["down"])?).await?;
    Ok(Json(Notices::new(&at, found)))
}

/// Post a notice
#[utoipa::path(post, path = "/v1/boards/{name}/notices", tag = "boards", request_body = NewNotice,
    params(Name, ("Idempotency-Key" = Option<String>, Header)), responses((status = 201, description = "Posted", body = Notice)))]
async fn post_notice(
    State(site): State<Site>,
    At(at): At,
    head: Parts,
    Input(new, _body): Input<NewNotice>,
) -> Answer<(StatusCode, Json<Notice>)> {
    let (draft, notify) = new.read(&site)?;
    let notice = site.engine.post_notice(&at, draft, &notify, idempotency_key(&head).as_deref()).await?;
    Ok((StatusCode::CREATED, show(&site, &at, notice).await?))
}

/// Read a notice
#[utoipa::path(get, path = "/v1/boards/{name}/notices/{number}", tag = "boards", security((), ("key" = [])), params(Which),
    responses((status = 200, description = "The notice", body = Notice)))]
async fn get_notice(State(site): State<Site>, At(at): At, Number(number): Number) -> Answer<Json<Notice>> {
    Ok(show(&site, &at, site.engine.notice(&at, number).await?).await?)
}

/// Correct a notice, or put it back up
#[utoipa::path(put, path = "/v1/boards/{name}/notices/{number}", tag = "boards", params(Which), request_body = NewNotice,
    responses((status = 200, description = "Replaced", body = Notice)))]
async fn correct_notice(
    State(site): State<Site>,
    At(at): At,
    Number(number): Number,
    Input(new, _body): Input<NewNotice>,
) -> Answer<Json<Notice>> {
    let (draft, notify) = new.read(&site)?;
    Ok(show(&site, &at, site.engine.correct_notice(&at, number, draft, &notify).await?).await?)
}

/// Withdraw a notice
#[utoipa::path(delete, path = "/v1/boards/{name}/notices/{number}", tag = "boards", params(Which),
    responses((status = 204, description = "Only publishers see it now")))]
async fn withdraw_notice(State(site): State<Site>, At(at): At, Number(number): Number) -> Answer<StatusCode> {
    site.engine.withdraw_notice(&at, number).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List the feedback on a notice that this key may see
#[utoipa::path(get, path = "/v1/boards/{name}/notices/{number}/feedback", tag = "boards", params(Which, Paging),
    responses((status = 200, description = "A page", body = List<Feedback>)))]
async fn list_feedback(
    State(site): State<Site>,
    At(at): At,
    Number(number): Number,
    parameters: Parameters,
) -> Answer<Json<List<Feedback>>> {
    let notice = site.engine.notice(&at, number).await?;
    Ok(Json(site.engine.feedback(&at, &notice, page(&parameters, &[])?).await?.map(Feedback::from).into()))
}

/// Give feedback, under this key's name
#[utoipa::path(post, path = "/v1/boards/{name}/notices/{number}/feedback", tag = "boards", params(Which), request_body = NewFeedback,
    responses((status = 201, description = "Stored. The same words count once", body = Feedback)))]
async fn give_feedback(
    State(site): State<Site>,
    At(at): At,
    Number(number): Number,
    Input(new, _body): Input<NewFeedback>,
) -> Answer<(StatusCode, Json<Feedback>)> {
    Ok((StatusCode::CREATED, Json(site.engine.give_feedback(&at, number, &new.text).await?.into())))
}

/// Export that feedback
#[utoipa::path(get, path = "/v1/boards/{name}/notices/{number}/feedback.csv", tag = "boards", params(Which),
    responses((status = 200, description = "For a spreadsheet", body = String, content_type = "text/csv")))]
async fn export_feedback(
    State(site): State<Site>,
    At(at): At,
    Number(number): Number,
    parameters: Parameters,
) -> Answer<Response> {
    Ok(csv_download("feedback", site.engine.export_feedback(&at, number, parameters.text("cursor")).await?))
}
