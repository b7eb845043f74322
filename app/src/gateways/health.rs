//! Tells a fault of power from one of signal or of a sensor.

use model::{
    Millis,
    check_in::Heartbeat,
    time::{self, SECOND},
};
use serde::{Deserialize, Serialize};
use storage::catalog::{EventRow, GatewayRow};
use utoipa::ToSchema;

use super::{damaged, named};
use crate::{App, Caller, Permission, Result, access::Standing};

/// Three check-ins.
const SILENT_AFTER: Millis = 150 * SECOND;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Gateway {
    pub name: String,
    pub condition: Condition,
    /// The condition in words.
    pub diagnosis: String,
    /// When it last checked in, in Unix milliseconds.
    pub heard: Option<i64>,
    #[schema(value_type = Option<Object>)]
    pub heartbeat: Option<Heartbeat>,
    /// Dropped at the spool's cap, or on a full disk.
    pub readings_lost: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    Ok,
    /// The gateway is in touch, and a source gives no readings.
    Sensor,
    /// Its spool cannot be written, or read.
    Disk,
    /// Power or signal. An event says which, once it is back.
    Silent,
    AwaitingEnrolment,
    /// It has no token and no valid code.
    Revoked,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct GatewayEvent {
    pub kind: GatewayEventKind,
    /// Unix milliseconds.
    pub from: i64,
    pub to: i64,
    pub readings_lost: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum GatewayEventKind {
    /// The machine was off, and has started again.
    Power,
    /// The gateway kept running, and reached no server.
    Signal,
    /// Only its program started again.
    Restart,
    SpoolFull,
    DiskFull,
}

/// What happened between two heartbeats, and when it ended.
pub(super) fn outage(
    (heard, before): (Millis, &Heartbeat),
    (now, after): (Millis, &Heartbeat),
    serving_since: Millis,
) -> Vec<(GatewayEventKind, Millis, Millis)> {
    let mut events = Vec::new();
    let mut unexplained = heard;
    if before.boot != after.boot {
        unexplained = now
            .saturating_sub(after.uptime_seconds.saturating_mul(SECOND))
            .clamp(heard.min(now), now);
        events.push((GatewayEventKind::Power, heard, unexplained));
    } else if before.run != after.run {
        return vec![(GatewayEventKind::Restart, heard, now)];
    }
    // The server's own downtime is not the gateway's fault.
    let unexplained = unexplained.max(serving_since);
    events.extend((now - unexplained > SILENT_AFTER).then_some((
        GatewayEventKind::Signal,
        unexplained,
        now,
    )));
    events
}

pub(super) fn heartbeat_of(row: &GatewayRow) -> Result<Option<Heartbeat>> {
    row.heartbeat.as_deref().map(serde_json::from_str).transpose().map_err(damaged)
}

fn diagnose(standing: Standing, heartbeat: Option<&Heartbeat>) -> (Condition, String) {
    let failing = |beat: &Heartbeat| {
        let mut failing = beat.sources.iter().filter(|source| source.is_failing);
        let (first, more) = (failing.next()?, failing.count());
        let (name, cause) =
            (first.device.as_ref().unwrap_or(&first.name), first.last_error.as_deref());
        let more = if more > 0 { format!(" (and {more} more)") } else { String::new() };
        Some(format!("{name}: {}{more}", cause.unwrap_or("no readings")))
    };
    match (standing, heartbeat) {
        (Standing::Invited, _) => {
            (Condition::AwaitingEnrolment, "its code has not been used yet".into())
        }
        (Standing::None, _) => (
            Condition::Revoked,
            "it was revoked, or its code expired; it keeps its readings".into(),
        ),
        (_, None) => (
            Condition::Silent,
            "power or signal; its history will say which when it is back".into(),
        ),
        (_, Some(Heartbeat { disk_problem: Some(cause), .. })) => {
            (Condition::Disk, format!("its spool: {cause}"))
        }
        (_, Some(beat)) => failing(beat)
            .map_or((Condition::Ok, "all sources work".into()), |cause| (Condition::Sensor, cause)),
    }
}

impl App {
    fn describe_gateway(&self, row: GatewayRow) -> Result<Gateway> {
        let heartbeat = heartbeat_of(&row)?;
        let is_fresh = row.heard_ms.is_some_and(|heard| time::now() - heard <= SILENT_AFTER);
        let (condition, diagnosis) =
            diagnose(self.standing(&row.name), heartbeat.as_ref().filter(|_| is_fresh));
        let GatewayRow { name, heard_ms: heard, readings_lost, .. } = row;
        Ok(Gateway { name, condition, diagnosis, heard, heartbeat, readings_lost })
    }

    pub async fn gateways(&self, caller: &Caller) -> Result<Vec<Gateway>> {
        caller.require(Permission::Read)?;
        self.catalog
            .gateways(None)
            .await?
            .into_iter()
            .map(|row| self.describe_gateway(row))
            .collect()
    }

    pub async fn gateway(&self, caller: &Caller, name: &str) -> Result<Gateway> {
        caller.require(Permission::Read)?;
        self.describe_gateway(self.gateway_row(name).await?)
    }

    /// Newest first.
    pub async fn gateway_events(&self, caller: &Caller, name: &str) -> Result<Vec<GatewayEvent>> {
        self.gateway(caller, name).await?;
        let event = |EventRow { kind, first_ms, last_ms, readings, .. }| {
            Ok(GatewayEvent {
                kind: named(&kind)?,
                from: first_ms,
                to: last_ms,
                readings_lost: readings,
            })
        };
        self.catalog.gateway_events(name, crate::LIST_PAGE).await?.into_iter().map(event).collect()
    }
}

#[cfg(test)]
mod tests {
    use GatewayEventKind::*;

    use super::*;

    #[test]
    fn an_outage_is_put_down_to_power_or_to_signal() {
        let beat = |boot: &str, run, uptime_seconds| Heartbeat {
            boot: boot.into(),
            run,
            uptime_seconds,
            ..Default::default()
        };
        let after = |seconds, beat: Heartbeat, serving_since| {
            let before = Heartbeat { boot: "a".into(), run: 1, ..Default::default() };
            let events = outage((0, &before), (seconds * SECOND, &beat), serving_since * SECOND);
            Vec::from_iter(
                events.into_iter().map(|(kind, from, to)| (kind, from / SECOND, to / SECOND)),
            )
        };
        assert_eq!(after(50, beat("a", 1, 9000), 0), []);
        assert_eq!(after(900, beat("a", 1, 9000), 0), [(Signal, 0, 900)]);
        assert_eq!(after(900, beat("a", 1, 9000), 890), []);
        assert_eq!(after(60, beat("a", 2, 9000), 0), [(Restart, 0, 60)]);
        assert_eq!(after(900, beat("b", 2, 30), 0), [(Power, 0, 870)]);
        assert_eq!(after(900, beat("b", 2, 600), 0), [(Power, 0, 300), (Signal, 300, 900)]);
    }
}
