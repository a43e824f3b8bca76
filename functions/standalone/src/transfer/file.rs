//! The export file: gzipped JSON lines. A heading comes first, then an item to a line, and last their number.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Lines, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use tocsin_core::{Clock, Id, SystemClock};
use tocsin_engine::Parcel;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Heading {
    tocsin_export: u32,
    id: String,
    taken: String,
}

#[derive(Serialize, Deserialize)]
struct Ending {
    items: u64,
}

/// Only its owner can read the file, and it takes its name only once it is whole.
pub struct Writer {
    lines: BufWriter<GzEncoder<NamedTempFile>>,
    items: u64,
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

impl Writer {
    pub fn beside(path: &Path) -> Result<Self> {
        let file = NamedTempFile::new_in(folder_of(path))
            .with_context(|| format!("cannot write {}", path.display()))?;
        let (mut writer, now) = (
            Self { lines: BufWriter::new(GzEncoder::new(file, Compression::fast())), items: 0 },
            SystemClock.now(),
        );
        writer.line(&Heading {
            tocsin_export: FORMAT,
            id: Id::new(now).to_string(),
            taken: now.to_string(),
        })?;
        Ok(writer)
    }

    pub fn add(&mut self, parcel: &Parcel) -> Result<()> {
        self.items += 1;
        self.line(parcel)
    }

    /// Returns the number of items.
    pub fn finish(mut self, path: &Path) -> Result<u64> {
        self.line(&Ending { items: self.items })?;
        let file = self.lines.into_inner().map_err(|error| error.into_error())?.finish()?;
        file.as_file().sync_all()?;
        file.persist(path).with_context(|| format!("cannot write {}", path.display()))?;
        File::open(folder_of(path))?.sync_all()?;
        Ok(self.items)
    }

    fn line(&mut self, value: &impl Serialize) -> Result<()> {
        serde_json::to_writer(&mut self.lines, value)?;
        Ok(self.lines.write_all(b"\n")?)
    }
}

pub struct Reader {
    pub id: Id,
    lines: Lines<BufReader<GzDecoder<File>>>,
    items: u64,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut lines = BufReader::new(GzDecoder::new(file)).lines();
        let heading = lines.next().and_then(|line| serde_json::from_str::<Heading>(&line.ok()?).ok());
        let (format, id) = (heading
            .and_then(|heading| Some((heading.tocsin_export, Id::parse(&heading.id)?))))
        .with_context(|| {
            format!("{} is not a file that tocsin export wrote, or has been unpacked", path.display())
        })?;
        ensure!(
            format == FORMAT,
            "{} has format {format}, from a newer Tocsin; this one reads {FORMAT}",
            path.display()
        );
        Ok(Self { id, lines, items: 0 })
    }

    /// None once the whole file has been read and found intact.
    pub fn next_item(&mut self) -> Result<Option<Parcel>> {
        let damaged = || format!("the file is cut short or damaged, after {} items", self.items);
        let line = self.lines.next().with_context(damaged)?.with_context(damaged)?;
        if let Ok(parcel) = serde_json::from_str(&line) {
            self.items += 1;
            return Ok(Some(parcel));
        }
        // Reading on to the end has gzip compare its checksum.
        match (serde_json::from_str(&line), self.lines.next()) {
            (Ok(Ending { items }), None) if items == self.items => Ok(None),
            _ => bail!(damaged()),
        }
    }
}
