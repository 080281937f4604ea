//! When a step is over, and what it ends as.

use statewalk_conversation::Step;
use statewalk_model::{Effort, Failure, Outcome, RunOptions};
use statewalk_runner::Runner;

use crate::support::Bench;

#[test]
fn each_habit_has_its_outcome() {
    let bench = Bench::new();
    let mut target = crate::build(&bench, "moods");
    target.limits.memory = 128 << 20;
    let mut play = |mood: &str, effort| {
        target.command.push(mood.into());
        let mut runner = Runner::start(&target).unwrap();
        let root = runner.snapshot(&[]).unwrap();
        let run = runner.run(
            &root,
            &[Step::send("a"), Step::send("b")],
            RunOptions { effort, ..RunOptions::default() },
        );
        assert!(!run.tainted);
        (run.outcome, run.steps.iter().map(|step| step.reply.len()).collect::<Vec<_>>())
    };
    for mood in
        ["plain", "daemon", "poller", "dozing poller", "delay", "long delay", "spin", "large"]
    {
        assert_eq!(play(mood, Effort::Full), (Outcome::Completed, vec![1, 1]), "{mood}");
    }
    for mood in ["deadlock", "asleep", "endless"] {
        assert_eq!(play(mood, Effort::Full).0, Outcome::Failed(Failure::Hang), "{mood}");
    }
    for mood in ["large", "spin"] {
        assert_eq!(play(mood, Effort::Quick { fuel: 50_000 }).0, Outcome::Cut, "{mood}");
    }
    assert_eq!(
        play("recover", Effort::Full).0,
        Outcome::Failed(Failure::Signal { number: 11, address: 0 })
    );
    assert!(matches!(play("greedy", Effort::Full).0, Outcome::Failed(Failure::OutOfMemory { .. })));
}

#[test]
fn a_close_waits_for_what_follows_a_delay() {
    let bench = Bench::new();
    let mut runner = Runner::start(&crate::build(&bench, "moods")).unwrap();
    let run = runner.run_fresh(&[Step::Close { connection: 0 }], RunOptions::default(), false);
    assert_eq!(run.unwrap().outcome, Outcome::Failed(Failure::Signal { number: 6, address: 0 }));
}
