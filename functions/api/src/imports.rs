//! Importing sensors and recipients from a spreadsheet's CSV.

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use tocsin_http::{Authenticated, Parameters, Site, imports};
use utoipa::ToSchema;

use crate::Answer;
use crate::declare::{Routes, routes};
use crate::json::Upload;

pub fn routes() -> Routes {
    routes!(import_sensors).and(routes!(import_recipients))
}

#[derive(Serialize, ToSchema)]
struct Imported {
    /// One for each row.
    ids: Vec<String>,
    /// How many were not there before.
    added: usize,
    ignored_columns: Vec<String>,
}

impl From<imports::Imported> for Imported {
    fn from(imports::Imported { items, ignored_columns }: imports::Imported) -> Self {
        let added = items.iter().filter(|(_, is_new)| *is_new).count();
        Self { ids: items.into_iter().map(|(id, _)| id).collect(), added, ignored_columns }
    }
}

/// Import sensors
///
/// The columns are `id`, `name`, `latitude`, `longitude`, `unit`, `warning level` and `property`. A sensor that is
/// already advertised keeps its structure, and whatever its row leaves empty.
#[utoipa::path(post, path = "/v1/imports/sensors", tag = "sensors",
    params(
        ("property" = Option<String>, Query, description = "What is measured, where a row does not say"),
        ("publisher" = Option<String>, Query, description = "The id of the key that will publish; for operators"),
        ("decimal" = Option<String>, Query, description = "`point` or `comma`, for a file that leaves it in doubt"),
    ),
    request_body(content = String, content_type = "text/csv"),
    responses((status = 200, description = "Stored", body = Imported)))]
async fn import_sensors(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    parameters: Parameters,
    Upload(body): Upload,
) -> Answer<Json<Imported>> {
    parameters.allow_only(&["property", "publisher", "decimal"])?;
    Ok(Json(imports::import_sensors(&site.engine, &caller, &body.text()?, &parameters).await?.into()))
}

/// Import recipients
///
/// The columns are `name`, `sms`, `email`, `xmpp`, `http` and `group`. Somebody whom this key has already registered
/// under that name and those addresses is not added again.
#[utoipa::path(post, path = "/v1/imports/recipients", tag = "recipients",
    request_body(content = String, content_type = "text/csv"),
    responses((status = 200, description = "Stored", body = Imported)))]
async fn import_recipients(
    State(site): State<Site>,
    Authenticated(caller): Authenticated,
    Upload(body): Upload,
) -> Answer<Json<Imported>> {
    Ok(Json(imports::import_recipients(&site.engine, &caller, &body.text()?).await?.into()))
}
