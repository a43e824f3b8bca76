//! `tocsin send`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::{Value, json};
use tocsin_core::Id;
use tocsin_core::schedule::parse_duration;

use super::{Api, Connection, deliveries, input, progress, recipients};
use crate::exit::Exit;

#[derive(Args)]
pub struct Options {
    /// The short text: an SMS, or the subject of an e-mail
    #[arg(required_unless_present = "body")]
    text: Option<String>,
    /// A recipient or a group, by id or by name; give it once for each
    #[arg(long, required = true, value_name = "RECIPIENT")]
    to: Vec<String>,
    /// A file that holds the body, or - for standard input
    #[arg(long, value_name = "FILE")]
    body: Option<PathBuf>,
    /// That of the body
    #[arg(long, value_name = "TYPE")]
    content_type: Option<String>,
    /// Use only the endpoints on this channel
    #[arg(long)]
    channel: Option<String>,
    /// For 24 hours, a repeat with this key sends nothing
    #[arg(long, value_name = "TEXT")]
    idempotency_key: Option<String>,
    /// Wait up to this long for every delivery to arrive or fail, such as 30s
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    wait: Option<Duration>,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(options: Options) -> Result<()> {
    let (api, body) = (options.connection.open()?, options.body.as_deref().map(input::text_of).transpose()?);
    ensure!(options.text.iter().chain(&body).any(|text| !text.trim().is_empty()), "the message is empty");
    let message = json!({
        "to": recipients::ids_of(&api, options.to).await?,
        "short": options.text,
        "body": body,
        "content_type": options.content_type,
        "channel": options.channel,
    });
    let answer = api.post(&["messages"]).json(message).once(options.idempotency_key).send().await?;
    let id = answer["id"]
        .as_str()
        .and_then(Id::parse)
        .context("the answer names no message; check the URL")?
        .to_string();
    match options.wait {
        Some(patience) => follow(&api, &id, patience).await,
        None => api.print_result(&answer, id),
    }
}

async fn follow(api: &Api, message: &str, patience: Duration) -> Result<()> {
    let (started, bar) = (Instant::now(), progress("Arrived:", None));
    let count = |items: &[Value], states: &[&str]| {
        items.iter().filter(|item| states.iter().any(|state| item["state"] == *state)).count()
    };
    let (items, arrived, is_over) = loop {
        // Asked first, so that the list cannot lack what a group has led to since.
        let is_whole = api.get(&["messages", message]).send().await?["is_expanding"] != true;
        let (items, _) = api
            .get(&["deliveries"])
            .with("message", Some(message))
            .quietly()
            .collect(usize::MAX, |_| true)
            .await?;
        let (arrived, is_over) = (
            count(&items, &["delivered", "accepted"]),
            is_whole && count(&items, &["pending", "retrying"]) == 0,
        );
        bar.set_position(arrived as u64);
        if is_over || started.elapsed() >= patience {
            break (items, arrived, is_over);
        }
        tokio::time::sleep((started.elapsed() / 4).clamp(Duration::from_millis(50), Duration::from_secs(2)))
            .await;
    };
    drop(bar);
    api.print_table(&items, deliveries::COLUMNS)?;
    let rest = match (is_over, items.len()) {
        (true, 0) => "it led to no address",
        (true, all) if all == arrived => return Ok(()),
        (true, _) => "the rest have failed or were cancelled",
        (false, _) => "Tocsin goes on trying",
    };
    Err(Exit::Unwell(format!("{arrived} of {} deliveries of {message} have arrived; {rest}", items.len()))
        .into())
}
