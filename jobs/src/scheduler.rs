//! Hands out the free seats, and takes some back from pools that have more than their share.

use std::{
    cmp::{Ordering, Reverse},
    collections::{BTreeMap, HashMap},
};

use model::{Millis, time::SECOND};

use crate::{Job, Node, Order, Policy, Running, Share, shares::divide};

/// Of the fair timeout. A pool that has had nothing for so long gets the next free seat, even if
/// others' minimums take up all there are.
const TIMEOUTS_UNTIL_STARVED: Millis = 10;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Decision {
    pub job: i64,
    pub running: Running,
}

#[derive(Debug, Default)]
pub struct Plan {
    /// These go back to waiting first.
    pub preempted: Vec<Decision>,
    pub started: Vec<Decision>,
    /// Of the pools that have jobs, once that is done.
    pub shares: Vec<Share>,
}

/// What is remembered of a pool while it has jobs.
#[derive(Debug, Clone, Copy, Default)]
struct Past {
    /// Seats times milliseconds, over its weight. It settles ties, which are the rule with few seats.
    served: f64,
    held: usize,
    below_minimum_since: Option<Millis>,
    below_half_since: Option<Millis>,
    without_since: Option<Millis>,
    /// When it was last given a seat for being starved. That task is let finish.
    rescued: Option<Millis>,
}

#[derive(Debug, Clone, Copy, Default)]
struct JobPast {
    /// It has let a seat go by since then, for one nearer its data.
    choosy_since: Option<Millis>,
    last_turn: u64,
}

/// Losing what it remembers only starts the timeouts again.
#[derive(Debug, Default)]
pub struct Scheduler {
    now: Millis,
    turn: u64,
    pools: HashMap<String, Past>,
    jobs: HashMap<i64, JobPast>,
}

/// A pool, with the positions of its jobs that may run.
struct Queue {
    share: Share,
    admitted: Vec<usize>,
    held_back: Vec<usize>,
    is_urgent: bool,
    is_starved: bool,
}

fn queues(policy: &Policy, jobs: &[Job], seats: usize) -> Vec<Queue> {
    let mut by_pool = BTreeMap::<_, Vec<_>>::new();
    jobs.iter().enumerate().for_each(|(at, job)| by_pool.entry(&job.pool).or_default().push(at));
    let (mut shares, mut lists) = (Vec::new(), Vec::new());
    for (name, mut all) in by_pool {
        let (pool, begun) =
            (policy.pool(name), all.iter().filter(|&&at| jobs[at].has_begun).count());
        all.sort_by_key(|&at| (!jobs[at].has_begun, Reverse(jobs[at].priority), jobs[at].id));
        let held_back = all.split_off(
            pool.running_jobs.map_or(usize::MAX, |own| own.get().into()).clamp(begun, all.len()),
        );
        let held = all.iter().map(|&at| jobs[at].running.len()).sum();
        let wanted = held + all.iter().map(|&at| jobs[at].waiting.len()).sum::<usize>();
        shares.push(Share { name: name.clone(), pool, held, wanted, fair: 0.0 });
        lists.push((all, held_back));
    }
    divide(&mut shares, seats);
    let queue = |(share, (admitted, held_back))| Queue {
        share,
        admitted,
        held_back,
        is_urgent: false,
        is_starved: false,
    };
    shares.into_iter().zip(lists).map(queue).collect()
}

impl Scheduler {
    /// The neediest first: below its minimum by the lowest `held / minimum`, else by `held / weight`.
    fn compare_pools(&self, a: &Queue, b: &Queue) -> Ordering {
        let key = |Queue { share, is_starved, is_urgent, .. }: &Queue| {
            let minimum = usize::from(share.pool.minimum);
            let (class, size) = match share.held {
                0 if *is_starved => (0, 1.0),
                held if held < minimum => {
                    (if *is_urgent && held < share.whole() { 1 } else { 2 }, minimum as f64)
                }
                held => (
                    if *is_urgent && held < share.whole() { 1 } else { 3 },
                    share.pool.priority.weight(),
                ),
            };
            (
                class,
                share.held as f64 / size,
                self.pools.get(&share.name).map_or(0.0, |own| own.served),
            )
        };
        key(a).partial_cmp(&key(b)).unwrap_or(Ordering::Equal)
    }

    fn order_jobs(&self, queue: &mut Queue, jobs: &[Job]) {
        let key = |&at: &usize| {
            let (job, last_turn) =
                (&jobs[at], self.jobs.get(&jobs[at].id).map_or(0, |own| own.last_turn));
            match queue.share.pool.order {
                Order::Fair => {
                    (job.running.len() as f64 / job.priority.weight(), last_turn, job.id)
                }
                Order::Fifo => (-job.priority.weight(), 0, job.id),
            }
        };
        queue.admitted.sort_by(|a, b| key(a).partial_cmp(&key(b)).unwrap_or(Ordering::Equal));
    }

    /// Moves the clocks on. Returns how many seats are owed to pools whose timeout has run.
    fn remember(&mut self, policy: &Policy, queues: &mut [Queue], now: Millis) -> usize {
        let passed = (now - std::mem::replace(&mut self.now, now)).max(0) as f64;
        self.pools.retain(|name, _| queues.iter().any(|own| own.share.name == *name));
        // A newcomer neither owes nor is owed.
        let served = self.pools.values().map(|own| own.served).reduce(f64::min).unwrap_or(0.0);
        let [minimum_timeout, fair_timeout] =
            [policy.minimum_timeout_seconds, policy.fair_timeout_seconds]
                .map(|own| Millis::from(own) * SECOND);
        let has_lasted = |since: &mut Option<Millis>, holds: bool, timeout: Millis| {
            *since = holds.then(|| since.unwrap_or(now));
            since.is_some_and(|since| now - since >= timeout)
        };
        let owed = |Queue { share, is_urgent, is_starved, .. }: &mut Queue| {
            let past =
                self.pools.entry(share.name.clone()).or_insert(Past { served, ..Past::default() });
            past.served += passed * past.held as f64 / share.pool.priority.weight();
            let is_below_half =
                (2 * share.held) as f64 + 1e-6 < share.fair && share.held < share.whole();
            let lacks_minimum = has_lasted(
                &mut past.below_minimum_since,
                share.held < share.minimum(),
                minimum_timeout,
            );
            let lacks_half = has_lasted(&mut past.below_half_since, is_below_half, fair_timeout);
            *is_starved = has_lasted(
                &mut past.without_since,
                share.held == 0,
                TIMEOUTS_UNTIL_STARVED * fair_timeout.max(SECOND),
            );
            *is_urgent = lacks_minimum || lacks_half;
            let due = if lacks_half { share.whole() } else { share.minimum() };
            if *is_urgent { due - share.held } else { 0 }
        };
        queues.iter_mut().map(owed).sum()
    }

    /// The position of the task that the job would start on this node, if it would start any.
    fn choose(
        &mut self,
        policy: &Policy,
        nodes: &[Node],
        job: &Job,
        node: usize,
        is_urgent: bool,
    ) -> Option<usize> {
        let (past, near) = (self.jobs.entry(job.id).or_default(), |home: usize| {
            nodes[home].rack == nodes[node].rack
        });
        if let Some(at) =
            job.waiting.iter().position(|own| own.home.is_none_or(|home| home == node))
        {
            past.choosy_since = None;
            return Some(at);
        }
        job.waiting.first()?;
        let waited = if is_urgent {
            Millis::MAX
        } else {
            self.now - *past.choosy_since.get_or_insert(self.now)
        };
        let (node_wait, rack_wait) =
            (Millis::from(policy.node_wait_ms), Millis::from(policy.rack_wait_ms));
        let in_rack = job.waiting.iter().position(|own| own.home.is_some_and(near));
        in_rack.filter(|_| waited >= node_wait).or((waited >= node_wait + rack_wait).then_some(0))
    }

    /// Gives one seat away, if any job will have it.
    fn fill(
        &mut self,
        policy: &Policy,
        nodes: &[Node],
        queues: &mut [Queue],
        jobs: &mut [Job],
        node: usize,
    ) -> Option<Decision> {
        queues.sort_by(|a, b| self.compare_pools(a, b));
        for queue in queues {
            self.order_jobs(queue, jobs);
            let is_urgent =
                queue.is_urgent && queue.share.held < queue.share.whole() || queue.is_starved;
            for &at in &queue.admitted {
                let Some(task) = self.choose(policy, nodes, &jobs[at], node, is_urgent) else {
                    continue;
                };
                let (job, running) = (
                    jobs[at].id,
                    Running { task: jobs[at].waiting.remove(task), node, since: self.now },
                );
                jobs[at].running.push(running);
                jobs[at].has_begun = true;
                if queue.is_starved {
                    self.pools.entry(queue.share.name.clone()).or_default().rescued =
                        Some(self.now);
                }
                (queue.share.held, queue.is_starved, self.turn) =
                    (queue.share.held + 1, false, self.turn + 1);
                self.jobs.entry(job).or_default().last_turn = self.turn;
                return Some(Decision { job, running });
            }
        }
        None
    }

    /// Changes `jobs` as its plan says.
    pub fn plan(&mut self, policy: &Policy, nodes: &[Node], jobs: &mut [Job], now: Millis) -> Plan {
        let seats = usize::from(policy.seats_per_node);
        let (mut queues, mut plan) = (queues(policy, jobs, seats * nodes.len()), Plan::default());
        let free = |jobs: &[Job], node: usize| {
            seats.saturating_sub(
                jobs.iter().flat_map(|own| &own.running).filter(|own| own.node == node).count(),
            )
        };
        self.jobs.retain(|id, _| jobs.iter().any(|own| own.id == *id));
        let owed = self.remember(policy, &mut queues, now);
        for _ in (0..nodes.len()).map(|node| free(jobs, node)).sum()..owed {
            plan.preempted.extend(preempt(&mut queues, jobs, &self.pools));
        }
        // A seat of each node in turn, so that the first node does not take what belongs to the others.
        while {
            let before = plan.started.len();
            for node in 0..nodes.len() {
                if free(jobs, node) > 0 {
                    plan.started.extend(self.fill(policy, nodes, &mut queues, jobs, node));
                }
            }
            plan.started.len() > before
        } {}
        for Queue { share, .. } in queues {
            let past = self.pools.entry(share.name.clone()).or_default();
            // Having been served, it must wait out its timeouts again.
            past.without_since = past.without_since.filter(|_| share.held == 0);
            past.below_minimum_since =
                past.below_minimum_since.filter(|_| share.held < share.minimum());
            past.below_half_since =
                past.below_half_since.filter(|_| ((2 * share.held) as f64) < share.fair);
            past.held = share.held;
            plan.shares.push(share);
        }
        plan
    }
}

/// The most recently started task of a pool that is over its share.
fn preempt(
    queues: &mut [Queue],
    jobs: &mut [Job],
    pasts: &HashMap<String, Past>,
) -> Option<Decision> {
    let over = queues.iter().enumerate().filter(|(_, own)| own.share.held > own.share.whole());
    let own_jobs = over.flat_map(|(queue, own)| own.admitted.iter().map(move |&job| (queue, job)));
    let tasks = own_jobs
        .flat_map(|(queue, job)| (0..jobs[job].running.len()).map(move |task| (queue, job, task)));
    let rescued = |job: &Job| pasts.get(&job.pool).and_then(|own| own.rescued);
    let tasks =
        tasks.filter(|&(_, job, task)| Some(jobs[job].running[task].since) != rescued(&jobs[job]));
    let (queue, job, task) = tasks.max_by_key(|&(_, job, task)| jobs[job].running[task].since)?;
    let running = jobs[job].running.remove(task);
    jobs[job].waiting.insert(0, running.task);
    queues[queue].share.held -= 1;
    Some(Decision { job: jobs[job].id, running })
}

/// The jobs that hold no seat, in the order in which they can expect one.
pub fn places(policy: &Policy, jobs: &[Job]) -> Vec<i64> {
    let (scheduler, mut queues, mut places) =
        (Scheduler::default(), queues(policy, jobs, 0), Vec::new());
    for queue in &mut queues {
        scheduler.order_jobs(queue, jobs);
        queue.admitted.retain(|&at| jobs[at].running.is_empty());
    }
    while let Some(queue) = queues
        .iter_mut()
        .filter(|own| !own.admitted.is_empty())
        .min_by(|a, b| scheduler.compare_pools(a, b))
    {
        places.push(jobs[queue.admitted.remove(0)].id);
        queue.share.held += 1;
    }
    places.extend(queues.iter().flat_map(|own| &own.held_back).map(|&at| jobs[at].id));
    places
}
