//! Writes a plan's folder, and says how it differs from the last.

use std::{
    collections::BTreeMap,
    fs::{self, DirBuilder},
    io::Write,
    os::unix::fs::DirBuilderExt,
    path::Path,
};

use anyhow::{Context, Result};

/// The text of each path within a host's folder.
pub type Files = BTreeMap<String, String>;

/// All or nothing, and for its owner only.
pub fn save(file: &Path, text: &str) -> Result<()> {
    let folder = file.parent().expect("a file is in a folder");
    let write = || {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut new = tempfile::NamedTempFile::new_in(folder)?;
        new.write_all(text.as_bytes())?;
        new.as_file().sync_all()?;
        new.persist(file).map(drop).map_err(|failure| failure.error)
    };
    write().with_context(|| format!("cannot write {}", file.display()))
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

/// Returns what to do on each host.
pub fn replace_hosts(
    folder: &Path,
    hosts: &BTreeMap<String, BTreeMap<String, Files>>,
) -> Result<Vec<String>> {
    let mut changes = Vec::new();
    for host in names_in(folder) {
        let (own, parts) = (folder.join(&host), hosts.get(&host));
        for part in names_in(&own.join("config")) {
            if !parts.is_some_and(|parts| parts.contains_key(&part)) {
                changes.push(format!("{host}: disable airshed-{part}"));
                fs::remove_file(own.join(format!("units/airshed-{part}.service")))?;
                fs::remove_dir_all(own.join("config").join(part))?;
            }
        }
        if parts.is_none() {
            [own.join("config"), own.join("units"), own]
                .iter()
                .for_each(|empty| _ = fs::remove_dir(empty));
        }
    }
    for (host, parts) in hosts {
        for (part, files) in parts {
            let own = folder.join(host);
            let action = if own.join("config").join(part).exists() { "restart" } else { "enable" };
            let differs = |(path, text): &(&String, &String)| {
                fs::read_to_string(own.join(path)).ok().as_ref() != Some(text)
            };
            let changed = Vec::from_iter(files.iter().filter(differs));
            changes.extend(
                changed
                    .first()
                    .map(|_| format!("{host}: copy the files, and {action} airshed-{part}")),
            );
            changed.into_iter().try_for_each(|(path, text)| save(&own.join(path), text))?;
        }
    }
    changes.sort();
    Ok(changes)
}
