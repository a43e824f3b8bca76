//! A recipient's endpoints: checking those that are typed, and adding and removing them.

use serde::{Deserialize, Serialize};
use tocsin_core::endpoint::{Channel, Endpoint, http_url};
use tocsin_core::phone::Numbering;
use tocsin_core::{Error, Id, Result, SigningSecret, limits};

use crate::Engine;

/// An endpoint as one recipient holds it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contact {
    pub endpoint: Endpoint,
    /// Signs what is sent to an HTTP endpoint.
    pub secret: Option<SigningSecret>,
}

/// An endpoint as it was typed.
#[derive(Clone, Debug)]
pub struct NewEndpoint {
    pub channel: Channel,
    pub address: String,
    pub secret: Option<SigningSecret>,
    /// A number that has no `+` may still begin with its country code.
    pub plus_is_implied: bool,
    /// Where it stands in the request, for an error to name.
    pub place: String,
}

impl Engine {
    /// Whether `typed` is only another spelling of the address `stored`.
    pub fn is_same_address(&self, typed: &NewEndpoint, stored: &str) -> bool {
        let stored = Endpoint { channel: typed.channel, address: stored.into() };
        self.parse_endpoint(Id::default(), typed).is_ok_and(|typed| typed.identity() == stored.identity())
    }

    pub(crate) async fn edit_contacts(
        &self,
        id: Id,
        contacts: &mut Vec<Contact>,
        add: &[NewEndpoint],
        remove: &[NewEndpoint],
    ) -> Result<()> {
        let within_limit =
            |count| limits::check("the recipient", count, limits::ENDPOINTS_PER_RECIPIENT, "endpoints");
        within_limit(add.len())?;
        self.require_channels(add.iter().map(|new| new.channel).collect()).await?;
        for new in add {
            let endpoint = self.open_endpoint(id, new).map_err(|error| error.at(&new.place))?;
            let secret = new.secret.clone().filter(|_| new.channel == Channel::Http);
            match contacts.iter_mut().find(|held| held.endpoint.identity() == endpoint.identity()) {
                Some(held) => held.secret = secret.or(held.secret.take()),
                None => {
                    let secret =
                        (new.channel == Channel::Http).then(|| secret.unwrap_or_else(SigningSecret::random));
                    contacts.push(Contact { endpoint, secret });
                }
            }
        }
        for old in remove {
            let gone = self.parse_endpoint(id, old).map_err(|error| error.at(&old.place))?;
            // A URL may be named as it is shown, without its credentials, unless that is another endpoint's whole URL.
            let is_exact = contacts.iter().any(|held| held.endpoint.identity() == gone.identity());
            contacts.retain(|Contact { endpoint, .. }| match is_exact {
                true => endpoint.identity() != gone.identity(),
                false => endpoint.channel != gone.channel || endpoint.shown() != gone.address,
            });
        }
        within_limit(contacts.len())
    }

    fn open_endpoint(&self, id: Id, new: &NewEndpoint) -> Result<Endpoint> {
        let endpoint = self.parse_endpoint(id, new)?;
        if endpoint.channel == Channel::Http {
            self.config.guard.check_url(&http_url(&endpoint.address)?)?;
        }
        // Whatever were sent there would pass for an alert that Tocsin has matched.
        if endpoint.channel == Channel::Xmpp
            && self.config.rooms.as_ref().is_some_and(|rooms| rooms.holds(&endpoint.address))
        {
            return Err(Error::invalid("this is one of Tocsin's own rooms, which carry only alerts"));
        }
        Ok(endpoint)
    }

    /// A recipient has at most one inbox, and its address is the recipient's id.
    fn parse_endpoint(&self, recipient: Id, new: &NewEndpoint) -> Result<Endpoint> {
        let address = if new.channel == Channel::Inbox { &recipient.to_string() } else { &new.address };
        Endpoint::parse(
            new.channel,
            address,
            Numbering { region: self.config.phone_region, plus_is_implied: new.plus_is_implied },
        )
    }
}
