//! The demo's page, and the district's system.

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::extract::State;
use axum::http::header::{CONTENT_SECURITY_POLICY, REFERRER_POLICY, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, Redirect};
use axum::routing::{get, post};
use tocsin_core::access::Caller;
use tocsin_http::{Problem, Site};

use super::stage::{Scene, Stage};
use super::story::WARNING_LEVEL;

#[derive(Template)]
#[template(path = "demo.html")]
struct Page<'a> {
    url: &'a str,
    scene: &'a Scene,
    in_tray: usize,
}

impl Page<'_> {
    /// Each word with the space after it, and whether it is one of this instance's links.
    fn words<'t>(&self, text: &'t str) -> impl Iterator<Item = (&'t str, bool)> {
        let own = format!("{}/", self.url);
        text.split_inclusive(char::is_whitespace).map(move |word| (word, word.starts_with(&own)))
    }
}

pub fn routes(stage: Arc<Stage>, session: String) -> Router<Site> {
    let (path, for_page, for_button) = (stage.path.clone(), stage.clone(), stage.clone());
    let show = async move |State(site): State<Site>| {
        let standings = site.engine.overview(&Caller::admin("visitor")).await?.standings;
        let in_tray = standings.iter().map(|standing| standing.in_tray.0).sum();
        let page = Page { url: &for_page.url, scene: &for_page.scene.lock(), in_tray }.to_string();
        let headers = [
            (
                SET_COOKIE,
                format!("{}={session}; Path=/console; HttpOnly; SameSite=Lax", tocsin_web::SESSION_COOKIE),
            ),
            (
                CONTENT_SECURITY_POLICY,
                "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'".into(),
            ),
            (REFERRER_POLICY, "no-referrer".into()),
        ];
        Ok::<_, Problem>((headers, Html(page)))
    };
    let resend = async move |State(site): State<Site>| {
        for_button.tell("Resend", "You resend the tray.");
        site.engine.resend_tray(&Caller::admin("visitor"), None, None).await?;
        Ok::<_, Problem>(Redirect::to("./"))
    };
    let district = async move |State(site): State<Site>, headers: HeaderMap| {
        let id = headers.get("tocsin-delivery-id").and_then(|id| id.to_str().ok()).unwrap_or_default();
        let delivery = site.engine.delivery(&Caller::admin("demo"), id).await?;
        let case = delivery.order.and_then(|order| order.case).unwrap_or_default();
        if !stage.scene.lock().district_is_offline {
            stage.tell("Arrived", format!("East district takes an order of case {case}."));
            return Ok::<_, Problem>((StatusCode::OK, "<taken/>"));
        }
        let number = delivery.progress.attempts.len() + 1;
        stage.tell(
            if number == 1 { "Attempt" } else { "Retry" },
            format!("Attempt {number} at case {case} fails."),
        );
        Ok((StatusCode::SERVICE_UNAVAILABLE, "The district's system is offline."))
    };
    Router::new()
        .route(&path, get(show).post(resend))
        .route(&format!("{path}district"), post(district).get("Online"))
}
