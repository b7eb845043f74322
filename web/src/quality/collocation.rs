//! Sensors against a reference that stood beside them.

use app::{CollocationStudy, Permission, Time};
use maud::html;
use model::Quantity;
use query::{Selection, Shown};
use serde_json::json;

use crate::{
    chart::{Chart, MOST_LINES, history},
    parts::{
        layout::{Page, PageResult},
        period::Period,
        text::{NOTHING, amount, number},
    },
    view::View,
};

async fn results(v: &View, study: CollocationStudy) -> PageResult {
    let CollocationStudy { stations, quantity, reference, from, to, step, .. } = study.clone();
    let found = v.app.collocate(&v.caller, study).await?;
    let rows = found.sensors.iter().map(|own| html! {
        tr {
            td.when { (v.station_link(own.station.as_str())) } td.number { (own.pairs) }
            @for value in own.fit.map_or([f64::NAN; 4], |fit| [fit.slope, fit.intercept, fit.r_squared, fit.rmse]) { td.number { (number(value)) } }
            td.when { @match own.gain.zip(own.offset) {
                Some((gain, offset)) => { "× " (number(gain)) (if offset < 0.0 { " − " } else { " + " }) (amount(offset.abs(), found.unit)) },
                None => span.muted { (v.t("The fit is too poor for one")) },
            } }
        }
    });
    let charted = [&reference].into_iter().chain(&stations).take(MOST_LINES).cloned().collect();
    let (quantities, period) = (vec![quantity.clone()], from.0..to.0);
    let selection = Selection {
        stations: charted,
        quantities,
        period: period.clone(),
        unit: Some(found.unit),
        shown: Shown::Uncalibrated,
        ..v.app.select_all()
    };
    let lines =
        history::lines(v, selection, Some(step.as_deref().unwrap_or("1h").parse()?)).await?;
    let chart = Chart {
        v,
        quantity: &quantity,
        unit: found.unit,
        period,
        lines: lines.iter().collect(),
        remarks: Default::default(),
    };
    let study = json!({"stations": stations, "quantity": quantity, "reference": reference, "from": from, "to": to, "step": step});
    let apply = v.form("POST", "/api/v1/collocation").with(study).then("/corrections");
    let fields = html! { (v.field("Reason", "apply.reason").required()) (v.field("From", "apply.from").time(from.0)) };
    Ok(html! {
        (v.table(&["Station", "#Pairs", "#Slope", "#Intercept", "#R²", "#RMSE", "Correction"], rows, ""))
        p.muted {
            @if let Some(own) = &found.precision {
                (v.f("Between the sensors: SD {}, CV {}.", &[&amount(own.sd, found.unit), &own.cv.map_or(NOTHING.into(), |cv| number(cv) + "%")])) " "
            }
            (v.t("There are no official targets for H₂S, NH₃ or VOC, so there is no pass mark."))
        }
        div.charts.large { (chart.render()) }
        @if v.may(Permission::Calibrate) { section.card { (apply.fields(fields, "Apply the corrections")) } }
    })
}

pub async fn page(v: View) -> PageResult {
    let (period, quantity) =
        (Period::of(&v, "1w", None)?, v.one("quantity")?.unwrap_or(Quantity::H2S));
    let (stations, steps) = (
        v.all("station")?,
        [("1h", v.t("One hour")), ("10m", v.t("Ten minutes")), ("1d", v.t("One day"))],
    );
    let fields = html! {
        (v.field("Sensors' stations", "station").stations(&stations))
        (v.field("Reference's station", "reference").station().value(v.text("reference")).required())
        (v.field("Quantity", "quantity").quantities(&v.quantities().await?, Some(&quantity)).required())
        (v.field("Averaging", "step").select(steps).value(v.text("step")).required())
    };
    let (from, to, step) = (Time(period.range.start), Time(period.range.end), v.one("step")?);
    let study = |reference| CollocationStudy {
        stations,
        quantity,
        reference,
        reference_quantity: None,
        from,
        to,
        step,
        unit: None,
        apply: None,
    };
    let content = html! {
        section.card { (v.filter(&["from", "to", "span"], fields, "Compare")) (v.station_suggestions()) }
        (period.controls(&v))
        @match v.one("reference")?.map(study) {
            Some(study) => (v.or_error(results(&v, study).await)),
            None => p.card.empty { (v.t("Import the reference's file as a station of its own, and choose it here.")) },
        }
    };
    let about = v.t("Compares uncalibrated sensors with a reference that stood beside them.");
    Ok(Page::new(&v, v.t("Collocation")).about(about).render(content).await)
}
