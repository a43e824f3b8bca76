//! What ten times as much of one thing costs.

use std::time::Instant;

use anyhow::Result;

use super::{LOAD, group_of, median, register, send_to};
use crate::service::Service;
use crate::webhooks::{Door, Load, Run};
use crate::wire::Receiver;

const ROUNDS: usize = 3;
/// With its envelope, a tenth of the limit.
const BODY_BYTES: usize = 209_600;

#[derive(Clone, Copy, Debug)]
enum Grown {
    BodyBytes(Door),
    Messages,
    Connections,
    NamedRecipients,
    GroupMembers,
    ImportedRows,
}

pub async fn run() -> Result<()> {
    println!("| Ten times the | From | Seconds | Ratio | Peak MB | Ratio |\n|---|---|---|---|---|---|");
    let bodies = [Door::Json, Door::Wns, Door::Relay].map(|door| (Grown::BodyBytes(door), BODY_BYTES));
    let counts = [
        (Grown::Messages, 20_000),
        (Grown::Connections, 32),
        (Grown::NamedRecipients, 100),
        (Grown::GroupMembers, 10_000),
        (Grown::ImportedRows, 1_000),
    ];
    for (grown, size) in bodies.into_iter().chain(counts) {
        let mut samples = [size, 10 * size].map(|size| (size, Vec::new(), Vec::new()));
        for _ in 0..ROUNDS {
            for (size, times, peaks) in &mut samples {
                let (seconds, service) = measure(grown, *size).await?;
                times.push(seconds);
                peaks.push(service.peak_megabytes()?);
            }
        }
        let [(time, peak), (more_time, more_peak)] =
            samples.map(|(_, times, peaks)| (median(times), median(peaks)));
        let (slower, larger) = (more_time / time, more_peak / peak);
        println!(
            "| {grown:?} | {size} | {time:.3} to {more_time:.3} | {slower:.1} | {peak:.0} to {more_peak:.0} | {larger:.1} |"
        );
    }
    Ok(())
}

async fn measure(grown: Grown, size: usize) -> Result<(f64, Service)> {
    let (service, receiver) = (Service::tocsin().await?, Receiver::start(0).await?);
    let (door, load) = match grown {
        Grown::BodyBytes(door) => (door, Load { messages: 100, bytes: size, connections: 4 }),
        Grown::Messages => (Door::Json, Load { messages: size, ..LOAD }),
        Grown::Connections => (Door::Json, Load { connections: size, ..LOAD }),
        Grown::NamedRecipients => {
            let to = register(&service, &receiver.url, size).await?;
            return Ok((send_to(&service, &receiver, &to, size).await?.1, service));
        }
        Grown::GroupMembers => {
            let to = [group_of(&service, &receiver.url, size).await?];
            return Ok((send_to(&service, &receiver, &to, size).await?.1, service));
        }
        Grown::ImportedRows => {
            let started = Instant::now();
            register(&service, &receiver.url, size).await?;
            return Ok((started.elapsed().as_secs_f64(), service));
        }
    };
    let run = Run::on(service, door, load.messages).await?;
    Ok((load.messages as f64 / run.flat_out(load).await?, run.service))
}
