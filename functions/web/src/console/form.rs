//! Forms, described as lists of fields.

use askama::Template;

use super::Visit;

/// A value and its label.
pub type Choices = Vec<(String, String)>;

#[derive(Template)]
#[template(path = "form.html")]
pub struct Form<'a> {
    v: &'a Visit,
    heading: &'static str,
    fields: Vec<Field>,
    /// What each does, its label and its look.
    buttons: Vec<(&'static str, &'static str, &'static str)>,
    /// The button's label and the warning, for what cannot be undone. It takes two clicks.
    removal: Option<(&'static str, &'static str)>,
}

pub struct Field {
    name: &'static str,
    label: &'static str,
    hint: &'static str,
    control: Control,
    values: Vec<String>,
    is_required: bool,
    /// Three of them share a line.
    is_third: bool,
}

enum Control {
    /// The input's type and its `autocomplete`.
    Input(&'static str, &'static str),
    Area(usize),
    Select(Choices),
    Checks(Choices),
    Hidden,
    /// Not a control: it heads the fields that follow.
    Heading,
}

impl<'a> Form<'a> {
    /// After a refused POST, the fields hold what was typed, so nothing has to be typed again.
    pub fn new(v: &'a Visit, fields: impl IntoIterator<Item = Field>) -> Self {
        let mut fields: Vec<Field> = fields.into_iter().collect();
        if fields.iter().any(|field| v.form.get(field.name).is_some()) {
            let typed = fields.iter_mut().filter(|field| {
                !matches!(field.control, Control::Input("password" | "file", _) | Control::Hidden)
            });
            typed.for_each(|field| field.values = v.form.all(field.name));
        }
        Self { v, heading: "", fields, buttons: Vec::new(), removal: None }
    }

    fn has_file(&self) -> bool {
        self.fields.iter().any(|field| matches!(field.control, Control::Input("file", _)))
    }

    pub fn heading(self, heading: &'static str) -> Self {
        Self { heading, ..self }
    }

    /// The first is the main one.
    pub fn button(mut self, does: &'static str, label: &'static str) -> Self {
        self.buttons.push((does, label, if self.buttons.is_empty() { "main" } else { "" }));
        self
    }

    pub fn save(self) -> Self {
        let label = self.v.t("Save", "保存");
        self.button("save", label)
    }

    /// Adds a button only for something that is already stored.
    pub fn button_if(self, exists: bool, does: &'static str, label: &'static str) -> Self {
        if exists { self.button(does, label) } else { self }
    }

    pub fn removal(self, exists: bool, warning: &'static str) -> Self {
        Self { removal: exists.then(|| (self.v.t("Remove", "删除"), warning)), ..self }
    }
}

impl Field {
    fn new(name: &'static str, label: &'static str, control: Control, values: Vec<String>) -> Self {
        Self { name, label, hint: "", control, values, is_required: false, is_third: false }
    }

    pub fn text(name: &'static str, label: &'static str, value: impl Into<Option<String>>) -> Self {
        Self::new(
            name,
            label,
            Control::Input("text", if name == "user" { "username" } else { "off" }),
            Vec::from_iter(value.into()),
        )
    }

    pub fn date(name: &'static str, label: &'static str, value: Option<String>) -> Self {
        Self::new(name, label, Control::Input("date", "off"), Vec::from_iter(value))
    }

    /// `autocomplete` is `current-password`, `new-password` or `off`.
    pub fn password(name: &'static str, label: &'static str, autocomplete: &'static str) -> Self {
        Self::new(name, label, Control::Input("password", autocomplete), Vec::new())
    }

    pub fn area(
        name: &'static str,
        label: &'static str,
        rows: usize,
        value: impl Into<Option<String>>,
    ) -> Self {
        Self::new(name, label, Control::Area(rows), Vec::from_iter(value.into()))
    }

    pub fn select(
        name: &'static str,
        label: &'static str,
        choices: Choices,
        value: impl Into<Option<String>>,
    ) -> Self {
        Self::new(name, label, Control::Select(choices), Vec::from_iter(value.into()))
    }

    pub fn checks(name: &'static str, label: &'static str, choices: Choices, values: Vec<String>) -> Self {
        Self::new(name, label, Control::Checks(choices), values)
    }

    pub fn switch(name: &'static str, label: &'static str, is_on: bool) -> Self {
        Self::checks(name, "", vec![("on".into(), label.into())], Vec::from_iter(is_on.then(|| "on".into())))
    }

    pub fn file(name: &'static str, label: &'static str) -> Self {
        Self::new(name, label, Control::Input("file", "off"), Vec::new())
    }

    pub fn heading(label: &'static str) -> Self {
        Self::new("", label, Control::Heading, Vec::new())
    }

    pub fn hidden(name: &'static str, values: Vec<String>) -> Self {
        Self::new(name, "", Control::Hidden, values)
    }

    pub fn hint(self, hint: &'static str) -> Self {
        Self { hint, ..self }
    }

    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub fn third(self) -> Self {
        Self { is_third: true, ..self }
    }

    fn value(&self) -> &str {
        self.values.first().map_or("", String::as_str)
    }
}

/// The partners, after a first choice that stands for none of them.
pub async fn partner_choices(v: &Visit, none: &str) -> tocsin_core::Result<Choices> {
    let partners = v
        .engine()
        .partners(&v.caller)
        .await?
        .into_iter()
        .map(|partner| (partner.code, partner.settings.name));
    Ok(blank_first(none, partners))
}

/// For a select that may be left unset; `blank` labels that choice.
pub fn blank_first(blank: &str, choices: impl IntoIterator<Item = (String, String)>) -> Choices {
    [(String::new(), blank.to_owned())].into_iter().chain(choices).collect()
}
