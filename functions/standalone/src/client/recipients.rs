//! `tocsin recipients`.

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand};
use serde_json::{Value, json};
use tocsin_core::Id;
use tocsin_core::text::{one_line, quoted};

use super::input::{Sheet, imported};
use super::output::{Column, words};
use super::{Api, Extent};
use crate::exit::Exit;

#[derive(Subcommand)]
pub enum Action {
    /// List them, newest first
    List(Extent),
    /// Show one, with its webhooks' secrets
    Show { recipient: String },
    /// Register a recipient, or with --member a group, and print its id
    Add(Box<New>),
    /// Add those in a spreadsheet
    Import(Sheet),
    /// Show what has come to an inbox, oldest first
    Inbox {
        recipient: String,
        /// Only what came after this number
        #[arg(long, value_name = "SEQ")]
        after: Option<u64>,
    },
    /// Remove one; deliveries that wait for it are cancelled
    Remove { recipient: String },
}

/// Each address may be given several times.
#[derive(Args)]
pub struct New {
    name: String,
    #[arg(long, value_name = "URL")]
    http: Vec<String>,
    #[arg(long, value_name = "ADDRESS")]
    email: Vec<String>,
    #[arg(long, value_name = "NUMBER")]
    sms: Vec<String>,
    #[arg(long, value_name = "NUMBER")]
    phone: Vec<String>,
    #[arg(long, value_name = "NUMBER")]
    fax: Vec<String>,
    #[arg(long, value_name = "ADDRESS")]
    xmpp: Vec<String>,
    /// Keep its messages, to be read from Tocsin
    #[arg(long)]
    inbox: bool,
    /// A recipient or a group, by id or by name
    #[arg(long, value_name = "RECIPIENT", conflicts_with_all = ["http", "email", "sms", "phone", "fax", "xmpp", "inbox"])]
    member: Vec<String>,
}

const COLUMNS: &[Column] = &[("ID", &["/id"]), ("NAME", &["/name"]), ("REACHED AT", &["/reach"])];
const ENTRIES: &[Column] = &[("SEQ", &["/seq"]), ("ARRIVED", &["/arrived"]), ("TEXT", &["/short", "/body"])];

pub async fn run(api: &Api, action: Action) -> Result<()> {
    let id_of = async |typed| anyhow::Ok(ids_of(api, vec![typed]).await?.remove(0));
    match action {
        Action::List(extent) => api.get(&["recipients"]).list_with(extent, COLUMNS, add_reach).await,
        Action::Show { recipient } => {
            api.print_record(&api.get(&["recipients", &id_of(recipient).await?]).send().await?)
        }
        Action::Add(new) => add(api, *new).await,
        Action::Import(sheet) => {
            let answer = sheet.upload(api.post(&["imports", "recipients"])).await?;
            api.print_result(&answer, imported(&answer))
        }
        Action::Inbox { recipient, after } => {
            let (id, mut cursor, mut entries) =
                (id_of(recipient).await?, after.unwrap_or(0).to_string(), Vec::new());
            // An inbox's `next` is never null; it stands still at the end.
            loop {
                let page = api.get(&["inboxes", &id]).with("cursor", Some(&cursor)).send().await?;
                entries.extend(page["items"].as_array().into_iter().flatten().cloned());
                if std::mem::replace(&mut cursor, words(&page["next"])) == cursor {
                    return api.print_table(&entries, ENTRIES);
                }
            }
        }
        Action::Remove { recipient } => {
            api.print_result(&api.delete(&["recipients", &id_of(recipient).await?]).send().await?, "Removed.")
        }
    }
}

fn add_reach(recipient: &mut Value) {
    let address = |endpoint: &Value| {
        words(&endpoint[if endpoint["channel"] == "inbox" { "channel" } else { "address" }])
    };
    let addresses: Vec<String> =
        recipient["endpoints"].as_array().into_iter().flatten().map(address).collect();
    recipient["reach"] = if recipient["is_group"] == true { json!("(a group)") } else { json!(addresses) };
}

async fn add(api: &Api, New { name, http, email, sms, phone, fax, xmpp, inbox, member }: New) -> Result<()> {
    let inbox = Vec::from_iter(inbox.then(String::new));
    let channels = [
        ("http", http),
        ("email", email),
        ("sms", sms),
        ("phone", phone),
        ("fax", fax),
        ("xmpp", xmpp),
        ("inbox", inbox),
    ];
    let endpoints = channels.into_iter().flat_map(|(channel, addresses)| {
        addresses.into_iter().map(move |address| json!({"channel": channel, "address": address}))
    });
    let new = match endpoints.collect::<Vec<_>>() {
        _ if !member.is_empty() => json!({"name": name, "members": ids_of(api, member).await?}),
        none if none.is_empty() => {
            bail!("give an address, such as --email or --sms, or --inbox, or --member")
        }
        endpoints => json!({"name": name, "endpoints": endpoints}),
    };
    let answer = api.post(&["recipients"]).json(new).send().await?;
    api.print_result(&answer, words(&answer["id"]))
}

/// A name must be that of exactly one recipient which the key can list.
pub async fn ids_of(api: &Api, typed: Vec<String>) -> Result<Vec<String>> {
    let plain = |name: &str| one_line(name).to_lowercase();
    let names: Vec<String> =
        typed.iter().filter(|one| Id::parse(one).is_none()).map(|name| plain(name)).collect();
    if names.is_empty() {
        return Ok(typed);
    }
    let name_of = |recipient: &Value| plain(recipient["name"].as_str().unwrap_or_default());
    let (found, _) = api
        .get(&["recipients"])
        .collect(usize::MAX, |one| names.contains(&name_of(one)))
        .await
        .context("cannot look up a name, where an id would need no list")?;
    let id_of = |typed: String| {
        let ids: Vec<String> =
            found.iter().filter(|one| name_of(one) == plain(&typed)).map(|one| words(&one["id"])).collect();
        match &ids[..] {
            _ if Id::parse(&typed).is_some() => Ok(typed),
            [id] => Ok(id.clone()),
            [] => Err(Exit::Missing(format!("no recipient is called {}", quoted(&typed))).into()),
            _ => bail!("several are called {}; give one of these ids: {}", quoted(&typed), ids.join(", ")),
        }
    };
    typed.into_iter().map(id_of).collect()
}
