//! What the doctor makes of AWS's answers about an account. They are written from the services' API models.

#![cfg(test)]
#![cfg(feature = "aws")]

#[macro_use]
mod sdk;

use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::json;
use tocsin_channels::Sender;
use tocsin_channels::aws::{SesSender, SnsSender, VoiceSender};
use tocsin_channels::mail::MailWriter;
use tocsin_channels::sms::SmsWriter;
use tocsin_core::finding::Grade;

#[derive(Clone, Copy, PartialEq)]
enum Account {
    New,
    Ready,
    Closed,
}

fn answer(account: Account, request: &str) -> (StatusCode, [(&'static str, &'static str); 1], String) {
    let (is_new, dollars) = if account == Account::New { (true, 1) } else { (false, 200) };
    let query = |action: &str, result: String| {
        format!("<{action}Response><{action}Result>{result}</{action}Result></{action}Response>")
    };
    let body = match request {
        _ if account == Account::Closed => {
            return (StatusCode::FORBIDDEN, [("x-amzn-errortype", "AccessDeniedException")], "{}".into());
        }
        _ if request.contains("GetSMSSandboxAccountStatus") => {
            query("GetSMSSandboxAccountStatus", format!("<IsInSandbox>{is_new}</IsInSandbox>"))
        }
        _ if request.contains("GetSMSAttributes") => query(
            "GetSMSAttributes",
            format!(
                "<attributes><entry><key>MonthlySpendLimit</key><value>{dollars}</value></entry></attributes>"
            ),
        ),
        _ if request.contains("/v2/email/account") => json!({
            "SendingEnabled": true,
            "ProductionAccessEnabled": !is_new,
            "SendQuota": {"Max24HourSend": 50_000.0, "SentLast24Hours": 7.0},
        })
        .to_string(),
        _ if request.contains("second-page") => {
            json!({"EmailIdentities": [{"IdentityName": "Example.org", "SendingEnabled": !is_new}]})
                .to_string()
        }
        _ if request.contains("/v2/email/list-identities") => {
            let others = ["ample.org", "desk@mail.example.org"]
                .map(|name| json!({"IdentityName": name, "SendingEnabled": true}));
            json!({"EmailIdentities": others, "NextToken": "second-page"}).to_string()
        }
        _ if request.contains("DescribeAccountAttributes") => {
            let tier = if is_new { "SANDBOX" } else { "PRODUCTION" };
            json!({"AccountAttributes": [{"Name": "ACCOUNT_TIER", "Value": tier}]}).to_string()
        }
        _ if request.contains("DescribeSpendLimits") => {
            let name = "VOICE_MESSAGE_MONTHLY_SPEND_LIMIT";
            json!({"SpendLimits": [{"Name": name, "EnforcedLimit": dollars, "MaxLimit": 200, "Overridden": false}]}).to_string()
        }
        _ => return (StatusCode::NOT_FOUND, [("x-amzn-errortype", "NotFoundException")], "{}".into()),
    };
    (StatusCode::OK, [("x-amzn-requestid", "1")], body)
}

#[tokio::test]
async fn a_new_account_has_every_fault_and_a_ready_one_none() {
    for (account, grade) in
        [(Account::New, Grade::Fault), (Account::Ready, Grade::Good), (Account::Closed, Grade::Warning)]
    {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let serve = async move |uri: Uri, headers: HeaderMap, body: String| {
            answer(account, &format!("{uri} {headers:?} {body}"))
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
        let from = MailWriter::new("Alerts <alerts@mail.example.org>").unwrap();
        let findings = [
            SnsSender::new(config!(aws_sdk_sns, &url), SmsWriter { public_url: None, max_parts: 3 })
                .check()
                .await,
            SesSender::new(config!(aws_sdk_sesv2, &url), from, None).check().await,
            VoiceSender::new(config!(aws_sdk_pinpointsmsvoicev2, &url), "+1".into(), None, None)
                .check()
                .await,
        ];
        let findings = findings.concat();
        assert_eq!(
            findings.iter().map(|finding| finding.grade).collect::<Vec<_>>(),
            [grade; 6],
            "{findings:#?}"
        );
    }
}
