//! What all studies say in the same way: estimates, doubts, assumptions and choices.

use app::{Estimate, Standing};
use maud::{Markup, Render, html};
use model::{Quantity, Unit, time};

use crate::{
    parts::{
        form::Field,
        layout::PageResult,
        list::{Tone, badge},
        text::{NOTHING, number},
    },
    view::View,
};

/// With no more digits than an estimate deserves.
pub fn rough(value: f64, digits: usize) -> String {
    number(format!("{value:.*e}", digits - 1).parse().unwrap_or(value))
}

pub fn interval(v: &View, Estimate { low, high, .. }: Estimate) -> String {
    let digits = if high - low < 0.2 * high.abs() { 3 } else { 2 };
    v.f("{} to {}", &[&rough(low, digits), &rough(high, digits)])
}

pub fn estimate(v: &View, own: Option<Estimate>, unit: &str) -> Markup {
    html! {
        @match own {
            None => (NOTHING),
            Some(own) => {
                (rough(own.value, if own.high - own.low < 0.2 * own.high.abs() { 3 } else { 2 })) " " (unit)
                @if own.low < own.high { " " span.muted { "(" (interval(v, own)) ")" } }
            }
        }
    }
}

pub fn standing(v: &View, own: Standing) -> Markup {
    match own {
        Standing::OnTrack => badge(Tone::Plain, v.t("On track")),
        Standing::AtRisk => badge(Tone::Warning, v.t("At risk")),
        Standing::OffTrack => badge(Tone::Bad, v.t("Off track")),
        Standing::CannotTell => badge(Tone::Quiet, v.t("Cannot tell")),
    }
}

/// The answer, or why there is none.
pub fn verdict(v: &View, cannot_tell: Option<&str>, answer: impl Render) -> Markup {
    html! {
        p.notice.verdict { @match cannot_tell {
            Some(cause) => { b { (v.t("Cannot tell.")) } " " (v.t(cause)) },
            None => (answer),
        } }
    }
}

pub fn assumptions<'a>(v: &View, all: impl IntoIterator<Item = &'a String>) -> Markup {
    html! { section.card.assumptions { h2 { (v.t("Assumptions")) } ul { @for own in all { li { (v.t(own)) } } } } }
}

pub fn print_button(v: &View) -> Markup {
    html! { button.quiet type="button" data-print { (v.t("Print")) } }
}

pub async fn gases(v: &View) -> PageResult<Vec<Quantity>> {
    let mut all = v.quantities().await?;
    all.retain(Quantity::is_pollutant);
    Ok(if all.is_empty() { Quantity::GASES.into() } else { all })
}

/// Those that can be counted in tonnes.
pub async fn weighable_gases(v: &View) -> PageResult<Vec<Quantity>> {
    let mut all = gases(v).await?;
    all.retain(|own| own.default_unit().converts_to(Unit::MilligramsPerM3, own));
    Ok(if all.is_empty() { vec![Quantity::H2S] } else { all })
}

/// The one in the address, or else H₂S if the site has it.
pub fn chosen_gas(v: &View, all: &[Quantity]) -> PageResult<Quantity> {
    let usual = all.iter().find(|own| **own == Quantity::H2S).or(all.first()).cloned();
    Ok(v.one("quantity")?.or(usual).unwrap_or(Quantity::H2S))
}

pub fn gas_tabs(v: &View, all: &[Quantity], chosen: &Quantity) -> Markup {
    v.tabs(
        "Quantity",
        "quantity",
        chosen.name(),
        all.iter().map(|own| (own.name().into(), v.label(own))),
    )
}

pub fn gas_field<'a>(v: &'a View, all: &[Quantity], chosen: &Quantity) -> Field<'a> {
    v.field("Quantity", "quantity").quantities(all, Some(chosen)).required()
}

pub fn this_year(v: &View) -> i16 {
    v.zone().local(time::now()).year()
}

pub fn year_tabs(v: &View, chosen: Option<i16>) -> Markup {
    let chosen = chosen.unwrap_or(this_year(v)).clamp(1983, this_year(v));
    let years = (chosen - 2..=(chosen + 2).min(this_year(v))).map(|own| (own.to_string(), own));
    v.tabs("Year", "year", &chosen.to_string(), years)
}
