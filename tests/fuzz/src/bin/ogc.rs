//! WNS and SAS requests: a refusal is the caller's fault and well-formed, and what is passed on can be read.

#![no_main]

use jiff::tz::TimeZone;
use tocsin_core::{Error, Result};
use tocsin_fuzz::seen;
use tocsin_ogc::ows::Protocol;
use tocsin_ogc::soap::Soap;
use tocsin_ogc::{exception, malformed, sas, wns};
use tocsin_xml::Document;

fn read<P: Protocol>(source: &str) -> Result<P> {
    let document = Document::parse(source).map_err(malformed)?;
    let root = document.root();
    Ok(P::from_xml(if Soap::of_envelope(root).is_some() { Soap::open(root)? } else { root })?.1)
}

fn check_refusal(error: &Error) {
    assert!(error.code.status() < 500, "{error:?}");
    assert_eq!(seen(&exception::report(error))[0].name, "ExceptionReport");
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(source) = std::str::from_utf8(input) else { return };
    match read(source) {
        Ok(wns::Request::DoNotification(notification)) => drop(seen(&notification.message)),
        Ok(_) => {}
        Err(error) => check_refusal(&error),
    }
    match read(source) {
        Ok(sas::Request::Alert(alerts)) => {
            let refusals =
                alerts.into_iter().filter_map(|alert| alert.into_observation(&TimeZone::UTC).err());
            refusals.for_each(|error| check_refusal(&error));
        }
        Ok(_) => {}
        Err(error) => check_refusal(&error),
    }
});
