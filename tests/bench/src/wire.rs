//! The two ends of the load: a connection that posts, and a receiver that notes when each message arrives.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};

pub const KEY: &str = "benchmark-admin-key";
const MARK: &str = "reading-";

pub struct Connection(SendRequest<Full<Bytes>>);

impl Connection {
    pub async fn open(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let (sender, connection) = handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(Self(sender))
    }

    pub async fn call(&mut self, method: &str, path: &str, body: String) -> Result<Bytes> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header("host", "localhost")
            .header("content-type", if body.starts_with('<') { "text/xml" } else { "application/json" })
            .header("authorization", format!("Bearer {KEY}"));
        self.0.ready().await?;
        let (head, answer) = self.0.send_request(request.body(body.into())?).await?.into_parts();
        let answer = answer.collect().await?.to_bytes();
        ensure!(
            head.status.is_success(),
            "{path} answered {}: {}",
            head.status,
            String::from_utf8_lossy(&answer)
        );
        Ok(answer)
    }
}

/// Text of about `bytes` that carries `number` where the receiver finds it.
pub fn payload(number: usize, bytes: usize) -> String {
    let words = " the river is rising at the gauge";
    format!("{MARK}{number:08}{}", words.repeat(bytes.saturating_sub(16) / words.len()))
}

pub struct Receiver {
    pub url: String,
    arrivals: Arc<Mutex<Vec<Option<Instant>>>>,
}

impl Receiver {
    pub async fn start(expected: usize) -> Result<Self> {
        Self::answering(StatusCode::OK, expected).await
    }

    pub async fn answering(status: StatusCode, expected: usize) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}/", listener.local_addr()?);
        let arrivals = Arc::new(Mutex::new(vec![None; expected]));
        let noted = arrivals.clone();
        let note = move |request: Request<hyper::body::Incoming>| {
            let noted = noted.clone();
            async move {
                let body = request.collect().await?.to_bytes();
                match std::str::from_utf8(&body)?.split_once(MARK) {
                    Some((_, rest)) => {
                        _ = noted.lock()[rest[..8].parse::<usize>()?].get_or_insert_with(Instant::now)
                    }
                    None => noted.lock().push(Some(Instant::now())),
                }
                anyhow::Ok(Response::builder().status(status).body(Full::<Bytes>::default())?)
            }
        };
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let service = hyper::service::service_fn(note.clone());
                tokio::spawn(
                    hyper::server::conn::http1::Builder::new()
                        .serve_connection(TokioIo::new(stream), service),
                );
            }
        });
        Ok(Self { url, arrivals })
    }

    /// For messages with no number.
    pub fn count(&self) -> usize {
        self.arrivals.lock().len()
    }

    /// For messages with no number: how many have arrived, and when the last did.
    pub async fn count_reaches(&self, expected: usize) -> Result<(usize, Instant)> {
        for _ in 0..6000 {
            if let all @ [.., Some(last)] = &self.arrivals.lock()[..]
                && all.len() >= expected
            {
                return Ok((all.len(), *last));
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        anyhow::bail!("some messages did not arrive within five minutes")
    }

    /// When each message first arrived. Fails if any never does.
    pub async fn all_arrivals(&self) -> Result<Vec<Instant>> {
        for _ in 0..6000 {
            if let Some(all) = self.arrivals.lock().iter().copied().collect() {
                return Ok(all);
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        anyhow::bail!("some messages did not arrive within five minutes")
    }
}
