//! Metrics as log lines in CloudWatch's embedded format: one line for an invocation that has any.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tocsin_core::delivery::State;
use tocsin_core::{Clock, SystemClock};
use tocsin_engine::{Event, Meter};

/// The format takes no more values of one metric in a line.
const MOST_TIMES: usize = 100;

#[derive(Default)]
pub struct EmbeddedMetrics {
    stack: String,
    noted: Mutex<(BTreeMap<&'static str, usize>, Vec<u64>)>,
}

impl EmbeddedMetrics {
    pub fn new(stack: String) -> Self {
        Self { stack, ..Self::default() }
    }

    /// The line goes out before the answer, since Lambda freezes the process after that.
    pub async fn flushed_after<T>(&self, invocation: impl Future<Output = T>) -> T {
        let answer = invocation.await;
        self.flush();
        answer
    }

    fn flush(&self) {
        let (counts, times) = std::mem::take(&mut *self.noted.lock());
        if counts.is_empty() {
            return;
        }
        let mut line = json!({"Stack": self.stack});
        let counts = counts.into_iter().map(|(name, count)| (name, "Count", json!(count)));
        let times = (!times.is_empty()).then(|| ("AttemptTime", "Milliseconds", json!(times)));
        let declare = |(name, unit, value): (&str, &str, Value)| {
            line[name] = value;
            json!({"Name": name, "Unit": unit})
        };
        let metrics: Vec<Value> = counts.chain(times).map(declare).collect();
        line["_aws"] = json!({
            "Timestamp": SystemClock.now().millis(),
            "CloudWatchMetrics": [{"Namespace": "Tocsin", "Dimensions": [["Stack"]], "Metrics": metrics}],
        });
        println!("{line}");
    }
}

impl Meter for EmbeddedMetrics {
    fn note(&self, event: &Event) {
        let (counts, times) = &mut *self.noted.lock();
        let mut count_if = |holds: bool, name| {
            if holds {
                *counts.entry(name).or_default() += 1;
            }
        };
        match event {
            Event::Accepted { .. } => count_if(true, "Accepted"),
            Event::Attempted { state, reason, took, .. } => {
                count_if(true, "Attempts");
                count_if(reason.is_some(), "FailedAttempts");
                count_if(*state == State::Failed, "GivenUp");
                times.extend((times.len() < MOST_TIMES).then_some(took.as_millis() as u64));
            }
            Event::Reported { state, .. } => count_if(*state == State::Failed, "GivenUp"),
            Event::Ticked(levels) => counts.extend([
                ("InTray", levels.in_tray),
                ("Failing", levels.failing),
                ("ActiveAlarms", levels.active_alarms),
            ]),
            Event::Cancelled { .. } | Event::Handled { .. } => {}
        }
    }
}
