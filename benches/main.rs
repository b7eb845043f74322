//! Benchmarks of the built program. `cargo bench --bench system [-- NAME...]` runs them, and
//! `docs/performance.md` has the figures.
//!
//! `VICTORIA_METRICS` may name that program, to run it side by side. `AIRSHED_TEST_DATA` names the
//! folder of real files. `TMPDIR` must be on a real disk, where a sync costs.

mod alarms;
mod field;
mod files;
mod history;
mod jobs;
#[path = "../system-tests/link.rs"]
mod link;
mod load;
mod mqtt;
mod pages;
mod quality;
mod replicated;
mod servers;
mod studies;
mod writes;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let names: Vec<String> =
        std::env::args().skip(1).filter(|name| !name.starts_with('-')).collect();
    let wanted = |name: &str| {
        let is_wanted = names.is_empty() || names.iter().any(|chosen| chosen == name);
        is_wanted.then(|| println!("\n== {name}")).is_some()
    };
    if wanted("connections") {
        writes::single_readings().await;
    }
    if wanted("backlog") {
        writes::backlog_and_repeats().await;
    }
    if wanted("busy") {
        history::queries_when_busy_and_cold().await;
    }
    if wanted("month") {
        history::disk_after_a_month().await;
    }
    if wanted("history") {
        history::ten_times_the_history().await;
    }
    if wanted("mqtt") {
        mqtt::durable_messages().await;
    }
    if wanted("metered") {
        field::metered_link().await;
    }
    if wanted("memory") {
        field::memory().await;
    }
    if wanted("delay") {
        field::sensor_to_browser().await;
    }
    if wanted("replicated") {
        replicated::beside_copy().await;
    }
    if wanted("import") {
        files::import();
    }
    if wanted("export") {
        files::export().await;
    }
    if wanted("calibrations") {
        quality::a_year_under_calibrations().await;
    }
    if wanted("rules") {
        alarms::ingest_under_many_rules().await;
    }
    if wanted("alarm") {
        alarms::write_to_alarm().await;
    }
    if wanted("charts") {
        pages::a_year_against_a_day().await;
    }
    if wanted("overview") {
        pages::overview_of_small_and_large_sites().await;
    }
    if wanted("pages") {
        pages::ingest_under_open_pages().await;
    }
    if wanted("jobs") {
        jobs::on_one_machine().await;
    }
    if wanted("locality") {
        jobs::in_a_cluster().await;
    }
    if wanted("roses") {
        studies::roses_beside_pandas();
    }
    if wanted("studies") {
        studies::on_a_site().await;
    }
    if wanted("real") {
        history::real_series().await;
    }
}
