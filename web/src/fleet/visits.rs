//! Which stations need a visit, and why.

use app::Visit;
use maud::{Markup, html};
use model::{Unit, time};

use crate::{
    parts::{
        layout::{Page, PageResult},
        list::{Tone, badge, tile},
        text::{NOTHING, amount, name_of, percent},
    },
    view::{View, address},
};

/// The weight from which a symptom means that readings are being lost.
const GRAVE: u32 = 70;

fn row(v: &View, visit: &Visit) -> Markup {
    let tone = match visit.symptoms.first().map_or(0, |own| own.weight) {
        GRAVE.. => Tone::Bad,
        20.. => Tone::Warning,
        _ => Tone::Quiet,
    };
    let due = visit.calibrations.iter().filter_map(|own| own.due).min();
    html! {
        tr {
            td.lead { (v.station_link(visit.station.as_str())) }
            td.when { @if let Some(cause) = visit.cause { (badge(tone, v.word(cause))) } }
            td.long { @for own in &visit.symptoms { p { (v.evidence(&own.evidence)) } } }
            td.number data-label=(v.t("Capture")) { (percent(visit.capture)) }
            td.number data-label=(v.t("Battery")) { (amount(visit.battery, Unit::Volts)) }
            td.when.strong[due.is_some_and(|due| due < time::now())] data-label=(v.t("Calibration due")) { (due.map_or(NOTHING.into(), |own| v.date(own))) }
            td.when { @if v.may(app::Permission::Maintain) { a href=(address("/visit", [("id", &visit.station)])) { (v.t("Visit")) } } }
        }
    }
}

pub async fn page(v: View) -> PageResult {
    let all = v.app.fleet(&v.caller, 7).await?;
    let has =
        |visit: &Visit, cause: &str| visit.symptoms.iter().any(|own| name_of(own.cause) == cause);
    let is_shown = |visit: &&Visit, list: &str| match list {
        "all" => true,
        "" => visit.urgency > 0,
        cause => has(visit, cause),
    };
    let count = |list: &str| all.iter().filter(|own| is_shown(own, list)).count();
    let lists = [
        ("", "Needs a visit"),
        ("power", "Power"),
        ("signal", "Signal"),
        ("sensor", "Sensor"),
        ("calibration", "Calibration"),
        ("all", "All"),
    ];
    let shown = Vec::from_iter(all.iter().filter(|own| is_shown(own, v.text("list"))));
    let ((visits, paging), capture) =
        (v.paged(&shown), analysis::statistics::mean(all.iter().map(|own| own.capture)));
    let headings =
        ["Station", "Cause", "Evidence", "#Capture", "#Battery", "Calibration due", "Action"];
    let content = html! {
        div.values.wide {
            (tile(v.t("Needs a visit"), count(""), v.count(all.len(), "of {} station", "of {} stations")))
            (tile(v.t("Capture"), if all.is_empty() { NOTHING.into() } else { percent(capture) }, v.t("Of the last seven days")))
        }
        (v.tabs("List", "list", v.text("list"), lists.map(|(list, name)| (list.into(), format!("{} {}", v.t(name), count(list))))))
        div.stacked { (v.table(&headings, visits.iter().map(|own| row(&v, own)), "No station is on this list.")) }
        (paging)
    };
    Ok(Page::new(&v, v.t("Visit list")).about(v.t("The most urgent first.")).render(content).await)
}
