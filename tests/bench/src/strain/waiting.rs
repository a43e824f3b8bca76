//! A million deliveries that wait for a retry.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use http::StatusCode;
use serde_json::json;

use super::{LOAD, ROUNDS, group_of, median};
use crate::service::{Service, tocsin_command};
use crate::webhooks::{Door, Run};
use crate::wire::{Connection, Receiver};

const RECEIVERS: usize = 1_000;
const MESSAGES: usize = 1_000;

pub async fn run() -> Result<()> {
    let (mut service, down) =
        (Service::tocsin().await?, Receiver::answering(StatusCode::SERVICE_UNAVAILABLE, 0).await?);
    let message =
        json!({"to": [group_of(&service, &down.url, RECEIVERS).await?], "body": "x".repeat(LOAD.bytes)});
    let (mut connection, started) = (Connection::open(service.address).await?, Instant::now());
    for _ in 0..MESSAGES {
        connection.call("POST", "/v1/messages", message.to_string()).await?;
    }
    down.count_reaches(RECEIVERS * MESSAGES).await?;
    println!(
        "{} first attempts failed in {:.0} s, with a peak of {:.0} MB",
        down.count(),
        started.elapsed().as_secs_f64(),
        service.peak_megabytes()?
    );
    tokio::time::sleep(Duration::from_secs(1)).await;

    let (mut starts, mut peaks, mut rates, mut usual) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        usual.push(Run::on(Service::tocsin().await?, Door::Json, LOAD.messages).await?.flat_out(LOAD).await?);
        let (folder, started) = (service.stop(), Instant::now());
        let restarted = Service::tocsin_in(folder).await?;
        starts.push(started.elapsed().as_secs_f64() * 1000.0);
        let run = Run::on(restarted, Door::Json, LOAD.messages).await?;
        rates.push(run.flat_out(LOAD).await?);
        peaks.push(run.service.peak_megabytes()?);
        service = run.service;
    }
    println!("After kill -9: ready in {:.0} ms; peak {:.0} MB under new load", median(starts), median(peaks));
    println!("New messages a second: {:.0}, against {:.0} with an empty store", median(rates), median(usual));

    let folder = service.stop();
    for (verb, data) in [("export", "tocsin-data"), ("import", "restored")] {
        let started = Instant::now();
        let ran = tocsin_command()?
            .current_dir(&folder)
            .args([verb, "--json", "--data", data, "all.gz"])
            .output()?;
        ensure!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
        println!(
            "tocsin {verb}: {:.1} s for {}",
            started.elapsed().as_secs_f64(),
            String::from_utf8_lossy(&ran.stdout).trim()
        );
    }
    Ok(())
}
