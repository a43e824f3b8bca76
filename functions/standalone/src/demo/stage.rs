//! The world around the demo's Tocsin, and what has happened in it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use parking_lot::Mutex;
use tocsin_channels::sms::SmsWriter;
use tocsin_channels::{Letter, Sender};
use tocsin_core::Token;
use tocsin_core::delivery::{Failure, Outcome};

use crate::client::{printable, say};

const KEPT: usize = 60;

pub struct Stage {
    pub url: String,
    pub key: String,
    /// Of the demo's page. It signs its visitor in, so it cannot be guessed.
    pub path: String,
    started: Instant,
    pub scene: Mutex<Scene>,
}

#[derive(Default)]
pub struct Scene {
    /// Each gauge's name and level.
    pub levels: Vec<(&'static str, f64)>,
    pub district_is_offline: bool,
    /// Newest first.
    pub events: VecDeque<Happening>,
    pub messages: VecDeque<Happening>,
}

pub struct Happening {
    pub second: u64,
    pub kind: &'static str,
    pub heading: String,
    pub text: String,
}

impl Stage {
    pub fn new(url: &str, key: &str) -> Self {
        let path = format!("/demo/{}/", Token::random().reveal());
        Self { url: url.into(), key: key.into(), path, started: Instant::now(), scene: Mutex::default() }
    }

    pub fn tell(&self, kind: &'static str, text: impl Into<String>) {
        self.add(|scene| &mut scene.events, kind, String::new(), text.into());
    }

    fn add(
        &self,
        list: fn(&mut Scene) -> &mut VecDeque<Happening>,
        kind: &'static str,
        heading: String,
        text: String,
    ) {
        let (second, mut scene) = (self.started.elapsed().as_secs(), self.scene.lock());
        let gist = if kind == "Mail" { &heading } else { text.lines().next().unwrap_or_default() };
        // The page goes on whether or not anybody reads the terminal.
        let _ = say(format_args!("{second:4} s  {kind:8} {}", printable(gist)));
        let list = list(&mut scene);
        list.push_front(Happening { second, kind, heading, text });
        list.truncate(KEPT);
    }
}

/// Shows an SMS or, with no `sms`, a mail, in place of sending it.
pub struct Phone {
    pub stage: Arc<Stage>,
    pub sms: Option<SmsWriter>,
}

#[async_trait]
impl Sender for Phone {
    async fn send(&self, letter: &Letter<'_>) -> Result<Outcome, Failure> {
        let (kind, heading, text) = match &self.sms {
            Some(writer) => ("SMS", format!("to {}", letter.address), writer.write(letter)),
            None => (
                "Mail",
                format!("to {}: {}", letter.address, letter.headline()),
                letter.in_words(&letter.readable()),
            ),
        };
        self.stage.add(|scene| &mut scene.messages, kind, heading, text);
        Ok(Outcome::Accepted("shown on the demo's page".into()))
    }
}
