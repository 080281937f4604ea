//! Makes a conversation of each client's flows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use statewalk_model::Transport;

use super::flows::{Flow, Flows, MOST_SENT};
use super::legs;
use super::stream::{Direction, Gap, Timestamp};
use super::write::source_of;
use crate::import::{Found, ImportOptions, Join, Side};
use crate::{
    Carrier, Connection, Conversation, Destination, FIRST_REVERSED, MAX_MESSAGE_BYTES, MAX_STEPS,
    Protocol, SeedFormat, Split, Step, protocol,
};

/// The most ports that a note lists.
const LISTED: usize = 8;

/// A server's port, and whether it is UDP's.
type Service = (u16, bool);

/// What was lost, and in how many flows or conversations.
type Losses = BTreeMap<&'static str, usize>;

const TRUNCATED: &str = "packets are truncated, so messages are left out (use `tcpdump -s 0`)";
const LOST: &str = "a segment is missing, so what follows it is left out";
const TOO_LONG: &str = "only the first 3 MiB or 10,000 steps are kept";
const TOO_MANY: &str = "connections past the hundredth are left out";
const UNFRAMED: &str = "some bytes do not fit --split, and are cut at the replies";

/// Calls `found` with each conversation. Returns the cause to give if there was none.
pub fn conversations(
    flows: &mut Flows,
    options: &ImportOptions,
    notes: &mut Vec<String>,
    found: &mut dyn FnMut(Found),
) -> String {
    let is_exported = flows.all.iter().any(|flow| flow.mark.is_some()) && options.port.is_none();
    let chosen = if is_exported { Vec::new() } else { choose_services(&flows.all, options, notes) };
    let backends = legs::adopt(&mut flows.all, |flow| chosen.contains(&service(flow)));
    notes.extend(backends.into_iter().take(LISTED).map(|port| {
        format!("port {port} is taken for a backend, as its answers were passed on; --capture-port {port} takes it as the server")
    }));
    let all = &flows.all;
    let mut groups = if is_exported { exported(all) } else { Vec::new() };
    groups.extend(chosen.into_iter().flat_map(|service| group(all, service, options.join)));
    let mut losses = Losses::new();
    for group in &groups {
        let builder = Builder { options, losses: &mut losses, steps: Vec::new(), bytes: 0 };
        builder.build(group).into_iter().for_each(&mut *found);
    }
    notes.extend(losses.iter().map(|(loss, count)| match count {
        1 => (*loss).into(),
        _ => format!("{loss}, in {count} flows"),
    }));
    let others: Vec<_> = flows.other_ports.iter().take(LISTED).map(u16::to_string).collect();
    match (options.port, options.side) {
        (Some(port), _) if all.is_empty() && !others.is_empty() => {
            format!("no server in it has port {port}; try {}", others.join(", "))
        }
        _ if all.is_empty() => "it has no TCP or UDP data".into(),
        _ if !losses.is_empty() => "no message in it is whole".into(),
        (_, Side::Client) => "no client sent anything; --side server takes the replies".into(),
        (_, Side::Server) => "no server sent anything; --side client takes the requests".into(),
    }
}

fn service(flow: &Flow) -> Service {
    (flow.server.port(), flow.carrier == Carrier::Datagrams)
}

/// What the side that is played has sent in a flow, and what it has heard.
fn halves(flow: &Flow, side: Side) -> (&Direction, &Direction) {
    if is_reversed(flow) == (side == Side::Server) {
        (&flow.from_client, &flow.from_server)
    } else {
        (&flow.from_server, &flow.from_client)
    }
}

/// Whether the conversation's server dialled it.
fn is_reversed(flow: &Flow) -> bool {
    match flow.mark {
        Some(connection) => connection >= FIRST_REVERSED,
        None => flow.parent.is_some_and(|(_, by_client)| by_client),
    }
}

fn protocol(flow: &Flow) -> Option<Protocol> {
    let [request, reply] = [&flow.from_client, &flow.from_server]
        .map(|half| half.segments.first().map_or(&[][..], |segment| &segment.bytes));
    let by_port = || protocol::of_port(flow.carrier, flow.server.port());
    protocol::of_session(request).or(protocol::of_reply(flow.carrier, reply)).or_else(by_port)
}

/// The target's port, or else one with its protocol, or else the busiest, unless all are wanted.
/// A port that only serves as another's backend is taken only if it is the target's.
fn choose_services(all: &[Flow], options: &ImportOptions, notes: &mut Vec<String>) -> Vec<Service> {
    let wanted = match options.split {
        Some(Split::Protocol(protocol)) => Some(protocol),
        _ => options.likely_protocol,
    };
    let mut services = BTreeMap::<Service, (bool, usize)>::new();
    let is_own = |flow: &&Flow| match options.port {
        Some(port) => port == flow.server.port(),
        None => options.likely_port == Some(flow.server.port()) || !flow.is_leg,
    };
    for flow in all.iter().filter(|flow| flow.parent.is_none()).filter(is_own) {
        let sent = halves(flow, options.side).0.segments.len();
        if sent > 0 {
            let (fits, packets) = services.entry(service(flow)).or_default();
            *fits |= wanted.is_some() && protocol(flow) == wanted;
            *packets += sent;
        }
    }
    if options.takes_every_port {
        return services.into_keys().collect();
    }
    let mut ranked: Vec<_> = services.into_iter().collect();
    ranked.sort_by_key(|&((port, is_udp), merit)| {
        let carrier = if is_udp { Carrier::Datagrams } else { Carrier::Stream };
        Reverse((options.carrier == Some(carrier), options.likely_port == Some(port), merit))
    });
    let names: Vec<_> = ranked.iter().take(1 + LISTED).map(|entry| name(entry.0)).collect();
    if let [taken, others @ ..] = &names[..]
        && !others.is_empty()
    {
        let more = if ranked.len() > names.len() { " and more" } else { "" };
        notes.push(format!(
            "{taken} is taken, and not {}{more}; choose with --capture-port",
            others.join(", ")
        ));
    }
    ranked.first().map(|entry| entry.0).into_iter().collect()
}

fn name((port, is_udp): Service) -> String {
    format!("{}:{port}", if is_udp { "udp" } else { "tcp" })
}

/// The flows of each client.
fn group(all: &[Flow], chosen: Service, join: Join) -> Vec<Vec<&Flow>> {
    let mut groups: Vec<Vec<&Flow>> = Vec::new();
    let mut group_of = HashMap::new();
    // For two hosts: their newest group, when it ends, and how many connections it has.
    let mut newest = HashMap::new();
    for (index, flow) in all.iter().enumerate() {
        if let Some((parent, _)) = flow.parent {
            group_of.get(&parent).into_iter().for_each(|&at: &usize| groups[at].push(flow));
        } else if service(flow) == chosen {
            let fresh = (groups.len(), flow.last, 0);
            let entry = newest.entry((flow.client.ip(), flow.server.ip())).or_insert(fresh);
            let belongs = match join {
                Join::Overlapping => flow.first < entry.1,
                Join::Host => true,
                Join::None => false,
            };
            if !belongs || entry.2 == FIRST_REVERSED {
                *entry = fresh;
            }
            // A last acknowledgement may come after the client's next connection has begun.
            let end = flow.from_client.end().unwrap_or(flow.last);
            *entry = (entry.0, if entry.2 == 0 { end } else { entry.1.max(end) }, entry.2 + 1);
            groups.resize_with(groups.len().max(entry.0 + 1), Vec::new);
            groups[entry.0].push(flow);
            group_of.insert(index, entry.0);
        }
    }
    groups
}

/// statewalk writes each conversation as one client, whose address is the same in all its flows.
fn exported(all: &[Flow]) -> Vec<Vec<&Flow>> {
    vec![all.iter().filter(|flow| flow.mark.is_some()).collect()]
}

struct Builder<'a> {
    options: &'a ImportOptions,
    losses: &'a mut Losses,
    steps: Vec<(Timestamp, Step)>,
    bytes: usize,
}

impl Builder<'_> {
    fn build(mut self, group: &[&Flow]) -> Option<Found> {
        let (main, side) = (*group.iter().find(|flow| !is_reversed(flow))?, self.options.side);
        let is_exported = main.mark.is_some();
        let guess = protocol(main).or(self.options.likely_protocol).map(Split::Protocol);
        let split = self.options.split.clone().or(guess).filter(|_| !is_exported);
        let has_data_flows = group.iter().any(|flow| flow.parent.is_some());
        let (mut forward, mut reversed) = (0..FIRST_REVERSED, FIRST_REVERSED..=Connection::MAX);
        let mut has_opened_first = false;
        for flow in group {
            let next = if is_reversed(flow) { reversed.next() } else { forward.next() };
            let Some(connection) = flow.mark.or(next) else {
                self.lose(TOO_MANY);
                continue;
            };
            let port = flow.server.port();
            let is_first = connection == 0 && !std::mem::replace(&mut has_opened_first, true);
            if is_reversed(flow) == (side == Side::Server) {
                // With no port, the newest that the target has opened is meant.
                let is_named = match flow.mark {
                    Some(_) => port != main.server.port() && !is_reversed(flow),
                    None => has_data_flows && flow.parent.is_none(),
                };
                let mut to = Destination::port(is_named.then_some(port));
                if flow.carrier != main.carrier {
                    let is_stream = flow.carrier == Carrier::Stream;
                    to.transport = Some(if is_stream { Transport::Tcp } else { Transport::Udp });
                    to.port = Some(port);
                }
                let open = Step::Open { connection, to };
                let source = source_of(flow.client).filter(|_| is_exported && side == Side::Client);
                self.steps.extend(source.map(|source| (flow.first, Step::From(source))));
                self.steps.extend((!is_first).then_some((flow.first, open)));
            } else if is_reversed(flow) || flow.parent.is_some() {
                let port = (!is_exported).then_some(port);
                let listen = (Timestamp { number: 0, ..main.first }, Step::Listen { port });
                if !self.steps.contains(&listen) {
                    self.steps.push(listen);
                }
            }
            let split = split.as_ref().filter(|_| flow.parent.is_none());
            self.add_flow(flow, connection, split.unwrap_or(&Split::None));
        }
        self.steps.sort_by_key(|(timestamp, _)| timestamp.number);
        let mut steps = Vec::new();
        let mut clock = group[0].first.microseconds;
        for (timestamp, step) in std::mem::take(&mut self.steps) {
            let waited = timestamp.microseconds.saturating_sub(clock) / 1000;
            if is_exported && waited > 0 {
                steps.push(Step::Wait { milliseconds: waited.try_into().unwrap_or(u32::MAX) });
            }
            clock = clock.max(timestamp.microseconds);
            steps.push(step);
        }
        if steps.len() > MAX_STEPS {
            steps.truncate(MAX_STEPS);
            self.lose(TOO_LONG);
        }
        let cut = match (&split, main.carrier) {
            (_, Carrier::Datagrams) => "by datagram".into(),
            _ if is_exported => "as exported".into(),
            (None | Some(Split::None), _) => "at the replies".into(),
            (Some(split), _) => format!("as {split}"),
        };
        steps.iter().any(|step| step.message().is_some()).then(|| Found {
            format: SeedFormat::Capture,
            conversation: Conversation { steps },
            origin: format!("{} to {}, cut {cut}", main.client, name(service(main))),
        })
    }

    fn add_flow(&mut self, flow: &Flow, connection: Connection, split: &Split) {
        let (sent, heard) = halves(flow, self.options.side);
        if sent.has_overflowed {
            self.lose(TOO_LONG);
        }
        if flow.carrier == Carrier::Datagrams {
            if sent.segments.iter().any(|datagram| datagram.is_truncated) {
                self.lose(TRUNCATED);
            }
            let mut whole = sent.segments.iter().filter(|datagram| !datagram.is_truncated);
            whole.all(|datagram| self.send(datagram.timestamp, connection, &datagram.bytes));
            return;
        }
        let stream = sent.reassemble();
        let turns = if flow.mark.is_some() { &stream.pushes } else { &stream.turns };
        let mut pieces = split.cut_with_turns(&stream.bytes, Carrier::Stream, turns);
        if let Some(gap) = stream.gap {
            self.lose(if gap == Gap::Truncated { TRUNCATED } else { LOST });
            let is_in_doubt = gap == Gap::Truncated || *split != Split::None;
            let is_last = |index: &mut usize| *index + 1 == pieces.messages.len();
            if is_in_doubt
                && turns.last() != Some(&stream.bytes.len())
                && pieces.unframed.pop_if(is_last).is_some()
            {
                pieces.messages.pop();
            }
        }
        let is_strict = !matches!(split, Split::None | Split::Protocol(Protocol::Ssh));
        if is_strict && self.options.split.is_some() && !pieces.unframed.is_empty() {
            self.lose(UNFRAMED);
        }
        let mut end = 0;
        let is_whole = pieces.messages.iter().flat_map(|m| m.chunks(MAX_MESSAGE_BYTES)).all(|m| {
            end += m.len();
            self.send(stream.timestamp(end), connection, m)
        });
        if !is_whole || stream.gap.is_some() || sent.has_overflowed {
            return;
        }
        // An end that answers the other side's is left out, as the target will have closed.
        let is_first = |timestamp: &Timestamp| heard.end().is_none_or(|other| *timestamp < other);
        let late = |timestamp: Timestamp| timestamp.max(stream.timestamp(end));
        if let Some(fin) = sent.fin.filter(is_first) {
            let still_hears = match flow.mark {
                Some(_) => heard.fin.is_none(),
                None => heard.last_data.is_some_and(|last| last > fin) && sent.reset.is_none(),
            };
            if !still_hears {
                return self.steps.push((late(fin), Step::Close { connection }));
            }
            self.steps.push((late(fin), Step::Shutdown { connection }));
        }
        let reset = sent.reset.filter(is_first);
        self.steps.extend(reset.map(|reset| (late(reset), Step::Close { connection })));
    }

    /// Returns whether there was room.
    fn send(&mut self, timestamp: Timestamp, connection: Connection, bytes: &[u8]) -> bool {
        self.bytes += bytes.len();
        // Each flow is within the limit but for its last segment.
        if self.bytes > MOST_SENT + MAX_MESSAGE_BYTES / 2 {
            self.lose(TOO_LONG);
            return false;
        }
        self.steps.push((timestamp, Step::Send { connection, bytes: bytes.into() }));
        true
    }

    fn lose(&mut self, what: &'static str) {
        *self.losses.entry(what).or_default() += 1;
    }
}
