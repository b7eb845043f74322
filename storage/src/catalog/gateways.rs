//! Gateways, what has happened to them, and what they have been told.

use model::Millis;

use super::{AuditEntry, Catalog, Credential, Subject};
use crate::{Result, database::values};

/// Of each kind, for each gateway.
const EVENTS_KEPT: i64 = 500;
const ORDERS_KEPT: i64 = 50;

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct GatewayRow {
    pub name: String,
    pub heard_ms: Option<Millis>,
    pub heartbeat: Option<String>,
    /// By all its gaps.
    pub readings_lost: i64,
}

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct EventRow {
    pub kind: String,
    pub id: i64,
    pub first_ms: Millis,
    pub last_ms: Millis,
    pub readings: i64,
}

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct OrderRow {
    pub kind: String,
    pub id: i64,
    pub author: String,
    pub body: String,
    pub state: String,
    pub answer: String,
}

impl Catalog {
    /// All, or the one with this name.
    pub async fn gateways(&self, name: Option<&str>) -> Result<Vec<GatewayRow>> {
        let rows = "SELECT name, heard_ms, heartbeat, (
                        SELECT CAST(coalesce(sum(readings), 0) AS BIGINT) FROM gateway_events
                        WHERE gateway = name) AS readings_lost
                    FROM gateways WHERE name = coalesce($1, name) ORDER BY name";
        self.database.read(rows, values![name]).await
    }

    /// Adds the gateway if it is new. The code takes the place of any earlier one.
    pub async fn invite_gateway(&self, code: &Credential, entry: &AuditEntry) -> Result<()> {
        let mut transaction = self.audited(entry, Some(Subject::Access)).await?;
        transaction
            .insert("gateways (name)", &[*values![&code.name]], "ON CONFLICT DO NOTHING")
            .await?;
        code.replace(&mut transaction).await?;
        transaction.commit().await
    }

    /// Uses the code up, and gives the token the place of any earlier one. False if the code is gone.
    pub async fn enrol_gateway(
        &self,
        code: &[u8],
        token: &Credential,
        entry: &AuditEntry,
    ) -> Result<bool> {
        let mut transaction = self.audited(entry, Some(Subject::Access)).await?;
        let was_there =
            transaction.write("DELETE FROM credentials WHERE hash = $1", values![code]).await? > 0;
        if was_there {
            token.replace(&mut transaction).await?;
            transaction.commit().await?;
        }
        Ok(was_there)
    }

    /// Newest first.
    pub async fn gateway_events(&self, gateway: &str, limit: u32) -> Result<Vec<EventRow>> {
        let rows = "SELECT * FROM gateway_events WHERE gateway = $1 ORDER BY last_ms DESC LIMIT $2";
        self.database.read(rows, values![gateway, limit]).await
    }

    /// Newest first. With `states`, only those in one of the two.
    pub async fn gateway_orders(
        &self,
        gateway: &str,
        states: Option<[&str; 2]>,
    ) -> Result<Vec<OrderRow>> {
        let rows = "SELECT * FROM gateway_orders
                    WHERE gateway = $1 AND state IN (coalesce($2, state), $3) ORDER BY id DESC";
        self.database
            .read(rows, values![gateway, states.map(|both| both[0]), states.map(|both| both[1])])
            .await
    }

    /// Returns its id: the one in `order`, or the next that is free.
    pub async fn add_gateway_order(
        &self,
        gateway: &str,
        order: &OrderRow,
        entry: &AuditEntry,
    ) -> Result<i64> {
        let OrderRow { kind, id, author, body, state, answer } = order;
        let mut transaction = self.audited(entry, Some(Subject::GatewayOrders)).await?;
        let last = "SELECT coalesce(max(id), 0) FROM gateway_orders WHERE gateway = $1";
        let id = (transaction.number(last, values![gateway]).await? + 1).max(*id);
        transaction
            .insert(
                "gateway_orders",
                &[*values![gateway, kind, id, author, body, state, answer]],
                "",
            )
            .await?;
        let trim = "DELETE FROM gateway_orders WHERE gateway = $1 AND kind = $2 AND id <= (
                        SELECT id FROM gateway_orders WHERE gateway = $1 AND kind = $2
                        ORDER BY id DESC LIMIT 1 OFFSET $3)";
        transaction.write(trim, values![gateway, kind, ORDERS_KEPT]).await?;
        transaction.commit().await.map(|()| id)
    }

    /// `answers` give an order's id, state and answer.
    pub async fn record_check_in(
        &self,
        gateway: &GatewayRow,
        events: &[EventRow],
        answers: &[(i64, String, String)],
    ) -> Result<()> {
        let (mut transaction, name) = (self.begin(None).await?, &gateway.name);
        let row = *values![name, gateway.heard_ms, gateway.heartbeat.as_deref()];
        let or_update = "ON CONFLICT (name) DO UPDATE SET heard_ms = $2, heartbeat = $3";
        transaction.insert("gateways (name, heard_ms, heartbeat)", &[row], or_update).await?;
        for EventRow { kind, id, first_ms, last_ms, readings } in events {
            let or_update = "ON CONFLICT (gateway, kind, id)
                             DO UPDATE SET first_ms = $4, last_ms = $5, readings = $6";
            transaction
                .insert(
                    "gateway_events",
                    &[*values![name, kind, *id, *first_ms, *last_ms, *readings]],
                    or_update,
                )
                .await?;
            let trim = "DELETE FROM gateway_events WHERE gateway = $1 AND kind = $2 AND id NOT IN (
                            SELECT id FROM gateway_events WHERE gateway = $1 AND kind = $2
                            ORDER BY last_ms DESC LIMIT $3)";
            transaction.write(trim, values![name, kind, EVENTS_KEPT]).await?;
        }
        for (id, state, answer) in answers {
            let note =
                "UPDATE gateway_orders SET state = $3, answer = $4 WHERE gateway = $1 AND id = $2";
            transaction.write(note, values![name, *id, state, answer]).await?;
        }
        transaction.commit().await
    }
}
