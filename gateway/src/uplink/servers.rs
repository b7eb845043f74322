//! Which server to try next: those in the configuration, and the nodes that they tell of.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use reqwest::Url;

use super::{HttpUplink, http::is_loopback};

const MAX_NODES: usize = 64;
/// A node that has failed is passed over for this long, times four for each further failure. It may
/// be on a network that the gateway cannot reach at all.
const FIRST_REST: Duration = Duration::from_secs(15);
const LONGEST_REST: Duration = Duration::from_secs(3600);
/// Each that is tried may cost a timeout.
const RESTING_TRIED: usize = 2;

#[derive(Default)]
pub struct Servers {
    /// The one that answered last is first.
    configured: Vec<Url>,
    nodes: Vec<Url>,
    /// Until when, and for how long.
    resting: HashMap<Url, (Instant, Duration)>,
    /// Each node costs a connection, which a metered link can do without.
    spreads: bool,
    last: Option<Url>,
}

impl Servers {
    pub fn new(configured: Vec<Url>) -> Self {
        Self { configured, ..Self::default() }
    }

    pub fn configure(&mut self, servers: Vec<Url>, spreads: bool) {
        let is_same = self.configured.len() == servers.len()
            && servers.iter().all(|server| self.configured.contains(server));
        if !is_same {
            *self = Self::new(servers);
        }
        self.spreads = spreads;
    }

    /// A loopback address means something only if the cluster is on this machine.
    pub fn learn(&mut self, nodes: &[String]) {
        let is_here = self.configured.iter().any(is_loopback);
        let usable =
            nodes.iter().take(MAX_NODES).filter_map(|node| HttpUplink::server_address(node).ok());
        self.nodes = usable.filter(|node| is_here || !is_loopback(node)).collect();
        self.resting
            .retain(|server, _| self.nodes.contains(server) || self.configured.contains(server));
    }

    /// Batches take the nodes in turn. Everything else stays with one server.
    pub fn in_order(&mut self, is_batch: bool) -> Vec<Url> {
        let spreads = is_batch && self.spreads && !self.nodes.is_empty();
        if spreads {
            self.nodes.rotate_left(1);
        }
        let [first, then] =
            if spreads { [&self.nodes, &self.configured] } else { [&self.configured, &self.nodes] };
        let mut all = Vec::from_iter(
            first.iter().chain(then.iter().filter(|server| !first.contains(server))).cloned(),
        );
        let rests_until = |server: &Url| {
            self.resting.get(server).map(|rest| rest.0).filter(|until| *until > Instant::now())
        };
        all.sort_by_key(|server| {
            rests_until(server).map(|until| (!self.configured.contains(server), until))
        });
        let mut tried = 0;
        all.retain(|server| {
            let may_be_left_out =
                rests_until(server).is_some() && !self.configured.contains(server);
            tried += usize::from(may_be_left_out);
            !may_be_left_out || tried <= RESTING_TRIED
        });
        all
    }

    /// Only those that failed while another answered are to blame: else it is our own link.
    pub fn answered(&mut self, server: &Url, failed: &[Url]) {
        let now = Instant::now();
        for server in failed {
            let earlier = self.resting.get(server).filter(|rest| rest.0 + LONGEST_REST > now);
            let length = earlier.map_or(FIRST_REST, |rest| (4 * rest.1).min(LONGEST_REST));
            self.resting.insert(server.clone(), (now + length, length));
        }
        self.configured.sort_by_key(|listed| failed.contains(listed));
        self.resting.remove(server);
        self.last = Some(server.clone());
    }

    /// The last one could not store some stations, which another node may be able to.
    pub fn try_another(&mut self) {
        self.resting
            .extend(self.last.take().map(|last| (last, (Instant::now() + FIRST_REST, FIRST_REST))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(order: Vec<Url>) -> String {
        order.iter().filter_map(Url::host_str).collect()
    }

    #[test]
    fn batches_go_round_the_nodes_that_answer() {
        let (url, mut servers) = (|host| format!("https://{host}/"), Servers::default());
        servers.configure(vec![url("w").parse().unwrap()], true);
        servers.learn(&[url("a"), url("b"), "http://c".into(), "http://127.0.0.1".into()]);
        assert_eq!(
            [true, true, false].map(|is_batch| hosts(servers.in_order(is_batch))),
            ["baw", "abw", "wab"]
        );
        servers.answered(&url("b").parse().unwrap(), &[url("a").parse().unwrap()]);
        assert_eq!([true, true].map(|is_batch| hosts(servers.in_order(is_batch))), ["bwa", "bwa"]);
        servers.configure(vec![url("x").parse().unwrap()], true);
        assert_eq!(hosts(servers.in_order(true)), "x");
    }
}
