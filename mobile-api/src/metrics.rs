//! The platform's health, for Prometheus. Every node answers for the whole site.

use app::{App, Caller, ClusterStatus, Condition, Health, JobState, Permission};
use prometheus::{GaugeVec, Opts, Registry, TextEncoder, process_collector::ProcessCollector};

use crate::{ApiError, error::Problem, extract::Call};

struct Gauges(Registry);

impl Gauges {
    fn each<L: AsRef<str>>(
        &self,
        name: &str,
        help: &str,
        label: &[&str],
        values: impl IntoIterator<Item = (L, f64)>,
    ) {
        let gauges = GaugeVec::new(Opts::new(name, help).namespace("airshed"), label)
            .expect("its name is valid");
        for (own, value) in values {
            gauges.with_label_values(&[own.as_ref()][..label.len()]).set(value);
        }
        self.0.register(Box::new(gauges)).expect("its name is its own");
    }

    fn one(&self, name: &str, help: &str, value: impl Into<f64>) {
        self.each(name, help, &[], [("", value.into())]);
    }

    fn count(&self, name: &str, help: &str, things: impl Iterator) {
        self.one(name, help, things.count() as f64);
    }

    fn of_cluster(&self, status: &ClusterStatus, is_clustered: bool) {
        self.count("nodes", "Live nodes.", status.nodes.iter());
        self.count(
            "warnings",
            "Things about the cluster that need an operator.",
            status.warnings.iter(),
        );
        self.count(
            "unserved_slots",
            "Slots that no node is serving.",
            status.slots.iter().filter(|own| !own.is_served),
        );
        self.each(
            "readings_per_minute",
            "Readings that a cluster's node has taken in lately.",
            &["node"],
            status.nodes.iter().filter(|_| is_clustered).map(|own| (&own.id, own.load as f64)),
        );
        let shards = || status.shards.iter();
        self.each(
            "shard_bytes",
            "The size of a shard.",
            &["shard"],
            shards().filter_map(|own| Some((&own.name, own.bytes? as f64))),
        );
        let down = |own: &app::ShardStatus| {
            own.members.iter().filter(|own| own.state == "down").count() as f64
        };
        self.each(
            "shard_members_down",
            "A shard's databases that do not answer.",
            &["shard"],
            shards().map(|own| (&own.name, down(own))),
        );
    }

    /// A part that cannot be read is left out, so that the rest can tell why.
    async fn of_site(&self, app: &App, caller: &Caller) {
        if let Ok(all) = app.statuses(caller, app.select_all()).await {
            self.count("series", "Series that have readings.", all.iter());
            self.count(
                "silent_series",
                "Series that have missed three reports.",
                all.iter().filter(|own| own.health == Health::Silent),
            );
        }
        if let Ok(all) = app.gateways(caller).await {
            let enrolled = || {
                all.iter().filter(|own| {
                    ![Condition::AwaitingEnrolment, Condition::Revoked].contains(&own.condition)
                })
            };
            self.each(
                "gateway_up",
                "Whether a gateway is in touch.",
                &["gateway"],
                enrolled().map(|own| (&own.name, (own.condition != Condition::Silent).into())),
            );
            self.each(
                "gateway_readings_lost",
                "Readings that it has ever dropped.",
                &["gateway"],
                enrolled().map(|own| (&own.name, own.readings_lost as f64)),
            );
            let spools = enrolled()
                .filter_map(|own| Some((&own.name, own.heartbeat.as_ref()?.spool_bytes as f64)));
            self.each("gateway_spool_bytes", "What it has yet to send.", &["gateway"], spools);
        }
        if let Ok(all) = app.open_incidents(caller, app.select_all()).await {
            self.count("open_incidents", "Incidents that are not over.", all.iter());
        }
        if let Ok(open) = app.open_jobs(caller).await {
            self.count(
                "waiting_jobs",
                "Jobs that have no seat.",
                open.iter().filter(|own| **own == JobState::Waiting),
            );
        }
    }
}

/// The platform's health, in Prometheus's text format.
#[utoipa::path(get, path = "/metrics", tag = "node",
    responses((status = 200, content_type = "text/plain", body = String), (status = "default", body = Problem)))]
pub async fn metrics(Call(app, caller): Call) -> Result<String, ApiError> {
    caller.require(Permission::Read)?;
    let gauges = Gauges(Registry::new());
    gauges.0.register(Box::new(ProcessCollector::for_self())).expect("it is the first");
    gauges.one("healthy", "Whether /health says that it can serve.", app.health().is_ok());
    if let Some(bytes) = app.free_disk_bytes() {
        gauges.one("disk_free_bytes", "Room on the data folder's disk.", bytes as f64);
    }
    if let Ok(status) = app.cluster_status(&caller).await {
        gauges.of_cluster(&status, app.is_clustered());
    }
    let _what_came_in_time =
        tokio::time::timeout(std::time::Duration::from_secs(5), gauges.of_site(&app, &caller))
            .await;
    Ok(TextEncoder
        .encode_to_string(&gauges.0.gather())
        .map_err(|error| app::Error::Internal(error.to_string()))?)
}
