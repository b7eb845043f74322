use maud::{Markup, html};

use crate::{parts::text::number, view::View};

/// With neither a `direction` nor a `speed`, it says that the wind is not known.
pub fn wind_card(v: &View, direction: Option<f64>, speed: Option<f64>) -> Markup {
    html! {
        section.card.wind.spread #wind {
            div {
                h2 { (v.t("Wind")) }
                p.figure { (number(speed.unwrap_or(f64::NAN))) " " span.unit { "m/s" } }
                p.muted { @match (direction, speed) {
                    (Some(from), _) => (v.f("{} wind, from {}°", &[&v.compass(from), &from])),
                    (None, Some(_)) => (v.t("Calm, or no steady direction")),
                    (None, None) => (v.t("No fresh reading")),
                } }
            }
            @if let Some(from) = direction {
                svg viewBox="-32 -32 64 64" aria-hidden="true" {
                    circle r="30" {}
                    path d="M0 20L-10 -14L0 -8L10 -14Z" transform={ "rotate(" (from) ")" } {}
                }
            }
        }
    }
}
