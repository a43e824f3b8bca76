//! Requests to the JSON API.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use indicatif::ProgressBar;
use reqwest::{Client, Method, RequestBuilder};
use serde::Serialize;
use serde_json::Value;
use tocsin_core::endpoint::{http_url, is_plain};
use tocsin_core::limits;
use tocsin_core::text::with_causes;
use url::Url;

use super::Extent;
use super::output::{Column, progress};
use crate::exit::Exit;

/// Longer than API Gateway's 30 seconds, and than the largest import takes.
const DEADLINE: Duration = Duration::from_mins(2);
const TRIES: u32 = 4;

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// Where Tocsin answers
    #[arg(
        long,
        global = true,
        env = "TOCSIN_URL",
        default_value = "http://127.0.0.1:8080",
        hide_env_values = true
    )]
    pub url: String,
    /// A key. The variable keeps it out of the list of processes
    #[arg(long, global = true, env = "TOCSIN_KEY", hide_env_values = true)]
    pub key: Option<String>,
    /// Print JSON, for a script
    #[arg(long, global = true)]
    pub json: bool,
}

pub struct Api {
    pub http: Client,
    pub url: Url,
    key: Option<String>,
    pub prints_json: bool,
}

#[must_use]
pub struct Request<'a> {
    api: &'a Api,
    method: Method,
    url: Url,
    body: Option<(String, Vec<u8>)>,
    idempotency_key: Option<String>,
    is_repeatable: bool,
    is_quiet: bool,
}

impl Connection {
    pub fn open(self) -> Result<Api> {
        let url = http_url(&self.url).context("--url or TOCSIN_URL")?;
        ensure!(is_plain(&url), "--url takes no query and no credentials; put the key in TOCSIN_KEY");
        #[expect(deprecated, reason = "ring is the workspace's one TLS provider")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = Client::builder().timeout(DEADLINE).connect_timeout(Duration::from_secs(10));
        // A proxy that the environment names cannot reach this machine's loopback.
        let http = if tocsin_core::guard::is_loopback(&url) { http.no_proxy() } else { http };
        let key = self.key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        Ok(Api {
            http: http.redirect(reqwest::redirect::Policy::none()).build()?,
            url,
            key,
            prints_json: self.json,
        })
    }
}

impl Api {
    pub fn get(&self, path: &[&str]) -> Request<'_> {
        self.request(Method::GET, path).repeatable()
    }

    pub fn post(&self, path: &[&str]) -> Request<'_> {
        self.request(Method::POST, path)
    }

    pub fn put(&self, path: &[&str]) -> Request<'_> {
        self.request(Method::PUT, path)
    }

    pub fn delete(&self, path: &[&str]) -> Request<'_> {
        self.request(Method::DELETE, path)
    }

    /// For what a PUT replaces whole: it keeps each of the stored `settings` that is null in `changes`.
    pub async fn change(&self, path: &[&str], settings: fn(Value) -> Value, changes: Value) -> Result<Value> {
        let mut wanted = match self.get(path).send().await {
            Err(error) if matches!(error.downcast_ref(), Some(Exit::Missing(_))) => serde_json::json!({}),
            stored => settings(stored?),
        };
        for (name, value) in changes.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            wanted[name] = value.clone();
        }
        self.put(path).json(wanted).send().await
    }

    /// `path` is what follows `/v1`.
    fn request(&self, method: Method, path: &[&str]) -> Request<'_> {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("v1").extend(path);
        }
        Request {
            api: self,
            method,
            url,
            body: None,
            idempotency_key: None,
            is_repeatable: false,
            is_quiet: false,
        }
    }
}

impl Request<'_> {
    pub fn with(mut self, name: &str, value: Option<impl ToString>) -> Self {
        if let Some(value) = value {
            self.url.query_pairs_mut().append_pair(name, &value.to_string());
        }
        self
    }

    pub fn json(self, body: impl Serialize) -> Self {
        self.body("application/json", serde_json::json!(body).to_string().into())
    }

    pub fn body(self, content_type: &str, bytes: Vec<u8>) -> Self {
        Self { body: Some((content_type.into(), bytes)), ..self }
    }

    /// It is sent again while Tocsin is not available.
    pub fn repeatable(self) -> Self {
        Self { is_repeatable: true, ..self }
    }

    /// It shows no progress of its own.
    pub fn quietly(self) -> Self {
        Self { is_quiet: true, ..self }
    }

    /// Repeatable under this idempotency key, or else under a new one.
    pub fn once(self, key: Option<String>) -> Self {
        Self {
            idempotency_key: Some(key.unwrap_or_else(|| tocsin_core::Token::random().reveal())),
            ..self.repeatable()
        }
    }

    /// Null for an answer with no body.
    pub async fn send(&self) -> Result<Value> {
        let missing = || Exit::Denied("give a key in TOCSIN_KEY, or with --key".into());
        let (key, mut tries) = (self.api.key.as_ref().ok_or_else(missing)?, 1);
        loop {
            let mut request = self.api.http.request(self.method.clone(), self.url.clone()).bearer_auth(key);
            if let Some((content_type, bytes)) = &self.body {
                request = request.header("content-type", content_type).body(bytes.clone());
            }
            if let Some(key) = &self.idempotency_key {
                request = request.header("idempotency-key", key);
            }
            match answer_to(request, &self.api.url).await {
                Err(Exit::Unavailable(_)) if self.is_repeatable && tries < TRIES => {}
                answer => return Ok(answer?),
            }
            tokio::time::sleep(Duration::from_millis(150 << tries)).await;
            tries += 1;
        }
    }

    /// The first `most` items of a list that `keeps` takes, and whether the list goes on.
    pub async fn collect(
        mut self,
        most: usize,
        keeps: impl Fn(&Value) -> bool,
    ) -> Result<(Vec<Value>, bool)> {
        let bar = if self.is_quiet { ProgressBar::hidden() } else { progress("Listed:", None) };
        let (first, mut items, mut cursor) = (self.url.clone(), Vec::new(), None);
        loop {
            self.url.clone_from(&first);
            self =
                self.with("cursor", cursor).with("limit", Some((most - items.len()).min(limits::PAGE_ITEMS)));
            let mut page = self.send().await?;
            let found = page["items"]
                .as_array_mut()
                .map(std::mem::take)
                .context("the answer is no list; check the URL")?;
            bar.inc(found.len() as u64);
            items.extend(found.into_iter().filter(&keeps));
            cursor = page["next"].as_str().map(str::to_owned);
            if cursor.is_none() || items.len() >= most {
                return Ok((items, cursor.is_some()));
            }
        }
    }

    pub async fn list(self, extent: Extent, columns: &[Column]) -> Result<()> {
        self.list_with(extent, columns, |_| ()).await
    }

    /// `prepare` adds to each row what only the table needs.
    pub async fn list_with(self, extent: Extent, columns: &[Column], prepare: fn(&mut Value)) -> Result<()> {
        let (api, most) = (self.api, if extent.all { usize::MAX } else { extent.limit as usize });
        let (mut items, goes_on) = self.collect(most, |_| true).await?;
        items.iter_mut().filter(|_| !api.prints_json).for_each(prepare);
        api.print_table(&items, columns)?;
        if goes_on {
            eprintln!("There may be more than these {most}; --all lists them.");
        }
        Ok(())
    }
}

pub async fn answer_to(request: RequestBuilder, site: &Url) -> Result<Value, Exit> {
    let unanswered = |error: reqwest::Error| match error.is_builder() {
        true => Exit::Refused("a key or a header holds a character that HTTP forbids".into()),
        false => Exit::Unavailable(format!("{site} does not answer: {}", with_causes(&error.without_url()))),
    };
    let answer = request.send().await.map_err(unanswered)?;
    let (status, bytes) = (answer.status(), answer.bytes().await.map_err(unanswered)?);
    let body = match status.as_u16() {
        202 | 204 if bytes.is_empty() => Some(Value::Null),
        _ => serde_json::from_slice(&bytes).ok().filter(Value::is_object),
    };
    let problem = body.as_ref().and_then(|body| {
        let (detail, place) = (body["detail"].as_str()?.into(), body["place"].as_str().map(Into::into));
        Some(tocsin_core::Error { code: tocsin_core::Code::Internal, detail, place }.in_one_line())
    });
    match (status.as_u16(), body, problem) {
        (200..300, Some(body), _) => Ok(body),
        (401 | 403, _, Some(detail)) => Err(Exit::Denied(detail)),
        (404, _, Some(detail)) => Err(Exit::Missing(detail)),
        (429 | 502..=504, _, detail) => {
            Err(Exit::Unavailable(detail.unwrap_or(format!("{site} answers {status}"))))
        }
        (_, _, Some(detail)) => Err(Exit::Refused(detail)),
        _ => Err(Exit::Refused(format!("{site} answers {status}, and not as Tocsin does; check the URL"))),
    }
}
