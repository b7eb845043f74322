//! A shard's PostgreSQL members. Patroni chooses the primary; we find it by asking each member.
//! It is the one that a synchronous standby follows, which a deposed primary never is.

mod member;
mod primary;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use member::Report;
pub use member::{MemberAddress, MemberState, ShardMember};
pub use primary::{Lane, Pool, Primary};
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, PgConnection,
    postgres::{PgConnectOptions, PgSslMode},
};
use tokio::{
    sync::{OnceCell, watch},
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::{Error, Result};

const ANSWERS_WITHIN: Duration = Duration::from_secs(3);
const CHECK_EVERY: Duration = Duration::from_secs(1);
/// While there is a primary, the others are only shown.
const CHECK_STANDBY_EVERY: Duration = Duration::from_secs(4);
const SEARCH_EVERY: Duration = Duration::from_millis(100);
/// A member that has just been promoted has a standby within about a second.
const PROMOTED_FOR: Duration = Duration::from_secs(3);
const WATCH_PROMOTED_EVERY: Duration = Duration::from_millis(10);
/// Advisory locks are numbered. This one is for migrations.
const MIGRATING: i64 = 0x4169_7273;

#[derive(Debug, Clone)]
pub struct PostgresSettings {
    /// Starts the names of its schemas.
    pub cluster: String,
    pub user: String,
    pub password: String,
    pub database: String,
    pub allow_unreplicated: bool,
    /// PEM certificates that the cluster's own are checked against. Without them there is no TLS.
    pub authority: Option<Vec<u8>>,
}

impl PostgresSettings {
    fn schema(&self, part: &str) -> String {
        format!("{}_{part}", self.cluster)
    }

    fn options(&self, MemberAddress { host, port, .. }: &MemberAddress) -> PgConnectOptions {
        let options = PgConnectOptions::new_without_pgpass().host(host).port(*port);
        let options = match self.authority.clone() {
            Some(pem) => options.ssl_mode(PgSslMode::VerifyFull).ssl_root_cert_from_pem(pem),
            None => options.ssl_mode(PgSslMode::Disable),
        };
        let options =
            options.username(&self.user).password(&self.password).database(&self.database);
        options.application_name("airshed").disable_statement_logging().options([
            ("synchronous_commit", "on"),
            ("default_transaction_isolation", "read committed"),
            // A paused node must not keep its locks.
            ("idle_in_transaction_session_timeout", "2s"),
            ("statement_timeout", "10s"),
            ("tcp_user_timeout", "20s"),
            ("tcp_keepalives_idle", "30"),
            // Plans that were made while the tables were small must still suit them later.
            ("enable_seqscan", "off"),
            ("jit", "off"),
            ("client_min_messages", "warning"),
        ])
    }
}

#[derive(Debug, Clone)]
pub struct Postgres(Arc<Watched>);

#[derive(Debug)]
struct Watched {
    shard: Arc<Shard>,
    _watchers: JoinSet<()>,
}

#[derive(Debug)]
struct Shard {
    name: String,
    addresses: Vec<MemberAddress>,
    settings: PostgresSettings,
    has_catalog: bool,
    migrated: OnceCell<()>,
    found: watch::Sender<Found>,
}

#[derive(Debug)]
struct Found {
    members: Vec<(MemberState, Report)>,
    primary: Option<Primary>,
}

impl Postgres {
    /// Keeps looking for the primary in the background.
    pub fn watch(
        name: &str,
        addresses: Vec<MemberAddress>,
        settings: PostgresSettings,
        has_catalog: bool,
    ) -> Self {
        let members =
            vec![
                (MemberState::Down { cause: "it has not answered yet".into() }, Report::default());
                addresses.len()
            ];
        let (count, found) =
            (addresses.len(), watch::Sender::new(Found { members, primary: None }));
        let shard = Arc::new(Shard {
            name: name.into(),
            addresses,
            settings,
            has_catalog,
            migrated: OnceCell::new(),
            found,
        });
        let watchers = (0..count).map(|member| shard.clone().watch_member(member)).collect();
        Self(Arc::new(Watched { shard, _watchers: watchers }))
    }

    pub fn name(&self) -> &str {
        &self.0.shard.name
    }

    pub fn members(&self) -> Vec<ShardMember> {
        let found = self.0.shard.found.borrow();
        let followers = found.members.iter().flat_map(|(_, report)| &report.followers);
        let member = |(address, (state, report)): (&MemberAddress, &(MemberState, Report))| {
            let following = followers.clone().find(|own| Some(&own.name) == report.name.as_ref());
            ShardMember {
                address: address.clone(),
                state: state.clone(),
                following: following.cloned(),
            }
        };
        self.0.shard.addresses.iter().zip(&found.members).map(member).collect()
    }

    /// `None` while it has no usable primary.
    pub fn primary_rack(&self) -> Option<&str> {
        let member = self.0.shard.found.borrow().usable()?.member();
        Some(&self.0.shard.addresses[member].rack)
    }

    /// Of the whole database, with its free space.
    pub async fn bytes(&self) -> Result<u64> {
        let database = super::Database::Shard(self.primary()?);
        let size = database.find("SELECT pg_database_size(current_database())", &[]).await?;
        Ok(size.map_or(0, |(bytes,): (i64,)| bytes as u64))
    }

    /// Waits until it is, or is not, usable.
    pub async fn becomes(&self, usable: bool) {
        let _ = self
            .0
            .shard
            .found
            .subscribe()
            .wait_for(|found| found.usable().is_some() == usable)
            .await;
    }

    /// An error says what each member is doing.
    pub(crate) fn primary(&self) -> Result<Primary> {
        let primary = self.0.shard.found.borrow().usable().cloned();
        primary.ok_or_else(|| {
            let describe = |ShardMember { address, state, .. }| match state {
                MemberState::Primary => format!("{address} has just failed"),
                MemberState::Standby => format!("{address} is a standby"),
                MemberState::Unreplicated => format!("{address} has no synchronous standby"),
                MemberState::Down { cause } => format!("{address}: {cause}"),
            };
            let cause = Vec::from_iter(self.members().into_iter().map(describe)).join("; ");
            Error::NoPrimary { shard: self.name().into(), cause }
        })
    }
}

impl Found {
    fn usable(&self) -> Option<&Primary> {
        self.primary.as_ref().filter(|primary| !primary.is_lost())
    }
}

impl Shard {
    async fn watch_member(self: Arc<Self>, member: usize) {
        let (options, mut connection) = (self.settings.options(&self.addresses[member]), None);
        let mut unreplicated_since = None;
        loop {
            let (state, report) =
                self.state_of(&options, &mut connection).await.unwrap_or_else(|cause| {
                    connection = None;
                    (MemberState::Down { cause }, Report::default())
                });
            unreplicated_since = (state == MemberState::Unreplicated)
                .then(|| unreplicated_since.unwrap_or_else(Instant::now));
            let (mut primary, is_standby) = (None, report.name.is_some());
            self.found.send_modify(|found| {
                match (found.usable(), &state) {
                    (None, MemberState::Primary) => {
                        found.primary =
                            Some(Primary::new(&self.settings, &self.name, member, &options))
                    }
                    (Some(own), MemberState::Down { cause }) if own.member() == member => {
                        own.lose(cause)
                    }
                    (Some(own), MemberState::Standby | MemberState::Unreplicated)
                        if own.member() == member =>
                    {
                        own.lose("no synchronous standby follows it");
                    }
                    _ => {}
                }
                (found.members[member], primary) = ((state, report), found.usable().cloned());
            });
            match primary {
                Some(primary) if is_standby => {
                    _ = timeout(CHECK_STANDBY_EVERY, primary.lost()).await
                }
                Some(primary) => _ = timeout(CHECK_EVERY, primary.lost()).await,
                None if unreplicated_since.is_some_and(|since| since.elapsed() < PROMOTED_FOR) => {
                    sleep(WATCH_PROMOTED_EVERY).await
                }
                None => sleep(SEARCH_EVERY).await,
            }
        }
    }

    async fn state_of(
        &self,
        options: &PgConnectOptions,
        kept: &mut Option<PgConnection>,
    ) -> Result<(MemberState, Report), String> {
        let ask = async {
            let connection = match kept {
                Some(connection) => connection,
                None => kept.insert(options.connect().await?),
            };
            Report::ask(connection).await
        };
        let answer = timeout(ANSWERS_WITHIN, ask).await.map_err(|_| "it does not answer")?;
        let report = answer.map_err(|error| error.to_string())?;
        let needs_standby = !self.settings.allow_unreplicated;
        match report {
            Report { is_standby: true, .. } => Ok((MemberState::Standby, report)),
            Report { sees_standbys: false, .. } if needs_standby => {
                Err("grant pg_read_all_stats to the user, so that it can see the standbys".into())
            }
            _ if needs_standby && !report.followers.iter().any(|own| own.is_synchronous) => {
                Ok((MemberState::Unreplicated, report))
            }
            _ => {
                let migrated = timeout(
                    60 * ANSWERS_WITHIN,
                    self.migrated.get_or_try_init(|| self.migrate(options)),
                )
                .await;
                migrated
                    .map_err(|_| "its migrations stalled")?
                    .map_err(|error| format!("cannot migrate it: {error}"))?;
                Ok((MemberState::Primary, report))
            }
        }
    }

    /// Nodes take turns under a lock, so each migration runs once.
    async fn migrate(&self, options: &PgConnectOptions) -> sqlx::Result<()> {
        let mut connection = options.connect().await?;
        sqlx::raw_sql("SET idle_session_timeout = '5s'; SET statement_timeout = 0")
            .execute(&mut connection)
            .await?;
        sqlx::query("SELECT pg_advisory_lock($1)").bind(MIGRATING).execute(&mut connection).await?;
        let parts = [
            ("shard", sqlx::migrate!("../migrations/postgres/shard")),
            ("catalog", sqlx::migrate!("../migrations/postgres/catalog")),
        ];
        for (part, mut migrations) in parts.into_iter().take(1 + usize::from(self.has_catalog)) {
            let schema = self.settings.schema(part);
            let enter =
                format!("CREATE SCHEMA IF NOT EXISTS \"{schema}\"; SET search_path = \"{schema}\"");
            sqlx::raw_sql(AssertSqlSafe(enter)).execute(&mut connection).await?;
            migrations.set_locking(false);
            migrations.run_direct(None, &mut connection, false).await?;
        }
        connection.close().await
    }
}
