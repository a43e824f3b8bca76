//! The `tocsin` binary.

mod bridge;
mod client;
mod demo;
mod exit;
mod folder;
mod serve;
mod signals;
mod threads;
mod transfer;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::client::{
    Remote, apply, deliveries, doctor, keys, partners, recipients, resend, send, sensors, topics,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(name = "tocsin", version, about, after_help = exit::CODES)]
enum Command {
    /// Run the whole service in this process, on SQLite
    Serve(Box<serve::Options>),
    /// Watch a flood and an outage being handled, in an instance that is thrown away afterwards
    Demo(demo::Options),
    /// Send a message
    Send(send::Options),
    /// List, add and remove recipients and groups
    Recipients(Remote<recipients::Action>),
    /// Follow deliveries, and discard them
    Deliveries(Remote<deliveries::Action>),
    /// Try deliveries again now
    Resend(resend::Options),
    /// List, set and remove the relay's partners
    Partners(Remote<partners::Action>),
    /// Advertise sensors and publish their readings
    Sensors(Remote<sensors::Action>),
    /// Publish to topics, and read or follow them
    Topics(Remote<topics::Action>),
    /// Make, list and revoke keys
    Keys(Remote<keys::Action>),
    /// Set partners, interfaces and alarm rules from a TOML file
    Apply(apply::Options),
    /// Check a deployment and its providers
    Doctor(doctor::Options),
    /// Write a whole installation to a file, as a backup or for a move
    Export(transfer::Options),
    /// Load such a file into a new installation
    Import(transfer::Options),
    /// Pass what sensors say in their XMPP rooms on to a deployment on AWS
    XmppBridge(bridge::Options),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let command = Command::parse();
    exit::report(threads::run(run(command)))
}

async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Serve(options) => serve::run(*options).await,
        Command::Demo(options) => demo::run(options).await,
        Command::Send(options) => send::run(options).await,
        Command::Recipients(remote) => remote.run(recipients::run).await,
        Command::Deliveries(remote) => remote.run(deliveries::run).await,
        Command::Resend(options) => resend::run(options).await,
        Command::Partners(remote) => remote.run(partners::run).await,
        Command::Sensors(remote) => remote.run(sensors::run).await,
        Command::Topics(remote) => remote.run(topics::run).await,
        Command::Keys(remote) => remote.run(keys::run).await,
        Command::Apply(options) => apply::run(options).await,
        Command::Doctor(options) => doctor::run(options).await,
        Command::Export(options) => transfer::export(options).await,
        Command::Import(options) => transfer::import(options).await,
        Command::XmppBridge(options) => bridge::run(options).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "tocsin", &mut script);
            client::say(String::from_utf8_lossy(&script))
        }
    }
}
