//! Takes a gateway's heartbeat, and holds its request until there are orders.

use std::time::Duration;

use model::{
    check_in::{CheckIn, Command, CommandState, MAX_OUTPUT_BYTES, Orders, Published, Trial},
    time,
};
use storage::catalog::{EventRow, GatewayRow, OrderRow};
use tokio::time::{Instant, sleep_until};

use super::{
    damaged,
    health::{heartbeat_of, outage},
    name_of,
    orders::{COMMAND, CONFIGURATION},
};
use crate::{App, Caller, Error, Permission, Phase, Result, Role};

const LONGEST_HOLD: Duration = Duration::from_secs(55);
const MAX_BYTES: usize = 1 << 20;
/// Of gaps, and of commands' progress.
const MAX_LISTED: usize = 50;

/// What the check-in says of the orders that are open, as `(id, state, answer)`.
fn answers(check_in: &CheckIn, open: &[OrderRow]) -> Vec<(i64, String, String)> {
    let cut = |text: &str| text[..text.floor_char_boundary(MAX_OUTPUT_BYTES)].replace('\0', " ");
    let tried = check_in
        .heartbeat
        .tried
        .iter()
        .map(|tried| (tried.id, name_of(tried.state), cut(&tried.detail)));
    let progress = check_in
        .commands
        .iter()
        .map(|command| (command.id, name_of(command.state), cut(&command.output)));
    let mut answers = Vec::from_iter(tried.chain(progress));
    let newest =
        open.iter().filter(|order| order.kind == CONFIGURATION).map(|order| order.id).max();
    let newest = newest.max(check_in.heartbeat.tried.as_ref().map(|tried| tried.id));
    for order in open {
        let (state, cause) = match &*order.kind {
            _ if answers.iter().any(|answer| answer.0 == order.id) => continue,
            COMMAND if order.state != name_of(CommandState::Waiting) => {
                (name_of(CommandState::Failed), format!("{}The gateway restarted.", order.answer))
            }
            CONFIGURATION if Some(order.id) == newest => (name_of(Trial::Waiting), String::new()),
            CONFIGURATION if order.state != name_of(Trial::Applied) => {
                (name_of(Trial::Rejected), "a newer one took its place".into())
            }
            _ => continue,
        };
        answers.push((order.id, state, cause));
    }
    answers
}

impl App {
    pub async fn check_in(&self, caller: &Caller, body: &[u8]) -> Result<Orders> {
        caller.require_somewhere(Permission::Write)?;
        let (began, mut news, mut phase) =
            (Instant::now(), self.gateway_news.subscribe(), self.phase.subscribe());
        let check_in =
            (body.len() <= MAX_BYTES).then(|| serde_json::from_slice::<CheckIn>(body)).transpose();
        let check_in = check_in
            .map_err(|error| Error::Invalid(format!("the check-in is unreadable: {error}")))?;
        let check_in =
            check_in.filter(|given| given.gaps.len().max(given.commands.len()) <= MAX_LISTED);
        let check_in = check_in
            .ok_or_else(|| Error::TooLarge("the check-in is larger than any gateway's".into()))?;
        self.record_check_in(caller, &check_in).await?;
        if let Some(sensors) = &check_in.sensors {
            self.note_gateway_sensors(caller, sensors).await?;
        }

        let until = began + LONGEST_HOLD.min(Duration::from_millis(check_in.wait_ms.into()));
        let mut orders = self.orders_for(caller).await?;
        while orders == Orders::default() {
            tokio::select! {
                _ = news.changed() => orders = self.orders_for(caller).await?,
                _ = async { phase.wait_for(|phase| *phase == Phase::Stopping).await.is_ok() } => break,
                () = sleep_until(until) => break,
            }
        }
        Ok(Orders {
            time: time::now(),
            held_ms: began.elapsed().as_millis() as i64,
            nodes: self.ingest_nodes(),
            ..orders
        })
    }

    async fn record_check_in(&self, caller: &Caller, check_in: &CheckIn) -> Result<()> {
        let (name, now) = (&*caller.name, time::now());
        let mut events = Vec::from_iter(check_in.gaps.iter().map(|gap| EventRow {
            kind: name_of(gap.cause),
            id: gap.id.into(),
            first_ms: gap.first,
            last_ms: gap.last,
            readings: gap.readings.min(1 << 40) as i64,
        }));
        if let Some(row) = self.catalog.gateways(Some(name)).await?.pop()
            && let Some((heard, before)) = row.heard_ms.zip(heartbeat_of(&row)?)
        {
            let outages = outage((heard, &before), (now, &check_in.heartbeat), self.started);
            events.extend(outages.into_iter().map(|(kind, first_ms, last_ms)| EventRow {
                kind: name_of(kind),
                id: now,
                first_ms,
                last_ms,
                readings: 0,
            }));
        }
        let mut open = self.catalog.gateway_orders(name, Some(["waiting", "running"])).await?;
        // A machine that has never had a configuration has replaced the one that had.
        let given = if check_in.heartbeat.tried.is_none() { "applied" } else { "on_trial" };
        open.extend(self.catalog.gateway_orders(name, Some(["on_trial", given])).await?);
        let heartbeat = serde_json::to_string(&check_in.heartbeat).ok();
        let row =
            GatewayRow { name: name.into(), heard_ms: Some(now), heartbeat, readings_lost: 0 };
        Ok(self.catalog.record_check_in(&row, &events, &answers(check_in, &open)).await?)
    }

    async fn orders_for(&self, caller: &Caller) -> Result<Orders> {
        if !self.is_still_valid(caller) {
            return Err(Error::Unauthenticated("the gateway's token has been revoked"));
        }
        let mut orders = Orders::default();
        // A configuration holds passwords, and the name may have passed to another kind of caller.
        let is_trusted = caller.role == Role::Gateway || caller.require(Permission::Equip).is_ok();
        if is_trusted && caller.may(Permission::CreateStations) {
            for OrderRow { kind, id, body, .. } in self
                .catalog
                .gateway_orders(&caller.name, Some(["waiting"; 2]))
                .await?
                .into_iter()
                .rev()
            {
                match &*kind {
                    COMMAND => orders.commands.push(Command {
                        id,
                        action: serde_json::from_str(&body).map_err(damaged)?,
                    }),
                    _ => orders.configuration = Some(Published { id, text: body }),
                }
            }
        }
        Ok(orders)
    }
}
