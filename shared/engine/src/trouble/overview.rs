//! The state of things at a glance.

use tocsin_core::access::{Caller, Scope};
use tocsin_core::alarm::Count;
use tocsin_core::{Id, Result, Time};
use tocsin_store::Index;

use super::{Hour, RollUp};
use crate::delivery::partition;
use crate::mechanisms::job::Job;
use crate::{ActiveAlarm, Engine, Levels, NamedRule};

#[derive(Clone, Debug)]
pub struct Overview {
    /// Each partner, and then all other deliveries under the empty code.
    pub standings: Vec<Standing>,
    pub alarms: Vec<ActiveAlarm>,
    /// The rules that are on and would tell nobody.
    pub untold_rules: Vec<NamedRule>,
    pub day: Vec<Hour>,
}

#[derive(Clone, Debug)]
pub struct Standing {
    pub code: String,
    pub name: String,
    pub in_tray: Count,
    /// Those that are `retrying` or `failed`, and not in the tray.
    pub other_failing: Count,
    pub last_heard: Option<Time>,
    /// Deliveries to it in the last 24 hours.
    pub day_total: u64,
}

impl Engine {
    pub(crate) async fn levels(&self) -> Result<Levels> {
        let tick = Caller::admin("tick");
        let (tray, failing, (alarms, _)) = tokio::try_join!(
            self.count_by_partner(Index::Standing, partition::TRAY),
            self.count_by_partner(Index::Standing, partition::NOT_IN_TRAY),
            self.alarm_summary(&tick),
        )?;
        Ok(Levels {
            in_tray: tray.values().sum(),
            failing: failing.values().sum(),
            active_alarms: alarms.len(),
        })
    }

    pub async fn overview(&self, caller: &Caller) -> Result<Overview> {
        caller.require(Scope::Operator)?;
        let (mut names, heard, tray, failing, roll_up, (alarms, untold_rules)) = tokio::try_join!(
            self.partner_names(),
            self.last_heard(),
            self.count_by_partner(Index::Standing, partition::TRAY),
            self.count_by_partner(Index::Standing, partition::NOT_IN_TRAY),
            self.find::<Job<RollUp>>(Id::default()),
            self.alarm_summary(caller),
        )?;
        // A removed partner stays in view while orders to it fail.
        for code in tray.keys().chain(failing.keys()).chain([&String::new()]) {
            names.entry(code.clone()).or_insert(code.clone());
        }
        let (roll_up, now) = (roll_up.map(|job| job.work).unwrap_or_default(), self.now());
        let standing = |(code, name): (String, String)| Standing {
            in_tray: Count(tray.get(&code).copied().unwrap_or(0)),
            other_failing: Count(failing.get(&code).copied().unwrap_or(0)),
            last_heard: heard.get(&code).copied(),
            day_total: roll_up
                .day(now, |partner| partner == code)
                .iter()
                .map(|hour| hour.prompt + hour.delayed)
                .sum(),
            code,
            name,
        };
        let mut standings: Vec<Standing> =
            names.into_iter().filter(|(code, _)| caller.oversees(code)).map(standing).collect();
        standings.sort_by_key(|standing| standing.code.is_empty());
        Ok(Overview {
            standings,
            alarms,
            untold_rules,
            day: roll_up.day(now, |partner| caller.oversees(partner)),
        })
    }
}
