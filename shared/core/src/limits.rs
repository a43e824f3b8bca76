//! The limits that users meet. `docs/limits.md` is checked against this file.

use std::time::Duration;

use crate::{Code, Error, Result};

pub const BODY_BYTES: usize = 2 * 1024 * 1024;
/// Leaves room for a full body after form encoding, which can triple it.
pub const REQUEST_BYTES: usize = 8 * 1024 * 1024;
pub const SHORT_TEXT_CHARS: usize = 4_000;
pub const NAME_CHARS: usize = 200;
pub const ADDRESS_BYTES: usize = 2_000;
pub const CONTENT_TYPE_BYTES: usize = 256;
pub const IDEMPOTENCY_KEY_BYTES: usize = 256;
pub const ENDPOINTS_PER_RECIPIENT: usize = 50;
pub const RECIPIENTS_PER_MESSAGE: usize = 1_000;
pub const GROUP_MEMBERS: usize = 100_000;
pub const PARTNERS: usize = 500;
pub const ALARM_RULES: usize = 100;
/// For all interfaces together, all alarm rules together, a partner, its WSDL with its imports, and a gateway.
pub const CONFIGURATION_BYTES: usize = 384 * 1024;
pub const CASE_CHARS: usize = 200;
pub const OBSERVATIONS: usize = 10_000;
pub const FIELDS: usize = 100;
pub const READING_TEXT_BYTES: usize = 2_000;
pub const SENSOR_DESCRIPTION_BYTES: usize = 256 * 1024;
pub const OFFERINGS: usize = 1_000;
pub const SENSORS_PER_SUBSCRIPTION: usize = 20;
pub const REMOTE_USERS: usize = 3;
pub const CONDITIONS: usize = 10;
pub const POLYGON_CORNERS: usize = 1_000;
pub const CHAIN_HOPS: usize = 16;
pub const IMPORTED_ROWS: usize = 10_000;
pub const XMPP_STANZA_BYTES: usize = 250_000;
pub const ESCALATION_STEPS: usize = 5;
pub const CHOICES: usize = 20;
pub const RATES: usize = 50;
pub const ENTRY_BYTES: usize = 256 * 1024;
pub const PROPERTY_BYTES: usize = 16 * 1024;
pub const BATCH_ENTRIES: usize = 1_000;
/// Within API Gateway's 30 seconds.
pub const WAIT_SECONDS: usize = 20;
pub const KEYS_PER_TOPIC: usize = 1_000;
pub const PUSHED_SUBSCRIPTIONS: usize = 100;
pub const OPEN_LEASES: usize = 5_000;
pub const NOTICE_CHARS: usize = 20_000;
pub const FEEDBACK_EACH: usize = 20;
pub const PAGE_ITEMS: usize = 1_000;
pub const PAGE_BYTES: usize = 1024 * 1024;
pub const ANSWER_BYTES: usize = 64 * 1024;
pub const PARTNER_ANSWER_BYTES: usize = 2 * 1024 * 1024;
/// Counts stop here, so that they cost the same however much is wrong.
pub const COUNTED: usize = 100;
pub const LISTED_SENSORS: usize = 20_000;
pub const EXPORTED_ROWS: usize = 10_000;
pub const DETAIL_CHARS: usize = 300;
pub const KEPT_ATTEMPTS: usize = 100;
pub const RETRY_STEPS: usize = 50;
pub const RETRY_AFTER: Duration = Duration::from_hours(1);
pub const IDEMPOTENCY_WINDOW: Duration = Duration::from_hours(24);

/// Refuses a `size` above `limit`, naming both.
pub fn check(what: &str, size: usize, limit: usize, unit: &str) -> Result<()> {
    if size > limit {
        return Err(Error::new(Code::TooLarge, format!("{what} has {size} {unit}; the limit is {limit}")));
    }
    Ok(())
}
