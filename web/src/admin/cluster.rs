//! The cluster, rack by rack and shard by shard.

use std::collections::BTreeSet;

use app::{ClusterStatus, MoveStatus, NodeStatus, ShardStatus};
use maud::{Markup, html};
use model::size;

use crate::{
    parts::{
        layout::{Page, PageResult},
        list::{Tone, badge, tile},
        text::NOTHING,
    },
    view::View,
};

fn summary(v: &View, status: &ClusterStatus) -> Markup {
    let served = status.slots.iter().filter(|slot| slot.is_served).count();
    let load = status.slots.iter().map(|slot| slot.load).sum::<u64>();
    let chosen = if status.is_forced { "Forced by an operator" } else { "Elected" };
    let racks = BTreeSet::from_iter(status.nodes.iter().map(|node| &node.rack)).len();
    html! {
        @for problem in status.problem.iter().chain(&status.warnings) { p.error { (v.said(problem)) } }
        div.values.wide {
            @match &status.master {
                Some(master) => (tile(v.t("Master"), master, v.t(chosen))),
                None => (tile(v.t("Master"), v.t("None"), v.t("Slots stay where they are"))),
            }
            (tile(v.t("Nodes"), status.nodes.len(), v.count(racks, "In {} rack", "In {} racks")))
            (tile(v.t("Slots served"), format!("{served} / {}", status.slots.len()), v.count(status.shards.len(), "On {} shard", "On {} shards")))
            (tile(v.t("Load"), load, v.t("Readings a minute")))
        }
    }
}

fn nodes(v: &View, status: &ClusterStatus) -> Markup {
    let mut nodes = Vec::from_iter(&status.nodes);
    nodes.sort_by_key(|node| &node.rack);
    let most = nodes.iter().map(|node| node.load).max().unwrap_or(0).max(1);
    let row = |node: &NodeStatus| {
        html! {
            tr {
                td.when { (node.rack) }
                td.when {
                    (node.id)
                    @if status.master.as_ref() == Some(&node.id) { " " (badge(Tone::Plain, v.t("Master"))) }
                    @if node.is_drained { " " (badge(Tone::Quiet, v.t("Drained"))) }
                }
                td.when { (Vec::from_iter(node.roles.iter().map(ToString::to_string)).join(", ")) }
                td.when { (node.http) } td.when { (node.version) }
                td.number { @if node.slots > 0 { (node.slots) } @else { (NOTHING) } }
                td.when { @if node.slots > 0 { progress value=(node.load) max=(most) aria-hidden="true" {} " " (node.load) } @else { (NOTHING) } }
            }
        }
    };
    let headings = ["Rack", "Node", "Roles", "Address", "Version", "#Slots", "Readings a minute"];
    v.table(&headings, nodes.into_iter().map(row), "No node is registered.")
}

fn shard(v: &View, shard: &ShardStatus, status: &ClusterStatus) -> Markup {
    let members = shard.members.iter().map(|member| {
        let (condition, tone) = (member.condition(), if member.is_sound() { Tone::Plain } else { Tone::Bad });
        html! {
            tr {
                td.when { (member.rack) } td.when { (member.address) }
                td title=(condition) { (badge(tone, v.said(condition.split(':').next().unwrap_or_default()).trim_end_matches('.'))) }
                td.when { @match member.lag_bytes.zip(member.lag_ms) { Some((bytes, ms)) => { (size(bytes)) ", " (ms) " ms" }, None => (NOTHING) } }
            }
        }
    });
    let slots = status.slots.iter().enumerate().filter(|(_, slot)| slot.shard == shard.name);
    html! {
        section.stack {
            div.tools {
                h2.strong { (v.f("Shard {}", &[&shard.name])) }
                p.muted { (v.count(shard.slots, "{} slot", "{} slots")) @if let Some(bytes) = shard.bytes { ", " (size(bytes)) } }
                @if shard.is_drained { (badge(Tone::Quiet, v.t("Drained"))) }
            }
            (v.table(&["Rack", "Member", "State", "Lag"], members, "It is on this machine."))
            @if v.app.is_clustered() {
                ul.slots aria-label=(v.t("Slots")) { @for (number, slot) in slots {
                    li.unserved[!slot.is_served] title={ (v.t("Readings a minute")) ": " (slot.load) } {
                        b { (number) } " " (slot.owner.as_deref().filter(|_| slot.is_served).unwrap_or(v.t("Not served")))
                    }
                } }
            }
        }
    }
}

fn moves(v: &View, moves: &[MoveStatus]) -> Markup {
    let rows = moves.iter().map(|found| html! {
        tr {
            td.when { (found.slot) } td.when { (found.source) " → " (found.target) }
            td.when { (found.step) @if found.is_stalled { " " (badge(Tone::Bad, v.t("Stalled"))) } }
            td.when {
                progress value=(found.copied_bytes) max=(found.total_bytes.max(1)) aria-hidden="true" {}
                " " (size(found.copied_bytes)) " / " (size(found.total_bytes))
            }
        }
    });
    v.table(&["Slot", "Shards", "Step", "Copied"], rows, "No slot is moving.")
}

pub async fn page(v: View) -> PageResult {
    let status = v.app.cluster_status(&v.caller).await?;
    let content = html! {
        div.stack #cluster data-live {
            (summary(&v, &status))
            h2.strong { (v.t("Nodes")) } (nodes(&v, &status))
            @if v.app.is_clustered() { h2.strong { (v.t("Moves between shards")) } (moves(&v, &status.moves)) }
            div.columns.two { @for own in &status.shards { (shard(&v, own, &status)) } }
        }
    };
    let about = v
        .t("Stations hash to slots. Each slot is stored on a shard, and served by an ingest node.");
    Ok(Page::new(&v, v.t("Cluster")).about(about).live().render(content).await)
}
