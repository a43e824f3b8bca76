//! From accepting a message to its arrival as a webhook.

use std::cell::Cell;
use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use serde_json::{Value, json};

use crate::service::{Service, folder_on_disk};
use crate::wire::{Connection, Receiver, payload};

const PACED_PER_SECOND: u32 = 200;

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 10_000)]
    messages: usize,
    #[arg(long, default_value_t = 1_000)]
    bytes: usize,
    #[arg(long, default_value_t = 32)]
    connections: usize,
    #[arg(long, default_value_t = 5)]
    rounds: usize,
    /// How many messages of each round the latency is taken from, at 200 a second
    #[arg(long, default_value_t = 1_000)]
    paced: usize,
    /// Run only these
    #[arg(long, value_delimiter = ',', default_values = ["alertmanager", "json", "wns", "relay"])]
    doors: Vec<Door>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Door {
    Alertmanager,
    Json,
    Wns,
    /// With a case number to order by, and typed text to wrap.
    Relay,
}

#[derive(Clone, Copy)]
pub struct Load {
    pub messages: usize,
    pub bytes: usize,
    pub connections: usize,
}

pub struct Run {
    door: Door,
    pub service: Service,
    receiver: Receiver,
    recipient: String,
}

pub async fn run(options: &Options) -> Result<()> {
    let &Options { messages, bytes, connections, rounds, .. } = options;
    let load = Load { messages, bytes, connections };
    println!(
        "{messages} messages of {bytes} bytes on {connections} connections; {rounds} rounds, each in a new process\n"
    );
    let mut samples = vec![(Vec::new(), Vec::new(), Vec::new()); options.doors.len()];
    // The doors take turns, so that a slow spell of the machine falls on all of them.
    for _ in 0..options.rounds {
        for (&door, (rates, peaks, latencies)) in options.doors.iter().zip(&mut samples) {
            let run = Run::start(door, options.messages).await?;
            rates.push(run.flat_out(load).await?);
            peaks.push(run.service.peak_megabytes()?);
            drop(run);
            let run = Run::start(door, options.paced).await?;
            latencies.extend(run.paced(Load { messages: options.paced, ..load }).await?);
        }
    }
    println!(
        "| Through | Delivered/s: median (range) | Peak MB | p50 ms at {PACED_PER_SECOND}/s | p99 ms |\n|---|---|---|---|---|"
    );
    for (&door, (rates, peaks, latencies)) in options.doors.iter().zip(&mut samples) {
        let [slowest, median, fastest] = quantiles(rates, [0.0, 0.5, 1.0]);
        let [peak] = quantiles(peaks, [0.5]);
        let [p50, p99] = quantiles(latencies, [0.5, 0.99]);
        println!(
            "| {door:?} | {median:.0} ({slowest:.0} to {fastest:.0}) | {peak:.0} | {p50:.2} | {p99:.2} |"
        );
    }
    let [p50, p99] = quantiles(&mut sync_times()?, [0.5, 0.99]);
    println!("\nThe disk's own sync of 4 KB: p50 {p50:.2} ms, p99 {p99:.2} ms");
    Ok(())
}

impl Run {
    async fn start(door: Door, messages: usize) -> Result<Self> {
        let Door::Alertmanager = door else {
            return Self::on(Service::tocsin().await?, door, messages).await;
        };
        let receiver = Receiver::start(messages).await?;
        Ok(Self {
            door,
            service: Service::alertmanager(&receiver.url).await?,
            receiver,
            recipient: String::new(),
        })
    }

    pub async fn on(service: Service, door: Door, messages: usize) -> Result<Self> {
        let receiver = Receiver::start(messages).await?;
        if let Door::Relay = door {
            let mut connection = Connection::open(service.address).await?;
            connection.call("PUT", "/v1/partners/east", json!({"url": receiver.url}).to_string()).await?;
            connection
                .call(
                    "PUT",
                    "/v1/interfaces/dispatch",
                    json!({"case_element": "caseNo", "free_text": ["note"]}).to_string(),
                )
                .await?;
            return Ok(Self { door, service, receiver, recipient: String::new() });
        }
        let recipient = json!({"endpoints": [{"channel": "http", "address": receiver.url}]}).to_string();
        let answer =
            Connection::open(service.address).await?.call("POST", "/v1/recipients", recipient).await?;
        let recipient = serde_json::from_slice::<Value>(&answer)?["id"].as_str().context("no id")?.to_owned();
        Ok(Self { door, service, receiver, recipient })
    }

    async fn send(&self, connection: &mut Connection, number: usize, bytes: usize) -> Result<()> {
        let (text, to) = (payload(number, bytes), &self.recipient);
        let (path, body) = match self.door {
            Door::Alertmanager => (
                "/api/v2/alerts",
                format!(r#"[{{"labels":{{"alertname":"a{number}"}},"annotations":{{"text":"{text}"}}}}]"#),
            ),
            Door::Json => ("/v1/messages", format!(r#"{{"to":["{to}"],"short":"Rising","body":"{text}"}}"#)),
            Door::Relay => (
                "/relay/east",
                format!(
                    "<s:Envelope xmlns:s='http://schemas.xmlsoap.org/soap/envelope/'><s:Body><dispatch><caseNo>{number}</caseNo>\
                     <note>{text}</note></dispatch></s:Body></s:Envelope>"
                ),
            ),
            Door::Wns => (
                "/wns",
                format!(
                    "<DoNotification xmlns='http://www.opengis.net/wns/0.0' service='WNS' version='1.0.0'><UserID>{to}</UserID>\
                     <ShortMessage>Rising</ShortMessage><Message><text>{text}</text></Message></DoNotification>"
                ),
            ),
        };
        connection.call("POST", path, body).await.map(drop)
    }

    /// Messages a second, from the first request to the last arrival.
    pub async fn flat_out(&self, load: Load) -> Result<f64> {
        let connections =
            try_join_all((0..load.connections).map(|_| Connection::open(self.service.address))).await?;
        let (next, started) = (Cell::new(0), Instant::now());
        let drive = async |mut connection: Connection| {
            while next.get() < load.messages {
                self.send(&mut connection, next.replace(next.get() + 1), load.bytes).await?;
            }
            anyhow::Ok(())
        };
        try_join_all(connections.into_iter().map(drive)).await?;
        let last = self.receiver.all_arrivals().await?.into_iter().max().unwrap_or(started);
        Ok(load.messages as f64 / (last - started).as_secs_f64())
    }

    /// Milliseconds from each request to its arrival.
    pub async fn paced(&self, load: Load) -> Result<Vec<f64>> {
        let mut connection = Connection::open(self.service.address).await?;
        let (mut pace, mut sent) =
            (tokio::time::interval(Duration::from_secs(1) / PACED_PER_SECOND), Vec::new());
        for number in 0..load.messages {
            pace.tick().await;
            sent.push(Instant::now());
            self.send(&mut connection, number, load.bytes).await?;
        }
        let arrivals = self.receiver.all_arrivals().await?;
        Ok(arrivals
            .into_iter()
            .zip(sent)
            .map(|(arrived, sent)| (arrived - sent).as_secs_f64() * 1000.0)
            .collect())
    }
}

fn sync_times() -> Result<Vec<f64>> {
    let folder = folder_on_disk()?;
    let mut file = std::fs::File::create(folder.path().join("probe"))?;
    let time_one = |_| {
        let started = Instant::now();
        file.write_all(&[0; 4096]).and_then(|()| file.sync_data())?;
        Ok(started.elapsed().as_secs_f64() * 1000.0)
    };
    (0..500).map(time_one).collect()
}

pub fn quantiles<const N: usize>(values: &mut [f64], shares: [f64; N]) -> [f64; N] {
    values.sort_by(f64::total_cmp);
    shares.map(|share| {
        values
            .get((values.len().saturating_sub(1) as f64 * share).round() as usize)
            .copied()
            .unwrap_or(f64::NAN)
    })
}
