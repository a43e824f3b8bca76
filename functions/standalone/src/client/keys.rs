//! `tocsin keys`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;
use tocsin_core::access::new_key;

use super::output::{Column, words};
use super::{Api, Extent};
use crate::folder::Folder;

#[derive(Subcommand)]
pub enum Action {
    /// List them
    List(Extent),
    /// Make one and print it, this once
    Add {
        name: String,
        /// What it may do, such as register,notify
        #[arg(long, required = true, value_delimiter = ',', alias = "scope")]
        scopes: Vec<String>,
        /// The partner that a relay key sends as, or that an operator's key is limited to
        #[arg(long, value_name = "CODE")]
        partner: Option<String>,
    },
    /// Revoke one by its id
    Revoke { id: String },
    /// Replace a lost admin key, in the data folder of a server that is stopped
    Recover {
        #[arg(long, env = "TOCSIN_DATA", value_name = "FOLDER", default_value = "./tocsin-data")]
        data: PathBuf,
    },
}

const COLUMNS: &[Column] = &[
    ("ID", &["/id"]),
    ("NAME", &["/name"]),
    ("SCOPES", &["/scopes"]),
    ("PARTNER", &["/partner"]),
    ("REVOKED", &["/revoked"]),
];

pub async fn run(api: &Api, action: Action) -> Result<()> {
    match action {
        Action::List(extent) => api.get(&["keys"]).list(extent, COLUMNS).await,
        Action::Add { name, scopes, partner } => {
            let answer = api
                .post(&["keys"])
                .json(json!({"name": name, "scopes": scopes, "partner": partner}))
                .send()
                .await?;
            api.print_result(&answer, words(&answer["key"]))
        }
        Action::Revoke { id } => {
            api.print_result(&api.delete(&["keys", &id]).repeatable().send().await?, "Revoked.")
        }
        Action::Recover { data } => {
            let (folder, key) = (Folder(&data), new_key());
            folder.require_database()?;
            folder.idle_engine()?.store_first_key(&key).await?;
            if folder.key_file()?.exists() {
                folder.write_key(&key)?;
            }
            api.print_result(&json!({"key": key}), &key)
        }
    }
}
