//! The rules of live subscriptions, filed in buckets, so that a reading loads only those that may concern it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tocsin_core::{Code, Error, Id, Result, Time};
use tocsin_sensors::{Area, Bucket, Index, Position, Rule, Sensor, Structure};
use tocsin_store::{Expect, Key, Range};

use super::catalogue::Known;
use super::stamps::{Shelf, Stamps};
use crate::Engine;
use crate::mechanisms::commit::Commit;
use crate::mechanisms::record::Record;

#[derive(Serialize, Deserialize)]
struct Filing {
    bucket: Bucket,
    subscription: Id,
    rule: Rule,
}

fn filing_key(bucket: Bucket, subscription: Id) -> Key {
    Key::with_part(Filing::COLLECTION, bucket, subscription)
}

impl Record for Filing {
    const COLLECTION: &'static str = "filings";

    fn key(&self) -> Key {
        filing_key(self.bucket, self.subscription)
    }
}

/// Takes `old` out of its buckets and puts `new` into its own.
pub fn refile(commit: &mut Commit, subscription: Id, old: Option<&Rule>, new: Option<&Rule>, now: Time) {
    if old == new {
        return;
    }
    let [left, entered] = [old, new].map(|rule| rule.map(Bucket::of_rule).unwrap_or_default());
    for &bucket in left.iter().filter(|bucket| !entered.contains(bucket)) {
        commit.delete(filing_key(bucket, subscription), Expect::Anything);
    }
    for (&bucket, rule) in entered.iter().zip(new.into_iter().cycle()) {
        commit.put(&Filing { bucket, subscription, rule: rule.clone() }, Expect::Anything);
    }
    let shelves: BTreeSet<Shelf> = left.into_iter().chain(entered).map(Shelf::of).collect();
    shelves.into_iter().for_each(|shelf| shelf.stamp(commit, now));
}

/// One bucket in memory.
pub struct Filed {
    rules: Vec<(Id, Arc<Rule>)>,
    by_offering: Mutex<Vec<(Id, Arc<Index>)>>,
}

impl Filed {
    fn index(&self, offering: Id, structure: &Structure) -> Arc<Index> {
        let mut made = self.by_offering.lock();
        match made.iter().find(|(own, _)| *own == offering) {
            Some((_, index)) => index.clone(),
            None => {
                made.push_mut((offering, Arc::new(Index::new(&self.rules, offering, structure)))).1.clone()
            }
        }
    }
}

/// The buckets that one request needs, less the empty ones.
pub struct Indexes(HashMap<(Bucket, Id), Arc<Index>>);

impl Indexes {
    pub fn around(&self, known: &Known, position: Option<Position>) -> Vec<&Index> {
        let offering = known.advertisement.sensor.offering;
        Bucket::around(known.hash, offering, position)
            .filter_map(|bucket| Some(&**self.0.get(&(bucket, offering))?))
            .collect()
    }
}

impl Engine {
    pub(super) async fn indexes<'a>(
        &self,
        sensors: impl IntoIterator<Item = (&'a Known, Option<Position>)>,
        stamps: &Stamps,
    ) -> Result<Indexes> {
        let (mut indexes, mut unread) = (HashMap::new(), BTreeMap::<_, HashMap<_, _>>::new());
        let mut add = |bucket, filed: &Filed, offering, structure| {
            if !filed.rules.is_empty() {
                indexes.entry((bucket, offering)).or_insert_with(|| filed.index(offering, structure));
            }
        };
        for (known, position) in sensors {
            let (offering, structure) = (known.advertisement.sensor.offering, &known.layout.structure);
            for bucket in Bucket::around(known.hash, offering, position) {
                match self.sas.buckets.get(&bucket, stamps) {
                    Some(filed) => add(bucket, &filed, offering, structure),
                    None => _ = unread.entry(bucket).or_default().insert(offering, structure),
                }
            }
        }
        let reads: Vec<_> = unread.keys().map(|&bucket| self.read_bucket(bucket, stamps)).collect();
        let read: Vec<_> = stream::iter(reads).buffered(32).try_collect().await?;
        for ((bucket, offerings), filed) in unread.into_iter().zip(read) {
            offerings.into_iter().for_each(|(offering, structure)| add(bucket, &filed, offering, structure));
        }
        Ok(Indexes(indexes))
    }

    /// A subscription must not stop matching a sensor, unknown to its owner, because the sensor was described anew.
    pub(super) async fn require_rules_to_suit(
        &self,
        old: (&Sensor, &Structure),
        new: (&Sensor, &Structure),
    ) -> Result<()> {
        let is_restructured = old.0.offering != new.0.offering;
        let around = Bucket::around(Sensor::hash_of(&old.0.id), old.0.offering, old.0.position);
        for bucket in
            around.filter(|bucket| is_restructured || matches!(bucket, Bucket::Sensor(_))).collect::<Vec<_>>()
        {
            for Filing { subscription, rule, .. } in self.filings(bucket).await? {
                // One that asks for nothing but an offering asks for whatever is in it.
                if rule.whole_offering().is_none()
                    && rule.require_to_suit(old.0, old.1).is_ok()
                    && let Err(error) = rule.require_to_suit(new.0, new.1)
                {
                    let detail = format!(
                        "this would break the subscription {subscription}: {error}; change that first, or cancel \
                         the advertisement"
                    );
                    return Err(Error::new(Code::Conflict, detail));
                }
            }
        }
        Ok(())
    }

    /// The subscriptions that name a sensor and ask about its silence.
    pub(super) async fn waiting_for(&self, sensor: &Sensor) -> Result<Vec<Id>> {
        let filings = self.filings(Bucket::Sensor(Sensor::hash_of(&sensor.id))).await?.into_iter();
        Ok(filings
            .filter(|filing| filing.rule.silent_for.is_some())
            .map(|filing| filing.subscription)
            .collect())
    }

    async fn read_bucket(&self, bucket: Bucket, stamps: &Stamps) -> Result<Arc<Filed>> {
        let filings = self.filings(bucket).await?;
        let weigh = |Filing { rule, .. }: &Filing| {
            let corners = if let Some(Area::Polygon(corners)) = &rule.area { corners.len() } else { 0 };
            350 + 250 * rule.conditions.len() + 60 * rule.sensors.len() + 16 * corners
        };
        let bytes = 200 + filings.iter().map(weigh).sum::<usize>();
        let rules = filings.into_iter().map(|filing| (filing.subscription, filing.rule.into())).collect();
        let filed = Filed { rules, by_offering: Mutex::default() };
        Ok(self.sas.buckets.keep(bucket, filed, (Shelf::of(bucket), stamps), bytes))
    }

    async fn filings(&self, bucket: Bucket) -> Result<Vec<Filing>> {
        self.query_all(Range::parts_of(Filing::COLLECTION, bucket)).await
    }
}
