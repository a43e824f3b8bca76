//! The first admin key, and what `serve` prints when it is ready.

use std::io::IsTerminal;
use std::net::SocketAddr;

use anyhow::Result;
use tocsin_core::access::new_key;
use tocsin_engine::Engine;

use crate::folder::Folder;

pub async fn prepare(engine: &Engine, folder: &Folder<'_>, address: SocketAddr) -> Result<String> {
    let file = folder.key_file()?;
    let mut shown_key = None;
    if engine.needs_first_key().await? {
        let key = new_key();
        // Anything but a terminal is probably a log. The file comes first, so that no stored key is known to nobody.
        if !std::io::stdout().is_terminal() {
            folder.write_key(&key)?;
        }
        engine.store_first_key(&key).await?;
        shown_key = std::io::stdout().is_terminal().then_some(key);
    }
    let (note, key) = match shown_key {
        Some(key) => (format!("The admin key, shown only this once: {key}"), key),
        None if engine.config.admin_key.is_none() && file.exists() => {
            let quoted = file.display().to_string().replace('\'', r"'\''");
            (format!("The admin key is in {}", file.display()), format!("$(cat '{quoted}')"))
        }
        None => {
            ("The lines below take the admin key from TOCSIN_ADMIN_KEY; `tocsin keys recover` replaces a lost one.".into(), "$TOCSIN_ADMIN_KEY".into())
        }
    };
    let console = format!("{}/console", engine.config.url.as_deref().unwrap_or_default());
    let console = match engine.has_users().await? {
        true => format!("The console is at {console}/"),
        false if std::io::stdout().is_terminal() => {
            format!(
                "Set up the console's first admin at {console}/setup?token={}",
                engine.invite_first_admin().await?.reveal()
            )
        }
        false => format!("Set up the console's first admin, with the admin key, at {console}/setup"),
    };
    Ok(format!(
        r#"Tocsin is listening on http://{address}
{note}
{console}

To register an inbox, send it a message and read it, paste this into another terminal:

  AUTH="Authorization: Bearer {key}"
  ID=$(curl -sS -H "$AUTH" http://{address}/v1/recipients -d '{{"name": "me", "endpoints": [{{"channel": "inbox"}}]}}' | cut -d '"' -f 4)
  curl -sS -w '\n' -H "$AUTH" http://{address}/v1/messages -d '{{"to": ["'"$ID"'"], "short": "The river is at 5.2 m"}}'
  sleep 1; curl -sS -w '\n' -H "$AUTH" "http://{address}/v1/inboxes/$ID"

"#
    ))
}
