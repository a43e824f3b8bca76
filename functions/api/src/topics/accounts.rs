//! A board's accounts and their sign-in links.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::Serialize;
use tocsin_core::Error;
use tocsin_engine::{BoardRole, Member};
use tocsin_http::board::sign_in_link;
use tocsin_http::{Authenticated, Parameters, Site, imports};
use utoipa::{IntoParams, ToSchema};

use super::Name;
use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::{List, Named, Paging, Upload, page};

pub fn routes() -> Routes {
    routes!(list_accounts, import_accounts).and(routes!(delete_account)).and(routes!(issue_link))
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "only the OpenAPI document uses it")]
struct Which {
    name: String,
    id: String,
}

#[derive(Serialize, ToSchema)]
struct Account {
    id: String,
    account: String,
    name: String,
    role: BoardRole,
    #[schema(format = DateTime)]
    signed_in: Option<String>,
    /// Shown only when it is made. It works once, for 30 days.
    link: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct ImportedAccounts {
    /// One for each row. Those that are new have a link.
    items: Vec<Account>,
    ignored_columns: Vec<String>,
}

impl Account {
    fn new(Member { id, account, name, role, signed_in, .. }: Member, link: Option<String>) -> Self {
        Self {
            id: id.to_string(),
            account,
            name,
            role,
            signed_in: signed_in.map(|time| time.to_string()),
            link,
        }
    }
}

fn with_links(url: &str, board: &str, members: Vec<(Member, Option<String>)>) -> Vec<Account> {
    members
        .into_iter()
        .map(|(member, code)| Account::new(member, code.map(|code| sign_in_link(url, board, &code))))
        .collect()
}

/// Add a board's accounts, or bring them up to date
///
/// The columns are `name`, `account` (or an id or an e-mail address; else the name stands for it) and `role`.
#[utoipa::path(post, path = "/v1/boards/{name}/accounts", tag = "boards", params(Name), request_body(content = String, content_type = "text/csv"),
    responses((status = 200, description = "Stored", body = ImportedAccounts)))]
async fn import_accounts(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(board): Named,
    head: Parts,
    Upload(body): Upload,
) -> Answer<Json<ImportedAccounts>> {
    let (members, ignored_columns) =
        imports::import_accounts(&site.engine, &caller, &board, &body.text()?).await?;
    Ok(Json(ImportedAccounts { items: with_links(&site.url(&head), &board, members), ignored_columns }))
}

/// List a board's accounts
#[utoipa::path(get, path = "/v1/boards/{name}/accounts", tag = "boards",
    params(Name, Paging, ("text" = Option<String>, Query, description = "In the name or the account")),
    responses((status = 200, description = "A page", body = List<Account>)))]
async fn list_accounts(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(board): Named,
    parameters: Parameters,
) -> Answer<Json<List<Account>>> {
    let (text, page) = (parameters.text("text"), page(&parameters, &["text"])?);
    let found = site.engine.list_accounts(&caller, &board, text.as_deref(), page).await?;
    Ok(Json(found.map(|member| Account::new(member, None)).into()))
}

/// Make a new sign-in link, in place of any earlier one
#[utoipa::path(post, path = "/v1/boards/{name}/accounts/{id}/link", tag = "boards", params(Which),
    responses((status = 200, description = "With its link", body = Account)))]
async fn issue_link(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named((board, id)): Named<(String, String)>,
    head: Parts,
) -> Answer<Json<Account>> {
    let issued = site.engine.issue_links(&caller, &board, Some(&id)).await?;
    Ok(Json(with_links(&site.url(&head), &board, issued).pop().ok_or_else(|| Error::not_found("account"))?))
}

/// Remove an account, and sign it out
#[utoipa::path(delete, path = "/v1/boards/{name}/accounts/{id}", tag = "boards", params(Which), responses((status = 204, description = "Removed")))]
async fn delete_account(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named((board, id)): Named<(String, String)>,
) -> Answer<StatusCode> {
    site.engine.delete_member(&caller, &board, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}
