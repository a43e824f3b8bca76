//! `tocsin partners`.

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::Api;
use super::output::{Column, words};

#[derive(Subcommand)]
pub enum Action {
    /// List them
    List,
    /// Show one, without its credentials
    Show { code: String },
    /// Make one and print its key, or change the settings that are given
    Set(Settings),
    /// Remove one and revoke its keys
    Remove { code: String },
}

#[derive(Args)]
pub struct Settings {
    code: String,
    #[arg(long)]
    name: Option<String>,
    /// Where its orders go
    #[arg(long, value_name = "URL")]
    address: Option<String>,
    /// The codes of the partners that it may send to, or * for all
    #[arg(long, value_name = "CODES", value_delimiter = ',', num_args = 0..=1)]
    may_send_to: Option<Vec<String>>,
    /// For Basic authentication there
    #[arg(long, requires = "password_file")]
    username: Option<String>,
    /// A file that holds its password, or - for standard input
    #[arg(long, value_name = "FILE")]
    password_file: Option<std::path::PathBuf>,
}

const COLUMNS: &[Column] =
    &[("CODE", &["/code"]), ("NAME", &["/name"]), ("ADDRESS", &["/url"]), ("MAY SEND TO", &["/may_send_to"])];

pub async fn run(api: &Api, action: Action) -> Result<()> {
    match action {
        Action::List => api.print_items(&api.get(&["partners"]).send().await?, COLUMNS),
        Action::Show { code } => api.print_record(&api.get(&["partners", &code]).send().await?),
        Action::Set(settings) => set(api, settings).await,
        Action::Remove { code } => {
            api.print_result(&api.delete(&["partners", &code]).send().await?, "Removed.")
        }
    }
}

async fn set(api: &Api, given: Settings) -> Result<()> {
    let password = given.password_file.as_deref().map(super::input::text_of).transpose()?;
    let changes = json!({
        "name": given.name,
        "url": given.address,
        "may_send_to": given.may_send_to,
        "username": given.username,
        "password": password.as_deref().map(|line| line.trim_end_matches(['\r', '\n'])),
    });
    let without_code = |mut partner: Value| {
        partner.as_object_mut().and_then(|fields| fields.remove("code"));
        partner
    };
    let answer = api.change(&["partners", &given.code], without_code, changes).await?;
    let key = answer.get("key").map(|key| format!("Its key, shown only this once: {}", words(key)));
    api.print_result(&answer, key.unwrap_or("Changed.".into()))
}
