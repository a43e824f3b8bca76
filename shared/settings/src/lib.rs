//! The settings that both runtimes share. Each is a flag and a `TOCSIN_*` variable.

mod logging;
mod xmpp;

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use ipnet::IpNet;
use jiff::tz::TimeZone;
use tocsin_channels::Senders;
use tocsin_channels::fax::FaxAddress;
use tocsin_channels::http::{GuardedClient, Intranet, SystemResolver, WebhookSender};
use tocsin_channels::mail::MailWriter;
use tocsin_channels::sms::SmsWriter;
use tocsin_channels::smtp::SmtpSender;
use tocsin_core::access::KeyHash;
use tocsin_core::endpoint::{Channel, http_url, is_plain};
use tocsin_core::guard::{AddressGuard, is_loopback};
use tocsin_core::hours::parse_zone;
use tocsin_core::schedule::{self, RetrySchedule, parse_duration};
use tocsin_core::sms::MOST_PARTS;
use tocsin_engine::{Config, LEASE};
use url::Url;

pub use logging::{LogFormat, start as start_logging};
pub use xmpp::XmppSettings;

/// An empty value counts as none, since templates and unit files cannot easily leave a variable out.
#[derive(Args)]
pub struct Settings {
    /// The URL at which people and clients reach Tocsin
    #[arg(long, env = "TOCSIN_PUBLIC_URL", value_name = "URL")]
    public_url: Option<String>,

    /// A key with the scope admin
    #[arg(long, env = "TOCSIN_ADMIN_KEY", value_name = "KEY", hide_env_values = true)]
    admin_key: Option<String>,

    /// The SHA-256 of such a key in hexadecimal, in place of the key itself
    #[arg(long, env = "TOCSIN_ADMIN_KEY_HASH", value_name = "HEX", hide_env_values = true)]
    admin_key_hash: Option<String>,

    /// The waits between attempts
    #[arg(long, env = "TOCSIN_RETRY_SCHEDULE", value_name = "WAITS", default_value = schedule::DEFAULT)]
    retry_schedule: RetrySchedule,

    /// How often the sweep and the watchdog run
    #[arg(long, env = "TOCSIN_TICK", value_name = "TIME", default_value = "1m", value_parser = parse_duration)]
    tick: Duration,

    /// How long one attempt may take, answer included
    #[arg(long, env = "TOCSIN_ATTEMPT_TIMEOUT", value_name = "TIME", default_value = "15s", value_parser = parse_duration)]
    pub attempt_timeout: Duration,

    /// How long a resolved delivery and its message are kept
    #[arg(long, env = "TOCSIN_RETENTION", value_name = "TIME", default_value = "30d", value_parser = parse_duration)]
    retention: Duration,

    /// The longest that GetMessage, or the link in an SMS, reads a message
    #[arg(long, env = "TOCSIN_MAX_MESSAGE_TTL", value_name = "TIME", default_value = "7d", value_parser = parse_duration)]
    max_message_ttl: Duration,

    /// Loopback, private or link-local networks that webhooks may reach, separated by commas
    #[arg(long, env = "TOCSIN_ALLOW_NETS", value_name = "CIDRS")]
    allow_nets: Option<String>,

    /// The mail server: smtp://host:port is plain; smtps:// and ?tls=required are encrypted
    #[arg(long, env = "TOCSIN_SMTP_URL", value_name = "URL", hide_env_values = true)]
    smtp_url: Option<String>,

    /// The sender of e-mail; setting it turns the channel on
    #[arg(long, env = "TOCSIN_MAIL_FROM", value_name = "ADDRESS")]
    mail_from: Option<String>,

    /// Who carries SMS: sns, on AWS
    #[arg(long, env = "TOCSIN_SMS_PROVIDER", value_name = "NAME")]
    sms_provider: Option<String>,

    /// The most parts, each billed, that one SMS may have
    #[arg(long, env = "TOCSIN_SMS_MAX_PARTS", value_name = "N", default_value_t = 3)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=i64::from(MOST_PARTS)))]
    sms_max_parts: u8,

    /// The number or pool of AWS End User Messaging that calls come from; setting it turns the channel on
    #[arg(long, env = "TOCSIN_PHONE_FROM", value_name = "NUMBER")]
    phone_from: Option<String>,
    /// The address of an e-mail-to-fax service, such as {{to_digits}}@fax.example.org; setting it turns the channel on
    #[arg(long, env = "TOCSIN_FAX_ADDRESS", value_name = "ADDRESS")]
    fax_address: Option<String>,
    #[command(flatten)]
    pub xmpp: XmppSettings,
    /// How long a sensor stays advertised after its last reading or renewal
    #[arg(long, env = "TOCSIN_ADVERTISEMENT_LIFETIME", value_name = "TIME", default_value = "30d", value_parser = parse_duration)]
    advertisement_lifetime: Duration,
    /// How long a subscription lasts until it must be renewed
    #[arg(long, env = "TOCSIN_SUBSCRIPTION_LIFETIME", value_name = "TIME", default_value = "365d", value_parser = parse_duration)]
    subscription_lifetime: Duration,
    /// The region, such as CN, in whose national form phone numbers may be typed
    #[arg(long, env = "TOCSIN_PHONE_REGION", value_name = "REGION")]
    phone_region: Option<String>,

    /// The time zone of the console and of working hours, such as Asia/Shanghai
    #[arg(long, env = "TOCSIN_TIME_ZONE", value_name = "ZONE")]
    time_zone: Option<String>,

    /// A URL that each good tick calls, so that something can watch the watchdog
    #[arg(long, env = "TOCSIN_HEARTBEAT_URL", value_name = "URL", hide_env_values = true)]
    heartbeat_url: Option<String>,

    /// The least level that is logged: error, warn, info or debug
    #[arg(long, env = "TOCSIN_LOG", value_name = "LEVEL", default_value = "info")]
    log: tracing::Level,
}

impl Settings {
    pub fn start_logging(&self, format: LogFormat) {
        logging::start(self.log, format);
    }

    pub fn engine_config(&self) -> Result<Config> {
        let longest = LEASE / 2;
        ensure!(self.attempt_timeout <= longest, "TOCSIN_ATTEMPT_TIMEOUT may be at most {longest:?}");
        let hashed =
            given(&self.admin_key_hash).map(str::parse).transpose().context("TOCSIN_ADMIN_KEY_HASH")?;
        let mut channels = BTreeSet::from([Channel::Http, Channel::Inbox]);
        channels.extend(self.mail_writer()?.map(|_| Channel::Email));
        channels.extend(self.uses_sns()?.then_some(Channel::Sms));
        channels.extend(self.xmpp.is_on().then_some(Channel::Xmpp));
        channels.extend(self.phone_from().map(|_| Channel::Phone));
        channels.extend(self.fax_address()?.map(|_| Channel::Fax));
        Ok(Config {
            provider_rates: Vec::new(),
            admin_key: given(&self.admin_key).map(KeyHash::of).or(hashed),
            channels,
            guard: self.guard()?,
            phone_region: given(&self.phone_region)
                .map(str::parse)
                .transpose()
                .context("TOCSIN_PHONE_REGION")?,
            sms: self.sms_writer()?,
            url: self.public_url()?,
            rooms: self.xmpp.rooms()?,
            advertisement_lifetime: self.advertisement_lifetime,
            subscription_lifetime: self.subscription_lifetime,
            time_zone: given(&self.time_zone)
                .map(parse_zone)
                .transpose()
                .context("TOCSIN_TIME_ZONE")?
                .unwrap_or_else(|| TimeZone::try_system().unwrap_or(TimeZone::UTC)),
            heartbeat_url: given(&self.heartbeat_url)
                .map(http_url)
                .transpose()
                .context("TOCSIN_HEARTBEAT_URL")?
                .map(Into::into),
            schedule: self.retry_schedule.clone(),
            tick: self.tick,
            retention: self.retention,
            max_message_ttl: self.max_message_ttl,
            is_sole_worker: false,
        })
    }

    /// For a process that delivers no messages, but may call a partner.
    pub fn no_senders(&self) -> Senders {
        Senders::new(self.attempt_timeout, Intranet::default())
    }

    /// For a process that delivers no messages, but may open chat rooms.
    pub fn room_keepers(&self) -> Result<Senders> {
        let mut senders = self.no_senders();
        self.xmpp.client()?.into_iter().for_each(|client| senders.set_xmpp(client));
        Ok(senders)
    }

    /// The senders that need no AWS.
    pub fn senders(&self) -> Result<Senders> {
        let mut senders = self.room_keepers()?;
        senders
            .set(Channel::Http, WebhookSender(GuardedClient::new(self.guard()?, Arc::new(SystemResolver))));
        if let Some(url) = given(&self.smtp_url) {
            let writer = self
                .mail_writer()?
                .context("TOCSIN_SMTP_URL needs TOCSIN_MAIL_FROM, the sender's address")?;
            senders.set(Channel::Email, SmtpSender::new(url, writer).context("TOCSIN_SMTP_URL")?);
        }
        self.fax_address()?.into_iter().for_each(|pattern| senders.set_fax_by_mail(pattern));
        Ok(senders)
    }

    pub fn phone_from(&self) -> Option<&str> {
        given(&self.phone_from)
    }

    pub fn fax_address(&self) -> Result<Option<FaxAddress>> {
        let pattern = given(&self.fax_address).map(str::parse).transpose().context("TOCSIN_FAX_ADDRESS")?;
        ensure!(
            pattern.is_none() || given(&self.mail_from).is_some(),
            "TOCSIN_FAX_ADDRESS needs TOCSIN_MAIL_FROM"
        );
        Ok(pattern)
    }

    pub fn uses_ses(&self) -> bool {
        given(&self.mail_from).is_some() && given(&self.smtp_url).is_none()
    }

    /// With no trailing slash.
    pub fn public_url(&self) -> Result<Option<String>> {
        let Some(url) = given(&self.public_url).map(http_url).transpose().context("TOCSIN_PUBLIC_URL")?
        else {
            return Ok(None);
        };
        ensure!(is_plain(&url), "TOCSIN_PUBLIC_URL may have a path, but no query and no credentials");
        Ok(Some(url.as_str().trim_end_matches('/').to_owned()))
    }

    pub fn mail_writer(&self) -> Result<Option<MailWriter>> {
        given(&self.mail_from).map(MailWriter::new).transpose().context("TOCSIN_MAIL_FROM")
    }

    pub fn sms_writer(&self) -> Result<SmsWriter> {
        let reaches_phones = |url: &String| Url::parse(url).is_ok_and(|url| !is_loopback(&url));
        Ok(SmsWriter {
            public_url: self.public_url()?.filter(reaches_phones),
            max_parts: self.sms_max_parts.into(),
        })
    }

    pub fn uses_sns(&self) -> Result<bool> {
        match given(&self.sms_provider) {
            Some(name) if !name.eq_ignore_ascii_case("sns") => {
                bail!("TOCSIN_SMS_PROVIDER: '{name}' is not known; use sns")
            }
            name => Ok(name.is_some()),
        }
    }

    fn guard(&self) -> Result<AddressGuard> {
        let listed =
            given(&self.allow_nets).unwrap_or_default().split([',', ';', ' ']).filter(|net| !net.is_empty());
        let parse = |net: &str| {
            let parsed = net.parse::<IpNet>().or_else(|_| net.parse::<IpAddr>().map(IpNet::from));
            parsed
                .ok()
                .with_context(|| format!("TOCSIN_ALLOW_NETS: '{net}' is not a network such as 10.1.0.0/16"))
        };
        Ok(AddressGuard::allowing(listed.map(parse).collect::<Result<_>>()?))
    }
}

fn given(setting: &Option<String>) -> Option<&str> {
    setting.as_deref().map(str::trim).filter(|value| !value.is_empty())
}
