//! Signatures as Standard Webhooks specifies them.

use std::fmt;

use data_encoding::BASE64;
use ring::hmac;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Time, random};

const PREFIX: &str = "whsec_";

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SigningSecret(Vec<u8>);

impl SigningSecret {
    pub fn random() -> Self {
        Self(random::any::<[u8; 32]>().to_vec())
    }

    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        match BASE64.decode(text.strip_prefix(PREFIX).unwrap_or(text).as_bytes()) {
            Ok(bytes) if (24..=64).contains(&bytes.len()) => Ok(Self(bytes)),
            _ => Err(Error::invalid("a signing secret is whsec_ and then 24 to 64 bytes in base64")),
        }
    }

    pub fn reveal(&self) -> String {
        format!("{PREFIX}{}", BASE64.encode(&self.0))
    }

    /// One entry of the `webhook-signature` header.
    pub fn sign(&self, id: &str, at: Time, body: &[u8]) -> String {
        let mut context = hmac::Context::with_key(&hmac::Key::new(hmac::HMAC_SHA256, &self.0));
        context.update(format!("{id}.{}.", at.seconds()).as_bytes());
        context.update(body);
        format!("v1,{}", BASE64.encode(context.sign().as_ref()))
    }
}

impl fmt::Debug for SigningSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SigningSecret(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signs_the_public_test_vector_of_standard_webhooks() {
        let secret = SigningSecret::parse("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw").unwrap();
        let at = Time::from_millis(1_614_265_330_999);
        let signature = secret.sign("msg_p5jXN8AQM9LWM0D4loKWxJek", at, br#"{"test": 2432232314}"#);
        assert_eq!(signature, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    }
}
