//! Tables for people, and JSON for scripts.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::time::Duration;

use anyhow::Result;
use comfy_table::{ContentArrangement, Table, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::Value;

use super::Api;

/// A heading, and JSON pointers into a row, of which the first with a value counts.
pub type Column = (&'static str, &'static [&'static str]);

/// That the reader has gone, as `head` does, is no error.
pub fn say(text: impl Display) -> Result<()> {
    say_if_read(text).map(drop)
}

/// Says whether anybody still reads.
pub fn say_if_read(text: impl Display) -> Result<bool> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => Ok(written.map(|()| true)?),
    }
}

/// Without the characters by which somebody's text could command a terminal, or pass for another row.
pub fn printable(text: &str) -> String {
    let is_command =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(is_command, " ")
}

/// Drawn only on a terminal, and gone when it is dropped.
pub fn progress(doing: &str, total: Option<u64>) -> ProgressBar {
    let (bar, layout) = match total {
        Some(total) => (ProgressBar::new(total), "{msg} {wide_bar} {human_pos}/{human_len}"),
        None => (ProgressBar::no_length(), "{spinner} {msg} {human_pos}"),
    };
    let style = ProgressStyle::with_template(layout).unwrap_or(ProgressStyle::default_spinner());
    let bar = bar.with_style(style).with_message(doing.to_owned()).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}

pub fn words(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => printable(text),
        Value::Array(items) => items.iter().map(words).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => {
            let given = fields.iter().map(|(name, value)| (printable(name), words(value)));
            let given = given.filter(|(_, value)| !value.is_empty());
            given.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
        }
        other => other.to_string(),
    }
}

fn print(mut table: Table) -> Result<()> {
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    // An id that is broken over two lines cannot be copied.
    if let Some(first) = table.column_mut(0) {
        first.set_constraint(comfy_table::ColumnConstraint::ContentWidth);
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    say(table.trim_fmt())
}

impl Api {
    /// Columns that no row fills are left out.
    pub fn print_table(&self, rows: &[Value], columns: &[Column]) -> Result<()> {
        if self.prints_json {
            return say(serde_json::to_string(rows)?);
        } else if rows.is_empty() {
            eprintln!("There are none.");
            return Ok(());
        }
        let cell = |row: &Value, pointers: &[&str]| {
            pointers
                .iter()
                .filter_map(|pointer| row.pointer(pointer))
                .map(words)
                .find(|text| !text.is_empty())
        };
        let filled =
            columns.iter().filter(|(_, pointers)| rows.iter().any(|row| cell(row, pointers).is_some()));
        let (filled, mut table) = (filled.collect::<Vec<_>>(), Table::new());
        table.set_header(filled.iter().map(|(heading, _)| heading));
        table.add_rows(
            rows.iter().map(|row| filled.iter().map(|(_, pointers)| cell(row, pointers).unwrap_or_default())),
        );
        print(table)
    }

    pub fn print_items(&self, page: &Value, columns: &[Column]) -> Result<()> {
        self.print_table(page["items"].as_array().map_or(&[], Vec::as_slice), columns)
    }

    /// A field to a row, and each item of a list on a line of its own.
    pub fn print_record(&self, record: &Value) -> Result<()> {
        if self.prints_json {
            return say(record);
        }
        let mut table = Table::new();
        for (name, value) in record.as_object().into_iter().flatten() {
            let text = value
                .as_array()
                .map_or(words(value), |items| Vec::from_iter(items.iter().map(words)).join("\n"));
            table.add_row_if(|_, _| !text.is_empty(), [name, &text]);
        }
        print(table)
    }

    /// `answer` for a script, and `line` for a person.
    pub fn print_result(&self, answer: &Value, line: impl Display) -> Result<()> {
        match answer {
            Value::Null if self.prints_json => say("{}"),
            _ if self.prints_json => say(answer),
            _ => say(line),
        }
    }
}
