//! The year's goals.

use app::{
    Estimate, Permission, Study, Target, TargetKind, TargetProgress, TargetQuestion, Targets,
};
use maud::{Markup, html};

use super::{
    plot::Plot,
    wording::{assumptions, estimate, print_button, rough, standing, year_tabs},
};
use crate::{
    parts::{
        layout::{Page, PageResult},
        text::{amount, number, percent},
    },
    view::{View, address},
};

fn terms(v: &View, own: &Target) -> (String, &'static str) {
    let (gas, goal) = (v.label(&own.quantity), number(own.goal));
    match own.kind {
        TargetKind::Mean => (
            v.f("{}: a mean of {} at most", &[&gas, &amount(own.goal, own.unit())]),
            own.unit().symbol(),
        ),
        TargetKind::ExceedanceHours => (
            v.f("{}: at most {} hours above {}", &[&gas, &goal, &amount(own.level, own.unit())]),
            "h",
        ),
        TargetKind::Emissions => (v.f("{}: at most {} tonnes, by estimate", &[&gas, &goal]), "t"),
        TargetKind::DataCapture => (v.f("{}: at least {}% of the data", &[&gas, &goal]), "%"),
    }
}

fn card(v: &View, year: &Targets, own: &TargetProgress) -> Markup {
    let (terms, unit) = terms(v, &own.target);
    let onward = own.course.last().zip(own.year_end).filter(|own| own.0.0 < year.to);
    let plot = Plot {
        period: year.from..year.to,
        measured: vec![own.course.clone()],
        estimated: onward
            .into_iter()
            .flat_map(|(&(time, now), end)| [(time, Estimate::within(now, 1.0)), (year.to, end)])
            .collect(),
        levels: vec![(own.target.goal, v.t("Goal").into())],
    };
    html! {
        figure.card.chart.target {
            figcaption {
                h2 { (own.target.name) } (standing(v, own.standing))
                @if v.may(Permission::SetLimits) { a.screen-only href=(address("/target", [("id", &own.id)])) { (v.t("Edit")) } }
            }
            p.muted { (terms) }
            dl.facts {
                div { dt { (v.t("So far")) } dd { (rough(own.so_far.unwrap_or(f64::NAN), 3)) @if own.so_far.is_some() { " " (unit) } } }
                div { dt { (v.t("At the year's end")) } dd { (estimate(v, own.year_end, unit)) } }
                @if let Some(known) = own.known { div { dt { (v.t("Data capture")) } dd { (percent(known)) } } }
            }
            @if let Some(cause) = &own.cannot_tell { p.muted { (v.t(cause)) } }
            @if !own.course.is_empty() { (plot.render(v, &terms)) }
        }
    }
}

pub fn results(v: &View, found: &Targets) -> Markup {
    html! {
        @if found.targets.is_empty() { p.card.empty { (v.t("There are no targets for this year.")) } } @else {
            div.charts { @for own in &found.targets { (card(v, found, own)) } }
            (assumptions(v, &found.assumptions))
        }
    }
}

pub async fn page(v: View) -> PageResult {
    let year = v.one("year")?;
    let content = html! { (year_tabs(&v, year)) (super::study(&v, Study::Targets(TargetQuestion { year })).await) };
    let tools = html! { @if v.may(Permission::SetLimits) { a.button href="/target" { (v.t("Add a target")) } } (print_button(&v)) };
    let about = v.t("The year's goals, and where it is heading.");
    Ok(Page::new(&v, v.t("Targets")).about(about).tools(tools).render(content).await)
}
