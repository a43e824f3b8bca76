//! The operator console. It is rendered on the server and needs no script.

mod account;
mod board_accounts;
mod compose;
mod delivery;
mod form;
mod gateway;
mod import;
mod interfaces;
mod keys;
mod lists;
mod map;
mod overview;
mod pacing;
mod page;
mod partners;
mod plot;
mod recipients;
mod rules;
mod sensor;
mod sensors;
mod steps;
mod subscription_form;
mod subscriptions;
mod suspensions;
mod table;
mod threads;
mod topics;
mod upload;
mod users;
mod visit;
mod words;

use axum::extract::{Request, State};
use axum::response::Response;
use tocsin_core::{Code, Error, Result};
use tocsin_engine::Selection;
use tocsin_http::Site;

pub use self::form::{Field, Form};
use self::import::Of;
pub use self::page::Page;
pub use self::recipients::name_of;
pub use self::visit::{SESSION_COOKIE, Visit};

pub async fn respond(State(site): State<Site>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let mut visit = Visit::new(site, &head);
    let shown = match visit.admit(&head, body).await {
        Ok(()) => route(&visit).await,
        Err(error) => Err(error),
    };
    visit.finish(shown.unwrap_or_else(|error| Page::refusal(&visit, &error)))
}

/// A page with a form takes that form's POST too.
async fn route(visit: &Visit) -> Result<Page> {
    match visit.page.as_str() {
        "sign-in" => account::sign_in(visit).await,
        "setup" => account::set_up(visit).await,
        _ if !visit.is_signed_in() => account::ask_to_sign_in(visit).await,
        "" => overview::show(visit).await,
        "tray" => lists::show(visit, Selection::Tray).await,
        "failures" => lists::show(visit, Selection::Failures).await,
        "deliveries" => lists::show(visit, Selection::All).await,
        "failures.csv" => lists::export(visit).await,
        "delivery" => delivery::show(visit).await,
        "correct" => delivery::correct(visit).await,
        "recipients" => recipients::list(visit).await,
        "recipient" => recipients::edit(visit).await,
        "import-recipients" => import::show(visit, Of::Recipients).await,
        "import-sensors" => import::show(visit, Of::Sensors).await,
        "import-accounts" => import::show(visit, Of::Accounts).await,
        "topics" => topics::list(visit).await,
        "topic" => topics::edit(visit).await,
        "accounts" => board_accounts::show(visit).await,
        "sensors" => sensors::list(visit).await,
        "sensor" => sensor::show(visit).await,
        "alerts" => sensors::alerts(visit).await,
        "subscriptions" => subscriptions::list(visit).await,
        "subscription" => subscriptions::edit(visit).await,
        "partners" => partners::list(visit).await,
        "partner" => partners::edit(visit).await,
        "interfaces" => interfaces::list(visit).await,
        "interface" => interfaces::edit(visit).await,
        "rules" => rules::list(visit).await,
        "rule" => rules::edit(visit).await,
        "threads" => threads::list(visit).await,
        "thread" => threads::show(visit).await,
        "compose" => compose::show(visit).await,
        "suspensions" => suspensions::list(visit).await,
        "pacing" => pacing::show(visit).await,
        "gateways" => gateway::list(visit).await,
        "gateway" => gateway::edit(visit).await,
        "keys" => keys::show(visit).await,
        "users" => users::list(visit).await,
        "user" => users::edit(visit).await,
        "audit" => users::audit_trail(visit).await,
        "account" => account::show(visit).await,
        _ => Err(Error::new(Code::NotFound, "the console has no such page")),
    }
}
