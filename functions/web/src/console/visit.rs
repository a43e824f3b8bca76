//! One request to the console or a board: who makes it, in what language, and whether its form can be trusted.

use std::str::FromStr;

use axum::http::header::{CONTENT_SECURITY_POLICY, REFERRER_POLICY, SET_COOKIE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method};
use axum::response::Response;
use tocsin_core::access::Caller;
use tocsin_core::text::{Language, listed, narrow};
use tocsin_core::{Code, Error, Id, Result, Time, sha256};
use tocsin_engine::Engine;
use tocsin_http::{Parameters, Site, header};
use tocsin_sensors::Wording;

use super::{Page, upload};
use crate::board::Masthead;
use crate::leaflet::language_or;

pub const SESSION_COOKIE: &str = "tocsin_session";
const LANGUAGE_COOKIE: &str = "tocsin_language";
const POLICY: &str = "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

pub struct Visit {
    site: Site,
    /// Tocsin's own, with no trailing slash.
    pub url: String,
    pub page: String,
    pub query: Parameters,
    /// Empty unless this is a POST.
    pub form: Parameters,
    pub is_post: bool,
    pub language: Language,
    cookies: Vec<(String, String)>,
    /// None in the console.
    pub board: Option<Masthead>,
    /// One with no scopes, if nobody is signed in.
    pub caller: Caller,
    pub csrf_token: String,
}

fn cookies(head: &Parts) -> Vec<(String, String)> {
    let lines = head.headers.get_all("cookie").iter().filter_map(|value| value.to_str().ok());
    let pairs = lines.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().split_once('='));
    pairs.map(|(name, value)| (name.into(), value.into())).collect()
}

impl Visit {
    pub fn new(site: Site, head: &Parts) -> Self {
        let visit = Self {
            language: Language::default(),
            url: site.url(head),
            page: head.uri.path().rsplit('/').next().unwrap_or_default().to_owned(),
            is_post: head.method == Method::POST,
            cookies: cookies(head),
            board: None,
            caller: Caller {
                id: Id::default(),
                name: String::new(),
                scopes: Vec::new(),
                partner: None,
                relay_key: None,
            },
            form: Parameters::default(),
            csrf_token: String::new(),
            query: Parameters::of(head),
            site,
        };
        Self { language: language_or(head, visit.cookie_of(LANGUAGE_COOKIE)), ..visit }
    }

    pub fn cookie_of(&self, name: &str) -> Option<&str> {
        self.cookies.iter().find(|(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    /// Finds the session, and reads the form of a POST.
    pub async fn admit(&mut self, head: &Parts, body: axum::body::Body) -> Result<()> {
        if let Some(secret) = self.cookie_of(SESSION_COOKIE)
            && let Some(session) = self.engine().session(secret).await?
        {
            (self.caller, self.csrf_token) = (session.caller, session.csrf_token);
        }
        self.read_form(head, body).await
    }

    /// Where there is a session, its token must already be known.
    pub async fn read_form(&mut self, head: &Parts, body: axum::body::Body) -> Result<()> {
        if !self.is_post {
            return Ok(());
        }
        let body = self.site.read_body(head, body).await?;
        let form = upload::read(&body).await?.unwrap_or_else(|| Parameters::of_form(&body.bytes));
        // The forms for signing in come before any session, so the browser's word on their origin guards them.
        let origin = header(head, "origin").and_then(|origin| origin.split_once("://")).map(|(_, host)| host);
        let is_own = |host| Some(host) == header(head, "host") || Some(host) == self.url.split('/').nth(2);
        let is_foreign = header(head, "sec-fetch-site")
            .map_or(origin.is_some_and(|host| !is_own(host)), |site| site.ends_with("-site"));
        let hash = |token: &str| sha256(&[token.as_bytes()]);
        if is_foreign
            || (!self.csrf_token.is_empty()
                && hash(form.get("csrf").unwrap_or_default()) != hash(&self.csrf_token))
        {
            return Err(Error::new(
                Code::Forbidden,
                "the form is out of date, or came from another site; open the page again",
            ));
        }
        self.form = form;
        Ok(())
    }

    pub fn finish(&self, page: Page) -> Response {
        let mut response = page.render(self);
        let headers = response.headers_mut();
        headers.entry(CONTENT_SECURITY_POLICY).or_insert(HeaderValue::from_static(POLICY));
        headers.insert(REFERRER_POLICY, HeaderValue::from_static("same-origin"));
        if self.query.get("lang").is_some() {
            headers
                .append(SET_COOKIE, self.cookie(LANGUAGE_COOKIE, &self.language.to_string(), 365 * 86_400));
        }
        response
    }

    /// With no path, it goes only to the console or the one board, wherever that is mounted.
    pub fn cookie(&self, name: &str, value: &str, seconds: u64) -> HeaderValue {
        let secure = if self.url.starts_with("https:") { "; Secure" } else { "" };
        let cookie = format!("{name}={value}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
        HeaderValue::from_str(&cookie).unwrap_or(HeaderValue::from_static(""))
    }

    pub fn engine(&self) -> &Engine {
        &self.site.engine
    }

    pub fn is_signed_in(&self) -> bool {
        !self.caller.scopes.is_empty()
    }

    pub fn t(&self, english: &'static str, chinese: &'static str) -> &'static str {
        self.language.pick(english, chinese)
    }

    pub fn time(&self, time: &Time) -> String {
        self.engine().local_time(*time)
    }

    /// To the minute; the end of a day is that day.
    pub fn day_or_time(&self, time: Time) -> String {
        let full = self.time(&time);
        full.strip_suffix(" 23:59:59")
            .or(full.rsplit_once(':').map(|(minute, _)| minute))
            .unwrap_or(&full)
            .into()
    }

    pub fn wording(&self) -> Wording {
        Wording {
            language: self.language,
            zone: self.engine().config.time_zone.clone(),
            now: self.engine().now(),
        }
    }

    /// The button that submitted the form; none for a GET.
    pub fn button(&self) -> Option<&str> {
        self.is_post.then(|| self.form.get("do").unwrap_or("save"))
    }

    /// A field of the form, with the line ends that browsers add taken out.
    pub fn field(&self, name: &str) -> String {
        self.form.get(name).unwrap_or_default().replace("\r\n", "\n")
    }

    pub fn optional_field(&self, name: &str) -> Option<String> {
        Some(self.field(name).trim().to_owned()).filter(|value| !value.is_empty())
    }

    pub fn whole_field<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.form.parse(name, |typed| {
            narrow(typed).parse().map_err(|_| Error::invalid("it is not a whole number"))
        })
    }

    /// A number, and any unit after it.
    pub fn amount_field(&self, name: &str) -> Result<Option<(f64, Option<String>)>> {
        self.form.parse(name, tocsin_sheets::amount)
    }

    /// A field that lists things, divided by any of `separators` or by line ends.
    pub fn list_field(&self, name: &str, separators: &str) -> Vec<String> {
        listed(&self.field(name), separators)
    }

    /// When the page that made this POST was drawn.
    pub fn drawn_at(&self) -> Option<Time> {
        self.form.get("drawn")?.parse().ok().map(Time::from_millis)
    }

    /// This page's link without some of its parameters, ready for more to be appended.
    pub fn here_without(&self, dropped: &[&str]) -> String {
        let query = self.query.without(&[dropped, &["done", "lang"]].concat());
        format!("./{}?{query}{}", self.page, if query.is_empty() { "" } else { "&" })
    }
}

pub fn link(page: &str, name: &str, value: &str) -> String {
    format!("{page}?{name}={}", form_urlencoded::byte_serialize(value.as_bytes()).collect::<String>())
}
