//! The pages that people see: the console, the notice boards, and those that links in messages open.

mod board;
mod console;
mod leaflet;
mod message;
mod renewal;
mod reply;
mod unsubscribe;

use axum::Router;
use axum::extract::Path;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::Redirect;
use axum::routing::get;
use tocsin_core::text::code;
use tocsin_http::Site;

pub use self::console::SESSION_COOKIE;

/// Every link and redirect is relative, so the pages work under any public prefix.
pub fn routes() -> Router<Site> {
    let style = (
        [(CONTENT_TYPE, "text/css; charset=utf-8"), (CACHE_CONTROL, "max-age=300")],
        include_str!("../assets/console.css"),
    );
    let pages = get(console::respond).post(console::respond);
    Router::new()
        .route("/m/{token}", get(message::read_message))
        .route("/r/{token}", get(renewal::respond).post(renewal::respond))
        .route("/a", get(reply::enter_code))
        .route("/a/{token}", get(reply::respond).post(reply::respond))
        .route("/u/{token}", get(unsubscribe::respond).post(unsubscribe::respond))
        .route(
            "/boards/{board}",
            get(async |Path(board): Path<String>| {
                Redirect::to(&format!("./{}/", code(&board).unwrap_or("-".into())))
            }),
        )
        .route("/boards/{board}/", get(board::respond))
        .route("/boards/{board}/{page}", get(board::respond).post(board::respond))
        .route("/", get(async || Redirect::to("console/")))
        .route("/console", get(async || Redirect::to("console/")))
        .route("/console/", pages.clone())
        .route("/console/console.css", get(style))
        .route("/console/{page}", pages)
}
