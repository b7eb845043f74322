//! The cluster, rack by rack and shard by shard.

use std::collections::BTreeSet;

use app::{App, Caller, ClusterStatus, MoveStatus, NodeStatus, ShardStatus};
use axum::{Extension, extract::State};
use maud::{Markup, html};
use model::size;

use crate::{
    layout::{Page, PageResult},
    list::table,
    text,
};

fn summary(status: &ClusterStatus) -> Markup {
    let tile = |name: &str, figure: String, remark: &str| {
        html! { div.card.value { h2 { (name) } p.figure { (figure) } p.remark { (remark) } } }
    };
    let served = status.slots.iter().filter(|slot| slot.is_served).count();
    let load = status.slots.iter().map(|slot| slot.load).sum::<u64>();
    let chosen = if status.is_forced { "Forced by an operator" } else { "Elected" };
    let racks = BTreeSet::from_iter(status.nodes.iter().map(|node| &node.rack)).len();
    html! {
        @for problem in status.problem.iter().chain(&status.warnings) {
            p.error role="alert" { (text::sentence(problem)) }
        }
        div.values.wide {
            @match &status.master {
                Some(master) => (tile("Master", master.clone(), chosen)),
                None => (tile("Master", "None".into(), "Slots stay where they are")),
            }
            (tile("Nodes", status.nodes.len().to_string(), &format!("In {}", text::count(racks, "rack"))))
            (tile("Slots served", format!("{served} of {}", status.slots.len()), &format!("On {}", text::count(status.shards.len(), "shard"))))
            (tile("Load", load.to_string(), "Readings a minute"))
        }
    }
}

fn nodes(status: &ClusterStatus) -> Markup {
    let mut nodes = Vec::from_iter(&status.nodes);
    nodes.sort_by_key(|node| &node.rack);
    let most = nodes.iter().map(|node| node.load).max().unwrap_or(0).max(1);
    let row = |node: &NodeStatus| {
        html! {
            td.when { (node.rack) }
            td.when {
                (node.id)
                @if status.master.as_ref() == Some(&node.id) { " " span.badge.good { "Master" } }
                @if node.is_drained { " " span.badge.idle { "Drained" } }
            }
            td.when { (Vec::from_iter(node.roles.iter().map(ToString::to_string)).join(", ")) }
            td.when { (node.http) }
            td.when { (node.version) }
            td.when { @if node.slots > 0 { (node.slots) } @else { "–" } }
            td.when { @if node.slots > 0 { progress value=(node.load) max=(most) {} " " (node.load) } @else { "–" } }
        }
    };
    let headings = ["Rack", "Node", "Roles", "Address", "Version", "Slots", "Readings a minute"];
    table(&headings, nodes.into_iter().map(row).collect(), "No node is registered.", None)
}

fn shard(shard: &ShardStatus, status: &ClusterStatus) -> Markup {
    let members = shard.members.iter().map(|member| {
        let condition = member.condition();
        html! {
            td.when { (member.rack) }
            td.when { (member.address) }
            td { span.badge.(if member.is_sound() { "good" } else { "bad" }) title=(condition) {
                (text::sentence(condition.split(':').next().unwrap_or_default()).trim_end_matches('.'))
            } }
            td.when { @match member.lag_bytes.zip(member.lag_ms) {
                Some((bytes, ms)) => { (size(bytes)) ", " (ms) " ms" },
                None => "–",
            } }
        }
    });
    let slots = status.slots.iter().enumerate().filter(|(_, slot)| slot.shard == shard.name);
    html! {
        section.stack {
            div.heading {
                h2.strong { "Shard " (shard.name) }
                p.muted { (text::count(shard.slots, "slot")) @if let Some(bytes) = shard.bytes { ", " (size(bytes)) } }
                @if shard.is_drained { span.badge.idle { "Drained" } }
            }
            (table(&["Rack", "Member", "State", "Lag"], members.collect(), "It is on this machine.", None))
            ul.slots aria-label="Slots" {
                @for (number, slot) in slots {
                    li.unserved[!slot.is_served] title={ (slot.load) " readings a minute" } {
                        b { (number) } " "
                        @match slot.owner.as_ref().filter(|_| slot.is_served) { Some(owner) => (owner), None => "not served" }
                    }
                }
            }
        }
    }
}

fn moves(moves: &[MoveStatus]) -> Markup {
    let rows = moves.iter().map(|found| {
        html! {
            td.when { (found.slot) }
            td.when { (found.source) " → " (found.target) }
            td.when { (found.step) @if found.is_stalled { " " span.badge.bad { "Stalled" } } }
            td.when {
                progress value=(found.copied_bytes) max=(found.total_bytes.max(1)) {}
                " " (size(found.copied_bytes)) " of " (size(found.total_bytes))
            }
        }
    });
    table(&["Slot", "Shards", "Step", "Copied"], rows.collect(), "No slot is moving.", None)
}

pub async fn page(State(app): State<App>, Extension(caller): Extension<Caller>) -> PageResult {
    let status = app.cluster_status(&caller).await?;
    let content = html! {
        div.heading { h1 { "Cluster" } p.muted { "Stations hash to slots. Each slot is stored on a shard, and served by an ingest node." } }
        div.stack #cluster data-live {
            (summary(&status))
            h2 { "Nodes" }
            (nodes(&status))
            h2 { "Moves between shards" }
            (moves(&status.moves))
            div.shards { @for own in &status.shards { (shard(own, &status)) } }
        }
    };
    Ok(Page { app: &app, caller: &caller, title: "Cluster", stream: Some(String::new()) }
        .render(content))
}
