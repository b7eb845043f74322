//! Overlays, devices, limits, rules, channels and the like.
//! Every node keeps all of them in memory, with what follows from them.

use std::{
    collections::BTreeMap,
    fmt::Display,
    str::FromStr,
    sync::{Arc, RwLock},
};

use jobs::Policy;
use model::{StationId, check_in::Sensor, quoted};
use serde::{Serialize, de::DeserializeOwned};
use storage::catalog::{AuditEntry, Record};

use crate::{
    App, Channel, Device, Error, Limit, Overlay, PublicPage, Result, Retention, ScheduleRecord,
    SitePlan, Suppression,
    alarming::{SavedRule, default_rules},
    compute,
    devices::{Filing, Places, Sender},
    notifying::{Phone, PushKey},
    overlays::{self, Placed},
    studies::{Complaint, ControlZone, Entries, Entry, Source, Target},
};

/// Of each kind. Every change works through them all.
const MOST_RECORDS: usize = 200_000;

#[derive(Debug, Default)]
pub(crate) struct Register {
    /// The number of the last change.
    pub version: i64,
    pub records: Records,
    pub places: Places,
    pub filing: Filing,
    /// Where and when each overlay applies.
    pub placed: BTreeMap<i64, Vec<Placed>>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Records {
    pub overlays: BTreeMap<i64, Arc<Overlay>>,
    pub devices: BTreeMap<StationId, Arc<Device>>,
    pub senders: BTreeMap<StationId, Sender>,
    pub limits: BTreeMap<String, Arc<Limit>>,
    pub rules: BTreeMap<String, Arc<SavedRule>>,
    pub suppressions: BTreeMap<i64, Suppression>,
    pub channels: BTreeMap<String, Arc<Channel>>,
    pub phones: BTreeMap<String, Arc<Phone>>,
    pub push_key: Option<PushKey>,
    pub site_plan: Option<Arc<SitePlan>>,
    pub public_page: Option<Arc<PublicPage>>,
    pub policy: Option<Arc<Policy>>,
    pub schedules: BTreeMap<String, ScheduleRecord>,
    pub entries: Entries,
    pub retention: Option<Retention>,
    /// By gateway.
    pub sensors: BTreeMap<String, Arc<Vec<Sensor>>>,
}

/// One record, or with no body its removal.
pub(crate) enum Change {
    Overlay(Arc<Overlay>),
    Device(StationId, Option<Arc<Device>>),
    Sender(StationId, Sender),
    Limit(String, Option<Limit>),
    Sensors(String, Vec<Sensor>),
    Rule(String, Option<SavedRule>),
    Suppression(i64, Option<Suppression>),
    Channel(String, Option<Arc<Channel>>),
    Phone(String, Option<Arc<Phone>>),
    PushKey(PushKey),
    SitePlan(Option<Arc<SitePlan>>),
    PublicPage(PublicPage),
    Policy(Policy),
    Retention(Retention),
    Schedule(String, Option<ScheduleRecord>),
    /// Its kind, its id and its body.
    Entry(&'static str, String, serde_json::Value),
}

impl Change {
    fn record(&self) -> Record {
        fn record(kind: &str, key: impl Display, body: impl Serialize) -> Record {
            let body = serde_json::to_string(&body).expect("it serializes");
            Record { kind: kind.into(), key: key.to_string(), body, changed: 0 }
        }
        match self {
            Self::Overlay(overlay) => record("overlay", overlay.id, overlay),
            Self::Device(name, device) => record("device", name, device),
            Self::Sender(name, sender) => record("sender", name, sender),
            Self::Limit(id, limit) => record("limit", id, limit),
            Self::Sensors(gateway, sensors) => record("sensors", gateway, sensors),
            Self::Rule(id, rule) => record("rule", id, rule),
            Self::Suppression(id, own) => record("suppression", id, own),
            Self::Channel(name, channel) => record("channel", name, channel),
            Self::Phone(id, phone) => record("phone", id, phone),
            Self::PushKey(key) => record("push_key", "", key),
            Self::SitePlan(plan) => record("site_plan", "", plan),
            Self::PublicPage(page) => record("public_page", "", page),
            Self::Policy(policy) => record("scheduler", "", policy),
            Self::Retention(own) => record("retention", "", own),
            Self::Schedule(name, own) => record("schedule", name, own),
            Self::Entry(kind, id, body) => record(kind, id, body),
        }
    }
}

impl Records {
    fn take_in(&mut self, record: &Record) -> Result<()> {
        fn set<K: FromStr + Ord, V: DeserializeOwned>(
            all: &mut BTreeMap<K, V>,
            record: &Record,
        ) -> Option<()> {
            match (record.key.parse().ok()?, serde_json::from_str(&record.body).ok()?) {
                (key, Some(body)) => all.insert(key, body),
                (key, None) => all.remove(&key),
            };
            Some(())
        }
        fn set_only<V: DeserializeOwned>(only: &mut Option<V>, record: &Record) -> Option<()> {
            serde_json::from_str(&record.body).ok().map(|body| *only = body)
        }
        let taken = match &*record.kind {
            "overlay" => set(&mut self.overlays, record),
            "device" => set(&mut self.devices, record),
            "sender" => set(&mut self.senders, record),
            "limit" => set(&mut self.limits, record),
            "sensors" => set(&mut self.sensors, record),
            "rule" => set(&mut self.rules, record),
            "suppression" => set(&mut self.suppressions, record),
            "channel" => set(&mut self.channels, record),
            "phone" => set(&mut self.phones, record),
            "push_key" => set_only(&mut self.push_key, record),
            "site_plan" => set_only(&mut self.site_plan, record),
            "public_page" => set_only(&mut self.public_page, record),
            "scheduler" => set_only(&mut self.policy, record),
            "retention" => set_only(&mut self.retention, record),
            "schedule" => set(&mut self.schedules, record),
            Source::KIND => set(&mut self.entries.sources, record),
            ControlZone::KIND => set(&mut self.entries.zones, record),
            Target::KIND => set(&mut self.entries.targets, record),
            Complaint::KIND => set(&mut self.entries.complaints, record),
            // A newer node's, during an upgrade.
            _ => Some(()),
        };
        taken.ok_or_else(|| {
            let (kind, key) = (&record.kind, quoted(&record.key));
            Error::Internal(format!("the catalog's {kind} {key} is damaged"))
        })
    }
}

/// For a change that leaves `count` records of one kind.
pub(crate) fn check_room(count: usize, kind: &str) -> Result<()> {
    let full = || Error::TooLarge(format!("a site may have {MOST_RECORDS} {kind}"));
    (count <= MOST_RECORDS).then_some(()).ok_or_else(full)
}

#[derive(Debug, Default)]
pub(crate) struct Copy {
    newest: RwLock<Option<Arc<Register>>>,
    loading: tokio::sync::Mutex<()>,
    changing: tokio::sync::Mutex<()>,
}

impl App {
    pub(crate) fn register(&self) -> Arc<Register> {
        self.loaded_register().unwrap_or_default()
    }

    pub(crate) fn loaded_register(&self) -> Option<Arc<Register>> {
        self.register.newest.read().unwrap().clone()
    }

    /// `afresh` also drops what a failover has taken back.
    pub(crate) async fn reload_register(&self, afresh: bool) -> Result<()> {
        let _in_order = self.register.loading.lock().await;
        let old = self.loaded_register().filter(|_| !afresh).unwrap_or_else(|| {
            Register {
                records: Records { rules: default_rules(), ..Records::default() },
                ..Register::default()
            }
            .into()
        });
        let changed = self.catalog.records(old.version).await?;
        if changed.is_empty() && !afresh {
            return Ok(());
        }
        let (new, in_force) = compute(move || {
            let mut records = old.records.clone();
            changed.iter().try_for_each(|record| records.take_in(record))?;
            let version = changed.iter().map(|own| own.changed).max().unwrap_or(old.version);
            let (places, filing) = (Places::of(&records), Filing::of(&records));
            let placed = overlays::place(&records, &places, &filing);
            let in_force = overlays::in_force(version, &records, &placed);
            Ok::<_, Error>((Register { version, records, places, filing, placed }, in_force))
        })
        .await??;
        let is_first = self.register.newest.write().unwrap().replace(new.into()).is_none();
        // Owners start on the first rulebook, and later take the overlays' version for the rules' too.
        if !is_first {
            self.publish_rulebook();
        }
        self.ingest.set_overlays(in_force);
        self.publish_rulebook();
        Ok(())
    }

    /// `work_out` runs again if another node has changed something meanwhile.
    pub(crate) async fn change_register<T>(
        &self,
        work_out: impl Fn(&Register) -> Result<(Vec<Change>, Option<AuditEntry>, T)>,
    ) -> Result<T> {
        let _in_turn = self.register.changing.lock().await;
        loop {
            let register = self.register();
            let (changes, entry, outcome) = work_out(&register)?;
            if changes.is_empty() {
                return Ok(outcome);
            }
            let (app, records) = (self.clone(), Vec::from_iter(changes.iter().map(Change::record)));
            // Memory must follow the catalog, even if the caller goes away.
            let save = tokio::spawn(async move {
                let saved = app.catalog.change_records(register.version, &records, entry.as_ref());
                let is_saved = saved.await?;
                app.reload_register(!is_saved).await.map(|()| is_saved)
            });
            if save.await.map_err(|panic| Error::Internal(panic.to_string()))?? {
                return Ok(outcome);
            }
        }
    }
}
