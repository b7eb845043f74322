//! From an empty install to its first reading.

use app::Permission;
use maud::{Markup, html};

use crate::view::View;

pub fn first_steps(v: &View) -> Markup {
    let way = |title: &str, text: &str, (path, link): (&str, &str), more: Markup| {
        html! {
            section.card.stack { h3 { (v.t(title)) } p { (v.t(text)) } (more) p { a.button href=(path) { (v.t(link)) } } }
        }
    };
    let example = html! {
        pre tabindex="0" { "curl " (v.origin) "/write \\\n  -H \"Authorization: Bearer $TOKEN\" \\\n  -d 'air,station=north h2s=0.007'" }
    };
    html! {
        h2.strong { (v.t("No stations yet")) }
        @if v.may(Permission::Administer) {
            section.card.spread {
                div { h3 { "1. " (v.t("Name the site, and set its time zone")) } p.muted { (v.settings.site.name) " · " (v.zone()) } }
                a.button href="/site" { (v.t("Open the settings")) }
            }
            h3 { "2. " (v.t("Bring in a reading. Its station appears here at once.")) }
            div.columns {
                (way("From sensors", "A gateway reads serial ports and MQTT, and keeps each reading until the server has it.", ("/gateways", "Enrol a gateway"), html! {}))
                (way("From a script", "Anything that speaks InfluxDB's line protocol can write with a token.", ("/tokens", "Create a token"), example))
                (way("From a file", "A CSV or Excel file of old readings loads as it is. So does a table of stations with their positions.", ("/import", "Import a file"), html! {}))
            }
        } @else { p { (v.t("An administrator can connect the first one.")) } }
    }
}
