//! Finds the programs that a cluster is made of.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};

use crate::commands::cluster::blueprint::{DEBIAN_CLASS_PATH, Programs};

fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|file| file.is_file())
}

/// Debian keeps each version's programs off the path.
fn postgres_folder() -> Option<PathBuf> {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let versions = versions.filter_map(|entry| {
        Some((entry.file_name().to_str()?.parse::<u32>().ok()?, entry.path().join("bin")))
    });
    let newest = versions
        .filter(|(_, folder)| folder.join("initdb").is_file())
        .max()
        .map(|(_, folder)| folder);
    on_path("initdb").and_then(|file| Some(file.canonicalize().ok()?.parent()?.into())).or(newest)
}

impl Programs {
    /// An error lists all that is missing, and how to install it.
    pub fn installed() -> Result<Self> {
        let mut missing = String::new();
        let mut need = |found: Option<PathBuf>, what: &str, how: &str| {
            found.unwrap_or_else(|| {
                missing += &format!("\n  {what}: {how}");
                PathBuf::new()
            })
        };
        let class_path = env::var("ZOOKEEPER_CLASSPATH").ok();
        let debians = DEBIAN_CLASS_PATH.split(':').all(|jar| Path::new(jar).is_file());
        need(
            (class_path.is_some() || debians).then(PathBuf::new),
            "ZooKeeper",
            "apt install zookeeper, or set ZOOKEEPER_CLASSPATH",
        );
        need(on_path("setpriv"), "setpriv", "apt install util-linux");
        let patroni = "python3 -m venv /opt/patroni && /opt/patroni/bin/pip install \
                       'patroni[zookeeper,psycopg2-binary]' && ln -s /opt/patroni/bin/patroni /usr/local/bin/";
        let programs = Self {
            airshed: env::current_exe()?,
            java: need(on_path("java"), "Java", "apt install default-jre-headless"),
            zookeeper_class_path: class_path.unwrap_or(DEBIAN_CLASS_PATH.into()),
            patroni: need(on_path("patroni"), "Patroni", patroni),
            postgres: need(
                postgres_folder(),
                "PostgreSQL 14 or later",
                "apt install postgresql, or put its initdb on the PATH",
            ),
        };
        ensure!(
            missing.is_empty(),
            "a local cluster needs these, which are not installed:{missing}"
        );
        Ok(programs)
    }
}

/// Goes before Patroni's command, since PostgreSQL will not run as root. This way it has no
/// privileges, yet reaches the folder.
pub fn as_ordinary_user() -> Result<&'static [&'static str]> {
    const UNSHARE: &[&str] = &["unshare", "--map-user=1", "--map-group=1"];
    if !rustix::process::geteuid().is_root() {
        return Ok(&[]);
    }
    let works = Command::new(UNSHARE[0]).args(&UNSHARE[1..]).arg("true").status();
    ensure!(
        works.is_ok_and(|status| status.success()),
        "PostgreSQL will not run as root; run this as an ordinary user"
    );
    Ok(UNSHARE)
}
