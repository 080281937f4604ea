//! One variable's state machine in SVG. `layout` places it, and the markup is written here.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use layout::core::base::Orientation;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::{Point, Position};
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;
use statewalk_campaign::StateMachine;
use statewalk_model::text::{grouped, printable_line};

use crate::html::line;
use crate::numbers::compact;

/// Past these nobody can follow the lines. Two states share one line for both directions.
const MOST_STATES: usize = 16;
const MOST_LINES_BESIDE_TREE: usize = 8;
/// The columns of a name. The end of a constant's name says more than its start.
const LONGEST_NAME: usize = 32;
/// In pixels: a column of the style sheet's font, a box, and the room around things.
const COLUMN: f64 = 7.3;
const BOX_HEIGHT: f64 = 38.0;
const GAPS: (f64, f64) = (22.0, 36.0);
const MARGIN: f64 = 6.0;

/// A value, or none for start-up.
type State = Option<i64>;

pub struct Drawing {
    pub svg: String,
    /// How much of the machine it shows.
    pub states: usize,
    pub transitions: usize,
}

/// The transitions between two states, which are indices with the earlier first.
struct Edge {
    ends: (usize, usize),
    forward: Option<u64>,
    backward: Option<u64>,
}

pub fn state_name(machine: &StateMachine, value: i64) -> String {
    machine.values.get(&value).cloned().unwrap_or_else(|| value.to_string())
}

/// Grows a tree from start-up along the commonest transitions, so that what is drawn hangs
/// together, and then adds the commonest of the others between its states.
fn choose(machine: &StateMachine) -> (Vec<State>, Vec<Edge>) {
    let mut transitions = machine.transitions.clone();
    transitions.sort_by_key(|&(from, to, count)| (Reverse(count), from, to));
    let mut states = vec![None];
    let mut tree = Vec::new();
    while states.len() <= MOST_STATES
        && let Some(&next) =
            transitions.iter().find(|t| states.contains(&t.0) && !states.contains(&Some(t.1)))
    {
        states.push(Some(next.1));
        tree.push(next);
    }
    let index = |state: State| states.iter().position(|&other| other == state);
    let most_lines = tree.len() + MOST_LINES_BESIDE_TREE;
    let mut edges: Vec<Edge> = Vec::new();
    for (from, to, count) in tree.into_iter().chain(transitions) {
        let Some((from, to)) = index(from).zip(index(Some(to))).filter(|(a, b)| a != b) else {
            continue;
        };
        let ends = (from.min(to), from.max(to));
        if edges.len() < most_lines && edges.iter().all(|edge| edge.ends != ends) {
            edges.push(Edge { ends, forward: None, backward: None });
        }
        if let Some(edge) = edges.iter_mut().find(|edge| edge.ends == ends) {
            *(if from < to { &mut edge.forward } else { &mut edge.backward }) = Some(count);
        }
    }
    (states, edges)
}

fn columns(text: &str) -> usize {
    // Too wide for most letters, and right for those of East Asia.
    text.chars().map(|c| if c < '\u{1100}' { 1 } else { 2 }).sum()
}

fn label(name: &str) -> String {
    let name = printable_line(name);
    let mut tails = name.char_indices().map(|(at, _)| &name[at..]).rev();
    match tails.find(|tail| columns(tail) > LONGEST_NAME) {
        Some(tail) => format!("…{}", tail.chars().skip(2).collect::<String>()),
        None => name,
    }
}

/// `entered` tells how often each value was.
pub fn draw(machine: &StateMachine, entered: &BTreeMap<i64, u64>) -> Drawing {
    let (states, edges) = choose(machine);
    let name = |state: State| state.map_or("start-up".into(), |value| state_name(machine, value));
    let mut graph = VisualGraph::new(Orientation::TopToBottom);
    let add = |&state: &State| {
        let width = columns(&label(&name(state))).max(7) as f64 * COLUMN + 20.0;
        let size = Point::new(width, if state.is_some() { BOX_HEIGHT } else { 22.0 });
        let shape = ShapeKind::new_box("");
        let mut element =
            Element::create(shape, StyleAttr::simple(), Orientation::TopToBottom, size);
        element.pos = Position::new(Point::zero(), size, Point::zero(), Point::new(GAPS.0, GAPS.1));
        graph.add_node(element)
    };
    let nodes: Vec<_> = states.iter().map(add).collect();
    for edge in &edges {
        graph.add_edge(Arrow::simple(""), nodes[edge.ends.0], nodes[edge.ends.1]);
    }
    let mut curves = Curves::default();
    graph.do_it(false, false, false, &mut curves);

    let mut svg = String::new();
    let busiest = machine.transitions.iter().map(|transition| transition.2).fold(2, u64::max);
    let mut transitions = 0;
    for (edge, curve) in edges.iter().zip(&curves.0) {
        let [a, b] = [edge.ends.0, edge.ends.1].map(|end| line(&name(states[end])));
        let [first, .., last] = &curve[..] else { continue };
        let (mut heads, mut title, mut most) = (String::new(), Vec::new(), 1);
        for (count, from, to, end) in [(edge.forward, &a, &b, last), (edge.backward, &b, &a, first)]
        {
            let Some(count) = count else { continue };
            heads +=
                &if std::ptr::eq(end, first) { head(end.0, end.1) } else { head(end.1, end.0) };
            title.push(format!("{from} → {to}: {}", grouped(count)));
            most = most.max(count);
            transitions += 1;
        }
        let weight = ((most as f64).ln() / (busiest as f64).ln()).powi(2);
        svg += &format!(
            "<g class=link><title>{}</title><path stroke-width={:.1} d=\"{}\"/>{heads}</g>\n",
            title.join("\n"),
            0.7 + 1.8 * weight,
            path(curve),
        );
    }
    let mut corners: Vec<_> = curves.0.iter().flatten().flat_map(|&(a, b)| [a, b]).collect();
    for (&state, &node) in states.iter().zip(&nodes) {
        let (place, name) = (graph.pos(node), name(state));
        let ((near, far), Point { x, y }) = (place.bbox(false), place.center());
        corners.extend([near, far]);
        let (width, height) = (far.x - near.x, far.y - near.y);
        let rect =
            format!("<rect x={:.1} y={:.1} width={width:.1} height={height:.1} />", near.x, near.y);
        let Some(value) = state else {
            svg += &format!(
                "<g class=start>{rect}<text x={x:.1} y={:.1}>{name}</text></g>\n",
                y + 4.0
            );
            continue;
        };
        svg += &format!(
            "<g class=state><title>{} = {value}</title>{rect}<text x={x:.1} y={:.1}>{}</text>\
             <text class=count x={x:.1} y={:.1}>{}</text></g>\n",
            line(&name),
            y - 2.0,
            line(&label(&name)),
            y + 12.0,
            compact(entered.get(&value).copied().unwrap_or(0)),
        );
    }
    let span = |of: fn(&Point) -> f64| {
        let least = corners.iter().map(of).fold(f64::MAX, f64::min) - MARGIN;
        (least.floor(), (corners.iter().map(of).fold(f64::MIN, f64::max) + MARGIN - least).ceil())
    };
    let ((x, width), (y, height)) = (span(|point| point.x), span(|point| point.y));
    let svg = format!(
        "<svg width={width} height={height} viewBox=\"{x} {y} {width} {height}\">\n{svg}</svg>"
    );
    Drawing { svg, states: states.len() - 1, transitions }
}

/// A curve is its start with a control point, and then each further control point and point.
fn path(curve: &[(Point, Point)]) -> String {
    let part = |(index, (a, b)): (usize, &(Point, Point))| match index {
        0 => format!("M{:.1},{:.1} C{:.1},{:.1}", a.x, a.y, b.x, b.y),
        1 => format!(" {:.1},{:.1} {:.1},{:.1}", a.x, a.y, b.x, b.y),
        _ => format!(" S{:.1},{:.1} {:.1},{:.1}", a.x, a.y, b.x, b.y),
    };
    curve.iter().enumerate().map(part).collect()
}

fn head(tip: Point, behind: Point) -> String {
    let angle = (behind.y - tip.y).atan2(behind.x - tip.x).to_degrees();
    format!(
        "<polygon points=\"-1,0 9,-4 9,4\" transform=\"translate({:.1} {:.1}) rotate({angle:.0})\"/>",
        tip.x, tip.y
    )
}

/// Collects the curve of each arrow, in the order in which they were added.
#[derive(Default)]
struct Curves(Vec<Vec<(Point, Point)>>);

impl RenderBackend for Curves {
    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        _: bool,
        _: (bool, bool),
        _: &StyleAttr,
        _: Option<String>,
        _: &str,
    ) {
        self.0.push(path.into());
    }

    fn draw_rect(
        &mut self,
        _: Point,
        _: Point,
        _: &StyleAttr,
        _: Option<String>,
        _: Option<ClipHandle>,
    ) {
    }

    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_text(&mut self, _: Point, _: &str, _: &StyleAttr) {}

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}
