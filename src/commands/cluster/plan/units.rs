//! A part's systemd unit.

use crate::commands::cluster::blueprint::{Kind, Service, text};

const SANDBOX: &str = "\
CapabilityBoundingSet=
LockPersonality=yes
NoNewPrivileges=yes
PrivateDevices=yes
PrivateTmp=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHome=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectSystem=strict
RestrictNamespaces=yes
RestrictSUIDSGID=yes
";

/// `part` is the name of its folders.
pub fn unit(part: &str, Service { kind, place, command, .. }: &Service) -> String {
    let (config, data) = (text(&place.config), text(&place.data));
    let has_data = |user| {
        format!(
            "ExecStartPre=+/usr/bin/install -d -o {user} -m 700 {data}\nReadWritePaths=-{data}\n"
        )
    };
    // Units stop in the reverse order, so a primary hands over while ZooKeeper still answers.
    let (user, after, own) = match kind {
        Kind::ZooKeeper => {
            let own =
                format!("ExecStartPre=/bin/cp {config}/myid {data}/\nSuccessExitStatus=143\n");
            ("zookeeper", "", has_data("zookeeper") + &own)
        }
        Kind::Shard => {
            let own = "ExecReload=/bin/kill -HUP $MAINPID\n# Patroni stops PostgreSQL itself.\nKillMode=mixed\n";
            ("postgres", " airshed-zookeeper.service", has_data("postgres") + own)
        }
        Kind::Node => (
            "airshed",
            " airshed-zookeeper.service",
            // Each failover starts threads, and glibc would keep freed memory apart for each.
            format!("Environment=MALLOC_ARENA_MAX=1\nEnvironmentFile=-{config}/environment\n"),
        ),
    };
    format!(
        "[Unit]\nDescription=Airshed {part}\nWants=network-online.target\nAfter=network-online.target{after}\n\
         StartLimitIntervalSec=0\n\n[Service]\nUser={user}\nUMask=0077\nWorkingDirectory={config}\n\
         ExecStartPre=+/bin/chmod a+x {config}/..\nExecStartPre=+/bin/chown -R {user} {config}\n{own}ExecStart={}\nRestart=always\nRestartSec=2\n\n\
         {SANDBOX}\n[Install]\nWantedBy=multi-user.target\n",
        command.join(" ")
    )
}
