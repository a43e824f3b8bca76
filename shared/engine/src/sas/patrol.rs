//! The job that looks for silent sensors. Each tick starts it, if any subscription asks about silence.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tocsin_core::{Id, Result, Time};
use tocsin_queue::{Destination, Lane};
use tocsin_sensors::Track;
use tocsin_store::{Expect, Index, Key, Range};

use super::outbox::Occasion;
use super::panel::Panel;
use super::seating::Roster;
use super::stamps::Stamps;
use super::subscription::ON_SILENCE;
use crate::Engine;
use crate::mechanisms::commit::{Commit, RACES, back_off, contended};
use crate::mechanisms::job::{Claim, Job, Next, Work};
use crate::mechanisms::record::Record;

const PANELS_PER_TURN: usize = 64;

#[derive(Serialize, Deserialize)]
pub struct Patrol {
    /// The shortest silence that anybody asks about.
    shortest: Duration,
    cursor: Option<String>,
}

impl Record for Patrol {
    const COLLECTION: &'static str = "patrols";

    fn key(&self) -> Key {
        Self::key_of(Id::default())
    }
}

#[async_trait]
impl Work for Patrol {
    fn destination(&self) -> Destination {
        Destination::service("patrol")
    }

    async fn run(engine: &Engine, claim: Claim<Self>) -> Result<()> {
        let range = Range::of(Roster::COLLECTION).after(claim.work().cursor.clone()).limit(PANELS_PER_TURN);
        let (rosters, stamps) = (engine.query::<Roster>(&range).await?, engine.stamps().await?);
        let panels = engine
            .find_many::<Panel>(&rosters.items.iter().map(|roster| roster.panel).collect::<Vec<_>>())
            .await?;
        let heard_by = engine.now().minus(claim.work().shortest);
        let visits: Vec<_> = (rosters.items.iter().zip(&panels))
            .map(|(roster, panel)| engine.look_for_silence(roster, panel.as_ref(), heard_by, &stamps))
            .collect();
        // A panel that fails is looked at again on the next patrol.
        for error in stream::iter(visits)
            .buffer_unordered(8)
            .collect::<Vec<_>>()
            .await
            .into_iter()
            .filter_map(Result::err)
        {
            tracing::warn!(%error, "some sensors were not checked for silence");
        }
        let go_on = |patrol: &mut Self, _: &mut _| {
            patrol.cursor.clone_from(&rosters.next);
            if patrol.cursor.is_some() { Next::At(Lane::Fresh, engine.now()) } else { Next::Delete }
        };
        engine.finish(claim, go_on).await
    }
}

impl Engine {
    /// Does nothing while the last patrol is still under way.
    pub(crate) async fn start_patrol(&self) -> Result<()> {
        let first = self.first_mark(Index::Standing, Range::of(ON_SILENCE)).await?;
        let Some(shortest) = first.and_then(|mark| Time::from_sortable(mark.sort())) else { return Ok(()) };
        let patrol = Patrol { shortest: shortest.since(Time::default()), cursor: None };
        self.commit(Commit::of(&Job::new(patrol, Lane::Fresh, self.now()), Expect::Absent)).await.map(drop)
    }

    async fn look_for_silence(
        &self,
        roster: &Roster,
        panel: Option<&Panel>,
        heard_by: Time,
        stamps: &Stamps,
    ) -> Result<()> {
        let track = |seat| panel.map_or(Track::empty(), |panel| panel.track(seat));
        let seated = (0..).zip(&roster.sensors).filter_map(|(seat, sensor)| Some((seat, sensor.as_ref()?)));
        let quiet: Vec<_> = seated
            .filter(|&(seat, &(_, since))| track(seat).heard_least().unwrap_or(since) <= heard_by)
            .collect();
        if quiet.is_empty() {
            return Ok(());
        }
        let known = self
            .known_sensors(quiet.iter().map(|(_, (id, _))| id.as_str()).collect::<Vec<_>>(), stamps)
            .await?;
        let mut suspects = Vec::new();
        for (seat, (id, advertised)) in quiet {
            let Some(known) = known.get(id.as_str()) else { continue };

            suspects.push((seat, *advertised, &**known, track(seat).position(&known.advertisement.sensor)));
        }
        let placed: Vec<_> = suspects.iter().map(|&(.., known, position)| (known, position)).collect();
        let indexes = self.indexes(placed, stamps).await?;
        let _turn = self.sas.panels.take(roster.panel).await;
        for tries in 0..RACES {
            let (mut revision, now) = (self.revise(roster.panel).await?, self.now());
            for &(seat, advertised, known, position) in &suspects {
                let (sensor, track) = (&known.advertisement.sensor, revision.panel.track(seat));
                let watches = revision.watches.entry(seat).or_default();
                let silences =
                    watches.wait(&indexes.around(known, position), (sensor, track), advertised, now);
                revision
                    .occasions
                    .extend(silences.into_iter().map(|one| Occasion::of_silence(sensor, track, one, now)));
            }
            if self.store_revision(revision).await? {
                return Ok(());
            }
            back_off(tries).await;
        }
        Err(contended())
    }
}
