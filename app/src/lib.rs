//! What a caller can do. Each action checks its own permission and writes its own audit entry, so
//! the API, the pages and the command line stay thin.

mod access;
mod alarming;
mod audit;
mod backup;
mod changes;
mod cluster;
mod devices;
mod error;
mod exporting;
mod gateways;
mod importing;
mod input;
mod limits;
mod live;
mod notifying;
mod overlays;
mod position;
mod public;
mod quality;
mod queue;
mod reading;
mod register;
mod reports;
mod retention;
mod settings;
mod site_plan;
mod situation;
mod stations;
mod studies;
mod writing;

use std::{
    ops::Deref,
    path::Path,
    sync::{Arc, RwLock},
};

pub use access::{
    CODE_DAYS, Caller, Invitation, MIN_PASSWORD_CHARS, Permission, Person, PersonChange, Role,
    SESSION_DAYS, Scope, Token, check_admin_token, new_password,
};
pub use alarming::{
    AlarmQuery, AlarmRecord, Incident, NewSuppression, NewTrial, RuleRecord, Suppression, Trial,
    Wind,
};
pub use analysis::wind::MeanWind;
pub use analysis::{statistics::Estimate, wind::Stability};
pub use audit::AuditRecord;
pub use backup::Download;
pub use changes::{ChangedPeriod, Changes};
pub use cluster::{
    Balancing, ClusterSettings, ClusterStatus, MoveStatus, NodeStatus, Operator, Progress,
    ShardMember, ShardStatus, SlotStatus,
};
pub use devices::{Device, DeviceDetails, Install, NewInstall, Refiled, Sensor, Stay};
pub use error::{Error, Result};
pub use exporting::Export;
pub use gateways::{
    CommandRecord, Condition, ConfigurationRecord, Gateway, GatewayEvent, GatewayEventKind,
};
pub use importing::{Import, ImportRecord, ImportReport, ImportState};
pub use ingest::CALL_PATH;
use ingest::{Ingest, compute};
pub use input::Time;
pub use limits::{
    Compliance, Doubt, Judged, JudgedPeriod, Limit, LimitRecord, Listed, StationCompliance, Verdict,
};
pub use live::{Event, Stream};
pub use notifying::{Channel, ChannelRecord, DeliveryRecord, PhoneRecord, PushSubscription};
pub use overlays::{
    CalibrationTerms, NewOverlay, Overlay, OverlayKind, OverlayRecord, Placed, Signature, SpanCheck,
};
pub use position::Position;
pub use protocols::line_protocol::Precision;
pub use public::PublicPage;
pub use quality::{Collocation, CollocationStudy, Explanation, NewCorrection, Suggestion, Visit};
pub use query::Sink;
pub use queue::{JobKind, JobRecord, JobResult, JobState, PoolShares};
pub use reading::{MISSED_REPORTS, SHORTEST_SILENCE};
pub use reports::{
    NewReport, Report, ReportKind, ReportRecord, Schedule, ScheduleRecord, Table, Trend,
};
pub use retention::{Doomed, NewRetention, Retention};
pub use settings::{AlarmSettings, Limits, Notifications, Settings, Site};
pub use site_plan::{Edges, MOST_PLAN_BYTES, SitePlan};
pub use situation::{Boundary, Health, Status, bands};
pub use stations::{Station, StationDetails};
use storage::{Catalog, DataFolder};
pub use studies::{
    Capacity, Complaint, ComplaintFinding, ControlZone, Cut, CutEffect, Entry, EventFinding,
    EventQuestion, Finding, Forecast, ForecastQuestion, Keyed, Outlook, Outlooks, QuotaQuestion,
    Quotas, RankedSource, RoseQuestion, Source, SourceQuota, Standing, StationRoses, StationTrend,
    Study, Target, TargetKind, TargetProgress, TargetQuestion, Targets, Weight, ZoneCapacity,
};
use tokio::sync::{Semaphore, watch};
pub use writing::{Admission, Admitted, BadLine, RefusalList, RefusalRecord, WriteReport};

/// How many refusals or audit entries one request returns.
pub const LIST_PAGE: u32 = 200;

/// A running platform. Clones share it.
#[derive(Debug, Clone)]
pub struct App(Arc<Parts>);

#[derive(Debug)]
pub struct Parts {
    file_settings: Settings,
    settings: RwLock<Arc<Settings>>,
    catalog: Catalog,
    copies: cluster::Copies,
    /// Keeps an older copy of a part of the catalog from overwriting a newer one.
    reloading: tokio::sync::Mutex<()>,
    ingest: Ingest,
    /// `None` on one machine.
    cluster: Option<cluster::Clustered>,
    access: access::Access,
    stations: stations::Registry,
    register: register::Copy,
    /// Readings move between stations for one change at a time.
    refiling: tokio::sync::Mutex<()>,
    noting_gateways: Arc<tokio::sync::Mutex<()>>,
    publishing_rules: std::sync::Mutex<()>,
    board: alarming::Board,
    sources: writing::Sources,
    write_seats: writing::Seats,
    import_seats: Arc<Semaphore>,
    export_seats: Arc<Semaphore>,
    analysis_seats: Semaphore,
    backups: backup::Backups,
    phase: watch::Sender<Phase>,
    /// Wakes the check-ins that are being held.
    gateway_news: watch::Sender<()>,
    started: model::Millis,
}

enum Setup {
    Folder(std::path::PathBuf),
    Cluster(cluster::Clustered),
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Phase {
    Starting,
    Serving,
    Stopping,
}

impl Deref for App {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl App {
    /// The whole platform on one machine, at `url`. `admin_token`, if given, is accepted as an
    /// administrator's and is never stored.
    pub async fn open(
        data: &Path,
        url: &str,
        settings: Settings,
        admin_token: Option<&str>,
    ) -> Result<Self> {
        check_admin_token(admin_token)?;
        let folder = DataFolder::open(data)?;
        let catalog = Catalog::open(&folder).await?;
        let ingest = Ingest::alone(folder, url, settings.rules(), catalog.clone()).await?;
        let app = Self::new(catalog, ingest, settings, admin_token, Setup::Folder(data.into()))?;
        app.refresh_copies().await?;
        if let Err(error) = app.deliver_parcels(true).await {
            tracing::warn!("readings are waiting to move to another station: {error}");
        }
        Ok(app)
    }

    /// Its copies of the catalog are still empty.
    fn new(
        catalog: Catalog,
        ingest: Ingest,
        settings: Settings,
        admin_token: Option<&str>,
        setup: Setup,
    ) -> Result<Self> {
        let (folder, cluster) = match setup {
            Setup::Folder(folder) => (Some(folder), None),
            Setup::Cluster(cluster) => (None, Some(cluster)),
        };
        Ok(Self(Arc::new(Parts {
            settings: RwLock::new(settings.clone().into()),
            file_settings: settings,
            catalog,
            copies: Default::default(),
            reloading: Default::default(),
            ingest,
            cluster,
            access: access::Access::new(admin_token)?,
            stations: Default::default(),
            register: Default::default(),
            refiling: Default::default(),
            publishing_rules: Default::default(),
            board: Default::default(),
            noting_gateways: Default::default(),
            sources: Default::default(),
            analysis_seats: Semaphore::new(ingest::seats()),
            write_seats: writing::Seats::new(ingest::seats()),
            import_seats: Semaphore::new(ingest::seats()).into(),
            export_seats: Semaphore::new(2 * ingest::seats()).into(),
            backups: backup::Backups { folder, seat: Semaphore::new(1).into() },
            phase: watch::Sender::new(Phase::Starting),
            gateway_news: watch::Sender::new(()),
            started: model::time::now(),
        })))
    }

    /// From now on the node reports itself healthy.
    pub fn begin_serving(&self) {
        self.phase.send_replace(Phase::Serving);
        tokio::spawn(self.clone().keep_readings_filed());
        tokio::spawn(self.clone().supervise_alarms());
        tokio::spawn(self.clone().keep_board_fresh());
        tokio::spawn(self.clone().keep_sending());
        tokio::spawn(self.clone().keep_scheduling());
        tokio::spawn(self.clone().keep_sweeping());
        tokio::spawn(self.clone().keep_working());
        tokio::spawn(self.clone().look_after_reports());
        tokio::spawn(self.clone().keep_forecasting());
        tokio::spawn(self.clone().keep_to_retention());
    }

    /// Of the data folder's disk. A cluster's node has none.
    pub fn free_disk_bytes(&self) -> Option<u64> {
        let disk = rustix::fs::statvfs(self.backups.folder.as_ref()?).ok()?;
        Some(disk.f_bavail * disk.f_frsize)
    }

    /// Ends the live streams, which would otherwise keep their connections open for ever.
    pub async fn begin_stopping(&self) {
        self.phase.send_replace(Phase::Stopping);
        self.leave_cluster().await;
    }

    pub async fn close(&self) {
        self.ingest.stop().await;
        self.catalog.close().await;
    }
}
