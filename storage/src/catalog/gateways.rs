//! Gateways, what has happened to them, and what they have been told.

use model::Millis;

use super::{AuditEntry, Catalog, Credential};
use crate::Result;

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
        let rows = sqlx::query_as(
            "SELECT name, heard_ms, heartbeat, (
                 SELECT CAST(coalesce(sum(readings), 0) AS BIGINT) FROM gateway_events
                 WHERE gateway = name) AS readings_lost
             FROM gateways WHERE name = coalesce($1, name) ORDER BY name",
        );
        Ok(rows.bind(name).fetch_all(&self.database.readers).await?)
    }

    /// Adds the gateway if it is new. The code takes the place of any earlier one.
    pub async fn invite_gateway(&self, code: &Credential, entry: &AuditEntry) -> Result<()> {
        let mut transaction = self.audited(entry).await?;
        let add = sqlx::query("INSERT INTO gateways (name) VALUES ($1) ON CONFLICT DO NOTHING");
        add.bind(&code.name).execute(&mut *transaction).await?;
        Self::replace_credential(&mut transaction, code).await?;
        Ok(transaction.commit().await?)
    }

    /// Uses the code up, and gives the token the place of any earlier one. False if the code is gone.
    pub async fn enrol_gateway(
        &self,
        code: &[u8],
        token: &Credential,
        entry: &AuditEntry,
    ) -> Result<bool> {
        let mut transaction = self.audited(entry).await?;
        let spend = sqlx::query("DELETE FROM credentials WHERE hash = $1").bind(code);
        let was_there = spend.execute(&mut *transaction).await?.rows_affected() > 0;
        if was_there {
            Self::replace_credential(&mut transaction, token).await?;
            transaction.commit().await?;
        }
        Ok(was_there)
    }

    /// Newest first.
    pub async fn gateway_events(&self, gateway: &str, limit: u32) -> Result<Vec<EventRow>> {
        let rows = "SELECT * FROM gateway_events WHERE gateway = $1 ORDER BY last_ms DESC LIMIT $2";
        let rows = sqlx::query_as(rows).bind(gateway).bind(i64::from(limit));
        Ok(rows.fetch_all(&self.database.readers).await?)
    }

    /// Newest first. With `states`, only those in one of the two.
    pub async fn gateway_orders(
        &self,
        gateway: &str,
        states: Option<[&str; 2]>,
    ) -> Result<Vec<OrderRow>> {
        let rows = sqlx::query_as(
            "SELECT * FROM gateway_orders
             WHERE gateway = $1 AND state IN (coalesce($2, state), $3) ORDER BY id DESC",
        );
        let rows =
            rows.bind(gateway).bind(states.map(|both| both[0])).bind(states.map(|both| both[1]));
        Ok(rows.fetch_all(&self.database.readers).await?)
    }

    /// Returns its id: the one in `order`, or the next that is free.
    pub async fn add_gateway_order(
        &self,
        gateway: &str,
        order: &OrderRow,
        entry: &AuditEntry,
    ) -> Result<i64> {
        let mut transaction = self.audited(entry).await?;
        let last = sqlx::query_scalar("SELECT max(id) FROM gateway_orders WHERE gateway = $1");
        let last: Option<i64> = last.bind(gateway).fetch_one(&mut *transaction).await?;
        let id = order.id.max(last.unwrap_or(0) + 1);
        sqlx::query("INSERT INTO gateway_orders VALUES ($1, $2, $3, $4, $5, $6, $7)")
            .bind(gateway)
            .bind(&order.kind)
            .bind(id)
            .bind(&order.author)
            .bind(&order.body)
            .bind(&order.state)
            .bind(&order.answer)
            .execute(&mut *transaction)
            .await?;
        sqlx::query(
            "DELETE FROM gateway_orders WHERE gateway = $1 AND kind = $2 AND id <= (
                 SELECT id FROM gateway_orders WHERE gateway = $1 AND kind = $2
                 ORDER BY id DESC LIMIT 1 OFFSET $3)",
        )
        .bind(gateway)
        .bind(&order.kind)
        .bind(ORDERS_KEPT)
        .execute(&mut *transaction)
        .await?;
        transaction.commit().await?;
        Ok(id)
    }

    /// `answers` give an order's id, state and answer.
    pub async fn record_check_in(
        &self,
        gateway: &GatewayRow,
        events: &[EventRow],
        answers: &[(i64, String, String)],
    ) -> Result<()> {
        let (mut transaction, name) = (self.begin().await?, &gateway.name);
        sqlx::query(
            "INSERT INTO gateways (name, heard_ms, heartbeat) VALUES ($1, $2, $3)
             ON CONFLICT (name) DO UPDATE SET heard_ms = $2, heartbeat = $3",
        )
        .bind(name)
        .bind(gateway.heard_ms)
        .bind(&gateway.heartbeat)
        .execute(&mut *transaction)
        .await?;
        for EventRow { kind, id, first_ms, last_ms, readings } in events {
            sqlx::query(
                "INSERT INTO gateway_events VALUES ($1, $2, $3, $4, $5, $6)
                 ON CONFLICT (gateway, kind, id) DO UPDATE SET first_ms = $4, last_ms = $5, readings = $6",
            )
            .bind(name).bind(kind).bind(id).bind(first_ms).bind(last_ms).bind(readings)
            .execute(&mut *transaction)
            .await?;
            sqlx::query(
                "DELETE FROM gateway_events WHERE gateway = $1 AND kind = $2 AND id NOT IN (
                     SELECT id FROM gateway_events WHERE gateway = $1 AND kind = $2
                     ORDER BY last_ms DESC LIMIT $3)",
            )
            .bind(name)
            .bind(kind)
            .bind(EVENTS_KEPT)
            .execute(&mut *transaction)
            .await?;
        }
        for (id, state, answer) in answers {
            sqlx::query(
                "UPDATE gateway_orders SET state = $3, answer = $4 WHERE gateway = $1 AND id = $2",
            )
            .bind(name)
            .bind(id)
            .bind(state)
            .bind(answer)
            .execute(&mut *transaction)
            .await?;
        }
        Ok(transaction.commit().await?)
    }
}
