//! The gateways that an admin may set up for SMS, phone and fax. Each takes the place of any other provider.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tocsin_core::access::{Caller, Scope};
use tocsin_core::endpoint::{Channel, url_without_credentials};
use tocsin_core::{Code, Error, Result};
use tocsin_orders::Gateway;
use tocsin_store::{Expect, Key};

use crate::mechanisms::commit::Commit;
use crate::mechanisms::record::{Record, check_size};
use crate::{Act, Engine};

pub const GATEWAY_CHANNELS: [Channel; 3] = [Channel::Sms, Channel::Phone, Channel::Fax];

#[derive(Serialize, Deserialize)]
pub struct ChannelGateway(Channel, Gateway);

fn gateway_key(channel: Channel) -> Key {
    Key::new(ChannelGateway::COLLECTION, channel)
}

impl Record for ChannelGateway {
    const COLLECTION: &'static str = "gateways";

    fn key(&self) -> Key {
        gateway_key(self.0)
    }
}

/// `typed`, unless it is only `stored` as that is shown, without its credentials.
pub fn url_or_stored(typed: &str, stored: &str) -> String {
    if typed.trim() == url_without_credentials(stored) { stored.into() } else { typed.trim().into() }
}

fn key_for(caller: &Caller, channel: Channel) -> Result<Key> {
    caller.require(Scope::Admin)?;
    let unknown = || Error::new(Code::NotFound, "there are gateways for sms, phone and fax");
    GATEWAY_CHANNELS.contains(&channel).then(|| gateway_key(channel)).ok_or_else(unknown)
}

impl Engine {
    /// The channels that have a provider now.
    pub async fn channels(&self) -> Result<BTreeSet<Channel>> {
        let gateways = self.load_many::<ChannelGateway>(&GATEWAY_CHANNELS.map(gateway_key)).await?;
        Ok(self
            .config
            .channels
            .iter()
            .copied()
            .chain(gateways.into_iter().flatten().map(|found| found.0))
            .collect())
    }

    pub(crate) async fn require_channels(&self, channels: BTreeSet<Channel>) -> Result<()> {
        let missing = if channels.is_subset(&self.config.channels) {
            BTreeSet::new()
        } else {
            &channels - &self.channels().await?
        };
        if missing.is_empty() {
            return Ok(());
        }
        let names: Vec<&str> = missing.into_iter().map(Channel::name).collect();
        let detail = format!("this Tocsin has no provider for {}", names.join(", "));
        Err(Error::new(Code::ChannelNotConfigured, detail).at(names.join(",")))
    }

    /// Without its credentials.
    pub async fn gateway(&self, caller: &Caller, channel: Channel) -> Result<Option<Gateway>> {
        key_for(caller, channel)?;
        let shown = |gateway: Gateway| Gateway {
            url: url_without_credentials(&gateway.url),
            password: None,
            ..gateway
        };
        Ok(self.find_gateway(channel).await?.map(shown))
    }

    pub async fn put_gateway(&self, caller: &Caller, channel: Channel, new: &Gateway) -> Result<()> {
        let replace = |old: Option<ChannelGateway>, commit: &mut Commit| {
            let old = old.map(|old| old.1).unwrap_or_default();
            let password = new.password.clone().or(old.password.filter(|_| old.username == new.username));
            let gateway = ChannelGateway(
                channel,
                Gateway { url: url_or_stored(&new.url, &old.url), password, ..new.clone() },
            );
            check_size("the gateway", &gateway).and_then(|()| gateway.1.check())?;
            self.audit(commit, caller, Act::Changed, "gateway", channel.name());
            Ok(Some(gateway))
        };
        self.update(&key_for(caller, channel)?, replace).await.map(drop)
    }

    pub async fn delete_gateway(&self, caller: &Caller, channel: Channel) -> Result<()> {
        let mut commit = Commit::default();
        commit.delete(key_for(caller, channel)?, Expect::Anything);
        self.audit(&mut commit, caller, Act::Removed, "gateway", channel.name());
        self.commit_new(commit).await
    }

    pub(crate) async fn find_gateway(&self, channel: Channel) -> Result<Option<Gateway>> {
        if !GATEWAY_CHANNELS.contains(&channel) {
            return Ok(None);
        }
        Ok(self.load::<ChannelGateway>(&gateway_key(channel)).await?.map(|stored| stored.record.1))
    }
}
