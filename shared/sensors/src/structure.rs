//! The structure that a sensor advertises for its readings, and `AlertData` in it.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use tocsin_core::text::{one_line, quoted};
use tocsin_core::{Error, Result, limits};

use crate::{Field, Kind, Role, Value, plain_name, unit};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Structure {
    pub fields: Vec<Field>,
    pub separators: Separators,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Separators {
    pub token: String,
    pub block: String,
    pub decimal: char,
}

impl Default for Separators {
    fn default() -> Self {
        Self { token: ",".into(), block: "|".into(), decimal: '.' }
    }
}

impl Structure {
    pub fn new(mut fields: Vec<Field>, separators: Separators) -> Result<Self> {
        limits::check("the structure", fields.len(), limits::FIELDS, "fields")?;
        for field in &mut fields {
            field.name = tocsin_core::text::name(&field.name)?;
            field.definition = tocsin_core::text::name(&field.definition)?;
            field.unit = match field.kind {
                Kind::Quantity if !field.unit.trim().is_empty() => unit::parse(&field.unit)?,
                _ => String::new(),
            };
        }
        let names: Vec<String> = fields.iter().map(|field| plain_name(&field.name)).collect();
        if let Some(number) =
            (0..names.len()).find(|&n| names[n].is_empty() || names[..n].contains(&names[n]))
        {
            let name = quoted(&fields[number].name);
            return Err(Error::invalid(format!("field {} needs a name of its own, not {name}", number + 1)));
        }
        let Separators { token, block, decimal } = &separators;
        let is_sound = |separator: &String| {
            (1..=3).contains(&separator.chars().count()) && !separator.contains(*decimal)
        };
        if !is_sound(token) || !is_sound(block) || token.contains(block) || !matches!(decimal, '.' | ',') {
            return Err(Error::invalid(
                "the token and block separators have 1 to 3 characters, the decimal separator is . or , \
                 and all three must differ",
            ));
        }
        let has_time = fields.iter().any(|field| field.kind == Kind::Time);
        let is_in_values =
            |c: char| c.is_ascii_alphanumeric() || "-_".contains(c) || (has_time && ":.".contains(c));
        if let Some(c) = token.chars().chain(block.chars()).find(|&c| is_in_values(c)) {
            return Err(Error::invalid(format!("a separator cannot have '{c}', since a value may")));
        }
        if fields.is_empty() {
            return Err(Error::invalid("the structure needs at least one field"));
        }
        // Separators that differ only in white space are read alike.
        let (nothing, structure) = (vec![None; fields.len()], Self { fields, separators });
        if structure.decode(&structure.encode(&nothing), &TimeZone::UTC).ok() != Some(vec![nothing]) {
            return Err(Error::invalid(
                "the token and block separators must differ in more than white space",
            ));
        }
        Ok(structure)
    }

    /// For a sensor that measures one thing.
    pub fn of_one(property: &str, unit: &str) -> Result<Self> {
        let mut field = Field { name: property.into(), unit: unit.into(), ..Field::default() };
        if unit::is_uri(&field.name) {
            field.definition.clone_from(&field.name);
            field.name = field.phenomenon().into();
        }
        Self::new(vec![field], Separators::default())
    }

    /// The field that is meant where none is named: the first measured number, or else the first measure.
    pub fn main(&self) -> usize {
        let first = |wanted: &dyn Fn(&Field) -> bool| {
            self.fields.iter().position(|field| field.role() == Role::Measure && wanted(field))
        };
        first(&Field::is_numeric).or_else(|| first(&|_| true)).unwrap_or(0)
    }

    pub fn main_field(&self) -> &Field {
        &self.fields[self.main()]
    }

    pub fn find(&self, property: &str) -> Result<usize> {
        self.field_called(property).ok_or_else(|| self.lacks(property))
    }

    /// A field's own name comes before another's definition, and that before a synonym.
    pub(crate) fn field_called(&self, property: &str) -> Option<usize> {
        let ways: [fn(&Field, &str) -> bool; 3] =
            [|field, name| field.name.eq_ignore_ascii_case(name), Field::is_called, Field::means];
        ways.into_iter().find_map(|is| self.fields.iter().position(|field| is(field, property)))
    }

    pub(crate) fn lacks(&self, property: &str) -> Error {
        Error::invalid(format!("{} is not among the fields {}", quoted(property), self.field_names()))
    }

    pub(crate) fn field_names(&self) -> String {
        self.fields.iter().map(|field| field.name.as_str()).collect::<Vec<_>>().join(", ")
    }

    /// The values of each block.
    pub(crate) fn decode(&self, data: &str, zone: &TimeZone) -> Result<Vec<Vec<Option<Value>>>> {
        let Separators { token, block, .. } = &self.separators;
        // White space as a separator stands for any run of it, since documents get indented and wrapped.
        let blocks: Vec<&str> = match block.trim() {
            "" if block.contains(['\n', '\r']) => data.split(['\n', '\r']).collect(),
            "" => data.split_whitespace().collect(),
            _ => data.split(block.trim()).collect(),
        };
        let blocks: Vec<&str> = blocks.into_iter().filter(|block| !block.trim().is_empty()).collect();
        limits::check("the alert", blocks.len(), limits::OBSERVATIONS, "blocks")?;
        if blocks.is_empty() {
            return Err(Error::invalid("the alert has no data"));
        }
        let decode = |(number, block): (usize, &str)| {
            let tokens: Vec<&str> = match token.trim() {
                "" if token == "\t" => block.trim_matches([' ', '\r', '\n']).split('\t').collect(),
                "" => block.split_whitespace().collect(),
                mark => block.split(mark).collect(),
            };
            self.decode_block(number + 1, &tokens, zone)
        };
        blocks.into_iter().enumerate().map(decode).collect()
    }

    fn decode_block(&self, block: usize, tokens: &[&str], zone: &TimeZone) -> Result<Vec<Option<Value>>> {
        let refuse =
            |token: usize, why: String| Error::invalid(format!("block {block}, token {}: {why}", token + 1));
        if let Some(lacking) = self.fields.get(tokens.len()) {
            let last = quoted(tokens.last().copied().unwrap_or_default());
            return Err(refuse(
                tokens.len(),
                format!("the block ends after {last}, before {}", lacking.name),
            ));
        } else if let Some(extra) = tokens[self.fields.len()..].iter().find(|token| !token.trim().is_empty())
        {
            let why = format!("{} is one too many for the fields {}", quoted(extra), self.field_names());
            return Err(refuse(self.fields.len(), why));
        }
        let parse = |(number, (field, token)): (usize, (&Field, &&str))| {
            let value = field.parse(token, self.separators.decimal, zone);
            value.map_err(|error| refuse(number, format!("{}, which {} must be", error.detail, field.name)))
        };
        self.fields.iter().zip(tokens).enumerate().map(parse).collect()
    }

    /// One block. A separator inside a text, which only JSON or CSV can have put there, becomes `_`.
    pub fn encode(&self, values: &[Option<Value>]) -> String {
        let Separators { token, block, decimal } = &self.separators;
        // As in `decode`, white space stands for any, unless it is a tab between tokens or a line end between blocks.
        let marks =
            [(token, token == "\t"), (block, block.contains(['\n', '\r']))].map(|(separator, is_exact)| {
                match separator.trim() {
                    "" if is_exact => separator.as_str(),
                    "" => " ",
                    mark => mark,
                }
            });
        let write = |value: &Option<Value>| match value {
            None => "noData".into(),
            Some(number @ Value::Number(_)) => number.to_string().replace('.', &decimal.to_string()),
            Some(other) => marks.iter().fold(one_line(&other.to_string()), |text, mark| without(&text, mark)),
        };
        let tokens =
            values.iter().map(write).map(|token| if token.is_empty() { "noData".into() } else { token });
        tokens.collect::<Vec<_>>().join(token)
    }
}

/// A part of the separator at either end goes too, since it would join with the separator beside it.
fn without(text: &str, mark: &str) -> String {
    let text = text.replace(mark, "_");
    let is_at_end = |offset, c: char| offset == 0 || offset + c.len_utf8() == text.len();
    text.char_indices()
        .map(|(offset, c)| if is_at_end(offset, c) && mark.contains(c) { '_' } else { c })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn structure(token: &str, block: &str, decimal: char) -> Structure {
        let field = |name: &str, kind| Field { name: name.into(), kind, ..Field::default() };
        let fields = vec![field("level", Kind::Quantity), field("state", Kind::Category)];
        Structure::new(fields, Separators { token: token.into(), block: block.into(), decimal }).unwrap()
    }

    #[test]
    fn blocks_read_the_same_under_any_separators_and_are_written_back() {
        let text = |word: &str| Some(Value::Text(word.into()));
        let expected = vec![vec![Some(Value::Number(5.2)), text("ok")], vec![None, text("NA")]];
        let spelt = [
            (structure(" ", "|", '.'), "\n  5.2   ok|NaN NA|\n"),
            (structure(";", "@@", ','), "5,2; ok;@@;NA"),
            (structure(",", "\n", '.'), "\r\n 5.2,ok\r\n -9999,NA\r\n"),
            (structure(",", " ", '.'), "52e-1,ok\nnoData,NA"),
        ];
        for (structure, data) in spelt {
            assert_eq!(structure.decode(data, &TimeZone::UTC).unwrap(), expected, "{data}");
            for block in &expected {
                assert_eq!(&structure.decode(&structure.encode(block), &TimeZone::UTC).unwrap()[0], block);
            }
        }
    }

    #[test]
    fn no_value_can_be_taken_for_a_separator_or_for_nothing() {
        assert_eq!(structure("  ", "|", '.').encode(&[None, Some(Value::Text("a b".into()))]), "noData  a_b");
        let structure = structure(";;", "@@", '.');
        let written = |text: &str| structure.encode(&[None, Some(Value::Text(text.into()))]);
        assert_eq!(written(";a;b@@c@"), "noData;;_a;b_c_");
        assert_eq!(written("\u{1}"), "noData;;noData");

        let alike = Separators { token: ", ".into(), block: "\t".into(), decimal: '.' };
        assert!(Structure::new(structure.fields, alike).unwrap_err().detail.contains("white space"));
        let time = Field { name: "time".into(), kind: Kind::Time, ..Field::default() };
        for token in ["-", "e", "0", ":"] {
            let separators = Separators { token: token.into(), ..Separators::default() };
            assert!(
                Structure::new(vec![time.clone()], separators).unwrap_err().detail.contains("a value may")
            );
        }
    }

    #[test]
    fn a_refusal_names_the_token() {
        let refusal = |data| structure(" ", "|", ',').decode(data, &TimeZone::UTC).unwrap_err().detail;
        assert_eq!(
            refusal("5,2 ok|5.200 ok"),
            "block 2, token 1: '5.200' is not a number such as 5,2, which level must be"
        );
        assert_eq!(refusal("5,2"), "block 1, token 2: the block ends after '5,2', before state");
        assert_eq!(refusal("5 ok 7"), "block 1, token 3: '7' is one too many for the fields level, state");
        assert!(refusal("inf ok").contains("not finite"));
    }
}
