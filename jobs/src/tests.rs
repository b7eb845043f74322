//! The scheduler on a simulated clock.

use std::collections::{BTreeMap, HashMap};

use model::{Millis, time::SECOND};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::*;

const TICK: Millis = 100;

#[derive(Default)]
struct World {
    policy: Policy,
    nodes: Vec<Node>,
    scheduler: Scheduler,
    now: Millis,
    jobs: Vec<Job>,
    /// How long each job's tasks take.
    lengths: Vec<Millis>,
    ended: BTreeMap<i64, Millis>,
    finished: Vec<Decision>,
    preempted: Vec<(Millis, Decision)>,
    /// Seats times milliseconds.
    used: HashMap<String, Millis>,
}

impl World {
    fn new(racks: &[&str], seats_per_node: u16) -> Self {
        let nodes = racks.iter().map(|&rack| Node { rack: rack.into() }).collect();
        Self { policy: Policy { seats_per_node, ..Policy::default() }, nodes, ..Self::default() }
    }

    fn pool(&mut self, name: &str) -> &mut Pool {
        self.policy.pools.entry(name.into()).or_default()
    }

    fn submit(&mut self, pool: &str, tasks: i64, length: Millis) -> &mut Job {
        let (id, waiting) = (
            self.lengths.len() as i64,
            (0..tasks).map(|number| Task { number, home: None }).collect(),
        );
        self.lengths.push(length);
        self.jobs.push(Job {
            id,
            pool: pool.into(),
            priority: Priority::Normal,
            has_begun: false,
            waiting,
            running: Vec::new(),
        });
        self.jobs.last_mut().unwrap()
    }

    fn run(&mut self, length: Millis) {
        for _ in 0..length / TICK {
            for job in &mut self.jobs {
                let done = job
                    .running
                    .extract_if(.., |own| self.now - own.since >= self.lengths[job.id as usize]);
                self.finished.extend(done.map(|running| Decision { job: job.id, running }));
            }
            let ended =
                self.jobs.extract_if(.., |own| own.waiting.is_empty() && own.running.is_empty());
            self.ended.extend(ended.map(|own| (own.id, self.now)));
            let plan = self.scheduler.plan(&self.policy, &self.nodes, &mut self.jobs, self.now);
            self.preempted.extend(plan.preempted.iter().map(|&own| (self.now, own)));
            plan.shares.iter().for_each(|own| {
                *self.used.entry(own.name.clone()).or_default() += own.held as Millis * TICK
            });
            let on = |node| {
                self.jobs.iter().flat_map(|own| &own.running).filter(|own| own.node == node).count()
            };
            assert!(
                (0..self.nodes.len()).all(|node| on(node) <= self.policy.seats_per_node.into())
            );
            self.now += TICK;
        }
    }

    fn held<const N: usize>(&self) -> [usize; N] {
        std::array::from_fn(|id| {
            self.jobs.iter().find(|own| own.id == id as i64).map_or(0, |own| own.running.len())
        })
    }
}

#[test]
fn a_job_alone_takes_every_seat() {
    let mut world = World::new(&["a", "a", "b"], 4);
    world.pool("alone").priority = Priority::VeryLow;
    world.pool("absent").minimum = 8;
    world.submit("alone", 100, SECOND);
    world.run(TICK);
    assert_eq!(world.held(), [12]);
}

#[test]
fn high_against_normal_settles_at_two_to_one() {
    for seats in [1, 3, 12] {
        let mut world = World::new(&["a"], seats);
        world.pool("high").priority = Priority::High;
        world.submit("normal", 5000, 700);
        world.run(5 * SECOND);
        world.submit("high", 5000, 1100);
        world.run(5 * SECOND);
        world.used.clear();
        world.run(200 * SECOND);
        let ratio = world.used["high"] as f64 / world.used["normal"] as f64;
        assert!((1.95..2.05).contains(&ratio), "{ratio} with {seats} seats");
    }
}

#[test]
fn minimum_shares_come_first() {
    let mut world = World::new(&["a", "a"], 5);
    *world.pool("small") = Pool { minimum: 6, priority: Priority::VeryLow, ..Pool::default() };
    world.pool("other").minimum = 2;
    world.pool("grand").priority = Priority::VeryHigh;
    ["grand", "other", "small"].iter().for_each(|pool| _ = world.submit(pool, 100, SECOND));
    world.run(TICK);
    assert_eq!(world.held(), [2, 2, 6]);
    // With too few seats for both minimums, each gets the same part of its own.
    world.policy.seats_per_node = 2;
    world.jobs.iter_mut().for_each(|own| own.running.clear());
    world.run(TICK);
    assert_eq!(world.held(), [0, 1, 3]);
}

#[test]
fn preemption_takes_the_newest_tasks_only_after_its_timeout_and_fails_no_job() {
    for (minimum, timeout, taken) in [(2, 5 * SECOND, 2), (0, 30 * SECOND, 3)] {
        let mut world = World::new(&["a"], 1);
        world.pool("late").minimum = minimum;
        world.submit("early", 6, 600 * SECOND);
        for seats in 1..=6 {
            world.policy.seats_per_node = seats;
            world.run(SECOND);
        }
        let arrived = world.now;
        world.submit("late", taken, 100 * SECOND);
        world.run(timeout);
        assert_eq!(world.preempted, []);
        world.run(1300 * SECOND);
        let lost = Vec::from_iter(
            world.preempted.iter().map(|own| (own.0 - arrived, own.1.running.task.number)),
        );
        assert_eq!(lost, Vec::from_iter((6 - taken..6).rev().map(|number| (timeout, number))));
        assert_eq!((world.ended.len(), world.finished.len() as i64), (2, 6 + taken));
    }
}

#[test]
fn a_pool_with_half_its_share_preempts_nothing() {
    let mut world = World::new(&["a"], 8);
    world.submit("early", 6, 600 * SECOND);
    world.run(SECOND);
    world.submit("late", 50, 600 * SECOND);
    world.run(500 * SECOND);
    assert_eq!((world.held(), world.preempted.len()), ([6, 2], 0));
}

#[test]
fn within_a_pool_jobs_share_or_go_in_turn_up_to_its_cap() {
    for (order, cap, held, waiting) in [
        (Order::Fair, 9, [2, 2, 4], vec![]),
        (Order::Fifo, 9, [0, 0, 8], vec![0, 1]),
        (Order::Fair, 2, [3, 0, 5], vec![1]),
    ] {
        let mut world = World::new(&["a"], 8);
        *world.pool("one") = Pool { order, running_jobs: cap.try_into().ok(), ..Pool::default() };
        (0..2).for_each(|_| _ = world.submit("one", 20, SECOND));
        world.submit("one", 20, SECOND).priority = Priority::High;
        world.run(TICK);
        assert_eq!((world.held(), places(&world.policy, &world.jobs)), (held, waiting));
        world.run(20 * SECOND);
        assert_eq!(world.ended.len(), 3);
    }
}

#[test]
fn a_task_waits_for_its_node_then_its_rack_then_any() {
    let mut world = World::new(&["a", "a", "b"], 1);
    world.submit("one", 3, 60 * SECOND).waiting.iter_mut().for_each(|own| own.home = Some(0));
    world.run(10 * SECOND);
    let starts = Vec::from_iter(world.jobs[0].running.iter().map(|own| (own.node, own.since)));
    assert_eq!(starts, [(0, 0), (1, 1500), (2, 3000)]);
}

#[test]
fn whatever_the_pools_none_starves_and_every_task_ends_once() {
    for seed in 0..30 {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut world =
            World::new(&["a", "a", "b"][..random.random_range(1..4)], random.random_range(1..4));
        (world.policy.minimum_timeout_seconds, world.policy.fair_timeout_seconds) = (1, 2);
        // It never runs out of work, and may have a claim to every seat.
        *world.pool("greedy") = Pool {
            minimum: random.random_range(0..12),
            priority: Priority::VeryHigh,
            ..Pool::default()
        };
        world.submit("greedy", 3000, 3 * SECOND);
        let mut tasks = 0;
        for name in ["p", "q", "r", "p", "q"] {
            let (priority, order) = (
                Priority::ALL[random.random_range(0..5)],
                [Order::Fair, Order::Fifo][random.random_range(0..2)],
            );
            *world.pool(name) = Pool {
                minimum: random.random_range(0..3),
                priority,
                order,
                running_jobs: random.random_range(0..3).try_into().ok(),
            };
            let (count, nodes) = (random.random_range(1..4), world.nodes.len());
            let job = world.submit(name, count, random.random_range(1..50) * TICK);
            job.waiting.iter_mut().for_each(|own| own.home = Some(random.random_range(0..nodes)));
            tasks += count as usize;
            world.run(random.random_range(0..30) * TICK);
        }
        world.run(400 * SECOND);
        assert_eq!(Vec::from_iter(world.ended.keys().copied()), [1, 2, 3, 4, 5], "seed {seed}");
        assert_eq!(world.finished.iter().filter(|own| own.job > 0).count(), tasks);
    }
}
