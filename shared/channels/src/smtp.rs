//! E-mail through an SMTP server.
//!
//! Each mail has its own connection. lettre's pool would reuse one that the deadline cut off in mid-dialogue, and
//! then take the late answer to one mail for the answer to the next.

use async_trait::async_trait;
use lettre::transport::smtp::Error as SmtpError;
use lettre::{AsyncSmtpTransport, AsyncTransport, Tokio1Executor};
use tocsin_core::Error;
use tocsin_core::delivery::{Failure, Outcome, Reason, brief};
use tocsin_core::finding::Finding;

use crate::mail::MailWriter;
use crate::{Letter, Sender, causes, transport_failure};

pub struct SmtpSender {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    writer: MailWriter,
}

impl SmtpSender {
    pub fn new(url: &str, writer: MailWriter) -> Result<Self, Error> {
        let transport = AsyncSmtpTransport::<Tokio1Executor>::from_url(url.trim()).map_err(|error| {
            let why = causes(&error).last().unwrap_or(&error);
            Error::invalid(format!(
                "it is not a URL such as smtp://host:25 or smtps://user:password@host: {why}"
            ))
        })?;
        Ok(Self { transport: transport.build(), writer })
    }
}

#[async_trait]
impl Sender for SmtpSender {
    async fn check(&self) -> Vec<Finding> {
        let fault = |detail| {
            Finding::fault("Mail server", detail, "Check TOCSIN_SMTP_URL, and the route to the server.")
        };
        vec![match self.transport.test_connection().await {
            Ok(true) => Finding::good("Mail server", "it lets Tocsin in"),
            Ok(false) => fault("it ends the connection".into()),
            Err(error) => fault(classify(&error).detail),
        }]
    }

    async fn send(&self, letter: &Letter<'_>) -> Result<Outcome, Failure> {
        let answer =
            self.transport.send(self.writer.write(letter)?).await.map_err(|error| classify(&error))?;
        Ok(Outcome::Accepted(brief(answer.first_line().unwrap_or_default())))
    }
}

fn classify(error: &SmtpError) -> Failure {
    let words = causes(error).last().unwrap_or(error).to_string();
    let Some(code) = error.status().map(u16::from) else {
        // A client error here means that the server lacks STARTTLS or a way to sign in.
        return if error.is_client() {
            Failure::new(Reason::ProviderSetup, &words)
        } else {
            transport_failure(error)
        };
    };
    let reason = match code {
        ..500 => Reason::Unavailable,
        // Sign-in and relay policy (enhanced status 5.7) are the operator's to mend, and then the mail can go.
        530..540 => Reason::ProviderSetup,
        _ if words.starts_with("5.7.") => Reason::ProviderSetup,
        _ => Reason::ProviderRefused,
    };
    Failure::new(reason, &format!("SMTP {code} {words}"))
}
