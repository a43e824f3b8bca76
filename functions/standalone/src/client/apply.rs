//! `tocsin apply`: a configuration that is kept in git.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use tocsin_engine::Configuration;

use super::output::Column;
use super::{Connection, input, recipients};

#[derive(Args)]
pub struct Options {
    /// A TOML file, or - for standard input
    file: PathBuf,
    /// Check it and show what would change, but change nothing
    #[arg(long)]
    dry_run: bool,
    /// Remove what a section of the file does not list. A partner's keys go with it
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    connection: Connection,
}

const COLUMNS: &[Column] = &[
    ("SECTION", &["/section"]),
    ("NAME", &["/name"]),
    ("EFFECT", &["/effect"]),
    ("SETTINGS", &["/settings"]),
];

pub async fn run(Options { file, dry_run, prune, connection }: Options) -> Result<()> {
    let (api, text) = (connection.open()?, input::text_of(&file)?);
    // The parser's own display would quote the line or the value, which may hold a password.
    let mut described: Configuration = toml::from_str(&text).map_err(|error| {
        let line = 1 + error
            .span()
            .and_then(|span| text.get(..span.start))
            .unwrap_or_default()
            .matches('\n')
            .count();
        let cause = match error.message().rsplit_once(", expected ") {
            Some((found, wanted)) if found.starts_with("invalid") => format!("expected {wanted}"),
            _ => error.message().into(),
        };
        anyhow::anyhow!("{}, line {line}: {cause}", file.display())
    })?;
    for partner in described.partners.iter_mut().flat_map(|partners| partners.values_mut()) {
        let optional = [&mut partner.url, &mut partner.username, &mut partner.password].into_iter().flatten();
        for setting in optional.chain(partner.headers.values_mut()).chain(partner.interface_urls.values_mut())
        {
            let is_bare = setting.strip_prefix('$').is_some_and(|name| std::env::var_os(name).is_some());
            ensure!(!is_bare, "a variable needs braces, as in ${{NAME}}");
            *setting = with_variables(setting)?;
        }
    }
    for rule in described.alarm_rules.iter_mut().flat_map(|rules| rules.values_mut()) {
        for told in rule.escalation.iter_mut().map(|step| &mut step.to).chain([&mut rule.notify]) {
            *told = recipients::ids_of(&api, std::mem::take(told)).await?;
        }
    }
    let request = api.put(&["configuration"]).with("dry_run", Some(dry_run)).with("prune", Some(prune));
    let answer = request.json(described).send().await?;
    api.print_items(&answer, COLUMNS)?;
    for made in answer["items"].as_array().into_iter().flatten().filter(|_| !api.prints_json) {
        if let (Some(name), Some(key)) = (made["name"].as_str(), made["key"].as_str()) {
            // Anything but a terminal is probably a pipeline's log.
            super::say(match std::io::stdout().is_terminal() {
                true => format!("The key of {name}, shown only this once: {key}"),
                false => {
                    format!("For a key of {name}: tocsin keys add {name} --scopes relay --partner {name}")
                }
            })?;
        }
    }
    if dry_run {
        eprintln!("This was a dry run, so nothing has changed.");
    }
    Ok(())
}

/// Puts the environment's value in place of each `${NAME}`.
fn with_variables(setting: &str) -> Result<String> {
    let Some((before, (name, after))) =
        setting.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    else {
        return Ok(setting.into());
    };
    let value = std::env::var(name).ok().filter(|value| !value.is_empty());
    let value = value.with_context(|| format!("the file needs the variable {name}, which is not set"))?;
    Ok(format!("{before}{value}{}", with_variables(after)?))
}
