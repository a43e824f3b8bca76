//! Bytes too large for an item: immutable chunks, and then a manifest inside the record that owns them.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tocsin_core::{Id, Result, Time};
use tocsin_queue::{Destination, Lane};
use tocsin_store::{Expect, Key};

use super::commit::{Commit, contended};
use super::job::{Claim, Job, Next, Work};
use super::record::{Record, internal};
use crate::Engine;

pub const CHUNK_BYTES: usize = 256 * 1024;
/// Time for a writer to commit its manifest, and for readers of a replaced blob to finish.
const GRACE: Duration = Duration::from_mins(10);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Blob {
    Inline(Bytes),
    Chunked(Manifest),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Manifest {
    id: Id,
    bytes: usize,
}

impl Manifest {
    fn chunk_keys(self) -> impl Iterator<Item = Key> {
        (0..self.bytes.div_ceil(CHUNK_BYTES)).map(move |number| chunk_key(self.id, number))
    }
}

impl Blob {
    pub fn size(&self) -> usize {
        match self {
            Self::Inline(bytes) => bytes.len(),
            Self::Chunked(manifest) => manifest.bytes,
        }
    }

    /// Has the chunks deleted a while after `commit`, which removes their owner.
    pub fn release(&self, commit: &mut Commit, now: Time) {
        if let &Self::Chunked(manifest) = self {
            commit.put(&Sweeping::job(manifest, now), Expect::Anything);
        }
    }
}

impl Engine {
    /// Writes the chunks now. They are deleted again unless `commit`, which must store the result, is applied.
    pub(crate) async fn write_blob(
        &self,
        bytes: Bytes,
        inline_bytes: usize,
        commit: &mut Commit,
    ) -> Result<Blob> {
        if bytes.len() <= inline_bytes {
            return Ok(Blob::Inline(bytes));
        }
        let manifest = Manifest { id: Id::new(self.now()), bytes: bytes.len() };
        let mut guard = Commit::default();
        let guarded = guard.put(&Sweeping::job(manifest, self.now()), Expect::Absent);
        // Not deleted: a try at `guard` that got no answer may yet land, and must then find its place taken.
        let called_off = Sweeping { manifest, expires: Some(self.now() + GRACE) };
        commit.put(&Job::resting(called_off), Expect::Version(guarded));
        self.commit_new(guard).await?;
        let chunks = bytes.chunks(CHUNK_BYTES).enumerate().map(|(number, data)| {
            Commit::of(&Chunk { blob: manifest.id, number, data: bytes.slice_ref(data) }, Expect::Anything)
        });
        let written = self.commit_each(chunks.collect()).await?;
        if written.contains(&false) { Err(contended()) } else { Ok(Blob::Chunked(manifest)) }
    }

    pub(crate) async fn read_blob(&self, blob: &Blob) -> Result<Bytes> {
        let manifest = match blob {
            Blob::Inline(bytes) => return Ok(bytes.clone()),
            Blob::Chunked(manifest) => manifest,
        };
        let mut bytes = Vec::with_capacity(manifest.bytes);
        for chunk in self.load_many::<Chunk>(&manifest.chunk_keys().collect::<Vec<_>>()).await? {
            let chunk = chunk.ok_or_else(|| internal(format_args!("blob {} lacks a chunk", manifest.id)))?;
            bytes.extend_from_slice(&chunk.data);
        }
        Ok(bytes.into())
    }
}

#[derive(Serialize, Deserialize)]
struct Chunk {
    blob: Id,
    number: usize,
    data: Bytes,
}

/// Each chunk has an id of its own, so that a large blob does not load one partition.
fn chunk_key(blob: Id, number: usize) -> Key {
    Key::new(Chunk::COLLECTION, format_args!("{blob}.{number}"))
}

impl Record for Chunk {
    const COLLECTION: &'static str = "chunks";

    fn key(&self) -> Key {
        chunk_key(self.blob, self.number)
    }
}

/// The job that deletes the chunks of a blob that has no owner.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Sweeping {
    manifest: Manifest,
    /// Of one that is called off, and so is never read and written back.
    #[serde(skip)]
    expires: Option<Time>,
}

impl Sweeping {
    fn job(manifest: Manifest, now: Time) -> Job<Self> {
        Job::new(Self { manifest, expires: None }, Lane::Bulk, now + GRACE)
    }
}

impl Record for Sweeping {
    const COLLECTION: &'static str = "sweepings";

    fn key(&self) -> Key {
        Self::key_of(self.manifest.id)
    }

    fn expires(&self) -> Option<Time> {
        self.expires
    }
}

#[async_trait]
impl Work for Sweeping {
    fn destination(&self) -> Destination {
        Destination::service("upkeep")
    }

    async fn run(engine: &Engine, claim: Claim<Self>) -> Result<()> {
        engine.delete_each(claim.work().manifest.chunk_keys()).await?;
        engine.finish(claim, |_, _| Next::Delete).await
    }
}
