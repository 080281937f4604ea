//! A run from any snapshot equals the same conversation from a fresh start.

use std::cell::RefCell;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use statewalk_conversation::Step;
use statewalk_model::{Hit, Outcome, Run, RunOptions, StateChange};
use statewalk_runner::{Reset, Runner};

use crate::support::Bench;

fn step() -> impl Strategy<Value = Step> {
    let connection = || prop_oneof![4 => Just(0u8), 1 => Just(1)];
    let verb = prop::sample::select(&b"jjvaammwwrrtsfx"[..]);
    prop_oneof![
        20 => (connection(), verb, any::<u8>()).prop_map(|(connection, verb, number)| Step::Send { connection, bytes: vec![verb, number] }),
        3 => (0..2000u32).prop_map(|milliseconds| Step::Wait { milliseconds }),
        1 => connection().prop_map(Step::open),
        1 => Just(Step::Close { connection: 1 }),
        1 => (0..4u32).prop_map(|room| Step::Stall { connection: 0, room }),
        1 => Just(Step::Resume { connection: 0 }),
        1 => Just(Step::Together),
        2 => any::<u32>().prop_map(Step::Order),
    ]
}

/// Each step's reply, coverage, states and fuel.
fn steps_of(run: &Run) -> Vec<(String, Vec<Hit>, Vec<StateChange>, u64)> {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    run.steps
        .iter()
        .map(|step| {
            (
                text(&run.replies[step.reply.clone()]),
                run.hits[step.hits.clone()].to_vec(),
                run.states[step.states.clone()].to_vec(),
                step.fuel,
            )
        })
        .collect()
}

fn check(name: &str, clang: &'static str, snapshot_memory: u64, cases: u32) -> Runner {
    check_with(Reset::Rewind, name, clang, snapshot_memory, cases)
}

fn check_with(
    reset: Reset,
    name: &str,
    clang: &'static str,
    snapshot_memory: u64,
    cases: u32,
) -> Runner {
    let bench = Bench::with_clang(clang);
    let mut target = crate::build(&bench, name);
    target.limits.snapshot_memory = snapshot_memory;
    let runner = RefCell::new(Runner::start(&target).unwrap());
    runner.borrow_mut().set_reset(reset);
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        max_shrink_iters: 100,
        ..Config::default()
    };
    let lists = (prop::collection::vec(step(), 1..12), prop::collection::vec(step(), 0..4));
    let options = RunOptions::default();
    let result = TestRunner::new(config).run(&lists, |(steps, detour)| {
        let runner = &mut *runner.borrow_mut();
        let fresh = runner.run_fresh(&steps, options, false).unwrap().clone();
        prop_assert!(
            !fresh.tainted && !fresh.hits.is_empty()
                || steps.iter().all(|step| step.message().is_none())
        );
        prop_assert!(fresh.messages < 2 || !fresh.states.is_empty());
        // Out of order, so that snapshots are both built and found, and other runs lie between.
        for depth in (0..fresh.steps.len()).rev().step_by(2).chain(0..fresh.steps.len()) {
            let snapshot = runner.snapshot(&steps[..depth]).unwrap();
            runner.run(&snapshot, &detour, options);
            let run = runner.run(&snapshot, &steps[depth..], options);
            prop_assert_eq!(&steps_of(run)[..], &steps_of(&fresh)[depth..], "from step {}", depth);
            prop_assert_eq!((run.outcome, &run.report), (fresh.outcome, &fresh.report));
        }
        prop_assert_eq!(runner.snapshot(&steps).is_some(), fresh.outcome == Outcome::Completed);
        Ok(())
    });
    result.unwrap();
    runner.into_inner()
}

#[test]
fn with_clang_14() {
    assert!(check("busy", "clang-14", 1 << 30, 40).snapshot_count() > 100);
}

#[test]
fn with_the_newest_clang() {
    assert!(check("busy", crate::support::clang::newest(), 1 << 30, 40).snapshot_count() > 100);
}

#[test]
fn with_snapshots_being_evicted() {
    assert!(check("busy", "clang-14", 2 << 20, 20).snapshot_count() < 40);
}

#[test]
fn with_processes_that_share_memory() {
    assert!(check("family", "clang-14", 1 << 30, 30).snapshot_count() > 60);
}

#[test]
fn with_every_run_played_from_the_start() {
    assert!(
        check_with(Reset::FirstSnapshot, "busy", "clang-14", 1 << 30, 10).snapshot_count() > 20
    );
}

#[test]
fn with_a_fork_for_each_run() {
    assert!(check_with(Reset::Fork, "busy", "clang-14", 1 << 30, 10).snapshot_count() > 20);
}
