//! An interface: how one kind of work order differs from the defaults.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tocsin_core::schedule::parse_duration;
use tocsin_core::text::quoted;
use tocsin_core::{Code, Error, Result};
use tocsin_xml::{Document, charset_of, encoding_of, escape};
use utoipa::ToSchema;

use crate::gateway::check_header;
use crate::template::{check_names, check_xml, fill_xml, names};
use crate::{Heading, ResultRule};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Interface {
    /// Orders with this SOAPAction belong to it, and orders made from `template` carry it.
    pub soap_action: Option<String>,
    /// Orders whose first body element has this name belong to it. The interface's own name, if not given.
    pub element: Option<String>,
    /// The elements that hold typed text. Their content is wrapped in CDATA.
    pub free_text: Vec<String>,
    /// The element that holds the case number. Orders of one case reach a partner in the order accepted.
    pub case_element: Option<String>,
    /// Try once at once, and answer the sender with the partner's own answer.
    pub wait: bool,
    /// The answer to the sender: what goes in the SOAP body. It may hold `{{id}}`, `{{case}}`, `{{operation}}` and
    /// `{{namespace}}`.
    pub acknowledgement: Option<String>,
    pub result: Option<ResultRule>,
    /// The same body from the same sender within this time is forwarded once; `30s` if not given.
    pub repeat_window: Option<String>,
    /// The envelope for a sender who posts JSON fields, with `{{field}}` where each goes.
    pub template: Option<String>,
    /// The content type of orders made from `template`; by the template's SOAP version and encoding, if not given.
    pub content_type: Option<String>,
}

impl Interface {
    pub fn check(&self) -> Result<()> {
        self.repeat_window()?;
        self.result.as_ref().map(ResultRule::check).transpose()?;
        for (place, value) in [("soap_action", &self.soap_action), ("content_type", &self.content_type)] {
            check_header(value.as_deref().unwrap_or_default()).map_err(|error| error.at(place))?;
        }
        let is_name = |name: &&String| {
            !name.contains(char::is_whitespace)
                && Document::parse(&format!("<{}/>", name.replace(':', "_"))).is_ok()
        };
        if let Some(name) =
            self.free_text.iter().chain(&self.case_element).chain(&self.element).find(|name| !is_name(name))
        {
            return Err(Error::invalid(format!("{} is not an element's name", quoted(name))));
        }
        let known = ["id", "case", "operation", "namespace"];
        check_names(self.acknowledgement.as_deref().unwrap_or_default(), &known)
            .map_err(|error| error.at("acknowledgement"))?;
        if let Some(template) = &self.acknowledgement {
            check_xml(template, &["id", "operation"]).map_err(|error| error.at("acknowledgement"))?;
        }
        if let Some(template) = &self.template {
            check_xml(template, &[]).map_err(|error| error.at("template"))?;
        }
        Ok(())
    }

    pub fn repeat_window(&self) -> Result<Duration> {
        self.repeat_window
            .as_deref()
            .map_or(Ok(Duration::from_secs(30)), parse_duration)
            .map_err(|error| error.at("repeat_window"))
    }

    /// What goes in the answer's body. By default, the empty response element that most SOAP stubs expect.
    pub fn acknowledge(&self, heading: &Heading, id: &str, case: &str) -> Result<String> {
        let Some(template) = &self.acknowledgement else {
            return Ok(match heading.envelope {
                Some(_) => {
                    format!("<{}Response xmlns=\"{}\"/>", heading.operation, escape(&heading.namespace))
                }
                None => format!("<Accepted xmlns=\"urn:tocsin:relay\" id=\"{id}\"/>"),
            });
        };
        let values = [
            ("id", id),
            ("case", case),
            ("operation", &heading.operation),
            ("namespace", &heading.namespace),
        ];
        let filled = fill_xml(template, &|name| {
            values.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string())
        })?;
        // Without any XML declaration, since it goes into an envelope.
        Ok(Document::parse(&filled).map_or(filled.clone(), |document| document.root().detach()))
    }

    /// The order that a JSON object of fields makes.
    pub fn order_from_fields(&self, json: &str) -> Result<Vec<u8>> {
        let no_template =
            || Error::invalid("this interface has no template, so it takes XML and not JSON fields");
        let template = self.template.as_deref().ok_or_else(no_template)?;
        let fields: Map<String, Value> = serde_json::from_str(json).map_err(|error| {
            Error::new(Code::Malformed, format!("the JSON cannot be read as an object of fields: {error}"))
        })?;
        let known = names(template);
        for (name, value) in &fields {
            if !known.contains(name.as_str()) {
                let known = Vec::from_iter(known).join(", ");
                return Err(Error::invalid(format!(
                    "{} is not a field of this interface; it has {known}",
                    quoted(name)
                )));
            } else if value.is_array() || value.is_object() {
                return Err(Error::invalid(format!(
                    "the field {name} must be text, a number, true or false"
                ))
                .at(name));
            } else if value.as_f64().is_some_and(|number| value.is_f64() && number.abs() >= 1e15) {
                return Err(Error::invalid(format!(
                    "the field {name} has too many digits for a number; send it as text"
                ))
                .at(name));
            }
        }
        let lookup = |name: &str| match fields.get(name)? {
            Value::String(text) => Some(text.clone()),
            Value::Null => Some(String::new()),
            other => Some(other.to_string()),
        };
        xml_bytes(&fill_xml(template, &lookup)?, self.content_type.as_deref().unwrap_or_default())
    }
}

/// A filled template in the encoding it declares. What that cannot hold becomes a character reference.
pub(crate) fn xml_bytes(filled: &str, content_type: &str) -> Result<Vec<u8>> {
    let encoding = encoding_of(filled.as_bytes(), charset_of(content_type))
        .map_err(|error| Error::invalid(error.cause))?;
    // This encoder writes `€` and the like where ISO-8859-1 and ASCII have nothing, so it is given only ASCII.
    let is_narrow = encoding == encoding_rs::WINDOWS_1252;
    let referenced = |c: char| if is_narrow && !c.is_ascii() { format!("&#{};", c as u32) } else { c.into() };
    Ok(encoding.encode(&filled.chars().map(referenced).collect::<String>()).0.into_owned())
}
