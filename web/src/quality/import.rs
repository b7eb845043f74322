//! Loading a file, after a look at how it is understood.

use app::{ImportReport, ImportState, Permission};
use axum::extract::Request;
use maud::{Markup, html};
use mobile_api::ApiError;
use model::Unit;

use crate::{
    parts::{
        layout::{Page, PageResult},
        list::tile,
        text::percent,
    },
    view::{View, api},
};

const SHOWN_LINES: usize = 10;

/// The reader's messages name its options as the command line does.
fn in_the_forms_words(v: &View, message: &str) -> String {
    let options = [
        ("--tz", "Time zone"),
        ("--station-column", "Column of stations"),
        ("--station", "Station"),
        ("--unit", "Unit of the gases"),
        ("--date-order", "Dates"),
        ("--decimal", "Decimal mark"),
        ("--below-limit", "Values below a detection limit"),
        ("--stamps", "A row's time"),
        ("--repeats", "Rows with the same time"),
        ("--repeated-hour", "The hour that autumn repeats"),
        ("--sheet", "Sheet"),
        ("--time-column", "Column of times"),
        ("--quantity-column", "Column of quantities"),
        ("--value-column", "Column of values"),
        ("--header", "Names of the columns"),
        ("--column", "Read only these columns"),
        ("--skip", "Leave these columns out"),
        ("--missing", "Cells that mean no value"),
        ("--valid", "Codes that mean valid"),
    ];
    options.into_iter().fold(v.said(message), |text, (option, label)| {
        let text = text.replace(&format!("such as {option} "), "such as ");
        text.replace(option, &format!("“{}”", v.t(label)))
    })
}

pub fn import_results(v: &View, report: &ImportReport, is_preview: bool) -> Markup {
    let (file, problems) =
        (&report.file, [&report.file.skipped, &report.conflicts, &report.refused]);
    let columns = file
        .columns
        .iter()
        .map(|own| html! { tr { td { (own.name) } td { (v.language.composed(&own.read_as)) } } });
    let readings = report.preview.iter().map(|own| html! {
        tr {
            td.when { (own.station) } td.when { (own.quantity) } td.when { (v.time(own.time)) }
            td.number { (own.value.map_or("–".into(), |own| own.to_string())) " " (own.unit.parse().map_or("", Unit::symbol)) }
            td.when { (v.flag(own.flag)) }
        }
    });
    html! {
        h2.strong { (v.t(if is_preview { "Preview: nothing has been stored yet" } else { "The file has been imported" })) }
        @for obstacle in &file.obstacles { p.error role="alert" { (in_the_forms_words(v, obstacle)) } }
        div.values.wide {
            @match report.stations {
                Some((all, changed)) => { (tile(v.t("Stations"), all, "")) (tile(v.t("New or changed"), changed, "")) },
                None if is_preview => { (tile(v.t("Readings"), file.readings, "")) (tile(v.t("Empty cells"), file.missing, "")) },
                None => {
                    (tile(v.t("Stored"), report.stored, "")) (tile(v.t("Already there"), report.repeated, ""))
                    (tile(v.t("Conflicts"), report.conflicts.count, "")) (tile(v.t("Refused"), report.refused.count, ""))
                },
            }
            (tile(v.t("Unreadable"), file.skipped.count, ""))
        }
        @if !file.notes.is_empty() || problems.iter().any(|own| own.count > 0) {
            ul.prose {
                @for note in &file.notes { li { (in_the_forms_words(v, note)) } }
                @for own in problems.iter().flat_map(|own| own.listed.iter().take(SHOWN_LINES)) { li { b { (v.f("Line {}", &[&own.line])) } ": " (in_the_forms_words(v, &own.cause)) } }
            }
        }
        @if is_preview {
            div.columns.two {
                (v.table(&["Column", "Read as"], columns, "No column was recognised."))
                @if report.stations.is_none() { (v.table(&["Station", "Quantity", "Time", "#Value", "Flag"], readings, "No readings")) }
            }
            @if file.obstacles.is_empty() { p { button formaction="/api/v1/jobs/imports" data-next="/job?id={id}" { (v.t("Import")) } } }
        }
    }
}

pub async fn preview(v: View, request: Request) -> Result<Markup, ApiError> {
    let query = request.uri().query().unwrap_or_default().to_owned();
    let (_, import) = mobile_api::receive_file(&v.app, &v.caller, &query, request).await?;
    match v.app.try_import(&v.caller, import).await {
        Ok(found) => Ok(import_results(&v, &found, true)),
        Err(app::Error::Invalid(cause)) => {
            Err(app::Error::Invalid(in_the_forms_words(&v, &cause)).into())
        }
        Err(error) => Err(error.into()),
    }
}

fn form(v: &View) -> Markup {
    let choice = |label, name, choices: &[(&'static str, &'static str)]| {
        v.field(label, name)
            .select(choices.iter().map(|&(value, name)| (value, v.t(name))))
            .hint("As the file shows")
    };
    let rare = html! { div.fields {
        (choice("Dates", "date_order", &[("dmy", "Day first"), ("mdy", "Month first")]))
        (choice("Decimal mark", "decimal", &[("point", "Point"), ("comma", "Comma")]))
        (choice("A row's time", "stamps", &[("start", "Starts its period"), ("end", "Ends its period")]))
        (choice("Rows with the same time", "repeats", &[("first", "Take the first"), ("keep", "Keep all")]))
        (choice("The hour that autumn repeats", "repeated_hour", &[("first", "Its first pass"), ("second", "Its second pass")]))
        (choice("Values below a detection limit", "below_limit", &[("half", "Half the limit"), ("zero", "Zero"), ("skip", "No value")]))
        (v.field("Sheet", "sheet")) (v.field("Column of times", "time_column")) (v.field("Column of stations", "station_column"))
        (v.field("Column of quantities", "quantity_column")) (v.field("Column of values", "value_column")) (v.field("Names of the columns", "header"))
        (v.field("Codes that mean valid", "valid").chips([""; 0]))
        (v.field("Read only these columns", "column").chips([""; 0]).hint("Such as H2S 1=h2s_ppb"))
        (v.field("Leave these columns out", "skip").chips([""; 0]))
        (v.field("Cells that mean no value", "missing").chips([""; 0]))
    } };
    let fields = html! {
        (v.field("File: CSV, text or Excel", "_file").kind("file").required())
        (v.field("Station", "station").station().hint("As the file shows"))
        (v.field("Time zone", "tz").suggest("zones").hint("As the file shows"))
        (v.field("Unit of the gases", "unit").select(Unit::all().filter(|own| own.is_concentration()).map(|own| (own.name(), own.symbol()))).hint("As the file shows"))
        button.quiet data-on-change { (v.t("Preview")) }
        div.wide { (v.drawer("More options", rare)) }
    };
    html! {
        (v.form("POST", "/import").around("card fields", fields)) (v.station_suggestions())
        (v.zone_suggestions())
    }
}

pub async fn page(v: View) -> PageResult {
    v.caller.require(Permission::Write)?;
    let imports = v.app.imports(&v.caller, v.one("before")?).await?;
    let rows = imports.iter().map(|own| html! {
        tr.faded[own.state == ImportState::Undone] id={ "import-" (own.id) } {
            td.when { (v.time(own.started)) } td { (own.name) } td { (own.author) } td.number { (own.stored) }
            td.when { (v.word(own.state)) @if own.state == ImportState::Running { " " (percent(own.progress)) } }
            td { @if v.may(Permission::Validate) && matches!(own.state, ImportState::Done | ImportState::Interrupted) {
                (v.form("DELETE", api(&[&"imports", &own.id])).asking("Take out every reading that this import stored?").done("Readings taken out: {}", "retracted").button("Undo"))
            } }
        }
    });
    let content = html! {
        @if !v.is_refresh() { (form(&v)) }
        h2.strong { (v.t("Earlier imports")) }
        div.stack #imports data-live {
            (v.table(&["When", "File", "By", "#Stored", "State", "Action"], rows, "Nothing has been imported."))
            (v.older(imports.len(), app::LIST_PAGE as usize, imports.last().map(|own| own.id.into())))
        }
    };
    Ok(Page::new(&v, v.t("Import"))
        .about(v.t("Readings, or a table of stations."))
        .live()
        .render(content)
        .await)
}
