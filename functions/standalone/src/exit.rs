//! How a command ends.

use std::process::ExitCode;

pub const CODES: &str = "\
Exit codes:
  0  done
  1  refused, or failed
  2  the command was mistyped
  3  the key is missing, unknown or not allowed
  4  there is no such thing
  5  Tocsin did not answer, or is not available; try again
  6  a delivery that was waited for has not arrived, or the doctor found a fault";

/// An error that a script can tell apart.
#[derive(Debug, thiserror::Error)]
pub enum Exit {
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    Missing(String),
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Unwell(String),
}

pub fn report(ran: anyhow::Result<()>) -> ExitCode {
    let Err(error) = ran else { return ExitCode::SUCCESS };
    eprintln!("tocsin: {}", crate::client::printable(&format!("{error:#}")));
    ExitCode::from(match error.downcast_ref() {
        None | Some(Exit::Refused(_)) => 1,
        Some(Exit::Denied(_)) => 3,
        Some(Exit::Missing(_)) => 4,
        Some(Exit::Unavailable(_)) => 5,
        Some(Exit::Unwell(_)) => 6,
    })
}
