//! `tocsin deliveries`.

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::json;

use super::output::Column;
use super::{Api, Extent};

#[derive(Subcommand)]
pub enum Action {
    /// List them, newest first
    List(Box<Filter>),
    /// Show one, with its attempts
    Show { id: String },
    /// Give up on one
    Discard {
        id: String,
        /// Why
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
    },
}

#[derive(Args)]
pub struct Filter {
    /// Only those that resending can mend, oldest first
    #[arg(long, conflicts_with = "failing")]
    tray: bool,
    /// Only those that are retrying or have failed, latest failure first
    #[arg(long)]
    failing: bool,
    #[arg(long, value_name = "ID")]
    message: Option<String>,
    /// pending, retrying, delivered, accepted, failed or cancelled
    #[arg(long)]
    state: Option<String>,
    #[arg(long)]
    channel: Option<String>,
    #[arg(long)]
    reason: Option<String>,
    #[arg(long, value_name = "CODE")]
    partner: Option<String>,
    #[arg(long, value_name = "NUMBER")]
    case: Option<String>,
    /// In the receiver's words, the short text, the address or a small body
    #[arg(long)]
    text: Option<String>,
    #[arg(long, value_name = "DATE")]
    since: Option<String>,
    #[arg(long, value_name = "DATE")]
    until: Option<String>,
    #[command(flatten)]
    extent: Extent,
}

pub const COLUMNS: &[Column] = &[
    ("ID", &["/id"]),
    ("STATE", &["/state"]),
    ("CHANNEL", &["/channel"]),
    ("TO", &["/to", "/address"]),
    ("CASE", &["/case"]),
    ("RETRIES", &["/retries"]),
    ("WHY", &["/detail", "/reason"]),
    ("WAITING FOR", &["/waiting_for"]),
];

pub async fn run(api: &Api, action: Action) -> Result<()> {
    match action {
        Action::List(filter) => {
            let list = if filter.tray {
                "tray"
            } else if filter.failing {
                "failures"
            } else {
                "deliveries"
            };
            let request = (api.get(&[list]).with("message", filter.message).with("state", filter.state))
                .with("channel", filter.channel)
                .with("reason", filter.reason)
                .with("partner", filter.partner)
                .with("case", filter.case)
                .with("text", filter.text)
                .with("since", filter.since)
                .with("until", filter.until);
            request.list(filter.extent, COLUMNS).await
        }
        Action::Show { id } => api.print_record(&api.get(&["deliveries", &id]).send().await?),
        Action::Discard { id, note } => {
            let request = api.post(&["deliveries", &id, "discard"]).json(json!({"note": note}));
            api.print_result(&request.repeatable().send().await?, "Discarded.")
        }
    }
}
