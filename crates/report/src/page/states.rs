//! The states that were reached, and those that were not.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use statewalk_campaign::{StateMachine, StateRecord};
use statewalk_model::text::{counted, grouped};

use super::diagram::{self, state_name};
use crate::html::{chip, fold, hint, line, table};
use crate::numbers::compact;

/// These keep the page quick to make and to open. What they leave out is counted.
const MOST_DIAGRAMS: usize = 24;
const MOST_ROWS: usize = 2048;
const MOST_SUCCESSORS: usize = 12;
/// A longer list of names is folded.
const MOST_NAMES: usize = 24;

const NO_RECORD: &str = "The campaign has not saved its states yet.";

pub fn machines(record: Option<&StateRecord>) -> String {
    let Some(record) = record else { return hint(NO_RECORD) };
    if record.variables.is_empty() {
        return hint(
            "No state variable has changed. <code>statewalk states -- TARGET</code> shows what is watched.",
        );
    }
    let mut machines: Vec<_> = record.variables.iter().collect();
    machines.sort_by_key(|m| (m.demoted.is_some(), Reverse(m.transitions.len()), &m.name));
    let worth_drawing = machines.iter().filter(|m| m.demoted.is_none() && m.values.len() > 1);
    let drawn: Vec<_> = worth_drawing.take(MOST_DIAGRAMS).copied().collect();
    machines.retain(|machine| !drawn.iter().any(|other| std::ptr::eq(*other, *machine)));

    let mut html = String::new();
    if !drawn.is_empty() {
        html += &hint(
            "Each box is a value of the variable, with how often it was entered. Thicker arrows \
             were taken more often; point at one for its count.",
        );
        html += &format!(
            "<div class=machines>{}</div>\n",
            drawn.into_iter().map(card).collect::<String>()
        );
    }
    if !machines.is_empty() {
        let row = |machine: &&StateMachine| {
            let demoted =
                machine.demoted.as_ref().map(|why| hint(&format!("Demoted: {}", line(why))));
            [variable(&machine.name), names(machine.values.values()) + &demoted.unwrap_or_default()]
        };
        let table = table("names", ["Variable", "Values"], machines.iter().map(row));
        let title = format!("{} without a diagram", counted(machines.len() as u64, "variable"));
        html += &format!("<div class=card>{}</div>\n", fold(&title, &table, html.is_empty()));
    }
    html
}

fn variable(name: &str) -> String {
    format!("<code>{}</code>", line(name))
}

fn names<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> String {
    let more = names.len().saturating_sub(MOST_NAMES) as u64;
    let mut chips = names.map(|name| chip(name));
    let first: String = chips.by_ref().take(MOST_NAMES).collect();
    match more {
        0 => first,
        _ => first + &fold(&format!("{} more", grouped(more)), &chips.collect::<String>(), false),
    }
}

fn card(machine: &StateMachine) -> String {
    let mut entered = BTreeMap::<i64, u64>::new();
    for &(_, to, count) in &machine.transitions {
        let total = entered.entry(to).or_default();
        *total = total.saturating_add(count);
    }
    let drawing = diagram::draw(machine, &entered);
    let (states, transitions) = (entered.len() as u64, machine.transitions.len() as u64);
    let left_out = if drawing.transitions as u64 == transitions {
        String::new()
    } else {
        hint(&format!(
            "The busiest part is drawn: {} and {}.",
            counted(drawing.states as u64, "state"),
            counted(drawing.transitions as u64, "transition"),
        ))
    };
    format!(
        "<figure class=\"card machine\"><figcaption><b>{}</b><span>{}, {}</span></figcaption>\n\
         <div class=drawing>{}</div>{left_out}{}</figure>\n",
        variable(&machine.name),
        counted(states, "state"),
        counted(transitions, "transition"),
        drawing.svg,
        fold("As a table", &rows(machine, &entered), false),
    )
}

fn rows(machine: &StateMachine, entered: &BTreeMap<i64, u64>) -> String {
    let mut successors = BTreeMap::<_, Vec<_>>::new();
    for &(from, to, count) in &machine.transitions {
        successors.entry(from).or_default().push((Reverse(count), to));
    }
    let row = |state: Option<i64>| {
        let mut next = successors.remove(&state).unwrap_or_default();
        next.sort_unstable();
        let shown = next.iter().take(MOST_SUCCESSORS).map(|&(Reverse(count), to)| {
            format!("{}<small>{}</small> ", chip(&state_name(machine, to)), compact(count))
        });
        let mut cell: String = shown.collect();
        if next.len() > MOST_SUCCESSORS {
            cell += &format!("and {} more", grouped((next.len() - MOST_SUCCESSORS) as u64));
        }
        match state {
            Some(state) => [variable(&state_name(machine, state)), grouped(entered[&state]), cell],
            None => ["start-up".into(), String::new(), cell],
        }
    };
    let states = entered.keys().copied().take(MOST_ROWS).map(Some);
    let table = table(
        "states",
        ["State", "Entered", "Leads to"],
        [None].into_iter().chain(states).map(row),
    );
    match entered.len().saturating_sub(MOST_ROWS) {
        0 => table,
        more => table + &hint(&format!("state-tree.json has {} more.", grouped(more as u64))),
    }
}

pub fn unreached(record: Option<&StateRecord>) -> String {
    let Some(record) = record else { return hint(NO_RECORD) };
    let Some(unreached) = &record.unreached else {
        return hint(
            "This folder does not list the target's named states. The next \
             <code>statewalk run</code> in it adds them.",
        );
    };
    if unreached.is_empty() {
        return hint("No watched variable has a named value that was not reached.");
    }
    let seen: BTreeMap<_, _> = record.variables.iter().map(|m| (&m.name, m.values.len())).collect();
    let (mut partly, mut never): (Vec<_>, Vec<_>) =
        unreached.iter().partition(|entry| seen.contains_key(&entry.name));
    let mut html = hint(
        "Named values that no conversation made the target assign after start-up. Each may \
         need a seed, a dictionary word or a setting.",
    );
    for (entries, which) in [(&mut partly, "changed"), (&mut never, "never changed")] {
        if entries.is_empty() {
            continue;
        }
        entries.sort_by_key(|entry| &entry.name);
        let rows =
            entries.iter().map(|entry| [variable(&entry.name), names(entry.values.values())]);
        let title = format!(
            "{} of {} that {which}",
            counted(entries.iter().map(|entry| entry.values.len() as u64).sum(), "value"),
            counted(entries.len() as u64, "variable"),
        );
        let table = table("names", ["Variable", "Never reached"], rows);
        html += &format!("<div class=card>{}</div>\n", fold(&title, &table, which == "changed"));
    }
    html
}
