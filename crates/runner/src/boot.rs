//! Brings a fresh target, and its peer, to the first step.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use statewalk_conversation::Conversation;
use statewalk_machine::{Backing, Machine, Module, Protection};
use statewalk_model::{
    DNS_PORT, Endpoint, Outcome, Role, RoleChoice, RunOptions, Target, Transport,
};

use crate::drivers::sockets::ConnectionState;
use crate::play::Horizon;
use crate::serving::candidates;
use crate::session::{Session, StepResult, World};
use crate::{PeerFailure, StartError, StartFailure, Startup, Variation, environment};

/// Start-up may take this many times the fuel of a step.
const START_PATIENCE: u64 = 50;
/// Nanoseconds that any fresh start takes beyond its run's cost: Linux maps and faults in the code.
pub(crate) const LOAD_COST: u64 = 10_000_000;
/// The first port that Linux gives a socket which asks for any.
pub(crate) const FIRST_EPHEMERAL_PORT: u16 = 32768;
/// The port that an inetd-style target believes it was reached on, unless the user names one.
const INETD_PORT: u16 = 1024;

pub(crate) fn new_session(target: &Target) -> Result<Session, StartFailure> {
    let machine =
        Machine::new().map_err(|error| StartFailure::UnsupportedHost(error.to_string()))?;
    let mut session = Session::new(machine, target.limits);
    session.outside.states.selection = target.variables.clone();
    session.checker.chosen = target.checks.clone();
    session.peer.is_wanted = target.peer.is_some();
    Ok(session)
}

pub(crate) fn unsupported_calls(session: &Session) -> Vec<String> {
    let of_peer =
        session.peer.outside.unsupported.iter().map(|call| format!("{call} (in the peer)"));
    session.outside.unsupported.iter().cloned().chain(of_peer).collect()
}

/// Loads the target into a new world, and begins a run.
fn load(session: &mut Session, target: &Target, detailed: bool) -> Result<(), StartFailure> {
    let is_harness = session.driver.sends_by_call();
    let mut launch =
        environment::launch(target, detailed, is_harness).map_err(StartFailure::Load)?;
    launch.variant = session.variant.as_ref().map(|it| it.0.clone()).unwrap_or_default();
    (session.world, session.peer.is_current) = (World::default(), false);
    let kernel = &mut session.world.kernel;
    match session.variation {
        Some(Variation::Seed(offset)) => launch.seed = launch.seed.wrapping_add(offset),
        Some(Variation::Clock(offset)) => kernel.advance_to(kernel.now().after(offset)),
        Some(Variation::ThreadOrder) => kernel.reorder_threads(),
        None => {}
    }
    let loaded = session.world.kernel.launch(&mut session.machine, &mut session.outside, launch);
    loaded.map_err(|error| StartFailure::Load(error.to_string()))?;
    session.begin(RunOptions { output: true, ..RunOptions::default() });
    Ok(())
}

/// Starts the target, and does `action` as a run of one step.
pub(crate) fn launch(
    session: &mut Session,
    target: &Target,
    detailed: bool,
    action: impl FnOnce(&mut Session) -> StepResult,
) -> Result<(), StartFailure> {
    match session.variant.clone() {
        Some((variant, Some(early))) => session.resume(&early, &variant)?,
        _ => load(session, target, detailed)?,
    }
    // A tight budget for steps is no reason to call a slow start a hang.
    let fuel = target
        .limits
        .fuel
        .max(statewalk_model::Limits::default().fuel)
        .saturating_mul(START_PATIENCE);
    let played = session.record(fuel, |session, _| action(session));
    session.finish(played);
    Ok(())
}

/// Answers what the target cannot start without, and notes its other dials. Gives those so far.
pub(crate) fn answer_first_backends(session: &mut Session) -> Vec<Endpoint> {
    for backend in &session.first_backends {
        session.world.kernel.answer((Some(backend.transport), Some(backend.address.port())));
    }
    session.world.kernel.note_refusals(true)
}

/// Runs a fresh target until it takes input. Gives what it dialled in vain before that.
fn find_role(session: &mut Session, target: &Target, refused: &mut Vec<Endpoint>) -> StepResult {
    *refused = answer_first_backends(session);
    let kernel = &mut session.world.kernel;
    if target.role == RoleChoice::Inetd {
        kernel.place_under_inetd();
        let client = kernel.connect_streams(target.listen.port.unwrap_or(INETD_PORT), &[0, 1]);
        (*session.connection(0), session.driver.role) =
            (ConnectionState::Open(client), Some(Role::Inetd));
        return Ok(());
    } else if let Some(Role::Client(dialled)) = session.driver.role {
        kernel.answer((Some(dialled.transport), Some(dialled.address.port())));
        return session.run_until(Horizon::START, |kernel, _| kernel.has_clients());
    }
    let mut served = None;
    let mut played = run_until_served(session, target, &mut served);
    if played.is_ok() && served.is_some() && session.driver.role.is_none() {
        session.closes_sockets_for = session.time_to_lasting_socket(&target.listen);
    }
    if played.is_ok() && session.closes_sockets_for > 0 {
        let end = session.world.kernel.now().after(session.closes_sockets_for);
        played = session
            .run_until(Horizon::START, |kernel, _| kernel.now() >= end)
            .and_then(|()| run_until_served(session, target, &mut served));
    }
    refused.extend(session.world.kernel.take_refusals());
    let held = session.world.kernel.held();
    session.driver.role = served
        .map(Role::Server)
        .or(held.map(|held| if held.wants_input { Role::Function } else { Role::Harness }));
    played
}

/// Runs the target until it has a socket to talk to, and puts that in `served`.
fn run_until_served(
    session: &mut Session,
    target: &Target,
    served: &mut Option<Endpoint>,
) -> StepResult {
    session.run_until(Horizon::START, |kernel, _| {
        let first = candidates(kernel, &target.listen).first().copied();
        *served = first.filter(|_| target.role != RoleChoice::Client);
        // A Unix socket is often only for control, and the real one may come later.
        served.is_some_and(|endpoint| {
            endpoint.transport != Transport::Unix
                || target.listen.transport == Some(Transport::Unix)
        })
    })
}

/// The dial to answer, if the target looks like a client.
fn choose_dial(role: Option<Role>, target: &Target, refused: &[Endpoint]) -> Option<Endpoint> {
    let is_lookup = |endpoint: &&Endpoint| endpoint.address.port() == DNS_PORT;
    let dialled =
        *refused.iter().filter(|endpoint| target.listen.admits(endpoint)).min_by_key(is_lookup)?;
    let is_client = match role {
        _ if target.role == RoleChoice::Server => false,
        None => true,
        // It has bound a socket only to send from it.
        Some(Role::Server(own)) => {
            own.transport == Transport::Udp
                && dialled.transport == Transport::Udp
                && own.address.port() >= FIRST_EPHEMERAL_PORT
                && !is_lookup(&&dialled)
        }
        Some(_) => false,
    };
    is_client.then_some(dialled)
}

/// Starts the target, and finds out where its peer must live by playing their conversation once.
pub(crate) fn place_peer(session: &mut Session, target: &Target) {
    if boot(session, target, false).is_ok() {
        session.play(&Conversation::live(&[]).steps, RunOptions::default());
    }
    session.move_outgrown_peer();
}

pub(crate) fn boot(
    session: &mut Session,
    target: &Target,
    detailed: bool,
) -> Result<Startup, Box<StartError>> {
    let (mut refused, known_role) = (Vec::new(), session.driver.role);
    launch(session, target, detailed, |session| {
        find_role(session, target, &mut refused)?;
        let kernel = &mut session.world.kernel;
        if session.driver.role.is_some() {
            // Libraries probe the processor by catching SIGILL.
            kernel.forgive_crash();
        }
        session.open_early()
    })?;
    if session.driver.sends_by_call() && known_role.is_none() {
        // A libFuzzer harness gets other options.
        return boot(session, target, detailed);
    }
    let has_failed = matches!(session.run.outcome, Outcome::Failed(_));
    // A client may well abort when it is refused.
    let explains = |dialled: &Endpoint| !has_failed || dialled.address.port() != DNS_PORT;
    if let Some(dialled) = choose_dial(session.driver.role, target, &refused).filter(explains) {
        session.driver.role = Some(Role::Client(dialled));
        let as_client = boot(session, target, detailed);
        if !session.is_server_after_dial(target) {
            return as_client;
        }
        session.driver.role = None;
        if !session.add_backends(target, &[dialled]) {
            session.driver.role = Some(Role::Client(dialled));
            return as_client;
        }
        return boot(session, target, detailed);
    }
    let has_started = session.run.outcome == Outcome::Completed && session.driver.role.is_some();
    // Only the first start may change what all later ones are answered.
    if !has_started && known_role.is_none() && session.add_backends(target, &refused) {
        session.driver.role = None;
        return boot(session, target, detailed);
    }
    session.outside.states.start(&mut session.machine);
    // Only a later start has logged its assignments, and it must be like the first.
    session.world.objects = Default::default();
    session.world.kernel.mark_ready(&mut session.machine);
    session.first_endpoints = session.world.kernel.endpoints();
    if session.driver.role.is_none() && session.world.kernel.has_unused_terminal() {
        session.outside.unsupported.insert("a pseudo-terminal as its only input".into());
    }
    let failure = match (session.run.outcome, session.driver.role) {
        (Outcome::Exited(status), _) => StartFailure::Exited(status),
        (Outcome::Failed(failure), _) => StartFailure::Failed(failure),
        (_, None) => StartFailure::NeverListened(
            session
                .first_endpoints
                .iter()
                .copied()
                .chain(session.world.kernel.unix_endpoints())
                .collect(),
        ),
        (_, Some(role)) => {
            let startup = describe(session, role, refused);
            match start_peer(session, target, role) {
                Ok(()) => {
                    return Ok(Startup { peer_output: session.run.peer_output.clone(), ..startup });
                }
                Err(failure) => StartFailure::Peer { failure, role },
            }
        }
    };
    let is_peers = matches!(failure, StartFailure::Peer { .. });
    Err(Box::new(StartError {
        failure,
        output: if is_peers { &session.run.peer_output } else { &session.run.output }.clone(),
        report: session.run.report.clone(),
        unsupported_calls: unsupported_calls(session),
        post_mortem: session.post_mortem(),
    }))
}

fn start_peer(session: &mut Session, target: &Target, role: Role) -> Result<(), PeerFailure> {
    if role != Role::Harness {
        session.world.kernel.pass_flights();
    }
    let Some(peer) = &target.peer else { return Ok(()) };
    if !matches!(role, Role::Server(endpoint) | Role::Client(endpoint) if endpoint.transport != Transport::Unix)
    {
        return Err(PeerFailure::NoSocket);
    }
    // With the target's seed, the two would choose the same nonces.
    let program = Target { command: peer.clone(), seed: !target.seed, ..target.clone() };
    let launch = environment::launch(&program, false, false).map_err(PeerFailure::Load)?;
    session.start_peer(launch)
}

fn describe(session: &Session, role: Role, refused: Vec<Endpoint>) -> Startup {
    let mut traffic = session.run.steps.first().map(|it| it.traffic.clone()).unwrap_or_default();
    traffic.refused.splice(..0, refused);
    traffic.dialled.retain(|&(connection, _)| connection != 0);
    Startup {
        program: OsStr::from_bytes(session.world.kernel.program().unwrap_or_default()).into(),
        role,
        served: role.served().map(|endpoint| session.place(endpoint)),
        endpoints: [session.first_endpoints.clone(), session.world.kernel.groups()].concat(),
        traffic,
        unix_sockets: session
            .world
            .kernel
            .unix_endpoints()
            .map(|endpoint| {
                (endpoint, session.world.kernel.unix_path(endpoint).unwrap_or_default())
            })
            .collect(),
        output: session.run.output.clone(),
        peer_output: Vec::new(),
        peer_shares_addresses: session.peer.shares_bank,
        unrepeatable: unrepeatable(&session.machine),
        modules: Module::all_of(session.machine.mappings()),
        cost: LOAD_COST + session.run.cost,
    }
}

fn unrepeatable(machine: &Machine) -> Vec<String> {
    let code = machine
        .mappings()
        .iter()
        .filter(|mapping| mapping.protection.contains(Protection::EXECUTE));
    let random = code.filter_map(|mapping| match &mapping.backing {
        Backing::File { file, .. } if file.random_sites().has_others => {
            Some(format!("rdrand or rdseed in {}", file.path().display()))
        }
        _ => None,
    });
    let mut all: Vec<_> =
        random.chain((!machine.traps_timestamps()).then(|| "rdtsc".into())).collect();
    all.dedup();
    all
}
