//! The job behind `tocsin doctor`. A worker runs it, so it meets the queue, the role and the network that deliveries do.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tocsin_core::access::{Caller, Scope};
use tocsin_core::endpoint::{Channel, http_url};
use tocsin_core::finding::Finding;
use tocsin_core::{Id, Result, Time};
use tocsin_orders::Call;
use tocsin_queue::{Destination, Lane};
use tocsin_store::Key;

use crate::mechanisms::commit::Commit;
use crate::mechanisms::job::{Claim, Job, Next, Work};
use crate::mechanisms::record::Record;
use crate::{Engine, GATEWAY_CHANNELS, Partner};

const KEPT: Duration = Duration::from_hours(1);

#[derive(Serialize, Deserialize)]
pub struct Checkup {
    id: Id,
    until: Time,
    /// None until a worker has run it.
    pub findings: Option<Vec<Finding>>,
}

impl Record for Checkup {
    const COLLECTION: &'static str = "checkups";

    fn key(&self) -> Key {
        Self::key_of(self.id)
    }

    fn expires(&self) -> Option<Time> {
        Some(self.until)
    }
}

#[async_trait]
impl Work for Checkup {
    fn destination(&self) -> Destination {
        Destination::service("checkup")
    }

    async fn run(engine: &Engine, claim: Claim<Self>) -> Result<()> {
        let partners = engine.all_partners().await?;
        let (providers, gateways, partners, settings) = tokio::join!(
            engine.ports.senders.check(),
            join_all(GATEWAY_CHANNELS.map(|channel| engine.check_gateway(channel))),
            join_all(partners.iter().map(|partner| engine.check_partner(partner))),
            engine.check_settings(),
        );
        let mut findings = [settings?, providers].concat();
        findings
            .extend(gateways.into_iter().collect::<Result<Vec<_>>>()?.into_iter().chain(partners).flatten());
        let keep = |checkup: &mut Self, _: &mut _| {
            checkup.findings = Some(findings.clone());
            Next::Rest
        };
        engine.finish(claim, keep).await
    }
}

impl Engine {
    /// It sends no message and no order.
    pub async fn start_checkup(&self, caller: &Caller) -> Result<Id> {
        caller.require(Scope::Admin)?;
        let (id, mut commit) = (Id::new(self.now()), Commit::default());
        self.start(&mut commit, Checkup { id, until: self.now() + KEPT, findings: None }, Lane::Fresh);
        self.commit_new(commit).await.map(|()| id)
    }

    pub async fn find_checkup(&self, id: &str) -> Result<Option<Checkup>> {
        let Some(id) = Id::parse(id) else { return Ok(None) };
        Ok(self.find::<Job<Checkup>>(id).await?.map(|job| job.work))
    }

    async fn check_settings(&self) -> Result<Vec<Finding>> {
        let names: Vec<&str> = self.channels().await?.into_iter().map(Channel::name).collect();
        let (alarms, untold) = self.alarm_summary(&Caller::admin("checkup")).await?;
        let mut findings = vec![Finding::good("Channels", names.join(", "))];
        if self.config.sms.public_url.is_none() && names.iter().any(|name| matches!(*name, "sms" | "email")) {
            let detail =
                "there is no public URL but loopback, so the links in messages open on no other device";
            findings.push(Finding::warning("Links", detail, "Set TOCSIN_PUBLIC_URL."));
        }
        let untold: Vec<&str> = untold.iter().map(|named| named.name.as_str()).collect();
        findings.push(match untold[..] {
            [] => Finding::good("Alarm rules", "each tells somebody"),
            _ => Finding::warning(
                "Alarm rules",
                format!("these tell nobody: {}", untold.join(", ")),
                "Name a recipient in each, in the console or with tocsin apply.",
            ),
        });
        findings.extend(alarms.iter().map(|alarm| {
            let detail = format!("'{}' is active, with a count of {}", alarm.rule, alarm.count());
            Finding::warning("Alarm", detail, "See the console's overview.")
        }));
        Ok(findings)
    }

    /// Calls the server's root, since the gateway's own URL may send on a GET.
    async fn check_gateway(&self, channel: Channel) -> Result<Option<Finding>> {
        let Some(gateway) = self.find_gateway(channel).await? else { return Ok(None) };
        let (subject, origin) =
            (format!("Gateway for {channel}"), http_url(&gateway.request("+1", "", "")?.url)?.origin());
        let call = Call { url: origin.ascii_serialization(), ..Call::default() };
        Ok(Some(match self.ports.senders.call(call).await {
            Ok(_) => Finding::good(&subject, "its server answers; only a message would try its password"),
            Err(failure) => Finding::fault(&subject, failure.detail, "Check its URL, and the route to it."),
        }))
    }

    async fn check_partner(&self, partner: &Partner) -> Option<Finding> {
        let subject = format!("Partner {}", partner.code);
        Some(match self.probe_partner(partner).await.ok()? {
            Ok(status @ (401 | 403)) => Finding::warning(
                &subject,
                format!("it answers a GET with {status}"),
                "Check its credentials.",
            ),
            Ok(status @ (300..=399 | 404 | 502..=504)) => {
                Finding::warning(&subject, format!("it answers a GET with {status}"), "Check its URL.")
            }
            Ok(status) => Finding::good(
                &subject,
                format!("its server answers a GET with {status}; only an order would try the rest"),
            ),
            Err(failure) => Finding::fault(&subject, failure.detail, "Check its URL, and the route to it."),
        })
    }
}
