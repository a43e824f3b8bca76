//! What a check of the installation, or of a provider, has found.

use serde::{Deserialize, Serialize};
use strum::Display;
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Grade {
    Good,
    /// It works, but not as well as it should; or it could not be checked.
    Warning,
    /// Some messages will not arrive.
    Fault,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub grade: Grade,
    pub subject: String,
    pub detail: String,
    pub fix: Option<String>,
}

impl Finding {
    pub fn good(subject: &str, detail: impl Into<String>) -> Self {
        Self { grade: Grade::Good, subject: subject.into(), detail: detail.into(), fix: None }
    }

    pub fn warning(subject: &str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { grade: Grade::Warning, fix: Some(fix.into()), ..Self::good(subject, detail) }
    }

    pub fn fault(subject: &str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { grade: Grade::Fault, ..Self::warning(subject, detail, fix) }
    }
}
