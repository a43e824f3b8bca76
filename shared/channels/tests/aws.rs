//! SNS, SES and End User Messaging against a server that answers as they do: what is retried, and that nothing is sent twice.

#![cfg(test)]
#![cfg(feature = "aws")]

#[macro_use]
mod sdk;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::json;
use tocsin_channels::aws::{SesSender, SnsSender, VoiceSender};
use tocsin_channels::events::receipt_in;
use tocsin_channels::mail::MailWriter;
use tocsin_channels::sms::SmsWriter;
use tocsin_channels::{Letter, Senders};
use tocsin_core::delivery::{Outcome, Reason};
use tocsin_core::endpoint::Channel;
use tocsin_core::receipt::Verdict;
use tocsin_core::{Time, Token};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

fn letter<'a>(address: &'a str, short: &'a str) -> Letter<'a> {
    static BODY: bytes::Bytes = bytes::Bytes::from_static(b"body");
    let (read_token, now) = (Token::parse("0123456789abcdef"), Time::default());
    Letter {
        id: "id",
        address,
        short,
        content_type: "text/plain",
        body: &BODY,
        secrets: &[],
        read_token,
        link: None,
        invitation: None,
        unsubscribe: None,
        now,
    }
}

/// With no status, the connection closes unanswered.
async fn reason_for(channel: Channel, status: Option<u16>, code: &str) -> Reason {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (endpoint, requests) =
        (format!("http://{}", listener.local_addr().unwrap()), Arc::new(AtomicUsize::new(0)));
    let (code, why) = code.split_once(' ').unwrap_or((code, ""));
    let body = match channel {
        Channel::Sms => {
            format!(
                "<ErrorResponse><Error><Code>{code}</Code><Message>no 0123456789abcdef</Message></Error></ErrorResponse>"
            )
        }
        _ => format!(r#"{{"message": "no 0123456789abcdef", "Reason": "{why}"}}"#),
    };
    let head = format!("x-amzn-errortype: {code}\r\ncontent-length: {}\r\nconnection: close", body.len());
    let answer = status.map(|status| format!("HTTP/1.1 {status} No\r\n{head}\r\n\r\n{body}"));
    let counter = requests.clone();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            counter.fetch_add(1, Ordering::SeqCst);
            stream.read_u8().await.unwrap();
            stream.write_all(answer.as_deref().unwrap_or_default().as_bytes()).await.unwrap();
            let _ = (stream.shutdown().await, stream.read_to_end(&mut Vec::new()).await);
        }
    });
    let mut senders = Senders::new(Duration::from_secs(30), tocsin_channels::http::Intranet::default());
    senders.set(
        Channel::Sms,
        SnsSender::new(config!(aws_sdk_sns, &endpoint), SmsWriter { public_url: None, max_parts: 1 }),
    );
    senders.set(
        Channel::Email,
        SesSender::new(config!(aws_sdk_sesv2, &endpoint), MailWriter::new("a@example.org").unwrap(), None),
    );
    senders.set(
        Channel::Phone,
        VoiceSender::new(config!(aws_sdk_pinpointsmsvoicev2, &endpoint), "+4930".into(), None, None),
    );
    let outcome = senders
        .send(channel, &letter(if channel == Channel::Email { "b@example.org" } else { "+4930123456" }, "x"))
        .await;
    assert_eq!(requests.load(Ordering::SeqCst), 1, "{code}");
    let Outcome::Failed(failure) = outcome else { panic!("{outcome:?}") };
    assert!(!failure.detail.contains("0123456789abcdef"), "{failure:?}");
    failure.reason
}

#[tokio::test]
async fn each_provider_is_asked_once_and_its_answer_classified() {
    let cases = [
        (Channel::Sms, None, "", Reason::Connection),
        (Channel::Sms, Some(500), "InternalError", Reason::Unavailable),
        (Channel::Sms, Some(400), "Throttling", Reason::Unavailable),
        (Channel::Sms, Some(400), "InvalidParameter", Reason::ProviderRefused),
        (Channel::Sms, Some(403), "AuthorizationError", Reason::ProviderSetup),
        (Channel::Email, None, "", Reason::Connection),
        (Channel::Email, Some(429), "TooManyRequestsException", Reason::Unavailable),
        (Channel::Email, Some(400), "LimitExceededException", Reason::Unavailable),
        (Channel::Email, Some(400), "MessageRejected", Reason::ProviderRefused),
        (Channel::Email, Some(400), "SendingPausedException", Reason::ProviderSetup),
        (Channel::Phone, None, "", Reason::Connection),
        (Channel::Phone, Some(400), "ThrottlingException", Reason::Unavailable),
        (
            Channel::Phone,
            Some(400),
            "ServiceQuotaExceededException DAILY_DESTINATION_CALL_LIMIT",
            Reason::Unavailable,
        ),
        (
            Channel::Phone,
            Some(400),
            "ServiceQuotaExceededException MONTHLY_SPEND_LIMIT_REACHED_FOR_VOICE",
            Reason::ProviderSetup,
        ),
        (
            Channel::Phone,
            Some(400),
            "ConflictException DESTINATION_PHONE_NUMBER_OPTED_OUT",
            Reason::ProviderRefused,
        ),
    ];
    for (channel, status, code, expected) in cases {
        assert_eq!(reason_for(channel, status, code).await, expected, "{channel} {code}");
    }
}

#[test]
fn an_sms_has_a_link_only_where_one_fits_beside_the_text() {
    let write = |url: Option<&str>, short: &str| {
        SmsWriter { public_url: url.map(Into::into), max_parts: 1 }.write(&letter("", short))
    };
    assert_eq!(write(None, "Flood"), "Flood\nMessageID 0123456789abcdef");
    assert_eq!(write(Some("https://t.example"), "Flood"), "Flood\nhttps://t.example/m/0123456789abcdef");
    assert_eq!(write(Some("https://t.example"), ""), "body\nhttps://t.example/m/0123456789abcdef");
    let long_url = "https://abcdefghij.execute-api.ap-southeast-1.amazonaws.com";
    assert_eq!(write(Some(long_url), "洪水"), "洪水\nMessageID 0123456789abcdef");
}

#[test]
fn a_call_is_delivered_only_if_somebody_picks_up() {
    let verdict =
        |kind| receipt_in(&json!({"eventType": kind, "messageId": "m"})).map(|receipt| receipt.verdict);
    let (delivered, undelivered) = (Some(Verdict::Delivered), Some(Verdict::Undelivered));
    let kinds = ["VOICE_INITIATED", "VOICE_RINGING", "VOICE_ANSWERED", "VOICE_BUSY", "VOICE_NO_ANSWER"];
    assert_eq!(kinds.map(verdict), [None, None, delivered, undelivered, undelivered]);
}
