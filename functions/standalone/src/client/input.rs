//! Files that commands read. `-` stands for standard input.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::Value;
use tocsin_core::limits;

use super::{Request, progress};

fn bytes_of(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut read =
        |source: &mut dyn Read| source.take(limits::REQUEST_BYTES as u64 + 1).read_to_end(&mut bytes);
    let read = match path.to_str() {
        Some("-") => read(&mut std::io::stdin()),
        _ => std::fs::File::open(path).and_then(|mut file| read(&mut file)),
    };
    let size = read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        size <= limits::REQUEST_BYTES,
        "{} has more than {} bytes",
        path.display(),
        limits::REQUEST_BYTES
    );
    Ok(bytes)
}

/// In UTF-8, unless it has the byte order mark of UTF-16.
pub fn text_of(path: &Path) -> Result<String> {
    let bytes = bytes_of(path)?;
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "{} is not valid {}; save it as UTF-8", path.display(), encoding.name());
    Ok(text.into_owned())
}

#[derive(Args)]
pub struct Sheet {
    /// A CSV file, or - for standard input
    file: PathBuf,
    /// Its encoding, such as gbk or windows-1252, if it is not UTF-8 and has no byte order mark
    #[arg(long, value_name = "NAME")]
    charset: Option<String>,
}

impl Sheet {
    pub async fn upload(self, request: Request<'_>) -> Result<Value> {
        // API Gateway passes this type's bytes on untouched.
        let charset = self.charset.map(|name| format!("; charset={name}")).unwrap_or_default();
        let request = request.body(&format!("application/octet-stream{charset}"), bytes_of(&self.file)?);
        let _waiting = progress("Loading", None);
        let answer = request.send().await?;
        if answer["ignored_columns"].as_array().is_some_and(|columns| !columns.is_empty()) {
            eprintln!("These columns were not read: {}", super::output::words(&answer["ignored_columns"]));
        }
        Ok(answer)
    }
}

pub fn imported(answer: &Value) -> String {
    format!(
        "Read {} rows, of which {} are new.",
        answer["ids"].as_array().map_or(0, Vec::len),
        answer["added"]
    )
}
