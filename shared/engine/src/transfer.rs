//! Taking a whole installation out of its store and into another, item by item.

use std::time::Duration;

use data_encoding::BASE64;
use serde::{Deserialize, Serialize};
use tocsin_core::access::{Caller, Scope};
use tocsin_core::pacing::Pacing;
use tocsin_core::{Code, Error, Id, Result, Time, limits};
use tocsin_store::{Expect, Index, IndexEntry, Indexed, Item, Key, Page, Version, Write, check_limits};
use utoipa::ToSchema;

use crate::checkup::Checkup;
use crate::delivery::Delivery;
use crate::gateway::ChannelGateway;
use crate::jams::Jam;
use crate::mechanisms::commit::{Commit, contended};
use crate::mechanisms::record::{Record, check_format, decode, unavailable};
use crate::relay::Interfaces;
use crate::sas::{Advertisement, Patrol, Subscription};
use crate::tick::Pulse;
use crate::trouble::RollUp;
use crate::watchdog::Rules;
use crate::{Act, AuditEntry, Engine, Partner, Recipient, Topic};

/// These describe the running processes rather than the data.
const LEFT_BEHIND: [&str; 5] =
    [Pulse::COLLECTION, Patrol::COLLECTION, Jam::COLLECTION, Checkup::COLLECTION, Import::COLLECTION];
const IN_USE: [&str; 10] = [
    Interfaces::COLLECTION,
    Rules::COLLECTION,
    ChannelGateway::COLLECTION,
    Pacing::COLLECTION,
    Recipient::COLLECTION,
    Delivery::COLLECTION,
    Partner::COLLECTION,
    Topic::COLLECTION,
    Subscription::COLLECTION,
    Advertisement::COLLECTION,
];

/// One stored item, in a form that any store takes.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Parcel {
    pub key: String,
    /// Changes with each write.
    pub version: String,
    /// In Unix seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<u32>,
    /// Each as `index/partition/sort`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<String>,
    /// In base64.
    pub data: String,
}

impl Parcel {
    /// Those of the page that are to be exported. Fails if it shows an import to be unfinished.
    pub fn all_of(page: Page<Indexed>) -> Result<Page<Self>> {
        for (item, _) in page.items.iter().filter(|(item, _)| item.key.collection() == Import::COLLECTION) {
            decode::<Import>(item.clone())?.record.require_finished()?;
        }
        let wanted = page.items.into_iter().filter(|(item, _)| !LEFT_BEHIND.contains(&item.key.collection()));
        let pack = |(item, entries): Indexed| Self {
            key: item.key.to_string(),
            version: item.version.0.to_string(),
            expires: item.expiry_seconds().map(|seconds| seconds.try_into().unwrap_or(u32::MAX)),
            entries: (entries.iter())
                .map(|entry| format!("{}/{}/{}", entry.index.name(), entry.partition, entry.sort))
                .collect(),
            data: BASE64.encode(&item.data),
        };
        Ok(Page { items: wanted.map(pack).collect(), next: page.next })
    }

    pub fn collection(&self) -> &str {
        self.key.split('/').next().unwrap_or_default()
    }

    /// Whether it changes by itself, with nothing else depending on it.
    pub fn is_upkeep(&self) -> bool {
        [RollUp::COLLECTION, AuditEntry::COLLECTION].contains(&self.collection())
    }

    /// Fails for one that is damaged, or from a newer Tocsin.
    pub fn to_write(&self) -> Result<Write> {
        let entry = |text: &String| {
            let (name, place) = text.split_once('/')?;
            let (partition, sort) = place.split_once('/')?;
            let index = Index::ALL.into_iter().find(|index| index.name() == name)?;
            Some(IndexEntry { index, partition: partition.into(), sort: sort.into() })
        };
        let read = || {
            let item = Item {
                key: Key::parse(&self.key).filter(|key| !LEFT_BEHIND.contains(&key.collection()))?,
                version: Version(self.version.parse().ok()?),
                data: BASE64.decode(self.data.as_bytes()).ok().filter(|data| !data.is_empty())?.into(),
                expires: self.expires.map(|seconds| Time::from_millis(u64::from(seconds) * 1000)),
            };
            Some((item, self.entries.iter().map(entry).collect::<Option<_>>()?))
        };
        let damaged =
            || Error::invalid(format!("the item {} is damaged", tocsin_core::text::quoted(&self.key)));
        let (item, entries) = read().ok_or_else(damaged)?;
        check_format(item.data[0]).map_err(|error| Error::invalid(error.detail))?;
        let write = [Write::Put { item, entries, expect: Expect::Anything }];
        check_limits(&write).map_err(|_| damaged())?;
        let [write] = write;
        Ok(write)
    }
}

/// While this is unfinished no job is woken, since what a job refers to may be still to come.
#[derive(Serialize, Deserialize)]
struct Import {
    export: Id,
    finished: Option<Time>,
}

impl Import {
    fn require_finished(&self) -> Result<()> {
        let unfinished =
            || Error::new(Code::Unavailable, "an import is unfinished; if it has stopped, run it again");
        self.finished.map(drop).ok_or_else(unfinished)
    }
}

impl Record for Import {
    const COLLECTION: &'static str = "imports";

    fn key(&self) -> Key {
        Self::key_of(Id::default())
    }

    fn expires(&self) -> Option<Time> {
        self.finished.map(|finished| finished + Duration::from_mins(10))
    }
}

impl Engine {
    /// The pages are no snapshot: each shows the store as it is when that page is read.
    pub async fn export(&self, caller: &Caller, cursor: Option<&str>) -> Result<Page<Parcel>> {
        caller.require(Scope::Admin)?;
        let after = cursor.map(|cursor| {
            Key::parse(cursor).filter(|key| !key.collection().is_empty() && cursor.len() <= 1024)
        });
        let after = after.map(|key| key.ok_or_else(crate::PageRequest::bad_cursor)).transpose()?;
        if after.is_none() {
            let mut commit = Commit::default();
            self.audit(&mut commit, caller, Act::Created, "export", "");
            self.commit_new(commit).await?;
        }
        Parcel::all_of(self.ports.store.scan(after.as_ref()).await.map_err(unavailable)?)
    }

    /// Stores one part of the export with this id. Any part may be sent again.
    pub async fn import(&self, caller: &Caller, export: Id, parcels: &[Parcel], is_last: bool) -> Result<()> {
        caller.require(Scope::Admin)?;
        let refuse = |detail: &str| Err(Error::new(Code::Conflict, detail));
        if self.config.is_sole_worker {
            return refuse("a running server takes no import; stop it, and use tocsin import --data");
        }
        limits::check("the part", parcels.len(), limits::PAGE_ITEMS, "items")?;
        let commits =
            parcels.iter().map(|parcel| parcel.to_write().map(Commit::verbatim)).collect::<Result<_>>()?;
        match self.find::<Import>(Id::default()).await? {
            Some(Import { export: begun, finished: None }) if begun == export => {}
            Some(Import { finished: None, .. }) => {
                return refuse("the import of another file is unfinished here; run that one again");
            }
            Some(import) if import.export == export && parcels.is_empty() && is_last => return Ok(()),
            _ if self.is_in_use().await? => {
                return refuse("this installation already holds data; import into a new one");
            }
            _ => self.commit_new(Commit::of(&Import { export, finished: None }, Expect::Anything)).await?,
        }
        if self.commit_each(commits).await?.contains(&false) {
            return Err(contended());
        } else if !is_last {
            return Ok(());
        }
        let mut commit = Commit::of(&Import { export, finished: Some(self.now()) }, Expect::Anything);
        self.audit(&mut commit, caller, Act::Created, "import", &export.to_string());
        self.commit_new(commit).await
    }

    /// Fails while an import is unfinished.
    pub async fn require_whole(&self) -> Result<()> {
        self.find::<Import>(Id::default()).await?.map_or(Ok(()), |import| import.require_finished())
    }

    async fn is_in_use(&self) -> Result<bool> {
        for collection in IN_USE {
            if self.has_any(collection).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
