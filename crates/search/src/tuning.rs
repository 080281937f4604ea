//! The tunables that shape the search as a whole, each with its reason. A chance or a share is in
//! percent. Those of one mutation, job or heuristic are at the top of its own file. A `match` on
//! `random.below(n)` is a table in itself: an arm's weight is how many numbers it takes.

// Where to search.

/// Chance of a point that has had no batch. New code is likeliest next to new code, but a flood of
/// new entries must not starve the older points.
pub const FRESH_CHANCE: usize = 75;
/// Otherwise, chance of a favoured point. They reach every edge between them, at the least cost.
pub const FAVOURED_CHANCE: usize = 80;
/// Chance of moving to any step of the entry: the steps before a point set up its state.
pub const ANY_STEP_CHANCE: usize = 10;
/// Chance of trying other messages after a point, which may have opened a new state.
pub const FOLLOW_CHANCE: usize = 20;
/// The least served of this many points wins. More would let each new point take over for long.
pub const TOURNAMENT: usize = 3;
/// A prefix is played once for a batch at most, so a point bears only this fraction of its cost.
pub const PREFIX_COST_DIVISOR: u64 = 16;
/// Added to a point's cost for each byte: in a short message, a mutation hits what matters.
pub const BYTE_COST: u64 = 50;

// Stages.

/// The last stage takes all later steps too. Few handshakes have a quarter as many flights.
pub const MOST_STAGES: usize = 32;
/// The batches that each stage has before its yield is believed.
pub const PROFILE_BATCHES: u64 = 2;
/// The share of the choices that goes by pending points, while there are any.
pub const PENDING_SHARE: usize = 60;
/// What is left of a stage's yield after one more batch. It halves in about 35.
pub const YIELD_MEMORY: f64 = 0.98;
/// A stage's yield is mixed with this many batches at the mean.
pub const YIELD_PRIOR: f64 = 4.0;
/// Yield multiplies or divides a stage's chance by this at most, so that none starves.
pub const YIELD_LEVERAGE: f64 = 8.0;
/// This many points make a stage as large as one favoured point does.
pub const POINTS_PER_FAVOURED: f64 = 16.0;
/// Regression is forced after this many cycles of a stage's queue, or batches, or new entries.
pub const STAY_CYCLES: usize = 2;
pub const STAY_BATCHES: usize = 32;
pub const STAY_ENTRIES: usize = 256;
/// A live mutant is played this many flights past the end of its parent.
pub const FURTHER_FLIGHTS: usize = 16;
/// A response counts as progress if it is longer than the longest by this fraction.
pub const RESPONSE_GROWTH_DIVISOR: u64 = 8;

// The size of a batch.

/// The most that a typical batch costs, in nanoseconds. Where runs take milliseconds, as with
/// public keys, longer ones would leave a short campaign few choices.
pub const LONGEST_BATCH: u64 = 300_000_000;
/// The runs in a batch at the typical cost: enough that changing snapshots hardly counts.
pub const BATCH_RUNS: u64 = 384;
/// A batch at a live flight can afford this many runs that are as costly as the flight itself.
pub const FEWEST_FLIGHT_RUNS: u64 = 48;
/// Chance that a batch at a peer's buffer plays each mutant to the end of its conversation, which
/// costs several times as much.
pub const WHOLE_EXCHANGE_CHANCE: usize = 20;
/// A cheap point gets up to this many times the runs. Cheap often means turned away at once.
pub const CHEAP_RUNS_FACTOR: u64 = 2;
/// A batch that reorders steps gets this many quarters of the usual budget, as its runs are long.
pub const REORDER_QUARTERS: u64 = 6;
/// The same for a point's first batch, and for the batch after progress: both are likely to pay.
pub const LONG_BATCH_QUARTERS: u64 = 8;
/// A new edge halves the cost that its point has been charged, so points that pay come back.
pub const REWARD_DIVISOR: u64 = 2;
/// A known failure is charged this many times its cost, which steers away from where it is easy.
pub const KNOWN_FAILURE_CHARGE: u64 = 4;
/// A failure that looks like a known one is still reported once in this many, since two causes
/// can share their edges.
pub const KNOWN_FAILURE_SAMPLE: u32 = 64;
/// Bounds the memory for known failures.
pub const KNOWN_FAILURES: usize = 1 << 16;

// Costly runs.

/// Quick fuel is this many times what the entry, or a typical step, needs.
pub const FUEL_HEADROOM: u64 = 8;
/// A step that costs more than this, such as a login that hashes, is cut wherever a mutant repeats
/// it. The search goes on from the snapshot after it.
pub const SLOW_STEP_COST: u64 = 80_000_000;
/// The mutants of such a slow step are assumed to cost this much.
pub const SLOW_MUTANT_COST: u64 = 10_000;
/// The least quick fuel. It leaves room for loops over a few kilobytes when the corpus is trivial.
pub const MIN_FUEL: u64 = 50_000;
/// The fuel that a mutant gets on top for each byte by which it has grown.
pub const BYTE_FUEL: u64 = 64;
/// The share of all cost for playing cut runs in full, which is how hangs are found.
pub const RERUN_SHARE: u64 = 10;
/// The same for cut runs with an edge that no earlier one had. There can be many ways into a hang.
pub const NOVEL_RERUN_SHARE: u64 = 25;
/// Such a run gets this much fuel at first, about 10 ms or 64 MiB, and later this fraction of what
/// all runs so far have cost. Filling the memory limit would else take a campaign's first seconds.
pub const LEAST_RERUN_FUEL: u64 = 2_000_000;
pub const RERUN_FUEL_DIVISOR: u64 = 8;
/// The share of all cost for letting runs past a dead end, to see whether it still is one.
pub const DEAD_END_SHARE: u64 = 10;
/// Each dead end is looked at before every run.
pub const MOST_DEAD_ENDS: usize = 64;
/// Runs that fail or are cut may cost a batch this much on top, in nanoseconds, while it has edits
/// from comparisons left. Those lead deeper, and many of them break the message on the way.
pub const SOLVING_ALLOWANCE: u64 = 100_000_000;

// Steps.

/// Conversations grow to this length. Longer ones cost memory and seldom reach more.
pub const MAX_STEPS: usize = 64;
/// How many of the following steps a run plays, by weight. Each costs as much as the mutated one,
/// and most of what a mutation does shows at once.
pub const TAILS: [(usize, usize); 4] = [(64, 0), (24, 1), (8, 3), (4, usize::MAX)];
/// Transplants get this many times their share in a batch that looks for what can follow a step.
pub const FOLLOW_TRANSPLANTS: f64 = 8.0;
/// Chance of borrowing a message that was answered when it found an edge. Most others are errors.
pub const ANSWERED_CHANCE: usize = 50;
/// Chance of borrowing from the same conversation, whose messages use the same protocol version.
pub const OWN_DONOR_CHANCE: usize = 25;
/// Chance that a borrowed message gets a name or a key from the conversation that it joins.
pub const ADAPTATION_CHANCE: usize = 20;
/// Chance that a borrowed message is mutated too.
pub const DONOR_MUTATION_CHANCE: usize = 40;
/// Chance that a chain of borrowed messages is followed by all the rest, and by a hang-up.
pub const FINISH_CHANCE: usize = 40;
/// How many donors or entries are looked at for one that suits.
pub const DONOR_DRAWS: usize = 8;
/// The most steps that are borrowed, moved or repeated at once.
pub const STEP_SPAN: usize = 4;

// Circumstances.

/// Waits in milliseconds, by weight, just past common timeouts.
pub const WAITS: [(usize, u32); 7] =
    [(2, 100), (4, 1_500), (3, 6_000), (3, 31_000), (3, 125_000), (1, 660_000), (1, 3_700_000)];
/// A wait that takes more fuel than this, a few runs' worth, is drawn that much less often.
pub const USUAL_WAIT_FUEL: u64 = 20_000;
/// One that was cut is taken to need this many times what it had.
pub const CUT_WAIT_FACTOR: u64 = 4;
/// Three clients cover a sender, a receiver and one that takes over the session of either.
pub const MOST_CLIENTS: usize = 3;
/// A new client repeats up to this many of another's first messages.
pub const MOST_LOGIN_MESSAGES: usize = 8;
/// Chance that each of them is mutated. The login must mostly still work, at times as another user.
pub const LOGIN_MUTATION_CHANCE: usize = 12;
/// A client reads up to this many bytes before it stalls, so that a write can fall short anywhere.
pub const MOST_STALL_READ: usize = 1 << 15;
/// Chance that a stalled client repeats its request until the replies fill the send buffer.
pub const FILL_CHANCE: usize = 40;
/// Chance that the client that stalls is another than the sender, such as a subscriber.
pub const OTHER_STALL_CHANCE: usize = 30;
/// The latest of a step's calls that is made to fail.
pub const MOST_FAILING_CALL: usize = 64;
/// The fuel that a step gets on top, where timers fire or a connection is served from its start.
pub const CIRCUMSTANCE_FUEL: u64 = 1_500_000;

// Sharing time among mutations.

/// Yield multiplies a mutation's share of the time by at least the first, and at most the second.
pub const MUTATION_PENALTY: f64 = 0.2;
pub const MUTATION_LEVERAGE: f64 = 16.0;
/// A mutation's yield from when the campaign was half as old is weighted by 0.5 to this power.
pub const MUTATION_MEMORY: i32 = 2;
/// One batch leaves at least this much of a yield, or the first few would each erase the last.
pub const MUTATION_LEAST_KEPT: f64 = 0.5;

// Words.

/// Chance of replacing a word by one near it in the target's files, and how far off that may be.
pub const NEIGHBOUR_CHANCE: usize = 60;
pub const NEIGHBOURHOOD: usize = 64;
/// Chance that a token which is put in blindly is such a word.
pub const WORD_CHANCE: usize = 25;
/// The most words, and lines, that are kept from replies, and the most bytes in each.
pub const MOST_REPLY_WORDS: usize = 1024;
pub const LONGEST_WORD: usize = 80;

// Checksums and references.

/// The bytes that are changed, one at a time, to see whether a message has a checksum.
pub const PROBED_BYTES: usize = 2;
/// Chance of probing in a point's later batches while no checksum is known. The first always does.
pub const PROBE_CHANCE: usize = 10;
/// The most suspected checksums, and issued values, that are tested, with a run each.
pub const MOST_SUSPECTS: usize = 3;
/// The most checksums that are mended in one mutant, with a run each.
pub const MOST_REPAIRS: usize = 3;
/// Bounds the memory for values that the target has issued.
pub const MOST_REFERENCES: usize = 4096;
/// Chance that such a value is left as it is. Using one that is no longer good finds bugs too.
pub const STALE_CHANCE: usize = 4;

// Bytes.

/// Up to 2 to this power mutations are stacked. Messages are short, and more would leave noise.
pub const MAX_STACK_POWER: usize = 3;
/// A mutation may add this many bytes, or this fraction, so sizes grow only while that pays.
pub const GROWTH: usize = 32;
pub const GROWTH_DIVISOR: usize = 4;
/// Messages grow to this size, which fits in a datagram and passes common buffer sizes.
pub const MAX_MESSAGE: usize = 20_000;
/// A field that grows takes the message up to this size by this chance. Servers keep large bodies
/// in another way than small ones.
pub const HUGE_MESSAGE: usize = 800_000;
pub const HUGE_CHANCE: usize = 8;
/// A conversation with more bytes than this is kept only for a new edge.
pub const LARGE_CONVERSATION: usize = 65_536;
/// Chance of one long insertion. An overflow gives no coverage on the way to it.
pub const STRETCH_CHANCE: usize = 2;
/// The longest such insertion at first.
pub const MIN_STRETCH: usize = 128;
/// It gains a byte in this many runs, so that the early corpus is small and fast.
pub const RUNS_PER_STRETCH_BYTE: u64 = 32;
/// The most limits on a message's size that are remembered. A target has only a few buffers.
pub const SIZE_LIMITS: usize = 8;
/// The most fills for one new message, and how often a campaign tries the same mark and limit.
pub const MOST_FILLS: usize = 24;
pub const FILL_TRIES: u8 = 2;
/// Chance that a lost line ending is put back. Without one, a server of lines only waits.
pub const LINE_REPAIR_CHANCE: usize = 90;
/// Chance that length fields follow a change of size. Wrong lengths find bugs too.
pub const LENGTH_REPAIR_CHANCE: usize = 70;
/// How far into a message a field with its length is looked for.
pub const HEADER_BYTES: usize = 24;

/// An edit that reached a new edge is tried elsewhere if it changed at most so many bytes. It is
/// recognized by so many on either side.
pub const REMEMBERED_BYTES: usize = 8;
pub const REMEMBERED_CONTEXT: usize = 2;
/// The share of a batch's mutants that go through the values of such bytes, until all are done.
pub const SWEEP_SHARE: usize = 30;
/// The most such bytes that a batch looks for.
pub const SWEEP_FIELDS: usize = 256;

// Comparisons.

/// The most edits from one log on a point's first batch. It bounds a message full of equal bytes.
pub const FIRST_EDITS: usize = 384;
/// The same on later batches, which mostly see comparisons that were tried before.
pub const LATER_EDITS: usize = 48;
/// How far into a message an operand is looked for.
pub const SEARCHED_BYTES: usize = 8192;
/// At how many of the places that have its first byte. Filler would give thousands.
pub const SEARCHED_PLACES: usize = 256;
/// The most bytes that are added to meet a size that the target compares or reads.
pub const MOST_PADDING: usize = 1024;
/// The most places at which one operand is replaced.
pub const PLACES: usize = 6;
/// How often a batch logs again after an edit took a loop further: a keyword checked bytewise.
pub const CLIMBS: usize = 16;
/// The counters of how often each comparison was tried. A collision only changes an order.
pub const TRIED_SLOTS: usize = 1 << 16;
/// The most learnt tokens. With more, each is drawn too seldom.
pub const LEARNT_TOKENS: usize = 1024;

// Trimming.

/// The most runs for shortening an entry with a new edge.
pub const TRIM_RUNS: usize = 32;
/// The same for one with only a new count. Those are many, and seldom favoured.
pub const COUNT_TRIM_RUNS: usize = 6;
/// The same for one with a new value or transition, from which the search must be able to go on.
pub const STATE_TRIM_RUNS: usize = 16;
/// Messages this short are left alone: there is little to win, and room helps mutation.
pub const TRIM_FLOOR: usize = 12;

// States.

/// Chance that a batch for state tries the kinds of message in a state, while some are untried.
pub const COVER_CHANCE: usize = 20;
/// A message is a kind of its own if it reached 2 to this power of new edges.
pub const KIND_EDGE_DOUBLINGS: usize = 2;
/// Chance that a batch for state goes to a new value or transition that has had none.
pub const FRESH_STATE_CHANCE: usize = 15;
/// The same once edges have stalled, when a new state is the only lead.
pub const STALLED_FRESH_STATE_CHANCE: usize = 90;
/// Chance of going on after a state rather than changing the step that reached it.
pub const STATE_FOLLOW_CHANCE: usize = 60;
/// Chance that any other batch for state goes to a point that has a new node.
pub const NODE_CHANCE: usize = 50;
/// Chance that a walk begins in any known state, rather than in the conversation of its point.
pub const WALK_FROM_STATE_CHANCE: usize = 50;
/// Chance that any other begins after its point, rather than early in that conversation.
pub const WALK_ON_CHANCE: usize = 50;
/// Chance that a point which is kept for a new sequence has known steps played in new orders.
pub const REORDER_CHANCE: usize = 92;
/// The same for a new value or transition, whose own bytes are as likely to lead further.
pub const DISCOVERY_REORDER_CHANCE: usize = 50;
/// Steps that agree in this many changes of a variable change it in the same way.
pub const STATE_STEP_CHANGES: usize = 12;
/// Chance of the point with the best score of an annotation, when no state is waiting for a batch.
pub const BEST_SCORE_CHANCE: usize = 70;
/// An entry gets at most this many times its base energy, as in SGFuzz.
pub const MOST_ENERGY: f64 = 10.0;
/// Key bytes widen after this many mutants in a row that found nothing.
pub const KEY_PATIENCE: usize = 16;
/// Each source of new sequences may keep this many entries at once.
pub const FIRST_QUOTA: usize = 32;
/// New sequences may take this share of the entries. The rest is for new values and transitions.
pub const PACED_SHARE: usize = 80;
/// Half of that share is allowed after this many runs, which take 10 to 60 seconds.
pub const HALF_BUDGET_RUNS: u64 = 200_000;
/// An entry counts once more for each so many bytes, so the budget bounds memory too.
pub const ENTRY_BYTES: usize = 4096;
/// Runs that are not kept may fill this share of the tree.
pub const COUNTED_NODES_SHARE: usize = 60;
/// With more values than this that have no name, a variable is taken for a counter.
pub const MOST_UNNAMED_VALUES: usize = 24;
/// The same for a variable that the user chose, whose values seldom have names.
pub const MOST_ANNOTATED_VALUES: usize = 2048;
/// A protocol's state has a few successors. With more than this on average, it is no state.
pub const MOST_SUCCESSORS: usize = 8;
/// Bounds the memory for counts, and for edges in contexts.
pub const MOST_ANNOTATED_FEATURES: usize = 1 << 20;
