//! A healthy receiver among many that take a connection and never answer.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tokio::net::TcpListener;

use super::{LOAD, ROUNDS, group_of, median};
use crate::service::Service;
use crate::webhooks::{Door, Load, Run, quantiles};
use crate::wire::Connection;

const RECEIVERS: usize = 1_000;
const MESSAGES_EACH: usize = 10;
const PACED: Load = Load { messages: 600, ..LOAD };

pub async fn run() -> Result<()> {
    rlimit::increase_nofile_limit(1 << 16)?;
    let mut samples = [0, RECEIVERS].map(|count| (count, Vec::new(), Vec::new(), Vec::new()));
    for _ in 0..ROUNDS {
        for (count, rates, latencies, peaks) in &mut samples {
            let listener = TcpListener::bind("127.0.0.1:0").await?;
            let (url, service) = (format!("http://{}/", listener.local_addr()?), Service::tocsin().await?);
            let holder = tokio::spawn(async move {
                let mut held = Vec::new();
                while let Ok(connection) = listener.accept().await {
                    held.push(connection);
                }
            });
            let message =
                json!({"to": [group_of(&service, &url, *count).await?], "short": "Rising"}).to_string();
            let mut connection = Connection::open(service.address).await?;
            for _ in 0..MESSAGES_EACH {
                connection.call("POST", "/v1/messages", message.clone()).await?;
            }
            // All that follows falls within the 15 seconds for which their attempts hang.
            tokio::time::sleep(Duration::from_secs(4)).await;
            let run = Run::on(service, Door::Json, PACED.messages).await?;
            latencies.extend(run.paced(PACED).await?);
            let run = Run::on(run.service, Door::Json, LOAD.messages).await?;
            rates.push(run.flat_out(LOAD).await?);
            peaks.push(run.service.peak_megabytes()?);
            holder.abort();
        }
    }
    println!(
        "| Hanging receivers | A healthy one's rate | Its p50 ms | p99 ms | Peak MB |\n|---|---|---|---|---|"
    );
    for (count, rates, mut latencies, peaks) in samples {
        let [p50, p99] = quantiles(&mut latencies, [0.5, 0.99]);
        println!("| {count} | {:.0} | {p50:.2} | {p99:.2} | {:.0} |", median(rates), median(peaks));
    }
    Ok(())
}
