//! What the providers say of the account: sandboxes, spend limits and the sender's identity.

use aws_sdk_pinpointsmsvoicev2::types::{AccountAttributeName, SpendLimitName};
use aws_sdk_sns::error::{ProvideErrorMetadata, SdkError};
use tocsin_core::finding::Finding;

use super::{SesSender, SnsSender, VoiceSender, classify};

/// What a new account may spend on SMS in a month, in US dollars.
const FIRST_SPEND_LIMIT: f64 = 1.0;

fn unasked<E: ProvideErrorMetadata + std::error::Error + 'static>(
    subject: &str,
    error: &SdkError<E>,
) -> Finding {
    let detail = format!("AWS did not say: {}", classify(error, &[]).detail);
    Finding::warning(
        subject,
        detail,
        "Look in the AWS console, and check the worker's role and its route to AWS.",
    )
}

impl SnsSender {
    pub(super) async fn check_sandbox(&self) -> Finding {
        const SUBJECT: &str = "SMS sandbox";
        match self.client.get_sms_sandbox_account_status().send().await {
            Ok(status) if status.is_in_sandbox => Finding::fault(
                SUBJECT,
                "the account is in the SMS sandbox, so only verified numbers get an SMS",
                "Ask AWS Support for SMS production access in this region.",
            ),
            Ok(_) => Finding::good(SUBJECT, "the account has production access"),
            Err(error) => unasked(SUBJECT, &error),
        }
    }

    pub(super) async fn check_spend_limit(&self) -> Finding {
        const SUBJECT: &str = "SMS spend limit";
        const FIX: &str =
            "Ask AWS Support for a higher quota, then raise MonthlySpendLimit in SNS's SMS preferences.";
        let attributes = match self.client.get_sms_attributes().send().await {
            Ok(answer) => answer.attributes.unwrap_or_default(),
            Err(error) => return unasked(SUBJECT, &error),
        };
        match attributes.get("MonthlySpendLimit").and_then(|limit| limit.parse::<f64>().ok()) {
            Some(limit) if limit > FIRST_SPEND_LIMIT => {
                Finding::good(SUBJECT, format!("USD {limit} a month"))
            }
            Some(limit) => Finding::fault(
                SUBJECT,
                format!("past USD {limit} a month, SNS takes an SMS and drops it"),
                FIX,
            ),
            None => Finding::warning(SUBJECT, "none is set, and a new account's is USD 1 a month", FIX),
        }
    }
}

impl SesSender {
    pub(super) async fn check_account(&self) -> Finding {
        const SUBJECT: &str = "SES account";
        let account = match self.client.get_account().send().await {
            Ok(account) => account,
            Err(error) => return unasked(SUBJECT, &error),
        };
        let (sent, quota) =
            account.send_quota.map_or((0.0, -1.0), |quota| (quota.sent_last24_hours, quota.max24_hour_send));
        let used = format!("{sent} of {quota} mails were sent in the last 24 hours");
        if !account.sending_enabled {
            Finding::fault(SUBJECT, "sending is paused", "See the account dashboard in the SES console.")
        } else if !account.production_access_enabled {
            let detail = "the account is in the SES sandbox, so only verified addresses get mail";
            Finding::fault(SUBJECT, detail, "Request production access in the SES console, for this region.")
        } else if quota < 0.0 {
            Finding::good(SUBJECT, "the account has production access, and no daily quota")
        } else if sent > 0.8 * quota {
            Finding::warning(SUBJECT, used, "Ask for a higher sending quota in Service Quotas.")
        } else {
            Finding::good(SUBJECT, used)
        }
    }

    /// SES takes the address itself, its domain, or any domain above that.
    pub(super) async fn check_identity(&self) -> Finding {
        const SUBJECT: &str = "SES sender";
        let address = self.writer.sender();
        // Not GetEmailIdentity: SES leaves out fields of its answer that the SDK insists on.
        let pages = self.client.list_email_identities().into_paginator().page_size(1000).send();
        let pages = match pages.try_collect().await {
            Ok(pages) => pages,
            Err(error) => return unasked(SUBJECT, &error),
        };
        let domains = std::iter::successors(address.rsplit('@').next(), |domain| {
            domain.split_once('.').map(|(_, above)| above)
        });
        let mut verified = pages
            .iter()
            .flat_map(|page| page.email_identities())
            .filter_map(|identity| identity.identity_name().filter(|_| identity.sending_enabled));
        let covers =
            |name: &&str| *name == address || domains.clone().any(|domain| domain.eq_ignore_ascii_case(name));
        if let Some(identity) = verified.find(covers) {
            return Finding::good(SUBJECT, format!("{identity} is verified"));
        }
        let fix = "Verify the address or its domain in the SES console, in this region.";
        Finding::fault(SUBJECT, format!("{address} is not verified"), fix)
    }
}

impl VoiceSender {
    pub(super) async fn check_tier(&self) -> Finding {
        const SUBJECT: &str = "Voice sandbox";
        let attributes = match self.client.describe_account_attributes().send().await {
            Ok(answer) => answer.account_attributes.unwrap_or_default(),
            Err(error) => return unasked(SUBJECT, &error),
        };
        let fix = "Ask AWS Support for voice production access in this region.";
        match attributes.iter().find(|attribute| attribute.name == AccountAttributeName::AccountTier) {
            Some(tier) if tier.value == "PRODUCTION" => {
                Finding::good(SUBJECT, "the account has production access")
            }
            _ => Finding::fault(SUBJECT, "the account is in the sandbox, so few calls go out", fix),
        }
    }

    pub(super) async fn check_spend_limit(&self) -> Finding {
        const SUBJECT: &str = "Voice spend limit";
        let limits = match self.client.describe_spend_limits().send().await {
            Ok(answer) => answer.spend_limits.unwrap_or_default(),
            Err(error) => return unasked(SUBJECT, &error),
        };
        let limit = limits.iter().find(|limit| limit.name == SpendLimitName::VoiceMessageMonthlySpendLimit);
        match limit.map_or(0, |limit| limit.enforced_limit) {
            limit @ 2.. => Finding::good(SUBJECT, format!("USD {limit} a month")),
            limit => Finding::fault(
                SUBJECT,
                format!("calls stop past USD {limit} a month"),
                "Ask AWS Support for a higher voice spend limit.",
            ),
        }
    }
}
