//! `tocsin resend`.

use anyhow::Result;
use clap::{ArgGroup, Args};
use serde_json::{Value, json};
use tocsin_core::limits;

use super::{Connection, progress};

#[derive(Args)]
#[command(group(ArgGroup::new("which").required(true)))]
pub struct Options {
    /// The ids of deliveries. Of several, those that are already resolved are passed over
    #[arg(group = "which")]
    ids: Vec<String>,
    /// All in the tray that go to this partner
    #[arg(long, group = "which", value_name = "CODE")]
    partner: Option<String>,
    /// The whole tray
    #[arg(long, group = "which")]
    all: bool,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(Options { ids, partner, connection, .. }: Options) -> Result<()> {
    let api = connection.open()?;
    let tray = || api.post(&["tray", "resend"]);
    match &ids[..] {
        [] => _ = tray().json(json!({"partner": partner.as_deref().unwrap_or("*")})).send().await?,
        [id] => _ = api.post(&["deliveries", id, "resend"]).send().await?,
        _ => {
            let bar = progress("Resending", Some(ids.len() as u64));
            for some in ids.chunks(limits::PAGE_ITEMS) {
                tray().json(json!({"ids": some})).send().await?;
                bar.inc(some.len() as u64);
            }
        }
    }
    api.print_result(&Value::Null, "Resending.")
}
