//! Wires the engine to AWS inside a Lambda function.

mod gateway;
mod meter;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use axum::Router;
use clap::Parser;
use tocsin_channels::Senders;
use tocsin_channels::aws::{SesSender, SnsSender, VoiceSender};
use tocsin_core::SystemClock;
use tocsin_core::endpoint::Channel;
use tocsin_core::pacing::RateRule;
use tocsin_engine::{Config, Engine, Ports};
use tocsin_http::Site;
use tocsin_queue::sqs::SqsQueue;
use tocsin_settings::{LogFormat, Settings};
use tocsin_store::dynamodb::DynamoStore;

use self::meter::EmbeddedMetrics;

/// For DynamoDB and SQS, which answer in milliseconds. The SDK sets no limit of its own.
const CALL_TIMEOUT: Duration = Duration::from_secs(4);
const SECOND: Duration = Duration::from_secs(1);

#[derive(Parser)]
struct Environment {
    #[command(flatten)]
    settings: Settings,

    #[arg(long, env = "TOCSIN_TABLE")]
    table: String,

    #[arg(long, env = "TOCSIN_QUEUE_URL")]
    queue_url: String,

    #[arg(long, env = "TOCSIN_BULK_QUEUE_URL")]
    bulk_queue_url: String,

    #[arg(long, env = "TOCSIN_DEAD_LETTER_QUEUE_URL")]
    dead_letter_queue_url: Option<String>,

    #[arg(long, env = "TOCSIN_MAIL_EVENTS")]
    mail_events: Option<String>,
    #[arg(long, env = "TOCSIN_PHONE_EVENTS")]
    phone_events: Option<String>,
    #[arg(long, env = "TOCSIN_OPERATION")]
    operation: Option<String>,
    #[arg(long, env = "TOCSIN_STACK", default_value = "tocsin")]
    stack: String,
}

/// One Lambda function, as its environment describes it.
pub struct Function {
    environment: Environment,
    sdk: SdkConfig,
    pub metrics: Arc<EmbeddedMetrics>,
}

impl Function {
    pub async fn from_environment() -> Self {
        let environment = Environment::parse();
        environment.settings.start_logging(LogFormat::Json);
        let https = aws_smithy_http_client::Builder::new()
            .tls_provider(Provider::Rustls(CryptoMode::Ring))
            .build_https();
        // A fixed behaviour version, because `latest` changes retries and timeouts between SDK releases.
        let sdk = aws_config::defaults(BehaviorVersion::v2026_12_14()).http_client(https).load().await;
        Self { metrics: EmbeddedMetrics::new(environment.stack.clone()).into(), environment, sdk }
    }

    /// The one operation that this function serves, if it is limited to one.
    pub fn operation(&self) -> Option<&str> {
        self.environment.operation.as_deref().filter(|operation| !operation.is_empty())
    }

    /// Answers API Gateway's events with `routes`, until Lambda ends the process.
    pub async fn serve(&self, routes: Router<Site>) -> Result<()> {
        self.serve_by(self.environment.settings.no_senders(), routes).await
    }

    /// Like `serve`, for the functions that open chat rooms. The others do not link an XMPP client.
    pub async fn serve_with_rooms(&self, routes: Router<Site>) -> Result<()> {
        self.serve_by(self.environment.settings.room_keepers()?, routes).await
    }

    async fn serve_by(&self, senders: Senders, routes: Router<Site>) -> Result<()> {
        let public_url = self.environment.settings.public_url()?;
        let engine = self.engine(senders, Vec::new())?;
        self.connect(&engine).await;
        gateway::serve(Site::new(engine, public_url.as_deref()).serve(routes), &self.metrics).await
    }

    /// Opens the connections that the first event will need, so that it waits for no handshake.
    pub async fn connect(&self, engine: &Engine) {
        // The others seldom wake a job, and the roles of some may not ask SQS anything.
        let wakes =
            self.operation().is_none_or(|operation| ["DoNotification", "Alert", "Work"].contains(&operation));
        if self.operation() != Some("GetWSDL") {
            let _ = tokio::time::timeout(SECOND, engine.connect(wakes)).await;
        }
    }

    /// An engine that can also send. Only the worker links the providers' clients.
    pub fn sending_engine(&self) -> Result<Engine> {
        let Environment { settings, mail_events, phone_events, .. } = &self.environment;
        let (mut senders, mut rates, sms) = (settings.senders()?, Vec::new(), settings.sms_writer()?);
        let named = |set: &Option<String>| set.clone().filter(|name| !name.is_empty());
        if let Some(writer) = settings.mail_writer()?.filter(|_| settings.uses_ses()) {
            senders.set(Channel::Email, SesSender::new((&self.sdk).into(), writer, named(mail_events)));
            settings.fax_address()?.into_iter().for_each(|pattern| senders.set_fax_by_mail(pattern));
            rates.push(RateRule::of_channel(Channel::Email, 14, SECOND));
        }
        if let Some(from) = settings.phone_from() {
            senders.set(
                Channel::Phone,
                VoiceSender::new(
                    (&self.sdk).into(),
                    from.into(),
                    named(phone_events),
                    sms.public_url.clone(),
                ),
            );
            rates.extend([
                RateRule::of_channel(Channel::Phone, 1, SECOND),
                RateRule::of_channel(Channel::Phone, 20, Duration::from_mins(1)),
                RateRule { each: true, ..RateRule::of_channel(Channel::Phone, 5, Duration::from_hours(24)) },
            ]);
        }
        if settings.uses_sns()? {
            senders.set(Channel::Sms, SnsSender::new((&self.sdk).into(), sms));
            rates.push(RateRule::of_channel(Channel::Sms, 20, SECOND));
        }
        self.engine(senders, rates)
    }

    fn engine(&self, senders: Senders, provider_rates: Vec<RateRule>) -> Result<Engine> {
        let Environment { settings, table, queue_url, bulk_queue_url, .. } = &self.environment;
        let timeouts = TimeoutConfig::builder().operation_attempt_timeout(CALL_TIMEOUT).build();
        let (sdk, clock) = (&self.sdk.to_builder().timeout_config(timeouts).build(), Arc::new(SystemClock));
        let store = Arc::new(DynamoStore::new(sdk.into(), table.clone(), clock.clone()));
        let queue = Arc::new(
            SqsQueue::new(sdk.into(), queue_url.clone(), bulk_queue_url.clone(), clock.clone())
                .with_dead_letters(self.environment.dead_letter_queue_url.clone()),
        );
        Ok(Engine::new(
            Ports { store, queue, senders, clock, meter: self.metrics.clone() },
            Config { provider_rates, ..settings.engine_config()? },
        ))
    }
}
