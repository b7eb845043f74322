//! What administrators tell a gateway. It fetches that when it checks in.

use gateway::config::{MAX_PUBLISHED_BYTES, check_published};
use model::{
    check_in::{Action, CommandState, Trial},
    time,
};
use serde::Serialize;
use storage::catalog::OrderRow;
use utoipa::ToSchema;

use super::{damaged, name_of, named};
use crate::{App, Caller, Error, Permission, Result, compute};

pub(super) const CONFIGURATION: &str = "configuration";
pub(super) const COMMAND: &str = "command";
const MAX_OPEN_COMMANDS: usize = 10;
const MAX_COMMAND_BYTES: usize = 2000;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct ConfigurationRecord {
    /// When it was published, in Unix milliseconds.
    pub id: i64,
    pub author: String,
    pub text: String,
    /// `waiting`, `on_trial`, `applied`, `rejected` or `rolled_back`.
    #[schema(value_type = String)]
    pub state: Trial,
    /// Why it is not in use.
    pub detail: String,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct CommandRecord {
    /// When it was given, in Unix milliseconds.
    pub id: i64,
    pub author: String,
    #[schema(value_type = Object)]
    pub command: Action,
    /// `waiting`, `running`, `done` or `failed`.
    #[schema(value_type = String)]
    pub state: CommandState,
    /// So far.
    pub output: String,
}

impl App {
    async fn orders(&self, caller: &Caller, gateway: &str, kind: &str) -> Result<Vec<OrderRow>> {
        caller.require(Permission::Equip)?;
        self.gateway_row(gateway).await?;
        let mut orders = self.catalog.gateway_orders(gateway, None).await?;
        orders.retain(|order| order.kind == kind);
        Ok(orders)
    }

    /// Newest first. They may hold passwords, so only those who look after equipment see them.
    pub async fn configurations(
        &self,
        caller: &Caller,
        gateway: &str,
    ) -> Result<Vec<ConfigurationRecord>> {
        let record = |OrderRow { id, author, body, state, answer, .. }| {
            Ok(ConfigurationRecord {
                id,
                author,
                text: body,
                state: named(&state)?,
                detail: answer,
            })
        };
        self.orders(caller, gateway, CONFIGURATION).await?.into_iter().map(record).collect()
    }

    /// Newest first.
    pub async fn commands(&self, caller: &Caller, gateway: &str) -> Result<Vec<CommandRecord>> {
        let record = |OrderRow { id, author, body, state, answer, .. }| {
            let command = serde_json::from_str(&body).map_err(damaged)?;
            Ok(CommandRecord { id, author, command, state: named(&state)?, output: answer })
        };
        self.orders(caller, gateway, COMMAND).await?.into_iter().map(record).collect()
    }

    /// Returns the configuration's id.
    pub async fn publish(&self, caller: &Caller, gateway: &str, text: String) -> Result<i64> {
        caller.require(Permission::Equip)?;
        self.gateway_row(gateway).await?;
        if text.len() > MAX_PUBLISHED_BYTES {
            return Err(Error::TooLarge(format!(
                "a configuration may have {MAX_PUBLISHED_BYTES} bytes"
            )));
        }
        let checked = compute(move || check_published(&text).map(|()| text)).await?;
        let text = checked.map_err(|error| Error::Invalid(error.to_string()))?;
        let uplink = |text: &str| text.parse::<toml::Table>().ok()?.remove("uplink");
        let published = self.configurations(caller, gateway).await?;
        let standing =
            published.iter().find(|own| !matches!(own.state, Trial::Rejected | Trial::RolledBack));
        if uplink(&text) != standing.and_then(|own| uplink(&own.text))
            && !caller.may(Permission::Administer)
        {
            return Err(Error::Forbidden(
                "only an administrator may change [uplink], which says where readings go".into(),
            ));
        }
        self.give_order(caller, gateway, (CONFIGURATION, text), "published a configuration", "")
            .await
    }

    /// Returns the command's id.
    pub async fn send_command(
        &self,
        caller: &Caller,
        gateway: &str,
        action: Action,
    ) -> Result<i64> {
        let commands = self.commands(caller, gateway).await?;
        if commands.iter().filter(|command| !command.state.has_ended()).count() >= MAX_OPEN_COMMANDS
        {
            return Err(Error::Busy(format!(
                "{MAX_OPEN_COMMANDS} commands are waiting for this gateway"
            )));
        }
        let body = serde_json::to_string(&action).expect("it serializes");
        if body.len() > MAX_COMMAND_BYTES {
            return Err(Error::TooLarge(format!("a command may have {MAX_COMMAND_BYTES} bytes")));
        }
        if let Action::Probe { port, options } = &action {
            gateway::Probe::parse(port, options).map_err(Error::Invalid)?;
        }
        self.give_order(caller, gateway, (COMMAND, body.clone()), "sent a command", &body).await
    }

    async fn give_order(
        &self,
        caller: &Caller,
        gateway: &str,
        (kind, body): (&str, String),
        action: &str,
        detail: &str,
    ) -> Result<i64> {
        let (kind, author, state) = (kind.into(), caller.name.to_string(), name_of(Trial::Waiting));
        let order = OrderRow { kind, id: time::now(), author, body, state, answer: String::new() };
        let entry = caller.did(action, format!("to {gateway} {detail}").trim_end());
        let id = self.catalog.add_gateway_order(gateway, &order, &entry).await?;
        self.gateway_news.send_replace(());
        Ok(id)
    }
}
