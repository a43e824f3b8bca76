//! Each kind of CSV file: every item names a line of the file, in order, and a refusal is the caller's fault.

#![no_main]

use jiff::tz::TimeZone;
use tocsin_core::Result;
use tocsin_sheets::{Hints, Listing};

fn check<T>(text: &str, read: Result<Listing<T>>) {
    match read {
        Ok(Listing { items, lines, .. }) => {
            assert_eq!(items.len(), lines.len());
            assert!(lines.is_sorted() && lines.last() <= Some(&text.split(['\n', '\r']).count()));
        }
        Err(error) => assert!(error.code.status() < 500, "{error:?}"),
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(text) = std::str::from_utf8(input) else { return };
    let hints = Hints { decimal: None, dates: None, zone: None, default_zone: TimeZone::UTC };
    match input.len() % 4 {
        0 => check(text, tocsin_sheets::sensors(text, Some("level"), &hints)),
        1 => check(text, tocsin_sheets::people(text)),
        2 => check(text, tocsin_sheets::accounts(text)),
        _ => {}
    }
    check(text, tocsin_sheets::observations(text, Some("gauge"), &hints));
});
