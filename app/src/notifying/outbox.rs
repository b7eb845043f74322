//! The master sends what is due, each channel by itself. A crash just after sending can repeat a
//! message, under the same id.

use std::{collections::HashMap, time::Duration};

use alarms::{Event, Severity};
use model::{
    Millis,
    time::{self, DAY, MINUTE, SECOND},
};
use serde::Serialize;
use storage::catalog::Delivery;
use tokio::{task::JoinHandle, time::timeout};
use utoipa::ToSchema;

use super::{
    Failure, Letter, Message,
    channels::{Way, no_channel},
    email, mqtt, push, webhook,
};
use crate::{App, Caller, Error, LIST_PAGE, Permission, Phase, Result, Role};

const LOOK_EVERY: Duration = Duration::from_secs(1);
const ATTEMPT: Duration = Duration::from_secs(15);
/// Outlasts an attempt.
const TAKEN_FOR: Millis = 20 * SECOND;
const FIRST_RETRY: Millis = 2 * SECOND;
const LONGEST_RETRY: Millis = 5 * MINUTE;
const GIVE_UP_AFTER: Millis = DAY;
const CAUSE_BYTES: usize = 300;

#[derive(Debug, Serialize, ToSchema)]
pub struct DeliveryRecord {
    pub id: i64,
    pub channel: String,
    pub created: i64,
    pub title: String,
    /// `pending`, `delivered`, `failed`, or `dropped` when a channel has 1,000 newer ones waiting.
    pub state: String,
    pub attempts: i64,
    /// Of the next attempt while it is pending, and else of the last.
    pub time: i64,
    /// Why the last attempt failed.
    pub cause: Option<String>,
}

fn letter(delivery: &Delivery) -> Result<Letter, Failure> {
    let letter = serde_json::from_str(&delivery.message)
        .map_err(|_| Failure::lasting("the message is damaged"))?;
    Ok(Letter { id: format!("airshed-{}-{}", delivery.created_ms, delivery.id), ..letter })
}

impl From<Delivery> for DeliveryRecord {
    fn from(delivery: Delivery) -> Self {
        let title = letter(&delivery).map(|own| own.title).unwrap_or_default();
        let Delivery { id, channel, created_ms, state, attempts, due_ms, cause, .. } = delivery;
        Self {
            id,
            channel,
            created: created_ms,
            title,
            state,
            attempts,
            time: due_ms,
            cause: Some(cause).filter(|own| !own.is_empty()),
        }
    }
}

impl App {
    async fn send_letter(&self, delivery: &Delivery, is_test: bool) -> Result<(), Failure> {
        let (register, settings) = (self.register(), &self.file_settings.notifications);
        let (records, name, letter) = (&register.records, &delivery.channel, letter(delivery)?);
        if let Some((phone, key)) = records.phones.get(name).zip(records.push_key.as_ref()) {
            if push::send(&phone.subscription, key, &letter, settings).await? {
                return Ok(());
            }
            let caller = Caller::internal("its push service", Role::Viewer);
            self.forget_phones(&caller, |id, _| id == name).await.map_err(Failure::passing)?;
            return Err(Failure::lasting("the browser has given up its subscription"));
        }
        let channel = records.channels.get(name).filter(|own| own.enabled || is_test);
        let channel =
            channel.ok_or_else(|| Failure::lasting("the channel has been removed or disabled"))?;
        let ((way, url), allowed) =
            (channel.destination().map_err(Failure::lasting)?, &settings.allow);
        match way {
            Way::Webhook => webhook::send(channel, url, &letter, allowed).await,
            Way::Email => {
                email::send(channel, &url, &letter, self.enclosure(&letter).await?, allowed).await
            }
            Way::Mqtt => mqtt::send(channel, &url, &letter, allowed).await,
        }
    }

    /// The workbook of the report that it announces.
    async fn enclosure(&self, letter: &Letter) -> Result<Option<(String, Vec<u8>)>, Failure> {
        let Some(id) = letter.rest.get("report").and_then(|own| own.as_i64()) else {
            return Ok(None);
        };
        let language =
            letter.rest.get("language").and_then(|own| words::Language::first_of(own.as_str()?));
        let caller = Caller::internal("the outbox", Role::Viewer);
        self.report_workbook(&caller, id, Some(1), language.unwrap_or_default())
            .await
            .map(Some)
            .map_err(Failure::passing)
    }

    /// Returns whether the message has left the outbox. A test has one attempt.
    async fn attempt(&self, delivery: &Delivery, is_test: bool) -> Result<bool> {
        let sent = timeout(ATTEMPT, self.send_letter(delivery, is_test)).await;
        let sent =
            sent.unwrap_or_else(|_| Err(Failure::passing(format!("no answer within {ATTEMPT:?}"))));
        let (failure, now) = (sent.err(), time::now());
        let (state, due) = match &failure {
            None => ("delivered", now),
            Some(own) if own.is_final || is_test || now - delivery.created_ms > GIVE_UP_AFTER => {
                ("failed", now)
            }
            Some(_) => {
                ("pending", now + (FIRST_RETRY << delivery.attempts.min(16)).min(LONGEST_RETRY))
            }
        };
        let cause = failure.map(|own| own.cause.replace(char::is_control, " ")).unwrap_or_default();
        let cause = &cause[..cause.floor_char_boundary(CAUSE_BYTES)];
        if state == "failed" || state == "pending" && delivery.attempts == 0 {
            tracing::warn!("a message to {} did not go: {cause}", model::quoted(&delivery.channel));
        }
        self.catalog.note_attempt(delivery.id, state, due, cause).await?;
        Ok(state != "pending")
    }

    async fn empty_channel(self, name: String) -> Result<()> {
        while self.is_master()
            && *self.phase.borrow() != Phase::Stopping
            && let Some(delivery) =
                self.catalog.take_delivery(&name, time::now(), time::now() + TAKEN_FOR).await?
        {
            let mut is_next = true;
            while is_next && let Some(older) = self.catalog.held_up_before(&delivery).await? {
                is_next = self.attempt(&older, false).await?;
            }
            // One bad message must not hold up an alarm, but "Cleared" must not overtake its own.
            if is_next || !letter(&delivery).is_ok_and(|own| own.rest["event"] == "cleared") {
                self.attempt(&delivery, false).await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn keep_sending(self) {
        let (mut busy, mut news) =
            (HashMap::<String, JoinHandle<_>>::new(), self.catalog.alarm_news());
        while *self.phase.borrow() != Phase::Stopping {
            busy.retain(|_, task| !task.is_finished());
            let due = if self.is_master() {
                self.catalog.channels_due(time::now()).await.unwrap_or_default()
            } else {
                Vec::new()
            };
            for name in due {
                busy.entry(name.clone())
                    .or_insert_with(|| tokio::spawn(self.clone().empty_channel(name)));
            }
            tokio::time::sleep(LOOK_EVERY / 20).await;
            let _ = timeout(LOOK_EVERY, news.changed()).await;
        }
    }

    /// Newest first.
    pub async fn deliveries(
        &self,
        caller: &Caller,
        before: Option<i64>,
    ) -> Result<Vec<DeliveryRecord>> {
        caller.require(Permission::Administer)?;
        Ok(self
            .catalog
            .deliveries(before.unwrap_or(i64::MAX), LIST_PAGE)
            .await?
            .into_iter()
            .map(Into::into)
            .collect())
    }

    /// Sends a message at once, and only once, and says how that went.
    pub async fn test_channel(&self, caller: &Caller, name: &str) -> Result<DeliveryRecord> {
        caller.require(Permission::Administer)?;
        self.register().records.channels.get(name).ok_or_else(|| no_channel(name))?;
        self.send_test(caller, name).await
    }

    pub(super) async fn send_test(&self, caller: &Caller, name: &str) -> Result<DeliveryRecord> {
        let (site, text) = (
            &self.settings().site.name,
            format!("{} is testing the channel {name}. There is no alarm.", caller.name),
        );
        let message = serde_json::json!(Message::new(
            Event::Test,
            Severity::Low,
            site,
            &format!("Test from {site}"),
            text
        ));
        let entry = caller.did("tested a channel", name);
        let id = self
            .catalog
            .add_delivery(name, &message.to_string(), time::now() + TAKEN_FOR, &entry)
            .await?;
        let find = async || {
            self.catalog
                .deliveries(id + 1, 1)
                .await?
                .pop()
                .ok_or_else(|| Error::Internal("the message has gone".into()))
        };
        self.attempt(&find().await?, true).await?;
        find().await.map(Into::into)
    }
}
