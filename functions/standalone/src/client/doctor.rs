//! `tocsin doctor`: what can be seen from here, and what a worker finds.

use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};
use tocsin_core::endpoint::http_url;
use tocsin_core::finding::{Finding, Grade};
use tocsin_core::guard::is_loopback;
use tocsin_core::schedule::parse_duration;

use super::api::answer_to;
use super::output::words;
use super::{Api, Connection, printable, progress, say};
use crate::exit::Exit;

#[derive(Args)]
pub struct Options {
    /// How long to wait for a worker
    #[arg(long, value_name = "TIME", default_value = "90s", value_parser = parse_duration)]
    wait: Duration,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(Options { wait, connection }: Options) -> Result<()> {
    let (api, bar) = (connection.open()?, progress("Checking", None));
    let findings = examine(&api, wait).await?;
    drop(bar);
    if api.prints_json {
        say(json!(findings))?;
    }
    for Finding { grade, subject, detail, fix } in findings.iter().filter(|_| !api.prints_json) {
        say(printable(&format!("{grade:8} {subject}: {detail}")))?;
        fix.iter().try_for_each(|fix| say(format_args!("{:8} {}", "", printable(fix))))?;
    }
    match findings.iter().filter(|finding| finding.grade == Grade::Fault).count() {
        0 => Ok(()),
        faults => Err(Exit::Unwell(format!("faults found: {faults}")).into()),
    }
}

async fn examine(api: &Api, patience: Duration) -> Result<Vec<Finding>> {
    let mut findings = vec![match health_at(api, api.url.as_str(), None).await {
        Ok(()) => Finding::good("Health", "the store, the queue and the tick work"),
        Err(error) => {
            Finding::fault("Health", error.to_string(), "See the server's log, or the stack's dashboard.")
        }
    }];
    let mut checkup = api.post(&["checkups"]).send().await?;
    let (id, version, started) = (words(&checkup["id"]), words(&checkup["version"]), Instant::now());
    if version != env!("CARGO_PKG_VERSION") {
        let detail =
            format!("the deployment is {version}, and this command is {}", env!("CARGO_PKG_VERSION"));
        findings.push(Finding::warning("Version", detail, "Upgrade the older one."));
    }
    findings.push(check_public_url(api, &words(&checkup["url"]), &id).await);
    while checkup["findings"].is_null() && started.elapsed() < patience {
        tokio::time::sleep(Duration::from_millis(250)).await;
        checkup = api.get(&["checkups", &id]).send().await?;
    }
    match serde_json::from_value::<Option<Vec<Finding>>>(checkup["findings"].take())? {
        Some(found) => findings.extend([Finding::good("Workers", "one took a job")].into_iter().chain(found)),
        None => findings.push(Finding::fault(
            "Workers",
            "none finished a job in time, so the providers were not checked",
            "See the worker's log. On AWS, check that the parameter Workers is running, and any VPC's route to AWS.",
        )),
    }
    Ok(findings)
}

/// No key is sent, since the URL may lead to somebody else.
async fn check_public_url(api: &Api, url: &str, checkup: &str) -> Finding {
    const SUBJECT: &str = "Public URL";
    const FIX: &str = "Set TOCSIN_PUBLIC_URL, or the parameter PublicUrl, to the address that people use.";
    let is_local = http_url(url).is_ok_and(|url| is_loopback(&url));
    if is_local && !is_loopback(&api.url) {
        return Finding::fault(
            SUBJECT,
            format!("links begin with {url}, which only the server itself can open"),
            FIX,
        );
    }
    match health_at(api, url, Some(checkup)).await {
        Ok(()) if url.starts_with("http:") && !is_local => {
            Finding::warning(SUBJECT, format!("{url} is not encrypted"), "Put an HTTPS proxy in front.")
        }
        Ok(()) => Finding::good(SUBJECT, format!("{url} leads here")),
        Err(Exit::Unavailable(cause)) => {
            Finding::fault(SUBJECT, format!("{url} is not working: {cause}"), FIX)
        }
        Err(_) => {
            Finding::fault(SUBJECT, format!("{url} leads to another server, so links do not work"), FIX)
        }
    }
}

async fn health_at(api: &Api, site: &str, checkup: Option<&str>) -> Result<(), Exit> {
    let query = checkup.map(|id| format!("?checkup={id}")).unwrap_or_default();
    let url = http_url(site).map_err(|error| Exit::Refused(error.detail))?;
    let request = api.http.get(format!("{}/health{query}", site.trim_end_matches('/')));
    let answer: Value = answer_to(request.timeout(Duration::from_secs(15)), &url).await?;
    let is_tocsin = answer["status"] == "ok" && answer["checkup"].as_str() == checkup;
    is_tocsin.then_some(()).ok_or(Exit::Refused(format!("{site} does not answer as Tocsin does")))
}
