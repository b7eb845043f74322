//! One revision of a report, for the screen and for paper.

use app::{Permission, Report, Settings, Table, Trend};
use files::out::{Sheet, Value};
use maud::{Markup, html};
use model::Unit;
use query::Series;

use crate::{
    chart::{
        Chart,
        history::{Column, Line},
    },
    parts::{
        layout::{Page, PageResult},
        text::{NOTHING, name_of, number, percent},
    },
    view::{View, address, api},
};

/// Of the lists that have no end. The workbook has them all.
const SHOWN_EVENTS: usize = 20;
const SHOWN_ROWS: usize = 3000;

fn value(v: &View, value: &Value) -> String {
    match *value {
        Value::Text(ref text) => text.clone(),
        Value::Count(count) => count.to_string(),
        Value::Number(Some(own)) => number(own),
        Value::Share(Some(own)) => percent(own),
        Value::Time(Some(own)) => v.time(own),
        Value::Number(None) | Value::Share(None) | Value::Time(None) => NOTHING.into(),
    }
}

fn table(v: &View, report: &Report, table: Table, most: usize, empty: &str) -> Markup {
    let Sheet { name, headings, rows } = report.table(table, v.language);
    let is_number =
        |own: &Value| matches!(own, Value::Count(_) | Value::Number(_) | Value::Share(_));
    let heading = |(at, name): (usize, &String)| {
        if rows.first().is_some_and(|own| is_number(&own[at])) {
            format!("#{name}")
        } else {
            name.clone()
        }
    };
    let headings = Vec::from_iter(headings.iter().enumerate().map(heading));
    let shown = rows.iter().take(most).map(|row| html! {
        tr { @for own in row { td.number[is_number(own)].when[matches!(own, Value::Time(_))] { (value(v, own)) } } }
    });
    html! {
        h2.strong { (name) }
        (v.table(&Vec::from_iter(headings.iter().map(|own| &**own)), shown, empty))
        @if rows.len() > most { p.muted { (v.f(if table == Table::Pending { "A revision would list {} more." } else { "The workbook has {} more." }, &[&(rows.len() - most)])) } }
    }
}

fn chart(v: &View, report: &Report, Trend { quantity, steps }: &Trend) -> PageResult {
    let terms = &report.record.terms;
    let unit = report.revision.figures.units.get(quantity).copied().unwrap_or(Unit::None);
    let columns = Vec::from_iter(steps.iter().map(|own| Column {
        start: own.start,
        end: own.end,
        mean: own.mean,
        min: own.min,
        max: own.max,
    }));
    // Readings that are further apart than the steps leave no gap.
    let usual = analysis::statistics::median(
        columns.windows(2).map(|own| (own[1].start - own[0].start) as f64),
    ) as i64;
    let runs = columns
        .chunk_by(|a, b| b.start == a.end || b.start - a.start <= usual)
        .map(<[_]>::to_vec)
        .collect();
    let line = Line {
        series: Series { station: "site".parse()?, quantity: quantity.clone(), unit },
        name: terms.site.clone(),
        runs,
    };
    Ok(Chart {
        v,
        quantity,
        unit,
        period: terms.period(),
        lines: vec![&line],
        remarks: Default::default(),
    }
    .render())
}

fn standing(v: &View, report: &Report) -> Markup {
    let (record, is_newest) = (&report.record, report.revision.number == report.record.revisions);
    let revise = v
        .form("POST", api(&[&"reports", &record.id, &"revisions"]))
        .then("/job?id={id}")
        .done("", "");
    html! {
        @if !is_newest {
            p.warning { b { (v.f("Revision {} has replaced this one.", &[&record.revisions])) } }
        } @else if record.is_outdated {
            div.spread {
                p.warning { b { (v.t("Its figures have changed")) } " · " (v.t("What follows is as it was issued.")) }
                @if v.may(Permission::Validate) { (revise.around("screen-only", html! { button { (v.t("Issue a revision")) } })) }
            }
            (table(v, report, Table::Pending, SHOWN_EVENTS, ""))
        }
    }
}

pub async fn page(mut v: View) -> PageResult {
    let report = v.app.report(&v.caller, v.needed("id")?, v.one("revision")?).await?;
    let (record, revision) = (&report.record, &report.revision);
    // It stays on the clock that it was issued on.
    let mut settings = Settings::clone(&v.settings);
    settings.site.time_zone = record.terms.time_zone.clone();
    v.settings = settings.into();

    let part = |own, most, empty| table(&v, &report, own, most, empty);
    let content = html! {
        div.stack.report #standing data-live { (standing(&v, &report)) }
        @if !v.is_refresh() { div.stack.report {
            dl.card.facts { @for row in report.table(Table::About, v.language).rows { div { dt { (value(&v, &row[0])) } dd { (value(&v, &row[1])) } } } }
            @if revision.number > 1 { (part(Table::Changes, SHOWN_ROWS, "")) }
            (part(Table::Summary, SHOWN_ROWS, "No readings"))
            (part(Table::Limits, SHOWN_ROWS, "It was issued with no limits, so it says nothing about compliance."))
            div.charts { @for trend in &revision.figures.trends { (chart(&v, &report, trend)?) } }
            p.muted { (v.t("The line is the mean of the stations' means, and the band runs from their lowest reading to their highest.")) }
            @if !record.terms.limits.is_empty() { (part(Table::Exceedances, SHOWN_EVENTS, "No period is known to have exceeded it.")) }
            (part(Table::Rules, SHOWN_ROWS, "There are no alarms."))
            @if !revision.figures.alarms.is_empty() { (part(Table::Alarms, SHOWN_EVENTS, "")) }
            (part(Table::Corrections, SHOWN_ROWS, "There are no corrections."))
            @if !record.terms.limits.is_empty() { (part(Table::Compliance, SHOWN_ROWS, "No station measures this quantity.")) }
            (part(Table::Statistics, SHOWN_ROWS, "No readings"))
        } }
    };
    let edition = [("revision", revision.number.to_string()), ("language", name_of(v.language))];
    let tools = html! {
        @if record.revisions > 1 {
            (v.tabs("Revision", "revision", &revision.number.to_string(), (1..=record.revisions).map(|own| (own.to_string(), format!("{} {own}", v.t("Revision"))))))
        }
        a.button href=(address(&api(&[&"reports", &record.id, &"xlsx"]), edition)) download { (v.t("Download Excel")) }
        button.quiet type="button" data-print { (v.t("Print")) }
    };
    Ok(Page::new(&v, &report.title(v.language))
        .under("/reports")
        .tools(tools)
        .live()
        .render(content)
        .await)
}
