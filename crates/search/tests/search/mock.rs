//! A player whose target is a Rust function.

use std::panic::Location;

use statewalk_conversation::{Conversation, Step};
use statewalk_model::{Comparison, Effort, Failure, Hit, Outcome, Run, RunOptions, StepRecord};
use statewalk_search::{Config, Event, Player, Search};

const FULL_FUEL: u64 = 20_000_000;
pub const CRASH: Failure = Failure::Signal { number: 11, address: 0 };

/// What a snapshot holds.
#[derive(Clone, Default)]
pub struct Memory {
    pub stage: u32,
    pub closed: bool,
    /// The order of threads in this step.
    pub order: Option<u32>,
    buffer: Vec<u8>,
    steps: Vec<Step>,
}

/// The target's view of a step. Each place in the source that branches has two edges.
pub struct Guest<'a> {
    pub memory: &'a mut Memory,
    pub run: &'a mut Run,
    pub fuel: u64,
    first_hit: usize,
    logs: bool,
}

impl Guest<'_> {
    pub fn edge(&mut self, edge: u32) {
        self.fuel += 1;
        match self.run.hits[self.first_hit..].iter_mut().find(|hit| hit.edge == edge) {
            Some(hit) => hit.count = hit.count.wrapping_add(1).max(1),
            None => self.run.hits.push(Hit { edge, count: 1 }),
        }
    }

    #[track_caller]
    pub fn branch(&mut self, taken: bool) -> bool {
        let place = Location::caller();
        self.edge((place.line() * 100 + place.column()) * 2 + u32::from(taken));
        taken
    }

    #[track_caller]
    pub fn compare(&mut self, kind: u16, first: &[u8], second: &[u8]) -> bool {
        if self.logs && first != second {
            let site = Location::caller().line();
            let mut logged = Comparison { site, kind, lengths: [0; 2], operands: [[0; 32]; 2] };
            for (index, operand) in [first, second].into_iter().enumerate() {
                let len = operand.len().min(32);
                logged.lengths[index] = len as u8;
                logged.operands[index][..len].copy_from_slice(&operand[..len]);
            }
            self.run.comparisons.push(logged);
        }
        self.branch(first == second)
    }

    #[track_caller]
    pub fn is(&mut self, value: u32, constant: u32) -> bool {
        self.compare(Comparison::CONSTANT, &constant.to_le_bytes(), &value.to_le_bytes())
    }

    #[track_caller]
    pub fn strcmp(&mut self, text: &[u8], keyword: &str) -> bool {
        self.compare(Comparison::STRING, text, keyword.as_bytes())
    }

    /// Buffers `message`, and takes out the first line if it is complete.
    pub fn line(&mut self, message: &[u8]) -> Option<Vec<u8>> {
        self.memory.buffer.extend_from_slice(message);
        let end = self.memory.buffer.iter().position(|&byte| byte == b'\n')?;
        Some(self.memory.buffer.drain(..=end).collect::<Vec<_>>().trim_ascii_end().to_vec())
    }

    pub fn crash_if(&mut self, crashes: bool) {
        if crashes {
            self.run.outcome = Outcome::Failed(CRASH);
            self.fuel += 50_000;
        }
    }

    pub fn hang(&mut self) {
        self.fuel += FULL_FUEL;
    }
}

pub type Server = fn(&mut Guest<'_>, &[u8]);

pub struct Mock {
    server: Server,
    pub last: Run,
    /// The whole conversation of the last run.
    pub played: Vec<Step>,
    pub runs: u64,
    /// The cost of the runs that failed.
    pub failed_cost: u64,
}

impl Mock {
    pub fn new(server: Server) -> Self {
        Self { server, last: Run::default(), played: Vec::new(), runs: 0, failed_cost: 0 }
    }

    pub fn replay(&self, steps: &[Step]) -> Run {
        self.play(&mut Memory::default(), steps, RunOptions::default())
    }

    fn play(&self, memory: &mut Memory, steps: &[Step], options: RunOptions) -> Run {
        let mut run = Run { cost: 5_000, ..Run::default() };
        for step in steps {
            let (first_hit, logs) = (run.hits.len(), options.comparisons);
            let skipped = memory.closed && step.message().is_some();
            let mut guest = Guest { memory, run: &mut run, fuel: 0, first_hit, logs };
            match step {
                Step::Send { bytes, .. } if !skipped => {
                    guest.run.messages += 1;
                    guest.edge(0);
                    (self.server)(&mut guest, bytes);
                    guest.memory.order = None;
                }
                Step::Open { .. } => *guest.memory = Memory::default(),
                &Step::Order(order) => guest.memory.order = Some(order),
                Step::Close { .. } => guest.memory.closed = true,
                _ => {}
            }
            let (limit, outcome) = match options.effort {
                Effort::Quick { fuel } if fuel < FULL_FUEL => (fuel, Outcome::Cut),
                _ => (FULL_FUEL, Outcome::Failed(Failure::Hang)),
            };
            let fuel = guest.fuel.min(limit);
            if guest.fuel > limit && run.outcome == Outcome::Completed {
                run.outcome = outcome;
            }
            run.cost += 10_000 + 4 * fuel;
            let (hits, closed) = (first_hit..run.hits.len(), memory.closed);
            run.steps.push(StepRecord { hits, skipped, closed, fuel, ..StepRecord::default() });
            if run.outcome != Outcome::Completed {
                break;
            }
        }
        run
    }
}

impl Player for Mock {
    type Snapshot = Memory;

    fn snapshot(&mut self, steps: &[Step]) -> Option<Memory> {
        let mut memory = Memory::default();
        let run = self.play(&mut memory, steps, RunOptions::default());
        memory.steps = steps.to_vec();
        (run.outcome == Outcome::Completed).then_some(memory)
    }

    fn run(&mut self, from: &Memory, steps: &[Step], options: RunOptions) -> &Run {
        self.runs += 1;
        self.played = [&from.steps, steps].concat();
        self.last = self.play(&mut from.clone(), steps, options);
        if matches!(self.last.outcome, Outcome::Failed(_)) {
            self.failed_cost += self.last.cost;
        }
        &self.last
    }
}

pub fn conversation(messages: &[&str]) -> Conversation {
    Conversation { steps: messages.iter().map(|message| Step::send(*message)).collect() }
}

pub fn seeded(seed: u64) -> Config {
    Config { seed, ..Config::default() }
}

/// The first failure within `runs`, which must also happen from a fresh start.
pub fn first_failure(mut search: Search<Memory>, server: Server, runs: u64) -> Option<Failure> {
    let mut mock = Mock::new(server);
    for _ in 0..runs {
        let failure = match search.step(&mut mock) {
            Some(Event::Failed { conversation, failure }) => {
                assert_eq!(mock.replay(&conversation.steps).outcome, Outcome::Failed(failure));
                failure
            }
            Some(Event::Costly { conversation }) => {
                match mock.replay(&conversation.steps).outcome {
                    Outcome::Failed(failure) => failure,
                    _ => continue,
                }
            }
            _ => continue,
        };
        println!("failed after {} runs", mock.runs);
        return Some(failure);
    }
    None
}

/// Plays `runs` runs, and takes every failure as known.
pub fn campaign(
    config: Config,
    seeds: Vec<Conversation>,
    server: Server,
    runs: u64,
) -> (Search<Memory>, Mock) {
    let (mut search, mut mock) = (Search::new(config, seeds, Vec::new()), Mock::new(server));
    for _ in 0..runs {
        if let Some(Event::Failed { .. }) = search.step(&mut mock) {
            search.mark_known();
        }
    }
    (search, mock)
}
