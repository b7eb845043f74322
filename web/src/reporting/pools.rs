//! Who gets the seats, and who has had them.

use app::PoolShares;
use jobs::{Order, Policy, Pool, Priority};
use maud::{Markup, html};
use model::{Quantity, Unit, time::SECOND};
use query::Series;
use serde_json::json;

use crate::{
    chart::{
        Chart, MOST_LINES,
        history::{Column, Line},
    },
    parts::{
        layout::{Page, PageResult},
        period::Period,
        text::{NOTHING, name_of},
    },
    view::{View, api},
};

fn chart(
    v: &View,
    title: &str,
    period: &Period,
    pools: &[PoolShares],
    seats: fn(&PoolShares) -> &Vec<f64>,
) -> PageResult {
    let quantity: Quantity = v.t(title).parse()?;
    let line = |own: &PoolShares| {
        let column = |(&start, &mean): (&i64, &f64)| Column {
            start,
            end: start + own.step_seconds * SECOND,
            mean,
            min: 0.0,
            max: mean,
        };
        let columns = Vec::from_iter(own.time.iter().zip(seats(own)).map(column));
        let series = Series {
            station: own.pool.parse().ok()?,
            quantity: quantity.clone(),
            unit: Unit::None,
        };
        Some(Line {
            series,
            name: own.pool.clone(),
            runs: columns.chunk_by(|a, b| a.end == b.start).map(<[_]>::to_vec).collect(),
        })
    };
    let lines = Vec::from_iter(pools.iter().filter_map(line));
    let (period, remarks) = (period.range.clone(), Default::default());
    Ok(Chart {
        v,
        quantity: &quantity,
        unit: Unit::None,
        period,
        lines: lines.iter().collect(),
        remarks,
    }
    .render())
}

fn order(v: &View, order: Order) -> &'static str {
    v.t(["Side by side", "First in, first out"][order as usize])
}

fn pool_fields(v: &View, pool: Pool, prefix: &str) -> Markup {
    let name = |field: &str| format!("{prefix}{field}");
    html! {
        (v.field("Priority", name("priority")).variants(&Priority::ALL, pool.priority).required())
        (v.field("Minimum seats", name("minimum")).number(Some(pool.minimum)))
        (v.field("Most running jobs", name("running_jobs")).number(pool.running_jobs).hint("Any number"))
        (v.field("Order of its jobs", name("order")).select([Order::Fair, Order::Fifo].map(|own| (name_of(own), order(v, own)))).value(name_of(pool.order)).required())
    }
}

fn settings(v: &View, policy: &Policy) -> Markup {
    let number = |label, name, value: u32| v.field(label, name).number(Some(value)).required();
    let fields = html! {
        (number("Seats on each node", "seats_per_node", policy.seats_per_node.into()))
        (number("Room for files, MiB", "stored_megabytes", policy.stored_megabytes))
        h2 { (v.t("A pool takes seats back after so many seconds")) }
        (number("Below its minimum", "minimum_timeout_seconds", policy.minimum_timeout_seconds))
        (number("Below half its fair share", "fair_timeout_seconds", policy.fair_timeout_seconds))
        h2 { (v.t("A task waits so many milliseconds for a seat")) }
        (number("Where its data is", "node_wait_ms", policy.node_wait_ms)) (number("And then in that rack", "rack_wait_ms", policy.rack_wait_ms))
        h2 { (v.t("Everyone else's pool")) }
        (pool_fields(v, policy.others, "others."))
        div.tools.wide { button { (v.t("Save")) } }
    };
    v.form("PUT", "/api/v1/scheduler")
        .with(json!({"pools": policy.pools}))
        .around("card fields", fields)
}

pub async fn page(v: View) -> PageResult {
    let (policy, period) = (v.app.scheduling(&v.caller)?, Period::of(&v, "1h", None)?);
    let mut shares = v.app.pool_shares(&v.caller, period.range.clone()).await?;
    shares.sort_by(|a, b| b.held.iter().sum::<f64>().total_cmp(&a.held.iter().sum()));
    shares.truncate(MOST_LINES);
    shares.sort_by(|a, b| a.pool.cmp(&b.pool));
    let rows = policy.pools.iter().map(|(name, pool)| {
        let itself = api(&[&"scheduler", &"pools", name]);
        html! {
            tr {
                td.lead { (name) } td.when { (v.word(pool.priority)) } td.number data-label=(v.t("Minimum seats")) { (pool.minimum) }
                td.number data-label=(v.t("Most running jobs")) { (pool.running_jobs.map_or(NOTHING.into(), |own| own.to_string())) } td.when { (order(&v, pool.order)) }
                td { (v.drawer("Change…", v.form("PUT", &itself).fields(pool_fields(&v, *pool, ""), "Save"))) }
                td { (v.form("DELETE", &itself).button("Remove")) }
            }
        }
    });
    let new = html! { (v.field("Person or token", "name").required()) (pool_fields(&v, policy.others, "")) };
    let headings = [
        "Pool",
        "Priority",
        "#Minimum seats",
        "#Most running jobs",
        "Order of its jobs",
        "Change",
        "Action",
    ];
    let content = html! {
        (period.controls(&v))
        div.charts #shares data-live {
            @if shares.is_empty() { p.card.empty { (v.t("No job ran in this period.")) } } @else {
                (chart(&v, "Seats held", &period, &shares, |own| &own.held)?) (chart(&v, "Fair share", &period, &shares, |own| &own.fair)?)
            }
        }
        div.stacked { (v.table(&headings, rows, "Everyone's pool is alike so far.")) }
        section.card { (v.form("PUT", "/api/v1/scheduler/pools/{name}").fields(new, "Set the pool")) }
        h2.strong { (v.t("The scheduler")) }
        (settings(&v, &policy))
    };
    let about =
        v.f("Each person's jobs run in a pool of their own. Seats: {}.", &[&v.app.job_seats()]);
    Ok(Page::new(&v, v.t("Pools")).about(&about).live().render(content).await)
}
