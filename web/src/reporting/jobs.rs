//! How jobs are getting on, and what came of one.

use app::{JobRecord, JobResult, JobState};
use maud::{Markup, html};

use crate::{
    alarming::trial_results,
    parts::{
        layout::{Page, PageResult},
        list::{Tone, badge},
        text::percent,
    },
    quality::import_results,
    view::{View, api},
};

fn standing(v: &View, job: &JobRecord) -> Markup {
    html! {
        @match job.state {
            JobState::Waiting | JobState::Running => {
                progress value=(job.progress) aria-label=(v.t("Progress")) {} " " (percent(job.progress))
                @if let Some(place) = job.place { " · " (v.f("Number {} in the queue", &[&place])) }
            },
            JobState::Failed => (badge(Tone::Bad, v.word(job.state))),
            JobState::Done => (badge(Tone::Plain, v.word(job.state))),
            JobState::Cancelled => (badge(Tone::Quiet, v.word(job.state))),
        }
    }
}

fn cancel(v: &View, job: &JobRecord) -> Markup {
    let form = v
        .form("DELETE", api(&[&"jobs", &job.id]))
        .with(serde_json::json!({"open": job.ended.is_none()}));
    if job.ended.is_none() { form.button("Cancel") } else { form.then("/jobs").button("Remove") }
}

async fn export_form(v: &View) -> PageResult {
    let (quantities, formats) = (
        v.quantities().await?,
        [("csv", "CSV"), ("xlsx", v.t("Excel")), ("parquet", v.t("Parquet"))],
    );
    let steps = [("1m", v.t("One minute")), ("1h", v.t("One hour")), ("1d", v.t("One day"))];
    let fields = html! {
        (v.field("Stations", "station").stations([""; 0]).hint("Every station"))
        (v.field("Quantities", "quantity").ticks(quantities.iter().map(|own| (own.name(), v.label(own))), [""; 0]))
        (v.field("From", "from").time(None)) (v.field("To", "to").time(None))
        (v.field("Averaging", "step").select(steps).hint("None"))
        (v.field("Format", "format").select(formats).required())
        (v.field("Priority", "priority").variants(&jobs::Priority::ALL, jobs::Priority::Normal).required())
        button data-as-parameters { (v.t("Start the export")) }
    };
    let form = v
        .form("POST", "/api/v1/jobs/exports")
        .then("/job?id={id}")
        .done("", "")
        .around("card fields", fields);
    Ok(html! { (v.drawer("Export readings…", form)) (v.station_suggestions()) })
}

pub async fn list(v: View) -> PageResult {
    let jobs = v.app.jobs(&v.caller, v.one("before")?).await?;
    let rows = jobs.iter().map(|job| html! {
        tr id={ "job-" (job.id) } {
            td.lead { a href={ "/job?id=" (job.id) } { (v.word(job.kind)) ": " (job.subject) } }
            td { (job.owner) } td.when { (v.time(job.submitted)) } td.when { (standing(&v, job)) } td { (cancel(&v, job)) }
        }
    });
    let content = html! {
        @if !v.is_refresh() { (export_form(&v).await?) }
        div.stack.stacked #jobs data-live {
            (v.table(&["Job", "By", "When", "State", "Action"], rows, "There are no jobs."))
            (v.older(jobs.len(), app::LIST_PAGE as usize, jobs.last().map(|own| own.id)))
        }
    };
    let about = v.t("Long work goes on by itself, and its result is kept for a week.");
    Ok(Page::new(&v, v.t("Jobs")).about(about).live().render(content).await)
}

async fn result(v: &View, id: i64) -> PageResult {
    Ok(match v.app.job_result(&v.caller, id).await? {
        JobResult::Import(report) => import_results(v, &report, false),
        JobResult::RuleTrial(trial) => trial_results(v, &trial),
        JobResult::Study(finding) => crate::studies::finding(v, &finding)?,
        JobResult::Forecasts(_) => {
            html! { p { a.button href="/forecasts" { (v.t("Forecasts")) } } }
        }
        JobResult::File(_) => {
            html! { p { a.button href=(api(&[&"jobs", &id, &"result"])) download { (v.t("Download the file")) } } }
        }
        JobResult::Report(id, _) => {
            html! { p { a.button href={ "/report?id=" (id) } { (v.t("Open the report")) } } }
        }
    })
}

pub async fn page(v: View) -> PageResult {
    let job = v.app.job(&v.caller, v.needed("id")?).await?;
    let content = html! {
        div.stack #job data-live {
            div.card.spread {
                p {
                    (standing(&v, &job)) " "
                    span.muted { (job.owner) " · " (v.time(job.submitted)) @if let Some(ended) = job.ended { " · " (v.duration(ended - job.submitted + 999)) } }
                }
                (cancel(&v, &job))
            }
            @if let Some(cause) = &job.cause { p.error { (v.said(cause)) } }
            @if job.state == JobState::Done { (v.or_error(result(&v, job.id).await)) }
        }
    };
    Ok(Page::new(&v, &format!("{}: {}", v.word(job.kind), job.subject))
        .under("/jobs")
        .live()
        .render(content)
        .await)
}
