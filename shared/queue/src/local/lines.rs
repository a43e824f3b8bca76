//! Who goes next in one lane. Each destination has its own line, and the lines take turns.
//!
//! What does not fit in memory is not kept: only its position in the due index is, to be read again.

use std::collections::{HashMap, HashSet, VecDeque};

use tocsin_core::Time;
use tocsin_store::Key;

use crate::{Destination, Lane, Wake};

/// A destination starts with this many jobs in flight, earns more by coping, and falls back when it does not.
const FIRST_WINDOW: usize = 4;
const RECEIVER_WINDOW: usize = 64;
const SERVICE_WINDOW: usize = 8;
const LINE_LENGTH: usize = 512;
/// With more jobs than this in memory, lines are kept to `FIRST_WINDOW`.
const CROWDED: usize = 32_768;
const READY_LINES: usize = 4_096;
const EPOCHS_TO_FORGET: u64 = 40;
/// The jobs that outlive their epoch make way for others in this many steps.
pub const AGEING_STEPS: u32 = 32;

pub struct Lines {
    lines: HashMap<Destination, Line>,
    /// Lines whose first job could start, in the order of their turns.
    ready: VecDeque<Destination>,
    /// Lines that have run low while more of their jobs lie unread.
    hungry: VecDeque<Destination>,
    /// Jobs waiting or in flight, by key and due time, so that reading the index again doubles none.
    known: HashSet<(Key, Time)>,
    /// The lowest index position that no line has been offered, and when to read from it.
    unread: Option<(String, Time)>,
    running: usize,
    capacity: usize,
    /// Jobs started in this epoch and still running. Capping these paces bursts, and hanging jobs age out of it.
    young: usize,
    /// Those that have aged out but are still counted. Were all replaced at once, the burst would delay other work.
    ageing: usize,
    young_capacity: usize,
    epoch: u64,
    hungry_went_last: bool,
}

struct Line {
    waiting: VecDeque<Wake>,
    /// The lowest index position of a job that did not fit.
    unread: Option<String>,
    running: usize,
    window: usize,
    is_ready: bool,
    is_hungry: bool,
    used_in: u64,
}

/// One job's share of the capacity.
pub struct Place {
    destination: Destination,
    job: Option<(Key, Time)>,
    epoch: u64,
}

/// A stretch of the due index to read.
pub struct Scan {
    pub from: String,
    /// The lines that it is for, with where each had stopped; none if it is for the whole lane.
    pub only: Option<HashMap<Destination, String>>,
}

impl Lines {
    pub fn new(lane: Lane, capacity: usize) -> Self {
        Self {
            lines: HashMap::new(),
            ready: VecDeque::new(),
            hungry: VecDeque::new(),
            known: HashSet::new(),
            unread: Some((String::new(), Time::default())),
            running: 0,
            capacity,
            young: 0,
            ageing: 0,
            young_capacity: if lane == Lane::Fresh { 1024 } else { 384 },
            epoch: 0,
            hungry_went_last: false,
        }
    }

    pub fn offer(&mut self, wake: Wake, now: Time) {
        let destination = wake.destination;
        if wake.at > now || self.ready.len() >= READY_LINES {
            return self.leave_unread(wake.position(), wake.at);
        }
        let job = (wake.job.clone(), wake.due);
        if self.known.contains(&job) {
            return;
        }
        let length = self.line_length();
        let line = self.line(destination);
        if line.unread.is_some() || line.waiting.len() >= length {
            return self.leave_unread_in_line(destination, wake.position());
        }
        line.waiting.push_back(wake);
        self.known.insert(job);
        self.review(destination);
    }

    /// Notes that what `scan` was for is still to be read, from `from` on.
    pub fn resume(&mut self, scan: Scan, from: String, now: Time) {
        let Some(lines) = scan.only else { return self.leave_unread(from, now) };
        for (destination, stopped_at) in lines {
            self.leave_unread_in_line(destination, stopped_at.max(from.clone()));
        }
    }

    fn leave_unread(&mut self, from: String, at: Time) {
        let (known_from, known_at) = self.unread.take().unwrap_or((from.clone(), at));
        self.unread = Some((known_from.min(from), known_at.min(at)));
    }

    fn leave_unread_in_line(&mut self, destination: Destination, from: String) {
        let line = self.line(destination);
        line.unread = line.unread.take().into_iter().chain([from]).min();
        self.review(destination);
    }

    pub fn next_scan_at(&self) -> Time {
        match &self.unread {
            _ if self.ready.len() >= READY_LINES / 2 => Time::MAX,
            _ if !self.hungry.is_empty() => Time::default(),
            Some((_, at)) => *at,
            None => Time::MAX,
        }
    }

    pub fn take_scan(&mut self, now: Time) -> Option<Scan> {
        if self.next_scan_at() > now {
            return None;
        }
        let lane_is_due = self.unread.as_ref().is_some_and(|(_, at)| *at <= now);
        self.hungry_went_last = !(self.hungry.is_empty() || (lane_is_due && self.hungry_went_last));
        if !self.hungry_went_last {
            return self.unread.take().map(|(from, _)| Scan { from, only: None });
        }
        // One pass over the index feeds every hungry line.
        let mut lines = HashMap::new();
        for destination in std::mem::take(&mut self.hungry) {
            let line = self.line(destination);
            line.is_hungry = false;
            lines.extend(line.unread.take().map(|from| (destination, from)));
        }
        Some(Scan { from: lines.values().min()?.clone(), only: Some(lines) })
    }

    pub fn can_start(&self) -> bool {
        self.has_room() && !self.ready.is_empty()
    }

    pub fn start_next(&mut self) -> Option<(Wake, Place)> {
        if !self.has_room() {
            return None;
        }
        let destination = self.ready.pop_front()?;
        let line = self.line(destination);
        line.is_ready = false;
        let wake = line.waiting.pop_front()?;
        let place = self.occupy(destination, Some((wake.job.clone(), wake.due)));
        Some((wake, place))
    }

    /// A place for a job that is not yet stored, unless it would overtake another.
    pub fn reserve(&mut self, destination: Destination) -> Option<Place> {
        let is_free =
            |line: &Line| line.waiting.is_empty() && line.unread.is_none() && line.has_room(self.is_tight());
        (self.has_room() && self.lines.get(&destination).is_none_or(is_free))
            .then(|| self.occupy(destination, None))
    }

    pub fn release(&mut self, Place { destination, job, epoch }: Place, coped: Option<bool>) {
        self.running -= 1;
        self.young -= usize::from(epoch == self.epoch);
        self.ageing = self.ageing.saturating_sub(usize::from(epoch + 1 == self.epoch));
        if let Some(job) = job {
            self.known.remove(&job);
        }
        let line = self.line(destination);
        let widest = if destination.is_service() { SERVICE_WINDOW } else { RECEIVER_WINDOW };
        line.window = match coped {
            Some(true) if line.running * 2 > line.window || !line.waiting.is_empty() => {
                widest.min(line.window + 1)
            }
            Some(false) => FIRST_WINDOW.max(line.window / 2),
            _ => line.window,
        };
        line.running -= 1;
        self.review(destination);
    }

    /// Begins a new epoch.
    pub fn age(&mut self) {
        (self.epoch, self.ageing, self.young) = (self.epoch + 1, self.young, 0);
        if self.epoch.is_multiple_of(EPOCHS_TO_FORGET) {
            self.lines.retain(|_, line| !line.is_idle() || line.used_in + EPOCHS_TO_FORGET > self.epoch);
        }
    }

    /// Takes one of the `AGEING_STEPS`, and says whether more are needed.
    pub fn make_way(&mut self) -> bool {
        self.ageing = self.ageing.saturating_sub(self.young_capacity / AGEING_STEPS as usize);
        self.ageing > 0
    }

    fn has_room(&self) -> bool {
        self.running < self.capacity && self.young + self.ageing < self.young_capacity
    }

    fn is_tight(&self) -> bool {
        self.running * 2 >= self.capacity
    }

    fn line_length(&self) -> usize {
        if self.known.len() < CROWDED { LINE_LENGTH } else { FIRST_WINDOW }
    }

    fn line(&mut self, destination: Destination) -> &mut Line {
        let line = self.lines.entry(destination).or_insert_with(Line::new);
        line.used_in = self.epoch;
        line
    }

    fn occupy(&mut self, destination: Destination, job: Option<(Key, Time)>) -> Place {
        self.running += 1;
        self.young += 1;
        self.line(destination).running += 1;
        self.review(destination);
        Place { destination, job, epoch: self.epoch }
    }

    /// After any change to a line, puts it on the lists it belongs on, or forgets it.
    fn review(&mut self, destination: Destination) {
        let (is_tight, length) = (self.is_tight(), self.line_length());
        let Some(line) = self.lines.get_mut(&destination) else { return };
        if !line.is_ready && !line.waiting.is_empty() && line.has_room(is_tight) {
            line.is_ready = true;
            self.ready.push_back(destination);
        }
        if !line.is_hungry && line.unread.is_some() && line.waiting.len() <= length / 2 {
            line.is_hungry = true;
            self.hungry.push_back(destination);
        }
        if line.is_idle() && line.window == FIRST_WINDOW {
            self.lines.remove(&destination);
        }
    }
}

impl Line {
    fn new() -> Self {
        let (waiting, window) = (VecDeque::new(), FIRST_WINDOW);
        Self { waiting, unread: None, running: 0, window, is_ready: false, is_hungry: false, used_in: 0 }
    }

    /// When the lane is half full, the rest is kept for destinations that have shown that they cope.
    fn has_room(&self, lane_is_tight: bool) -> bool {
        self.running < if lane_is_tight && self.window == FIRST_WINDOW { 1 } else { self.window }
    }

    fn is_idle(&self) -> bool {
        self.running == 0 && self.waiting.is_empty() && self.unread.is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn now() -> Time {
        Time::from_millis(1_000_000)
    }

    fn wake(receiver: &str, number: u64) -> Wake {
        let (due, destination) = (Time::from_millis(number), Destination::receiver(receiver));
        Wake { job: Key::with_part("jobs", receiver, number), lane: Lane::Fresh, destination, due, at: due }
    }

    fn start_all(lines: &mut Lines) -> Vec<(Wake, Place)> {
        std::iter::from_fn(|| lines.start_next()).collect()
    }

    #[test]
    fn a_flood_to_a_hanging_receiver_holds_little_and_blocks_nobody() {
        let mut lines = Lines::new(Lane::Fresh, 100);
        (0..100_000).for_each(|number| lines.offer(wake("hanging", number), now()));
        assert_eq!(start_all(&mut lines).len(), FIRST_WINDOW);
        assert_eq!(lines.known.len(), LINE_LENGTH);
        assert!(lines.reserve(Destination::receiver("hanging")).is_none());
        assert!(lines.reserve(Destination::receiver("healthy")).is_some());
    }

    #[test]
    fn a_line_that_overflowed_is_read_again_from_its_first_lost_job() {
        let mut lines = Lines::new(Lane::Fresh, 100);
        assert!(lines.take_scan(now()).is_some_and(|scan| scan.from.is_empty()));
        (0..600).for_each(|number| lines.offer(wake("busy", number), now()));
        assert!(lines.take_scan(now()).is_none());
        while let Some((_, place)) = lines.start_next() {
            lines.release(place, Some(true));
        }
        assert_eq!(lines.take_scan(now()).unwrap().from, wake("busy", LINE_LENGTH as u64).position());
    }

    #[test]
    fn the_window_widens_with_success_and_narrows_with_failure() {
        let mut lines = Lines::new(Lane::Fresh, 1000);
        (0..500).for_each(|number| lines.offer(wake("a", number), now()));
        let mut round = |coped| {
            let started = start_all(&mut lines);
            let count = started.len();
            started.into_iter().for_each(|(_, place)| lines.release(place, Some(coped)));
            count
        };
        assert_eq!([true, true, true, true, true, false, false].map(&mut round), [4, 8, 16, 32, 64, 64, 4]);
    }

    #[test]
    fn jobs_that_hang_are_replaced_a_few_at_a_time() {
        let mut lines = Lines::new(Lane::Bulk, 4096);
        (0..2000).for_each(|receiver| lines.offer(wake(&receiver.to_string(), 0), now()));
        let burst = start_all(&mut lines).len();
        lines.age();
        assert!(!lines.can_start());
        for _ in 0..AGEING_STEPS {
            lines.make_way();
            assert_eq!(start_all(&mut lines).len(), burst / AGEING_STEPS as usize);
        }
        assert!(!lines.make_way() && !lines.can_start());
    }

    #[test]
    fn many_hanging_receivers_leave_room_for_a_healthy_one() {
        let mut lines = Lines::new(Lane::Bulk, 4096);
        for receiver in 0..1500 {
            (0..10).for_each(|number| lines.offer(wake(&receiver.to_string(), number), now()));
        }
        while !start_all(&mut lines).is_empty() {
            lines.age();
            while lines.make_way() {}
        }
        lines.offer(wake("healthy", 0), now());
        assert_eq!(lines.start_next().unwrap().0, wake("healthy", 0));
    }
}
