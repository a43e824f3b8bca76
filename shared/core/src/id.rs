//! Ids, which name things and unlock nothing, and tokens, which unlock one thing.

use std::fmt;

use data_encoding::Encoding;
use ring::digest;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Time, random};

/// Crockford's alphabet: it sorts as the bytes do, and forgives the slips of someone copying from an SMS.
/// Having no `u`, it cannot spell `UserID` or `success`, which some WNS clients search answers for.
const BASE32: Encoding = data_encoding_macro::new_encoding! {
    symbols: "0123456789abcdefghjkmnpqrstvwxyz",
    translate_from: "ABCDEFGHJKMNPQRSTVWXYZoOiIlL",
    translate_to: "abcdefghjkmnpqrstvwxyz001111",
};

fn decode<const N: usize>(text: &str) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    let text = text.trim().as_bytes();
    (text.len() == BASE32.encode_len(N) && BASE32.decode_mut(text, &mut bytes).is_ok()).then_some(bytes)
}

/// Hashes `parts` with their lengths, so that no two lists share a hash.
pub fn sha256(parts: &[&[u8]]) -> [u8; 32] {
    let mut context = digest::Context::new(&digest::SHA256);
    for part in parts {
        context.update(&(part.len() as u64).to_be_bytes());
        context.update(part);
    }
    leading(context.finish().as_ref())
}

pub(crate) fn leading<const N: usize>(bytes: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| bytes[index])
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(u128);

impl Id {
    /// 48 bits of time, so that new items are stored side by side, then 80 random bits.
    pub fn new(now: Time) -> Self {
        Self(u128::from(now.millis()) << 80 | random::any::<u128>() >> 48)
    }

    /// Sorts before every id that is made at `time` or later.
    pub fn first_at(time: Time) -> Self {
        Self(u128::from(time.millis()) << 80)
    }

    /// The same id for the same `parts`.
    pub fn derived(parts: &[&[u8]]) -> Self {
        Self::from_bytes(leading(&sha256(parts)))
    }

    /// The ids of things that are made together, which can be found from one of them.
    pub fn plus(self, number: usize) -> Self {
        Self(self.0.wrapping_add(number as u128))
    }

    pub fn parse(text: &str) -> Option<Self> {
        decode(text).map(Self::from_bytes)
    }

    pub fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(u128::from_be_bytes(bytes))
    }

    pub fn to_bytes(self) -> [u8; 16] {
        self.0.to_be_bytes()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(BASE32.encode_mut_str(&self.to_bytes(), &mut [0; 26]))
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return u128::deserialize(deserializer).map(Self);
        }
        Self::parse(&String::deserialize(deserializer)?).ok_or_else(|| serde::de::Error::custom("not an id"))
    }
}

/// 80 secret bits in 16 characters: short enough for an SMS, too many to guess over a network.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token([u8; 10]);

impl Token {
    pub fn random() -> Self {
        Self(random::any())
    }

    pub fn parse(text: &str) -> Option<Self> {
        decode(text).map(Self)
    }

    pub fn reveal(self) -> String {
        BASE32.encode(&self.0)
    }

    /// Another token, which says nothing of this one or of those for other purposes.
    pub fn derive(self, purpose: &str) -> Self {
        Self(leading(&sha256(&[b"token", purpose.as_bytes(), &self.0])))
    }

    /// The id under which this token's grant for `purpose` is stored. It opens nothing of another purpose.
    pub fn id_for(self, purpose: &str) -> Id {
        Id::derived(&[purpose.as_bytes(), &self.0])
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}

/// 160 random bits as text.
pub(crate) fn random_secret() -> String {
    BASE32.encode(&random::any::<[u8; 20]>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_sort_by_time_as_text() {
        let times = [1, 255, 256, 1_798_000_000_000].map(Time::from_millis);
        assert!(times.map(|time| Id::new(time).to_string()).is_sorted());
    }

    #[test]
    fn a_token_survives_being_typed_by_hand() {
        let token = Token::parse("0123456789abcdef").unwrap();
        assert_eq!(Token::parse(" Ol23456789ABCDEF\n"), Some(token));
        assert_eq!(Token::parse("0123456789abcde"), None);
        assert_ne!(token.id_for("read"), token.id_for("reply"));
    }
}
