//! `tocsin resend`.

use anyhow::Result;
use clap::{ArgGroup, Args};
use serde_json::json;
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
        [] => {
            let (waiting, _) =
                api.get(&["tray"]).with("partner", partner.as_ref()).collect(1, |_| true).await?;
            if waiting.is_empty() {
                if let Some(code) = &partner {
                    api.get(&["partners", code]).send().await?;
                }
                let line = "Nothing is in the tray. To resend a delivery that is still retrying, or was refused, give its id.";
                return api.print_result(&json!({"resending": false}), line);
            }
            tray().json(json!({"partner": partner.as_deref().unwrap_or("*")})).send().await?;
        }
        [id] => _ = api.post(&["deliveries", id, "resend"]).send().await?,
        _ => {
            let bar = progress("Resending", Some(ids.len() as u64));
            for some in ids.chunks(limits::PAGE_ITEMS) {
                tray().json(json!({"ids": some})).send().await?;
                bar.inc(some.len() as u64);
            }
        }
    }
    api.print_result(&json!({"resending": true}), "Resending.")
}
