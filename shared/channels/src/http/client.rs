//! The one HTTP client for URLs that users supply: guarded, with no redirects, proxies or resends of its own.

use std::error::Error;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use data_encoding::BASE64;
use http::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, RETRY_AFTER, USER_AGENT};
use http::{HeaderMap, Method, Request, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use percent_encoding::percent_decode_str;
use rustls::RootCertStore;
use tocsin_core::Time;
use tocsin_core::delivery::{Failure, Reason};
use tocsin_core::endpoint::without_secrets_of;
use tocsin_core::guard::AddressGuard;
use tocsin_orders::ResultRule;
use url::Url;

use super::header_value;
use super::resolver::{GuardedResolver, LookupError, Resolver};
use crate::readable::readable;
use crate::{causes, transport_failure};

/// Below the five seconds after which common servers close an idle connection, perhaps just as it is used.
const IDLE_CONNECTION: Duration = Duration::from_secs(4);
const IDLE_CONNECTIONS_PER_HOST: usize = 256;

pub struct GuardedClient {
    client: Client<HttpsConnector<HttpConnector<GuardedResolver>>, Full<Bytes>>,
    guard: Arc<AddressGuard>,
}

pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Cut at the size asked for; the rest is never read.
    pub body: Vec<u8>,
}

/// The machine's, which take milliseconds to read. With none, HTTPS fails as untrusted and plain HTTP still works.
pub fn trusted_roots() -> Arc<RootCertStore> {
    static ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        roots.into()
    });
    ROOTS.clone()
}

impl GuardedClient {
    pub fn new(guard: AddressGuard, resolver: Arc<dyn Resolver>) -> Self {
        let guard = Arc::new(guard);
        let mut connector =
            HttpConnector::new_with_resolver(GuardedResolver { guard: guard.clone(), resolver });
        connector.enforce_http(false);
        connector.set_nodelay(true);
        #[expect(
            deprecated,
            reason = "ring is the workspace's one TLS provider: it keeps the functions small"
        )]
        let tls =
            rustls::ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
                .with_safe_default_protocol_versions()
                .expect("ring supports the default TLS versions")
                .with_root_certificates(trusted_roots())
                .with_no_client_auth();
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls)
            .https_or_http()
            .enable_http1()
            .wrap_connector(connector);
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_CONNECTION)
            .pool_max_idle_per_host(IDLE_CONNECTIONS_PER_HOST)
            .build(connector);
        Self { client, guard }
    }

    /// A POST, or a GET if there is no body. Credentials in the URL are sent as Basic authentication.
    pub async fn call(
        &self,
        address: &str,
        mut headers: HeaderMap,
        body: Option<Bytes>,
        answer_bytes: usize,
    ) -> Result<Answer, Failure> {
        let refused = |why: &dyn Error| Failure::new(Reason::AddressRefused, &why.to_string());
        let mut url = Url::parse(address).map_err(|error| refused(&error))?;
        // A literal address never reaches the resolver.
        self.guard.check_url(&url).map_err(|error| refused(&error))?;
        if let Some(credentials) = take_credentials(&mut url) {
            headers.entry(AUTHORIZATION).or_insert(basic(&credentials)?);
        }
        headers.insert(USER_AGENT, HeaderValue::from_static(concat!("Tocsin/", env!("CARGO_PKG_VERSION"))));
        let request = Request::builder()
            .method(if body.is_some() { Method::POST } else { Method::GET })
            .uri(String::from(url));
        let mut request =
            request.body(Full::new(body.unwrap_or_default())).map_err(|error| refused(&error))?;
        *request.headers_mut() = headers;

        let (head, mut incoming) =
            self.client.request(request).await.map_err(|error| classify(&error))?.into_parts();
        let mut body = Vec::new();
        while body.len() < answer_bytes
            && let Some(frame) = incoming.frame().await
        {
            if let Some(data) = frame.map_err(|error| classify(&error))?.data_ref() {
                body.extend_from_slice(&data[..data.len().min(answer_bytes - body.len())]);
            }
        }
        Ok(Answer { status: head.status, headers: head.headers, body })
    }
}

impl Answer {
    pub fn require_success(&self, address: &str, now: Time) -> Result<(), Failure> {
        let reason = match self.status.as_u16() {
            200..=299 => return Ok(()),
            410 => Reason::Gone,
            408 | 429 | 500.. => Reason::Unavailable,
            _ => Reason::Rejected,
        };
        let words = match self.status.is_redirection() {
            true => "(redirects are not followed)".into(),
            false => readable(self.content_type(), &self.body),
        };
        let detail = format!("HTTP {} {}", self.status.as_u16(), without_secrets_of(address, &words));
        Err(Failure { retry_after: self.retry_after(now), ..Failure::new(reason, &detail) })
    }

    /// Whether it means success by its status, its content and `rule`.
    pub fn judge(
        &self,
        address: &str,
        rule: Option<&ResultRule>,
        is_soap: bool,
        now: Time,
    ) -> Result<(), Failure> {
        tocsin_orders::judge(self.require_success(address, now), &self.text(), rule, is_soap)
    }

    pub fn content_type(&self) -> &str {
        self.header(CONTENT_TYPE.as_str()).unwrap_or_default()
    }

    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        tocsin_xml::display(&self.body, self.content_type())
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn retry_after(&self, now: Time) -> Option<Duration> {
        let value = self.header(RETRY_AFTER.as_str())?;
        let until_date = || Some(Time::from(httpdate::parse_http_date(value).ok()?).since(now));
        value.parse().ok().map(Duration::from_secs).or_else(until_date)
    }
}

pub(crate) fn basic(credentials: &[u8]) -> Result<HeaderValue, Failure> {
    header_value(&format!("Basic {}", BASE64.encode(credentials)))
}

fn take_credentials(url: &mut Url) -> Option<Vec<u8>> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let credentials =
        percent_decode_str(&format!("{}:{}", url.username(), url.password().unwrap_or_default())).collect();
    url.set_username("").and(url.set_password(None)).ok().map(|()| credentials)
}

fn classify(error: &(dyn Error + 'static)) -> Failure {
    match causes(error).find_map(|cause| cause.downcast_ref::<LookupError>()) {
        Some(LookupError(failure)) => failure.clone(),
        None => transport_failure(error),
    }
}
