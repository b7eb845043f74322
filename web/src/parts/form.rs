//! Forms. Their fields are named as in the API's JSON, with dots for nesting, and `forms.js` sends
//! them there. A name that starts with `_` is not sent, and one that the address has in braces goes there.

use std::fmt::Display;

use maud::{Markup, Render, html};
use model::{Millis, Quantity, Unit};
use serde::Serialize;
use serde_json::Value;

use super::text::name_of;
use crate::view::View;

/// A larger site's stations are typed without suggestions.
const MOST_SUGGESTED: usize = 2000;

type Choices = Vec<(String, String)>;

enum Control {
    Input(&'static str),
    Time(Option<Millis>),
    Area(usize),
    Check(bool),
    Select(Choices),
    /// Any number of the choices, with the values that are ticked.
    Ticks(Choices, Vec<String>),
    /// Any number of texts. It starts with these.
    Chips(Choices),
}

pub struct Field<'a> {
    v: &'a View,
    label: &'a str,
    name: String,
    control: Control,
    value: String,
    hint: &'a str,
    is_required: bool,
    suggestions: Option<&'a str>,
    shown_when: Option<&'a str>,
}

impl<'a> Field<'a> {
    fn as_(self, control: Control) -> Self {
        Self { control, ..self }
    }

    /// A `type` of HTML's `input`.
    pub fn kind(self, kind: &'static str) -> Self {
        self.as_(Control::Input(kind))
    }

    pub fn number(self, value: Option<impl Display>) -> Self {
        self.kind("number").maybe(value)
    }

    pub fn time(self, value: impl Into<Option<Millis>>) -> Self {
        self.as_(Control::Time(value.into()))
    }

    pub fn area(self, rows: usize) -> Self {
        self.as_(Control::Area(rows))
    }

    pub fn check(self, is_ticked: bool) -> Self {
        self.as_(Control::Check(is_ticked))
    }

    /// Values with their names. Unless it is required, the hint names the choice of none.
    pub fn select<V: ToString, N: ToString>(
        self,
        choices: impl IntoIterator<Item = (V, N)>,
    ) -> Self {
        self.as_(Control::Select(texts(choices)))
    }

    pub fn variants<T: Serialize + Copy>(self, variants: &[T], chosen: impl Serialize) -> Self {
        let choices = Vec::from_iter(variants.iter().map(|&own| (name_of(own), self.v.word(own))));
        self.select(choices).value(name_of(chosen))
    }

    pub fn quantities(self, all: &[Quantity], chosen: Option<&Quantity>) -> Self {
        let all = all.iter().chain(chosen.filter(|own| !all.contains(own)));
        let choices = Vec::from_iter(all.map(|own| (own.name(), self.v.label(own))));
        self.select(choices).maybe(chosen)
    }

    pub fn units(self, chosen: Option<Unit>) -> Self {
        let all = Unit::all().filter(|&own| own != Unit::None);
        self.select(all.map(|own| (own.name(), own.symbol()))).maybe(chosen.map(Unit::name))
    }

    pub fn ticks<V: ToString, N: ToString>(
        self,
        choices: impl IntoIterator<Item = (V, N)>,
        ticked: impl IntoIterator<Item = impl ToString>,
    ) -> Self {
        self.as_(Control::Ticks(
            texts(choices),
            ticked.into_iter().map(|own| own.to_string()).collect(),
        ))
    }

    pub fn chips(self, values: impl IntoIterator<Item = impl Display>) -> Self {
        self.as_(Control::Chips(texts(values.into_iter().map(|own| (own.to_string(), own)))))
    }

    /// The page needs [`View::station_suggestions`] too.
    pub fn station(self) -> Self {
        self.suggest("stations")
    }

    pub fn stations(self, ids: impl IntoIterator<Item = impl Display>) -> Self {
        let named =
            ids.into_iter().map(|id| (id.to_string(), self.v.station_name(&id.to_string())));
        let chips = Control::Chips(named.collect());
        self.station().as_(chips)
    }

    /// From the `datalist` with this id.
    pub fn suggest(self, list: &'a str) -> Self {
        Self { suggestions: Some(list), ..self }
    }

    pub fn value(self, value: impl Display) -> Self {
        Self { value: value.to_string(), ..self }
    }

    pub fn maybe(self, value: Option<impl Display>) -> Self {
        self.value(value.map(|own| own.to_string()).unwrap_or_default())
    }

    pub fn hint(self, hint: &'a str) -> Self {
        Self { hint: self.v.t(hint), ..self }
    }

    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    /// Only while another field has one of some values, as in `kind=average silence`.
    pub fn when(self, condition: &'a str) -> Self {
        Self { shown_when: Some(condition), ..self }
    }
}

fn texts<V: ToString, N: ToString>(choices: impl IntoIterator<Item = (V, N)>) -> Choices {
    choices.into_iter().map(|(value, name)| (value.to_string(), name.to_string())).collect()
}

impl Render for Field<'_> {
    fn render(&self) -> Markup {
        let Self { v, name, value, is_required, suggestions, shown_when, .. } = self;
        let (label, hint) = (v.t(self.label), Some(self.hint).filter(|own| !own.is_empty()));
        let tick = |(value, text): &(String, String), is_ticked| {
            html! {
                label.chip { input type="checkbox" name=(name) value=(value) checked[is_ticked] data-many; span { (text) } }
            }
        };
        let labelled = |control: Markup| html! { label.field.wide[matches!(self.control, Control::Area(_))] data-when=[shown_when] { span { (label) } (control) } };
        match &self.control {
            Control::Input(kind) => labelled(html! {
                input type=(kind) name=(name) value=(value) placeholder=[hint] required[*is_required] list=[suggestions]
                    step=[(*kind == "number").then_some("any")] autocomplete=(if *kind == "password" { "new-password" } else { "off" });
            }),
            Control::Time(time) => labelled(html! {
                input type="datetime-local" name=(name) required[*is_required] data-exact=[time]
                    value=[time.map(|own| v.clock(own, "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M"))];
            }),
            Control::Area(rows) => labelled(html! {
                textarea name=(name) rows=(rows) placeholder=[hint] spellcheck="false" { "\n" (value) }
            }),
            Control::Select(choices) => labelled(html! {
                select name=(name) {
                    @if !is_required { option value="" { (self.hint) } }
                    @for (own, text) in choices { option value=(own) selected[own == value] { (text) } }
                }
            }),
            Control::Check(is_ticked) => html! {
                label.check data-when=[shown_when] { input type="checkbox" name=(name) checked[*is_ticked]; (label) }
            },
            Control::Ticks(choices, ticked) => html! {
                fieldset.field.wide data-when=[shown_when] {
                    legend { (label) }
                    div.chips { @for choice in choices { (tick(choice, ticked.contains(&choice.0))) } }
                }
            },
            Control::Chips(chosen) => html! {
                fieldset.field.wide data-when=[shown_when] {
                    legend { (label) }
                    div.chips {
                        @for choice in chosen { (tick(choice, true)) }
                        input name=(name) aria-label=(label) placeholder=(hint.unwrap_or(v.t("Add…"))) list=[suggestions] autocomplete="off" data-many data-chips;
                    }
                }
            },
        }
    }
}

pub struct Form<'a> {
    v: &'a View,
    method: &'static str,
    action: String,
    base: Option<Value>,
    next: Option<String>,
    done: String,
    secret: Option<&'a str>,
    question: Option<&'a str>,
}

impl<'a> Form<'a> {
    /// What is sent besides the fields.
    pub fn with(self, base: Value) -> Self {
        Self { base: Some(base), ..self }
    }

    /// The page to go on to, in place of this one.
    pub fn then(self, next: impl Into<String>) -> Self {
        Self { next: Some(next.into()), ..self }
    }

    /// What is said once it has worked. Its `{}` stands for the reply's field `shown`.
    pub fn done(self, english: &str, shown: &str) -> Self {
        Self { done: self.v.f(english, &[&format!("{{{shown}}}")]), ..self }
    }

    /// Stays on the page to be copied. It names a field of the reply in braces.
    pub fn secret(self, template: &'a str) -> Self {
        Self { secret: Some(template), ..self }
    }

    pub fn asking(self, question: &'a str) -> Self {
        Self { question: Some(self.v.t(question)), ..self }
    }

    /// `content` has its own buttons.
    pub fn around(self, class: &str, content: Markup) -> Markup {
        html! {
            form class=(class) method="post" action=(self.action) data-method=(self.method) data-base=[self.base.map(|own| own.to_string())]
                data-next=[self.next] data-done=(self.done) data-secret=[self.secret] data-question=[self.question] {
                (content)
                div.result {}
            }
        }
    }

    pub fn fields(self, fields: Markup, button: &str) -> Markup {
        let button = self.v.t(button);
        self.around("fields", html! { (fields) button { (button) } })
    }

    /// Only a small button.
    pub fn button(self, name: &str) -> Markup {
        let name = self.v.t(name);
        self.around("lone-button", html! { button.quiet { (name) } })
    }
}

impl View {
    pub fn field<'a>(&'a self, label: &'a str, name: impl Into<String>) -> Field<'a> {
        let (name, control, value) = (name.into(), Control::Input("text"), String::new());
        Field {
            v: self,
            label,
            name,
            control,
            value,
            hint: "",
            is_required: false,
            suggestions: None,
            shown_when: None,
        }
    }

    pub fn reason(&self) -> Field<'_> {
        self.field("Reason", "reason").required()
    }

    pub fn form(&self, method: &'static str, action: impl Into<String>) -> Form<'_> {
        let (action, done) = (action.into(), self.t("Done.").into());
        Form { v: self, method, action, base: None, next: None, done, secret: None, question: None }
    }

    /// A form that changes what this page shows. It keeps the parameters that are named in `kept`.
    pub fn filter(&self, kept: &[&str], fields: Markup, button: &str) -> Markup {
        html! {
            form.fields.filter action=(self.path) {
                @for (name, value) in self.query().filter(|own| kept.contains(&own.0)) { input type="hidden" name=(name) value=(value); }
                (fields)
                button.quiet { (self.t(button)) }
            }
        }
    }

    /// The list `zones`, with the site's own first.
    pub fn zone_suggestions(&self) -> Markup {
        html! { datalist #zones { option value=(self.zone()) {} @for name in jiff::tz::db().available() { option value=(name) {} } } }
    }

    /// The lists `stations` and `groups`.
    pub fn station_suggestions(&self) -> Markup {
        let stations = self.app.stations(&self.caller).unwrap_or_default();
        let groups = std::collections::BTreeSet::from_iter(
            stations.iter().flat_map(|own| &own.details.groups),
        );
        html! {
            @if !self.is_refresh() {
                datalist #stations { @for own in stations.iter().take(MOST_SUGGESTED) { option value=(own.id) { (own.name()) } } }
                datalist #groups { @for own in groups.iter().take(MOST_SUGGESTED) { option value=(own) {} } }
            }
        }
    }
}
