//! Turns what is due into messages. They enter the outbox together with the marks on their alarms,
//! so nothing is told twice or not at all.

use std::{
    collections::{BTreeMap, HashMap},
    fmt::Write,
    time::Duration,
};

use alarms::{Alarm, Arrival, Event, Kind, Pacing, next_notice};
use model::{
    Millis, Unit, Zone,
    decimal::amount,
    time::{self, SECOND},
};
use storage::catalog::AlarmChanges;

use super::{AlarmRecord, Incident, incidents::SHOWN_ALARMS, wind::Wind};
use crate::{App, Caller, Result, notifying::Message};

/// A message must not wait long for a slow query.
const WAIT_FOR_WIND: Duration = Duration::from_secs(2);
/// A backlog comes in many batches, so it is given this many times the usual wait.
const BACKLOG_WAITS: Millis = 6;

const NAMED_STATIONS: usize = 5;

fn clock(zone: &Zone, time: Millis) -> String {
    zone.local(time).strftime("%Y-%m-%d %H:%M").to_string()
}

fn describe(AlarmRecord { alarm, place, .. }: &AlarmRecord, zone: &Zone) -> String {
    let (episode, unit) = (alarm.episode, alarm.unit.unwrap_or(Unit::None));
    let what = match (episode.peak, &alarm.gateway_stations[..]) {
        (None, []) => "nothing heard".into(),
        (None, all) => {
            let first = Vec::from_iter(all.iter().take(NAMED_STATIONS).map(|own| own.as_str()));
            let more = if all.len() > NAMED_STATIONS { ", …" } else { "" };
            format!("nothing from its {} stations ({}{more})", all.len(), first.join(", "))
        }
        (Some(peak), _) => {
            let measure = match alarm.kind {
                Kind::Average => "a mean ",
                Kind::RateOfRise => "a rise ",
                _ => "",
            };
            let way = match episode.over_range_time {
                _ if alarm.below.is_some() => "down to",
                Some(_) => "past full scale, up to at least",
                None => "up to",
            };
            let level = amount(alarm.above.or(alarm.below).unwrap_or_default(), unit);
            format!("{measure}{way} {} (the level is {level})", amount(peak, unit))
        }
    };
    let onset = clock(zone, episode.onset);
    let when = match episode.cleared {
        _ if alarm.withdrawn.is_some() => {
            format!("at {onset}. A correction or later readings have withdrawn this alarm")
        }
        _ if alarm.is_ended_by_rule => {
            format!("from {onset}. A change of rules ended this alarm, and not the readings")
        }
        Some(end) => format!("from {onset} to {}", clock(zone, end)),
        None => format!("since {onset}"),
    };
    format!("{place}: {}, {what}, {when}", alarm.name)
}

fn describe_wind(wind: &Wind) -> String {
    let speed = wind.speed.map_or(String::new(), |speed| format!(" at {speed} m/s"));
    let mut text =
        wind.direction.map_or("The air was calm, or the wind variable.".into(), |from| {
            format!("The wind was from {from}°{speed}.")
        });
    for own in &wind.upwind {
        let reading = own
            .mean
            .map_or("no reading".into(), |mean| amount(mean, own.unit.unwrap_or(Unit::None)));
        write!(text, "\nUpwind: {}, {} m away, {reading}", own.name, own.metres)
            .expect("writing to memory cannot fail");
    }
    text
}

impl App {
    fn message(
        &self,
        event: Event,
        title: String,
        alarms: &[AlarmRecord],
        count: usize,
        wind: Option<&Wind>,
    ) -> Message {
        let (site, shown) = (&self.settings().site, &alarms[..alarms.len().min(SHOWN_ALARMS)]);
        let mut lines = Vec::from_iter(shown.iter().map(|own| describe(own, &site.time_zone)));
        lines.extend((count > shown.len()).then(|| format!("And {} more.", count - shown.len())));
        lines.extend(wind.map(describe_wind));
        lines.push(format!(
            "Times are in {}. Sent by {} at {}.",
            site.time_zone,
            site.name,
            clock(&site.time_zone, time::now())
        ));
        let severity = alarms.iter().map(|own| own.alarm.severity).max().unwrap_or_default();
        Message {
            alarms: shown.into(),
            ..Message::new(event, severity, &site.name, &title, lines.join("\n"))
        }
    }

    async fn incident_message(
        &self,
        caller: &Caller,
        id: i64,
        event: Event,
        about: &[&Alarm],
    ) -> Result<Message> {
        let mut incident = self.incident_without_wind(caller, id).await?;
        let is_update =
            incident.alarms.iter().any(|own| own.alarm.notified.is_some() && !own.alarm.is_over());
        if event != Event::Cleared {
            let wind = tokio::time::timeout(WAIT_FOR_WIND, self.wind_at(caller, &incident)).await;
            incident.wind = wind.ok().and_then(Result::ok).flatten();
        }
        // What is new comes first, and what has been shelved is left out.
        incident.alarms.retain(|own| {
            own.alarm.notified.is_some() || about.iter().any(|new| new.id == own.alarm.id)
        });
        let Some(Incident { title, severity, mut alarms, .. }) =
            Incident::of(id, std::mem::take(&mut incident.alarms))
        else {
            return Err(crate::Error::Unavailable("the incident has just changed".into()));
        };
        alarms.sort_by_key(|own| own.alarm.notified.is_some() && event == Event::Raised);
        let title = match event {
            Event::Escalated => format!("Unanswered: {title}"),
            Event::Cleared if about.iter().any(|own| own.is_ended_by_rule) => {
                format!("Ended by a change of rules: {title}")
            }
            Event::Cleared if about.iter().all(|own| own.withdrawn.is_some()) => {
                format!("Withdrawn: {title}")
            }
            Event::Cleared => format!("Cleared: {title}"),
            _ if is_update => format!("Update, {severity}: {title}"),
            _ => format!("Alarm, {severity}: {title}"),
        };
        let message = self.message(event, title, &alarms, alarms.len(), incident.wind.as_ref());
        Ok(Message { incident: Some(id), wind: incident.wind, ..message })
    }

    async fn post_notice(&self, message: Message, about: &[&Alarm]) -> Result<()> {
        let (event, messages) = (message.event, self.address(&message));
        let mark = |current: HashMap<i64, Alarm>| {
            let mut alarms = Vec::from_iter(current.into_values());
            if !alarms.iter().all(|own| event.is_owed_for(own)) {
                return AlarmChanges::default();
            }
            alarms.iter_mut().for_each(|own| event.mark(own, message.time));
            AlarmChanges { alarms, messages, entry: None }
        };
        Ok(self
            .catalog
            .change_alarms(&Vec::from_iter(about.iter().map(|own| own.id)), mark)
            .await?)
    }

    pub(super) async fn send_notices(&self, caller: &Caller, open: &[&Alarm]) -> Result<()> {
        let (settings, register, now) = (self.settings().alarms, self.register(), time::now());
        let [gather, update] = [settings.gather_seconds, settings.update_seconds]
            .map(|own| Millis::from(own) * SECOND);
        let mut incidents = BTreeMap::<i64, Vec<&Alarm>>::new();
        for (alarm, id) in open.iter().filter_map(|own| Some((own, own.incident?))) {
            incidents.entry(id).or_default().push(alarm);
        }
        let escalate_after =
            |alarm: &Alarm| Some(register.rule(&alarm.rule).ok()?.escalate_after?.0);
        for (id, alarms) in incidents {
            if let Some((event, about)) =
                next_notice(&alarms, escalate_after, Pacing { gather, update }, now)
            {
                self.post_notice(self.incident_message(caller, id, event, &about).await?, &about)
                    .await?;
            }
        }

        let mut late = Vec::from_iter(
            open.iter().copied().filter(|own| own.arrival == Arrival::Late && own.is_untold()),
        );
        let times = || late.iter().map(|own| own.revised.unwrap_or(own.learned));
        let first = late.iter().map(|own| own.learned).min();
        if times()
            .max()
            .zip(first)
            .is_some_and(|(last, first)| now >= (last + BACKLOG_WAITS * gather).min(first + update))
        {
            late.sort_by_key(|own| (std::cmp::Reverse(own.severity), own.episode.onset));
            let shown = Vec::from_iter(
                late.iter().take(SHOWN_ALARMS).map(|own| self.alarm_record(caller, &register, own)),
            );
            let more = if late.len() > 1 {
                format!(", and {} more", late.len() - 1)
            } else {
                String::new()
            };
            let title = format!("Past event: {} at {}{more}", shown[0].alarm.name, shown[0].place);
            self.post_notice(self.message(Event::Late, title, &shown, late.len(), None), &late)
                .await?;
        }
        Ok(())
    }
}
