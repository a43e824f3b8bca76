//! Benchmarks. The driver, the receiver and the service under test share one machine and talk over loopback.

mod console;
mod embedded;
mod sensors;
mod service;
mod strain;
mod topics;
mod webhooks;
mod wire;

use clap::Parser;

#[derive(Parser)]
enum Benchmark {
    /// From accepting a message to its arrival as a webhook, beside Alertmanager
    Webhooks(webhooks::Options),
    /// What the console's pages and one tick cost with much stored, and with little
    Console(console::Options),
    /// Readings a second, and their cost in DynamoDB reads, with many subscriptions and with few
    Sensors(sensors::Options),
    /// Publishing to a topic, beside ntfy and NATS JetStream
    Topics(topics::Options),
    /// A large group, a million waiting retries, hanging receivers, and ten times as much of each thing
    Strain(strain::Options),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    match Benchmark::parse() {
        Benchmark::Webhooks(options) => webhooks::run(&options).await,
        Benchmark::Console(options) => console::run(&options).await,
        Benchmark::Sensors(options) => sensors::run(&options).await,
        Benchmark::Strain(options) => strain::run(&options).await,
        Benchmark::Topics(options) => topics::run(&options).await,
    }
}
