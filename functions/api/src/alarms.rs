//! The watchdog's rules and alarms.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Serialize;
use tocsin_core::alarm::{AlarmKind, AlarmRule};
use tocsin_engine::ActiveAlarm;
use tocsin_http::{Authenticated, Site};
use utoipa::ToSchema;

use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::{Input, List, Named};

pub fn routes() -> Routes {
    routes!(list_alarms)
        .and(routes!(list_rules))
        .and(routes!(get_rule, put_rule, delete_rule))
        .and(routes!(test_rule))
}

#[derive(Serialize, ToSchema)]
struct Alarm {
    rule: String,
    kind: AlarmKind,
    #[schema(format = DateTime)]
    since: String,
    /// By partner, with the empty code for the rest. Each count stops at 101.
    counts: BTreeMap<String, usize>,
    /// Null while there has been nobody to tell.
    #[schema(format = DateTime)]
    last_told: Option<String>,
}

/// List the alarms that are active
#[utoipa::path(get, path = "/v1/alarms", tag = "watchdog", responses((status = 200, description = "All of them", body = List<Alarm>)))]
async fn list_alarms(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
) -> Answer<Json<List<Alarm>>> {
    let alarm = |ActiveAlarm { rule, kind, since, counts, last_told }| Alarm {
        rule,
        kind,
        since: since.to_string(),
        counts,
        last_told: last_told.map(|time| time.to_string()),
    };
    Ok(Json(site.engine.alarm_summary(&caller).await?.0.into_iter().map(alarm).collect()))
}

/// List the alarm rules
#[utoipa::path(get, path = "/v1/alarm-rules", tag = "watchdog", responses((status = 200, description = "By name", body = BTreeMap<String, AlarmRule>)))]
async fn list_rules(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
) -> Answer<Json<BTreeMap<String, AlarmRule>>> {
    Ok(Json(
        site.engine.alarm_rules(&caller).await?.into_iter().map(|named| (named.name, named.rule)).collect(),
    ))
}

/// Read an alarm rule
#[utoipa::path(get, path = "/v1/alarm-rules/{name}", tag = "watchdog", params(("name" = String, Path)), responses((status = 200, description = "The rule", body = AlarmRule)))]
async fn get_rule(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(name): Named,
) -> Answer<Json<AlarmRule>> {
    Ok(Json(site.engine.alarm_rule(&caller, &name).await?.rule))
}

/// Set an alarm rule
#[utoipa::path(put, path = "/v1/alarm-rules/{name}", tag = "watchdog", params(("name" = String, Path)), request_body = AlarmRule,
    responses((status = 204, description = "Stored")))]
async fn put_rule(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(name): Named,
    Input(rule, _body): Input<AlarmRule>,
) -> Answer<StatusCode> {
    site.engine.put_alarm_rule(&caller, &name, rule).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Remove an alarm rule
#[utoipa::path(delete, path = "/v1/alarm-rules/{name}", tag = "watchdog", params(("name" = String, Path)), responses((status = 204, description = "Removed")))]
async fn delete_rule(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(name): Named,
) -> Answer<StatusCode> {
    site.engine.delete_alarm_rule(&caller, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Send a test to those whom a rule tells
#[utoipa::path(post, path = "/v1/alarm-rules/{name}/test", tag = "watchdog", params(("name" = String, Path)),
    responses((status = 202, description = "Stored; the header Tocsin-Message-Id names the message")))]
async fn test_rule(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Named(name): Named,
) -> Answer<(StatusCode, [(&'static str, String); 1])> {
    Ok((
        StatusCode::ACCEPTED,
        [("tocsin-message-id", site.engine.test_alarm_rule(&caller, &name).await?.to_string())],
    ))
}
