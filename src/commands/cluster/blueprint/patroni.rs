//! The configuration of one member of a shard.

use serde_json::{Value, json};

use super::{Blueprint, DATABASE, Kind, Service, ShardMember, TLS_FILES, text};

impl Blueprint {
    /// What a new shard starts with. From then on Patroni keeps these in ZooKeeper.
    fn bootstrap(&self) -> Value {
        let parameters = json!({
            "max_connections": 300, "wal_keep_size": "512MB", "wal_log_hints": "on",
            "shared_buffers": if self.network.is_some() { "256MB" } else { "64MB" },
            "autovacuum_naptime": "10s", "wal_retrieve_retry_interval": "200ms",
            "wal_receiver_timeout": "10s",
            // A member that stays away must not fill the primary's disk. It is then copied afresh.
            "max_slot_wal_keep_size": "8GB",
        });
        let psql = text(&self.programs.postgres.join("psql"));
        json!({
            "initdb": ["data-checksums", {"encoding": "UTF8"}, {"locale": "C"}],
            "post_bootstrap": format!("'{psql}' -X -v ON_ERROR_STOP=1 -f setup.sql"),
            "dcs": {
                "ttl": self.failover_after.max(20), "loop_wait": 1, "retry_timeout": 3,
                "primary_start_timeout": 0,
                "synchronous_mode": true, "synchronous_mode_strict": true, "failsafe_mode": true,
                // The synchronous standby has all that was acknowledged, however far behind it is.
                "maximum_lag_on_failover": i64::MAX,
                "postgresql": {"use_pg_rewind": true, "remove_data_directory_on_rewind_failure": true, "parameters": parameters},
            },
        })
    }

    pub(super) fn patroni(&self, shard: &str, own: &ShardMember, all: &[ShardMember]) -> Service {
        let (ShardMember { place, postgres, patroni, .. }, password) =
            (own, &self.secrets.patroni_password);
        let hook =
            |name| format!("'{}' cluster hook {name} patroni.yml", text(&self.programs.airshed));
        let (link, network) =
            self.network.as_ref().map_or(("host", "samehost"), |own| ("hostssl", own));
        let others = all.iter().map(|member| member.patroni).filter(|other| other != patroni);
        let mut settings = json!({
            "scope": format!("{}-{shard}", self.name),
            "name": place.name,
            "log": {"level": "INFO", "deduplicate_heartbeat_logs": true},
            "zookeeper": {"hosts": self.zookeeper_addresses()},
            "restapi": {"listen": patroni, "connect_address": patroni, "authentication": {"username": "patroni", "password": password}},
            "watchdog": {"mode": "off"},
            "airshed": {"other_members": Vec::from_iter(others)},
            "postgresql": {
                "listen": postgres,
                "connect_address": postgres,
                "data_dir": place.data.join("data"),
                "bin_dir": self.programs.postgres,
                "pgpass": place.data.join("pgpass"),
                "authentication": {
                    "superuser": {"username": "postgres", "password": password},
                    "replication": {"username": "replicator", "password": password},
                },
                "pg_hba": (["all all", "replication replicator"].map(|whom| format!("{link} {whom} {network} scram-sha-256"))),
                // A primary that is cut off must notice before another can be promoted.
                "parameters": {"unix_socket_directories": "", "wal_sender_timeout": self.failover_after * 500},
                "pre_promote": hook("may-promote"),
                "callbacks": {"on_role_change": hook("promoted")},
                "basebackup": {"checkpoint": "fast"},
            },
        });
        if self.network.is_some() {
            let [authority, certificate, key] =
                TLS_FILES.map(|name| json!(place.config.join(name)));
            for (path, value) in [
                ("restapi/cafile", &authority),
                ("restapi/certfile", &certificate),
                ("restapi/keyfile", &key),
                ("postgresql/parameters/ssl", &json!("on")),
                ("postgresql/parameters/ssl_cert_file", &certificate),
                ("postgresql/parameters/ssl_key_file", &key),
                // The authority signs only this cluster's hosts, so their names add nothing.
                ("postgresql/authentication/superuser/sslmode", &json!("verify-ca")),
                ("postgresql/authentication/superuser/sslrootcert", &authority),
                ("postgresql/authentication/replication/sslmode", &json!("verify-ca")),
                ("postgresql/authentication/replication/sslrootcert", &authority),
            ] {
                *path.split('/').fold(&mut settings, |table, key| &mut table[key]) = value.clone();
            }
        }
        let mut files = Vec::new();
        if own.may_found {
            settings["bootstrap"] = self.bootstrap();
            let password = &self.secrets.airshed_password;
            files.push(("setup.sql", format!(
                "CREATE ROLE {DATABASE} LOGIN PASSWORD '{password}' IN ROLE pg_read_all_stats;\n\
                 CREATE DATABASE {DATABASE} OWNER {DATABASE};\n"
            )));
        }
        // JSON is YAML too.
        files.push(("patroni.yml", format!("{settings:#}\n")));
        let command = vec![text(&self.programs.patroni), text(&place.config.join("patroni.yml"))];
        Service { kind: Kind::Shard, place: place.clone(), files, command }
    }
}
