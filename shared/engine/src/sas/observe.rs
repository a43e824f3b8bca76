//! Accepting readings. Each is matched before the answer, so success means that its alerts are stored too.

use std::collections::{BTreeMap, HashMap};

use futures_util::{StreamExt, stream};
use tocsin_core::access::{Caller, Scope};
use tocsin_core::text::quoted;
use tocsin_core::{Code, Error, Id, Result, Time, limits};
use tocsin_sensors::{Data, Observation, Reader, Reading, Value};

use super::catalogue::{Advertisement, Known, unknown_sensor};
use super::intake::{Arrival, Intake};
use crate::Engine;
use crate::mechanisms::record::pack;

const CONCURRENT_PANELS: usize = 256;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Observed {
    /// Those that were new, late ones included.
    pub readings: usize,
    pub late: usize,
    pub repeats: usize,
    pub matches: usize,
    /// The headings in a file that none of its sensors has a field for.
    pub ignored_columns: Vec<String>,
}

impl Observed {
    pub(super) fn add(&mut self, other: &Self) {
        self.readings += other.readings;
        self.late += other.late;
        self.repeats += other.repeats;
        self.matches += other.matches;
    }
}

#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Key(Id),
    /// An offering's room, and the account that spoke there.
    Room(Id, &'a str),
}

impl Source<'_> {
    fn check(self, Advertisement { sensor, owner, speaker, .. }: &Advertisement) -> Result<()> {
        let (may, who) = match self {
            Self::Key(key) => (key == *owner, "the key that advertised"),
            Self::Room(offering, account) => (
                offering == sensor.offering
                    && speaker.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(account)),
                "the account that was advertised, in the room that was named, for",
            ),
        };
        let refuse =
            || Error::new(Code::Forbidden, format!("only {who} {} publishes for it", quoted(&sensor.id)));
        may.then_some(()).ok_or_else(refuse)
    }
}

/// The values in a file, by sensor, time and field.
#[derive(Default)]
struct Cells(HashMap<(Id, Time, usize), Value>);

impl Cells {
    /// Two values for one moment mean that the file's times were not understood, or not all of them.
    fn add(&mut self, known: &Known, reading: &Reading) -> Result<()> {
        for (field, value) in
            reading.values.iter().enumerate().filter_map(|(field, value)| Some((field, value.as_ref()?)))
        {
            if self.0.entry((known.hash, reading.time, field)).or_insert_with(|| value.clone()) != value {
                let name = &known.layout.structure.fields[field].name;
                return Err(Error::invalid(format!(
                    "an earlier row has another {name} for the same time; give each row its time of day in a \
                     column headed time, with its offset where the clocks change"
                )));
            }
        }
        Ok(())
    }
}

fn arrivals<'a>(
    known: &'a Known,
    observation: &'a Observation,
    readings: Vec<Reading>,
    now: Time,
) -> impl Iterator<Item = Arrival<'a>> {
    let (mut counts, has_blocks) = (HashMap::new(), readings.len() > 1);
    readings.into_iter().map(move |reading| {
        // Blocks that share the alert's one time may well return to a value.
        let twins = match observation.time {
            None if reading.time == now => None,
            Some(time) if has_blocks && time == reading.time => {
                Some(*counts.entry(pack(&reading)).and_modify(|count| *count += 1).or_default())
            }
            _ => Some(0),
        };
        Arrival { known, reading, via: &observation.via, twins }
    })
}

impl Engine {
    /// Nothing is stored if any is refused; `place` names the observation with a number for that refusal. After a
    /// failure part of the way, the same batch can be sent again, since repeats count once.
    pub async fn observe(
        &self,
        caller: &Caller,
        observations: &[Observation],
        place: impl Fn(usize) -> String + Sync,
    ) -> Result<Observed> {
        caller.require(Scope::Publish)?;
        self.observe_from(Source::Key(caller.id), observations, &place).await
    }

    pub(super) async fn observe_from(
        &self,
        source: Source<'_>,
        observations: &[Observation],
        place: &(dyn Fn(usize) -> String + Sync),
    ) -> Result<Observed> {
        let within_limit = |count| limits::check("the batch", count, limits::OBSERVATIONS, "readings");
        within_limit(observations.len())?;
        let (stamps, now) = (self.stamps().await?, self.now());
        let ids: Vec<&str> = observations.iter().map(|observation| observation.sensor.as_str()).collect();
        let sensors = self.known_sensors(ids, &stamps).await?;
        let (mut panels, mut count, mut looped) = (BTreeMap::<Id, Vec<Arrival>>::new(), 0, 0);
        let (mut readers, mut cells) = (HashMap::new(), Cells::default());
        for (number, observation) in observations.iter().enumerate() {
            let mut read = || {
                let known =
                    sensors.get(&*observation.sensor).ok_or_else(|| unknown_sensor(&observation.sensor))?;
                source.check(&known.advertisement)?;
                let new =
                    || Reader::new(&known.layout.structure, &known.layout.roles, &self.config.time_zone, now);
                let readings = readers
                    .entry(known.advertisement.sensor.offering)
                    .or_insert_with(new)
                    .readings(observation)?;
                if let Data::Row { .. } = observation.data {
                    readings.iter().try_for_each(|reading| cells.add(known, reading))?;
                }
                Ok((known, readings))
            };
            let (known, readings) = read().map_err(|error: Error| error.at(place(number)))?;
            count += readings.len();
            within_limit(count)?;
            if observation.via.contains(&known.advertisement.sensor.publication) {
                looped += readings.len();
                continue;
            }
            panels.entry(known.advertisement.seat.panel).or_default().extend(arrivals(
                known,
                observation,
                readings,
                now,
            ));
        }
        let mut observed = Observed { repeats: looped, ..Observed::default() };
        if let Some(Observation { data: Data::Row { headings, .. }, .. }) = observations.first() {
            let ignored = headings
                .iter()
                .filter(|heading| readers.values_mut().all(|one| one.field_called(heading).is_none()));
            observed.ignored_columns = ignored.map(ToString::to_string).collect();
        }
        let placed: Vec<_> =
            panels.values().flatten().map(|arrival| (arrival.known, arrival.position())).collect();
        let indexes = self.indexes(placed, &stamps).await?;
        let intake =
            Intake { indexes: &indexes, stamps: &stamps, is_from_room: matches!(source, Source::Room(..)) };
        let commits: Vec<_> =
            panels.into_iter().map(|(panel, arrivals)| self.take_in(panel, arrivals, &intake)).collect();
        // Each runs to its end, since one that is dropped may have claimed a job that it then never starts.
        for result in stream::iter(commits).buffer_unordered(CONCURRENT_PANELS).collect::<Vec<_>>().await {
            observed.add(&result?);
        }
        Ok(observed)
    }
}
