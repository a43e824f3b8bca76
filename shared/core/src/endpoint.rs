//! Channels and addresses. An address is checked once, here, and kept in one spelling.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, IntoStaticStr};
use url::{Host, Url};

use crate::phone::Numbering;
use crate::text::quoted;
use crate::{Error, Result, limits};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumIter,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Channel {
    Http,
    Email,
    Sms,
    Xmpp,
    Phone,
    Fax,
    Inbox,
}

impl Channel {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// What may divide two of its addresses on a line. A URL may hold any of these signs itself.
    pub fn separators(self) -> &'static str {
        if self == Self::Http { "" } else { ",;，；、" }
    }

    /// Whether all of its addresses are reached through one provider.
    pub fn has_provider(self) -> bool {
        !matches!(self, Self::Http | Self::Inbox)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    pub channel: Channel,
    pub address: String,
}

impl Endpoint {
    pub fn parse(channel: Channel, typed: &str, numbering: Numbering) -> Result<Self> {
        let typed = typed.trim();
        limits::check("the address", typed.len(), limits::ADDRESS_BYTES, "bytes")?;
        let address = match channel {
            Channel::Http => http_url(typed)?.into(),
            Channel::Email => mailbox(typed, "mailto:", "an e-mail address")?,
            Channel::Xmpp => mailbox(typed, "xmpp:", "an XMPP address")?,
            Channel::Sms | Channel::Phone | Channel::Fax => numbering.parse(without_scheme(typed, "tel:"))?,
            Channel::Inbox => typed.to_owned(),
        };
        Ok(Self { channel, address })
    }

    /// Equal for two endpoints that reach the same place.
    pub fn identity(&self) -> (Channel, String) {
        let folded = matches!(self.channel, Channel::Email | Channel::Xmpp);
        (self.channel, if folded { self.address.to_ascii_lowercase() } else { self.address.clone() })
    }

    /// The address without any credentials in it.
    pub fn shown(&self) -> String {
        if self.channel == Channel::Http {
            url_without_credentials(&self.address)
        } else {
            self.address.clone()
        }
    }
}

/// The refusals do not repeat the URL, which may hold a password.
pub fn http_url(typed: &str) -> Result<Url> {
    let refuse = |why: &str| Error::invalid(format!("the address is not an http:// or https:// URL: {why}"));
    let mut url = Url::parse(typed).map_err(|error| refuse(&error.to_string()))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(refuse("it begins with something else"));
    }
    url.set_fragment(None);
    Ok(url)
}

/// Whether it has no query and no credentials, so that a path can be appended and the result shown.
pub fn is_plain(url: &Url) -> bool {
    url.query().is_none() && url.username().is_empty() && url.password().is_none()
}

/// The query parameter's name and value, if the name suggests a secret.
fn secret_parameter(pair: &str) -> Option<(&str, &str)> {
    const SECRET_WORDS: [&str; 8] = ["key", "token", "secret", "pass", "pwd", "sig", "auth", "code"];
    let is_secret = |name: &str| SECRET_WORDS.iter().any(|word| name.to_ascii_lowercase().contains(word));
    pair.split_once('=').filter(|(name, value)| is_secret(name) && !value.starts_with("{{"))
}

/// Works on the text, so that a template's placeholders stay as they are.
pub fn url_without_credentials(address: &str) -> String {
    let (front, query) =
        address.split_once('?').map_or((address, None), |(front, query)| (front, Some(query)));
    let (scheme, rest) = front.split_once("://").unwrap_or(("", front));
    let host_start = rest[..rest.find('/').unwrap_or(rest.len())].rfind('@').map_or(0, |at| at + 1);
    let hide = |pair| secret_parameter(pair).map_or(pair.to_owned(), |(name, _)| format!("{name}=***"));
    let query = query.map(|query| format!("?{}", query.split('&').map(hide).collect::<Vec<_>>().join("&")));
    format!("{scheme}://{}{}", &rest[host_start..], query.unwrap_or_default())
}

/// A receiver's words without the secrets of the URL that it was called at, which error pages often repeat.
pub fn without_secrets_of(address: &str, words: &str) -> String {
    let pairs = address.split_once('?').into_iter().flat_map(|(_, query)| query.split('&'));
    let secrets = pairs.filter(|pair| secret_parameter(pair).is_some_and(|(_, value)| !value.is_empty()));
    secrets.fold(words.to_owned(), |words, pair| words.replace(pair, "***"))
}

fn without_scheme<'a>(typed: &'a str, scheme: &str) -> &'a str {
    match typed.split_at_checked(scheme.len()) {
        Some((start, rest)) if start.eq_ignore_ascii_case(scheme) => rest,
        _ => typed,
    }
}

/// SES takes only an ASCII local part and a Punycode domain, so that is the stored form.
fn mailbox(typed: &str, scheme: &str, what: &str) -> Result<String> {
    let refuse = |why: &str| Error::invalid(format!("{} is not {what}: {why}", quoted(typed)));
    let bare =
        typed.strip_suffix('>').and_then(|named| named.split_once('<')).map_or(typed, |(_, bare)| bare);
    let (local, domain) =
        without_scheme(bare.trim(), scheme).split_once('@').ok_or_else(|| refuse("it has no @"))?;
    let is_atom = |atom: &str| {
        !atom.is_empty()
            && atom.chars().all(|c| c.is_ascii_alphanumeric() || "!#$%&'*+-/=?^_`{|}~".contains(c))
    };
    if local.len() > 64 || !local.split('.').all(is_atom) {
        return Err(refuse(
            "before the @ it may have up to 64 ASCII letters, digits and signs, and no spaces",
        ));
    }
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.trim_matches('-') == label
            && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    match Host::parse(domain) {
        Ok(Host::Domain(domain)) if local.len() + domain.len() < 254 && domain.split('.').all(is_label) => {
            Ok(format!("{local}@{domain}"))
        }
        _ => Err(refuse("what follows the @ is not one domain name")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(channel: Channel, typed: &str) -> Option<String> {
        Endpoint::parse(channel, typed, Numbering::default()).ok().map(|endpoint| endpoint.address)
    }

    #[test]
    fn mail_addresses_are_read_as_people_type_them() {
        for typed in ["duty@Example.ORG", " MAILTO:duty@example.org ", "Duty Desk <duty@example.org>"] {
            assert_eq!(address(Channel::Email, typed).as_deref(), Some("duty@example.org"), "{typed}");
        }
        assert_eq!(address(Channel::Email, "duty@例子.中国").as_deref(), Some("duty@xn--fsqu00a.xn--fiqs8s"));
        let refused = [
            "duty",
            "值班@example.org",
            "a@b.org,c@d.org",
            "A <a@b.org>, C <c@d.org>",
            "a@b.org\r\nBcc: c",
            "a..b@c.org",
            "a@",
        ];
        for typed in refused {
            assert_eq!(address(Channel::Email, typed), None, "{typed}");
        }
    }

    #[test]
    fn a_url_is_shown_without_its_credentials() {
        let endpoint = Endpoint::parse(
            Channel::Http,
            "HTTPS://me:pw@Example.org:443/a?authkey=k&gauge=7#x",
            Numbering::default(),
        )
        .unwrap();
        assert_eq!(endpoint.address, "https://me:pw@example.org/a?authkey=k&gauge=7");
        assert_eq!(endpoint.shown(), "https://example.org/a?authkey=***&gauge=7");
        assert_eq!(address(Channel::Http, "file:///etc/passwd"), None);
    }
}
