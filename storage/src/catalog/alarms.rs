//! Alarms. Owners write what the readings say, and people and the master the rest, so every change
//! reads the row afresh under the catalog's lock.

use std::{collections::HashMap, ops::Range};

use alarms::Alarm;
use model::{Millis, Slots, StationId, slot_of};
use sqlx::AssertSqlSafe;
use tokio::sync::watch;

use super::{AuditEntry, Catalog, deliveries};
use crate::{Damage, Result, database::values};

const LAST_CHANGE: &str = "SELECT coalesce(max(changed), 0) FROM alarms";

/// What to store together.
#[derive(Debug, Default)]
pub struct AlarmChanges {
    pub alarms: Vec<Alarm>,
    /// Each a channel, and a message for it.
    pub messages: Vec<(String, String)>,
    pub entry: Option<AuditEntry>,
}

#[derive(Debug, Clone)]
pub struct AlarmFilter {
    /// All, if there are none.
    pub stations: Vec<StationId>,
    pub rule: Option<String>,
    /// They overlap it.
    pub period: Range<Millis>,
    /// The onset and the id of the last one seen.
    pub before: (Millis, i64),
    /// Only the first that was found of each incident.
    pub one_an_incident: bool,
}

fn parse(body: &str) -> Result<Alarm> {
    Ok(serde_json::from_str(body).map_err(|cause| Damage::new("an alarm", cause))?)
}

fn parse_all(rows: Vec<(String,)>) -> Result<Vec<Alarm>> {
    rows.iter().map(|row| parse(&row.0)).collect()
}

fn json(list: impl serde::Serialize) -> String {
    serde_json::to_string(&list).expect("it serializes")
}

impl Catalog {
    /// Tells of changes that this process makes.
    pub fn alarm_news(&self) -> watch::Receiver<()> {
        self.alarm_news.subscribe()
    }

    /// Selects the alarms whose `column` is in the JSON list of numbers `$1`.
    fn select_among(&self, column: &str) -> AssertSqlSafe<String> {
        let test = self.database.dialect(
            "IN (SELECT value FROM json_each($1))",
            "= ANY (ARRAY(SELECT json_array_elements_text($1::json)::bigint))",
        );
        AssertSqlSafe(format!(
            "SELECT body FROM alarms WHERE {column} {test} ORDER BY onset_ms, id"
        ))
    }

    pub async fn alarm(&self, id: i64) -> Result<Option<Alarm>> {
        Ok(parse_all(self.database.read(self.select_among("id"), values![&json([id])]).await?)?
            .pop())
    }

    /// By onset.
    pub async fn alarms_of_incidents(&self, ids: &[i64]) -> Result<Vec<Alarm>> {
        parse_all(self.database.read(self.select_among("incident"), values![&json(ids)]).await?)
    }

    /// For each `(station, quantity, start, end)`, the alarms on that series that touch that time.
    pub async fn alarms_near(
        &self,
        wanted: &[(&str, &str, Millis, Millis)],
    ) -> Result<Vec<Vec<Alarm>>> {
        let select = self.database.dialect(
            "SELECT w.key, a.body FROM json_each($1) AS w CROSS JOIN alarms AS a INDEXED BY alarms_by_series
             WHERE a.station = w.value ->> 0 AND a.quantity = w.value ->> 1
               AND a.end_ms >= w.value ->> 2 AND a.onset_ms < w.value ->> 3",
            "SELECT w.turn - 1, a.body
             FROM jsonb_array_elements($1::jsonb) WITH ORDINALITY AS w (value, turn), LATERAL (
                 SELECT body FROM alarms WHERE station = w.value ->> 0 AND quantity = w.value ->> 1
                   AND end_ms >= (w.value ->> 2)::bigint AND onset_ms < (w.value ->> 3)::bigint
                 OFFSET 0) AS a",
        );
        let mut found = vec![Vec::new(); wanted.len()];
        for (at, body) in
            self.database.read::<(i64, String)>(select, values![&json(wanted)]).await?
        {
            found[at as usize].push(parse(&body)?);
        }
        Ok(found)
    }

    /// For each series of the slots that has had an alarm, the end of its last.
    pub async fn last_alarm_ends(&self, slots: Slots) -> Result<Vec<(String, String, Millis)>> {
        let select = "SELECT station, quantity, max(end_ms) FROM alarms
                      WHERE quantity <> '' AND ($1 >> CAST(slot AS INTEGER)) & 1 = 1 GROUP BY station, quantity";
        self.database.read(select, values![slots]).await
    }

    /// For each station, what [`Self::note_reviewed_overlays`] was last given.
    pub async fn reviewed_overlays(&self) -> Result<Vec<(String, String)>> {
        self.database.read("SELECT station, body FROM reviewed_overlays", &[]).await
    }

    pub async fn note_reviewed_overlays(&self, stations: &[(String, String)]) -> Result<()> {
        let note = self.database.dialect(
            "INSERT INTO reviewed_overlays SELECT value ->> 0, value ->> 1 FROM json_each($1) WHERE true
             ON CONFLICT (station) DO UPDATE SET body = excluded.body",
            "INSERT INTO reviewed_overlays SELECT value ->> 0, value ->> 1 FROM jsonb_array_elements($1::jsonb)
             ON CONFLICT (station) DO UPDATE SET body = excluded.body",
        );
        self.database.write(note, values![&json(stations)]).await.map(drop)
    }

    /// Those with an onset in the period, newest first.
    pub async fn alarms_begun(&self, period: Range<Millis>, limit: u32) -> Result<Vec<Alarm>> {
        let select = "SELECT body FROM alarms WHERE onset_ms >= $1 AND onset_ms < $2 ORDER BY onset_ms DESC LIMIT $3";
        parse_all(self.database.read(select, values![period.start, period.end, limit]).await?)
    }

    /// The newest onset first.
    pub async fn alarms(&self, filter: &AlarmFilter, limit: u32) -> Result<Vec<Alarm>> {
        let list = self.database.dialect("json_each($1)", "json_array_elements_text($1::json)");
        let fits = |row: &str| {
            format!(
                "($1 = '[]' OR {row}.station IN (SELECT value FROM {list})) AND {row}.rule = coalesce($2, {row}.rule)
                 AND {row}.end_ms > $3 AND {row}.onset_ms < $4"
            )
        };
        let test = match filter.one_an_incident {
            true => format!(
                "id = incident AND EXISTS (SELECT 1 FROM alarms AS m WHERE m.incident = a.id AND {})",
                fits("m")
            ),
            false => fits("a"),
        };
        let select = format!(
            "SELECT body FROM alarms AS a WHERE (onset_ms, id) < ($5, $6) AND {test} ORDER BY onset_ms DESC, id DESC LIMIT $7"
        );
        let (AlarmFilter { rule, period, before, .. }, stations) = (filter, json(&filter.stations));
        let values = values![
            &stations,
            rule.as_deref(),
            period.start,
            period.end,
            before.0,
            before.1,
            limit
        ];
        parse_all(self.database.read(AssertSqlSafe(select), values).await?)
    }

    /// With the number of the last change, which they are at least as new as.
    pub async fn open_alarms(&self) -> Result<(Vec<Alarm>, i64)> {
        let last = self.last_alarm_change().await?;
        let open = self.database.read("SELECT body FROM alarms WHERE is_open = 1", &[]).await?;
        Ok((parse_all(open)?, last))
    }

    pub async fn last_alarm_change(&self) -> Result<i64> {
        Ok(self.database.find(LAST_CHANGE, &[]).await?.map_or(0, |(last,)| last))
    }

    /// Each with the number of its last change, in their order.
    pub async fn alarms_changed(&self, after: i64, limit: u32) -> Result<Vec<(i64, Alarm)>> {
        let select =
            "SELECT changed, body FROM alarms WHERE changed > $1 ORDER BY changed LIMIT $2";
        let rows: Vec<(i64, String)> = self.database.read(select, values![after, limit]).await?;
        rows.into_iter().map(|(changed, body)| Ok((changed, parse(&body)?))).collect()
    }

    /// `change` is given those of the alarms `ids` that exist, as they are now.
    pub async fn change_alarms(
        &self,
        ids: &[i64],
        change: impl FnOnce(HashMap<i64, Alarm>) -> AlarmChanges,
    ) -> Result<()> {
        let mut transaction = self.begin(None).await?;
        let current =
            parse_all(transaction.read(self.select_among("id"), values![&json(ids)]).await?)?;
        let AlarmChanges { mut alarms, messages, entry } =
            change(current.into_iter().map(|own| (own.id, own)).collect());
        if alarms.is_empty() && messages.is_empty() {
            return Ok(());
        }
        alarms.sort_by_key(|own| own.id);
        alarms.dedup_by_key(|own| own.id);
        let last = transaction.number(LAST_CHANGE, &[]).await?;
        let bodies = Vec::from_iter(alarms.iter().map(json));
        let rows = alarms.iter().zip(&bodies).zip(last + 1..).map(|((alarm, body), changed)| {
            let station = alarm.station.as_ref().map_or("", StationId::as_str);
            let quantity = alarm
                .quantity
                .as_ref()
                .filter(|_| alarm.kind != alarms::Kind::Silence)
                .map_or("", |own| own.name());
            let Range { start, end } = alarm.episode.period();
            let end = end.min(alarm.withdrawn.map_or(Millis::MAX, |time| time.max(start + 1)));
            let is_open = i64::from(alarm.is_open());
            *values![
                alarm.id,
                body,
                &alarm.rule,
                station,
                slot_of(station),
                quantity,
                start,
                end,
                alarm.incident,
                is_open,
                changed
            ]
        });
        let replace = "ON CONFLICT (id) DO UPDATE SET body = excluded.body, onset_ms = excluded.onset_ms,
                       end_ms = excluded.end_ms, incident = excluded.incident, is_open = excluded.is_open,
                       changed = excluded.changed";
        let table = "alarms (id, body, rule, station, slot, quantity, onset_ms, end_ms, incident, is_open, changed)";
        transaction.insert(table, &Vec::from_iter(rows), replace).await?;
        for (channel, message) in &messages {
            deliveries::add(&mut transaction, channel, message, model::time::now()).await?;
        }
        if let Some(entry) = entry {
            entry.add_to(&mut transaction).await?;
        }
        transaction.commit().await?;
        self.alarm_news.send_replace(());
        Ok(())
    }

    /// Notes that the server is listening for stations. Returns when it last was.
    pub async fn note_listening(&self, now: Millis) -> Result<Option<Millis>> {
        let last = self.database.find("SELECT last_ms FROM listening", &[]).await?;
        let note =
            "INSERT INTO listening VALUES (0, $1) ON CONFLICT (id) DO UPDATE SET last_ms = $1";
        self.database.write(note, values![now]).await.map(|_| last.map(|(last,)| last))
    }
}
