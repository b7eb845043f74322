//! Complaints, and a page to print for each.

use app::{Complaint, ComplaintFinding, Keyed, Weight};
use maud::{Markup, html};
use model::time;

use super::{
    event::name,
    sketch,
    wording::{assumptions, chosen_gas, estimate, gas_field, gases, print_button, rough, verdict},
};
use crate::{
    monitor::wind_card,
    parts::{
        layout::{Page, PageResult},
        list::{Tone, badge, tile},
        period::bounds,
        text::{amount, percent},
    },
    view::{View, address, api},
};

async fn form(v: &View, id: &str, own: Option<&Complaint>) -> PageResult {
    let all = gases(v).await?;
    let fields = html! {
        (v.field("When", "time").time(own.map_or(time::now(), |own| own.time.0)).required())
        (v.field("Place", "place").maybe(own.map(|own| &own.place)).hint("An address").required())
        (v.field("Latitude", "latitude").number(own.map(|own| own.latitude)).required())
        (v.field("Longitude", "longitude").number(own.map(|own| own.longitude)).required())
        (gas_field(v, &all, &own.map_or(chosen_gas(v, &all)?, |own| own.quantity.clone())))
        (v.field("Note", "note").maybe(own.and_then(|own| own.note.as_ref())))
        button { (v.t("Save and look into it")) }
    };
    Ok(v.form("PUT", api(&[&"complaints", &id]))
        .then(address("/complaint", [("id", id)]))
        .around("card fields screen-only", fields))
}

pub async fn list(v: View) -> PageResult {
    let mut all = v.app.entries::<Complaint>(&v.caller)?;
    all.sort_by_key(|own| std::cmp::Reverse(own.entry.time));
    let (shown, links) = v.paged(&all);
    let rows = shown.iter().map(|Keyed { id, entry }| html! {
        tr {
            td.lead { a href=(address("/complaint", [("id", id)])) { (entry.place) } }
            td.when { (v.time(entry.time.0)) } td { (v.label(&entry.quantity)) } td.long { (entry.note.as_deref().unwrap_or_default()) }
        }
    });
    let content = html! {
        (form(&v, &format!("complaint-{}", time::now()), None).await?)
        div.stacked { (v.table(&["Place", "When", "Quantity", "Note"], rows, "There are no complaints.")) }
        (links)
    };
    let about = v.t("Enter a time and a place, and see whether the site was the cause.");
    Ok(Page::new(&v, v.t("Complaints")).about(about).render(content).await)
}

fn evidence(v: &View, found: &ComplaintFinding) -> Markup {
    html! { @if let Some(lead) = found.candidates.first().filter(|_| !found.evidence.is_empty()) {
        h2.strong { (v.f("The evidence on {}", &[&name(v, &lead.source)])) }
        div.columns { @for (weight, title) in [(Weight::For, "For it"), (Weight::Against, "Against it")] {
            @let all = Vec::from_iter(found.evidence.iter().filter(|own| own.weight == weight));
            section.card.assumptions.evidence {
                h2 { (v.t(title)) }
                @if all.is_empty() { p.muted { (v.t("Nothing was found.")) } } @else { ul { @for own in all { li { (v.language.composed(v.t(&own.text))) } } } }
            }
        } }
    } }
}

fn results(v: &View, found: &ComplaintFinding) -> PageResult {
    let (complaint, unit) = (&found.complaint, found.event.unit);
    let answer = html! { @if let Some(own) = found.candidates.first() { b { (v.f("Most likely: {}.", &[&name(v, &own.source)])) } } };
    let candidates = found.candidates.iter().map(|own| html! {
        tr.faded[own.upwind_share == 0.0] {
            td.lead { (name(v, &own.source)) } td.number { (own.metres) " m" } td.number data-label=(v.t("Time upwind")) { (percent(own.upwind_share)) }
            td.number data-label=(v.t("Estimated rate")) { (estimate(v, own.source.grams_per_second, "g/s")) }
            td.number data-label=(v.t("Modelled at the place")) { (estimate(v, own.concentration.filter(|_| own.upwind_share > 0.0), unit.symbol())) }
        }
    });
    let stations = found.upwind_stations.iter().map(|own| html! {
        tr {
            td { (v.station_link(&own.station)) } td.number { (own.metres) " m" }
            @for (name, value) in [("Mean", own.mean), ("Highest", own.highest)] { td.number data-label=(v.t(name)) { (rough(value, 2)) " " (unit.symbol()) } }
            td { @if own.is_raised { (badge(Tone::Warning, v.t("Above the rest"))) } @else { (v.t("Like the rest")) } }
        }
    });
    let said = html! { (format!("{:.5}, {:.5}", complaint.latitude, complaint.longitude)) br; (complaint.note.as_deref().unwrap_or_default()) };
    Ok(html! {
        (verdict(v, found.cannot_tell.as_deref(), answer))
        div.overview {
            div { (sketch::map(v, &found.event, Some((complaint.position(), &complaint.place)))?) }
            div.side {
                (tile(v.t("Complaint"), v.time(complaint.time.0), said))
                (wind_card(v, found.event.wind.direction, found.event.wind.speed))
                (tile(v.t("Background"), amount(found.background, unit), v.t("The middle of all stations' means")))
            }
        }
        (evidence(v, found))
        (v.table(&["Emission source", "#Distance", "#Time upwind", "#Estimated rate", "#Modelled at the place"], candidates, "No sources have been entered."))
        (v.table(&["Station upwind", "#Distance", "#Mean", "#Highest", "State"], stations, "No working station stood upwind of the place."))
        (assumptions(v, &found.event.assumptions))
    })
}

pub async fn page(v: View) -> PageResult {
    let id: String = v.needed("id")?;
    let complaint: Complaint = v.app.entry(&v.caller, &id)?;
    let found = v.app.look_into_complaint(&v.caller, &id).await;
    let event = found.as_ref().ok().map(|own| &own.event.question).map(|own| {
        address(
            "/event",
            bounds(&(own.from.0..own.to.0))
                .into_iter()
                .chain([("quantity", own.quantity.to_string())]),
        )
    });
    let content = html! {
        div.stack.stacked.report.study { (v.or_error(found.map_err(Into::into).and_then(|own| results(&v, &own)))) }
        div.screen-only { (v.drawer("Change the complaint…", form(&v, &id, Some(&complaint)).await?)) }
    };
    let tools = html! {
        @if let Some(event) = event { a.button href=(event) { (v.t("Find a source")) } }
        (v.form("DELETE", api(&[&"complaints", &id])).asking("Remove it?").then("/complaints").button("Remove"))
        (print_button(&v))
    };
    let title = format!("{}: {}", v.t("Complaint"), complaint.place);
    Ok(Page::new(&v, &title)
        .about(&format!("{}.", v.settings.site.name))
        .under("/complaints")
        .tools(tools)
        .render(content)
        .await)
}
