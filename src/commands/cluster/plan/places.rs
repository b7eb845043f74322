//! Chooses the hosts of ZooKeeper and of each shard's members. What an earlier plan placed stays.

use std::{cmp::Reverse, collections::BTreeSet};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::site::{Duty, Host, SiteFile};

const MEMBERS: usize = 3;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Places {
    /// A server's id is its position.
    pub zookeeper: Vec<String>,
    pub shards: Vec<PlacedShard>,
    /// How many shards there have ever been.
    numbered: u16,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlacedShard {
    pub name: String,
    /// Its ports follow from it.
    pub number: u16,
    pub first_primary: String,
    pub members: Vec<String>,
}

/// Those that have the duty, or all if none has.
fn fit_for(site: &SiteFile, duty: Duty) -> Vec<&Host> {
    let is_given = site.hosts.iter().any(|host| host.is(duty));
    site.hosts.iter().filter(|host| host.is(duty) || !is_given).collect()
}

fn in_rack<'a>(site: &SiteFile, rack: &str, hosts: impl IntoIterator<Item = &'a String>) -> usize {
    hosts.into_iter().filter_map(|name| site.host(name)).filter(|host| host.rack == rack).count()
}

impl Places {
    fn busy(&self, host: &Host) -> usize {
        let all = self.shards.iter().flat_map(|shard| &shard.members).chain(&self.zookeeper);
        all.filter(|name| **name == host.name).count()
    }

    /// Keeps those of `group` that are still fit, and fills the gaps from other racks.
    fn fill(
        &self,
        site: &SiteFile,
        duty: Duty,
        mut group: Vec<String>,
        size: usize,
    ) -> Result<Vec<String>> {
        let hosts = fit_for(site, duty);
        let is_fit = |name: &String| hosts.iter().any(|host| host.name == *name);
        group.resize(size.max(group.len()), String::new());
        while group.len() > size {
            group.remove(group.iter().rposition(|name| !is_fit(name)).unwrap_or(group.len() - 1));
        }
        while let Some(gap) = group.iter().position(|name| !is_fit(name)) {
            let free = hosts.iter().filter(|host| !group.contains(&host.name));
            let best = free.min_by_key(|host| {
                let neighbours =
                    in_rack(site, &host.rack, group.iter().filter(|name| is_fit(name)));
                (neighbours, self.busy(host), host.is(Duty::Ingest) != (duty == Duty::Storage))
            });
            let role = format!("{duty:?}").to_lowercase();
            group[gap] =
                best.with_context(|| format!("the role {role} needs {size} hosts"))?.name.clone();
        }
        Ok(group)
    }

    /// In the rack with the most ingest nodes for each primary, on one of them if it can be.
    fn first_primary<'a>(&self, site: &'a SiteFile) -> &'a Host {
        let writers = |rack: &str| {
            site.hosts.iter().filter(|host| host.rack == rack && host.is(Duty::Ingest)).count()
        };
        let primaries =
            |rack| 1 + in_rack(site, rack, self.shards.iter().map(|shard| &shard.first_primary));
        let best = fit_for(site, Duty::Storage).into_iter().min_by_key(|host| {
            (
                Reverse(1000 * writers(&host.rack) / primaries(&host.rack)),
                !host.is(Duty::Ingest),
                self.busy(host),
            )
        });
        best.expect("a site has hosts")
    }

    pub fn update(&mut self, site: &SiteFile) -> Result<()> {
        if let Some(first) = self.shards.first() {
            let name = &first.name;
            ensure!(
                site.shards[0] == *name,
                "the shard {name} holds the catalog, and must stay first in `shards`"
            );
        }
        let given = site.hosts.iter().filter(|host| host.is(Duty::Zookeeper)).count();
        let size = if given > 0 { given } else { MEMBERS };
        self.zookeeper = self.fill(site, Duty::Zookeeper, self.zookeeper.clone(), size)?;
        self.shards.retain(|shard| site.shards.contains(&shard.name));
        for name in &site.shards {
            let known = self.shards.iter().position(|shard| shard.name == *name);
            let at = known.unwrap_or_else(|| {
                let first_primary = self.first_primary(site).name.clone();
                let (number, members) = (self.numbered, vec![first_primary.clone()]);
                self.shards.push(PlacedShard {
                    name: name.clone(),
                    number,
                    first_primary,
                    members,
                });
                self.numbered += 1;
                self.shards.len() - 1
            });
            let old = &self.shards[at].members;
            let members = self.fill(site, Duty::Storage, old.clone(), MEMBERS)?;
            ensure!(
                old.iter().filter(|host| !members.contains(host)).count() <= 1,
                "the shard {name} would lose more than one of its members, {}; replace one host at a time",
                old.join(", ")
            );
            self.shards[at].members = members;
        }
        Ok(())
    }

    /// For each rack whose loss would stop the cluster, why.
    pub fn weaknesses(&self, site: &SiteFile) -> Vec<String> {
        let weakness = |rack: &String| {
            let left = |group: &Vec<String>| group.len() - in_rack(site, rack, group);
            let mut lacks = Vec::new();
            if 2 * left(&self.zookeeper) <= self.zookeeper.len() {
                lacks.push("ZooKeeper with no majority".to_owned());
            }
            let short = self.shards.iter().filter(|shard| left(&shard.members) < 2);
            lacks.extend(
                short.map(|shard| format!("shard {} with fewer than two members", shard.name)),
            );
            for (duty, lack) in [(Duty::Master, "no master"), (Duty::Ingest, "no ingest node")] {
                if !site.hosts.iter().any(|host| host.is(duty) && host.rack != *rack) {
                    lacks.push(lack.into());
                }
            }
            (!lacks.is_empty()).then(|| format!("losing {rack} leaves {}", lacks.join(", ")))
        };
        let racks = BTreeSet::from_iter(site.hosts.iter().map(|host| &host.rack));
        racks.into_iter().filter_map(weakness).collect()
    }
}
