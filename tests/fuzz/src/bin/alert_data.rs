//! `AlertData` under any structure: the block that is passed on to a subscriber reads as the same values.
//!
//! The parts are the token separator, the block separator, a letter for each field's kind, and the data. A comma among
//! the letters is the decimal separator.

#![no_main]

use jiff::tz::TimeZone;
use tocsin_core::{Result, Time};
use tocsin_sensors::{Data, Field, Kind, Observation, Reader, Reading, Separators, Structure, Value};

fn field((number, letter): (usize, char)) -> Option<Field> {
    let (name, kind) = match letter {
        'q' => (format!("level{number}"), Kind::Quantity),
        'y' => ("latitude".into(), Kind::Quantity),
        'x' => ("longitude".into(), Kind::Quantity),
        'n' => (format!("count{number}"), Kind::Count),
        'b' => (format!("flag{number}"), Kind::Boolean),
        'c' => (format!("state{number}"), Kind::Category),
        't' => (format!("time{number}"), Kind::Time),
        _ => return None,
    };
    Some(Field { name, kind, ..Field::default() })
}

fn read(structure: &Structure, data: &str) -> Result<Vec<Reading>> {
    let roles: Vec<_> = structure.fields.iter().map(Field::role).collect();
    let data = Data::Encoded(data.into());
    let observation =
        Observation { sensor: "gauge".into(), time: None, data, position: None, via: Vec::new() };
    Reader::new(structure, &roles, &TimeZone::UTC, Time::from_millis(1_800_000_000_000))
        .readings(&observation)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some([token, block, kinds, data]) = tocsin_fuzz::parts(input) else { return };
    let decimal = if kinds.contains(',') { ',' } else { '.' };
    let fields = kinds.chars().enumerate().filter_map(field).collect();
    let separators = Separators { token: token.into(), block: block.into(), decimal };
    let Ok(structure) = Structure::new(fields, separators) else { return };
    for reading in read(&structure, data).unwrap_or_default() {
        assert_eq!(reading.values.len(), structure.fields.len());
        assert!(reading.values.iter().flatten().filter_map(Value::number).all(f64::is_finite));
        let written = structure.encode(&reading.values);
        let again = read(&structure, &written).unwrap_or_else(|error| panic!("{written:?}: {error:?}"));
        assert_eq!(again.len(), 1, "{written:?}");
        for ((field, sent), passed_on) in structure.fields.iter().zip(&reading.values).zip(&again[0].values) {
            // Words are put on one line, and lose any separator.
            assert!(field.kind == Kind::Category || sent == passed_on, "{sent:?} in {written:?}");
        }
    }
});
