//! The HTTP or SOAP gateway of an SMS, phone or fax platform, described by a template.

use std::collections::BTreeMap;

use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};
use tocsin_core::endpoint::http_url;
use tocsin_core::guard::AddressGuard;
use tocsin_core::{Code, Error, Result, phone};
use tocsin_xml::charset_of;
use utoipa::ToSchema;

use crate::interface::xml_bytes;
use crate::template::{check_names, check_xml, fill, fill_xml, names};
use crate::{ReceiptRule, ResultRule};

const PLACEHOLDERS: [&str; 7] = ["to", "to_digits", "to_national", "text", "id", "username", "password"];

/// `url` and `template` may hold `{{to}}` (+8613800138000), `{{to_digits}}` (no plus), `{{to_national}}`, `{{text}}`,
/// `{{id}}`, `{{username}}` and `{{password}}`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Gateway {
    pub url: String,
    /// The body to POST. With none, the URL is called by GET.
    pub template: Option<String>,
    /// Says how values are escaped (XML, JSON or a form) and, by its `charset`, encoded. `text/xml`, if not given.
    pub content_type: Option<String>,
    pub soap_action: Option<String>,
    /// Sent as Basic authentication, unless a placeholder takes the password.
    pub username: Option<String>,
    /// Never shown. Leave it out to keep the one that is stored.
    pub password: Option<String>,
    pub result: Option<ResultRule>,
    /// How to read what it posts to `/v1/receipts/{channel}`.
    pub receipts: Option<ReceiptRule>,
}

/// A request to a URL that an admin has set.
#[derive(Default)]
pub struct Call {
    pub url: String,
    pub headers: BTreeMap<String, String>,
    pub basic: Option<(String, String)>,
    /// With none, the request is a GET.
    pub body: Option<Vec<u8>>,
}

impl Gateway {
    pub fn check(&self) -> Result<()> {
        let template = self.template.as_deref().unwrap_or_default();
        for (place, text) in [("url", self.url.as_str()), ("template", template)] {
            check_names(text, &PLACEHOLDERS).map_err(|error| error.at(place))?;
        }
        let used = &names(&self.url) | &names(template);
        if !used.contains("text") || !used.iter().any(|name| name.starts_with("to")) {
            return Err(Error::new(Code::MissingValue, "the URL or the template needs {{text}} and {{to}}")
                .at("template"));
        }
        self.result.as_ref().map(ResultRule::check).transpose()?;
        self.receipts.as_ref().map(ReceiptRule::check).transpose()?;
        if self.receipts.as_ref().is_some_and(|rule| rule.answer_id.is_none()) && !used.contains("id") {
            return Err(Error::new(
                Code::MissingValue,
                "receipts need {{id}} in the request, or else answer_id",
            )
            .at("receipts"));
        }
        let sample = self.request("+8613800138000", "x", "x")?;
        sample.headers.values().try_for_each(|value| check_header(value))?;
        AddressGuard::intranet().check_url(&http_url(&sample.url).map_err(|error| error.at("url"))?)?;
        let fault = match self.content_type().to_ascii_lowercase() {
            _ if template.is_empty() => None,
            kind if kind.contains("xml") => check_xml(template, &[]).err().map(|fault| fault.detail),
            kind if kind.contains("json") => {
                // Only what may be a number can stand outside quotes, where a text would be read as JSON.
                let sample =
                    |name: &str| Some(if ["text", "to", "id"].contains(&name) { "x" } else { "1" }.into());
                serde_json::from_str::<serde_json::Value>(&fill(template, &sample, str::to_owned)?)
                    .err()
                    .map(|fault| fault.to_string())
            }
            _ => None,
        };
        fault.map_or(Ok(()), |fault| {
            Err(Error::invalid(format!("it is not what its content type says: {fault}")).at("template"))
        })
    }

    pub fn request(&self, to: &str, text: &str, id: &str) -> Result<Call> {
        let (username, password) =
            (self.username.clone().unwrap_or_default(), self.password.clone().unwrap_or_default());
        let lookup = |name: &str| match name {
            "to" => Some(to.to_owned()),
            "to_digits" => Some(to.trim_start_matches('+').to_owned()),
            "to_national" => Some(phone::national(to)),
            "text" => Some(text.replace(|c| !tocsin_xml::is_xml_char(c), " ")),
            "id" => Some(id.to_owned()),
            "username" => Some(username.clone()),
            "password" => Some(password.clone()),
            _ => None,
        };
        let content_type = self.content_type();
        let unknown = || Error::invalid("its charset is not known").at("content_type");
        let encoding = charset_of(content_type)
            .map_or(Ok(UTF_8), |label| Encoding::for_label(label.as_bytes()).ok_or_else(unknown))?;
        let percent = |value: &str| {
            form_urlencoded::byte_serialize(&encoding.encode(value).0).collect::<String>().replace('+', "%20")
        };
        let json = |value: &str| {
            let quoted = serde_json::Value::from(value).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        };
        let body = |template: &str| match content_type.to_ascii_lowercase() {
            kind if kind.contains("xml") => xml_bytes(&fill_xml(template, &lookup)?, content_type),
            kind if kind.contains("json") => {
                Ok(encoding.encode(&fill(template, &lookup, json)?).0.into_owned())
            }
            kind if kind.contains("form-urlencoded") => {
                Ok(fill(template.trim(), &lookup, percent)?.into_bytes())
            }
            _ => Ok(encoding.encode(&fill(template, &lookup, str::to_owned)?).0.into_owned()),
        };
        let mut headers = BTreeMap::new();
        headers.extend(self.template.as_ref().map(|_| ("content-type".to_owned(), content_type.to_owned())));
        headers.extend(
            self.soap_action
                .as_ref()
                .map(|action| ("soapaction".to_owned(), format!("\"{}\"", action.trim_matches('"')))),
        );
        let is_in_template = [Some(&self.url), self.template.as_ref()]
            .into_iter()
            .flatten()
            .any(|text| names(text).contains("password"));
        Ok(Call {
            url: fill(&self.url, &lookup, percent)?,
            body: self.template.as_deref().map(body).transpose()?,
            basic: (self.password.is_some() && !is_in_template).then_some((username, password)),
            headers,
        })
    }

    fn content_type(&self) -> &str {
        self.content_type.as_deref().unwrap_or("text/xml; charset=utf-8")
    }
}

pub fn check_header(value: &str) -> Result<()> {
    if value.len() <= 1024 && value.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return Ok(());
    }
    Err(Error::invalid("a header holds up to 1,024 printable ASCII characters"))
}
