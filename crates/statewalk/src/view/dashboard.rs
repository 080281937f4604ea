//! Draws the dashboard. docs/reference/dashboard.md explains each number.

use std::cmp::Reverse;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::symbols::Marker;
use ratatui::text::{Line, Span};
use ratatui::widgets::{
    Axis, Block, BorderType, Chart, Dataset, GraphType, Padding, Paragraph, Widget, Wrap,
};
use statewalk_campaign::{Sample, StageStatus, Status};
use statewalk_model::text::{grouped, printable, printable_line};
use statewalk_report::numbers::{clock, compact, short_location, stability};

/// The smallest terminal that gets a dashboard.
const LEAST_COLUMNS: u16 = 72;
const LEAST_ROWS: u16 = 14;
/// The rows below the numbers that it takes to have charts too.
const ROWS_FOR_CHARTS: u16 = 14;
/// The columns of the table of stages without its bars, and the most that a bar adds.
const STAGE_COLUMNS: u16 = 33;
const BAR_COLUMNS: u16 = 14;

pub fn fits(area: Rect) -> bool {
    area.width >= LEAST_COLUMNS && area.height >= LEAST_ROWS
}

pub struct Dashboard<'a> {
    pub program: &'a str,
    pub folder: &'a str,
    pub status: &'a Status,
    pub history: &'a [Sample],
    /// The newest is first.
    pub notes: &'a [String],
    /// The runs a second, just now.
    pub rate: u64,
    /// The seconds since an edge was new.
    pub edge_age: f64,
    pub stopping: bool,
}

fn shown(text: &str) -> String {
    printable_line(text)
}

/// Draws a frame, and returns the room in it.
fn panel(title: &str, colour: Color, area: Rect, buffer: &mut Buffer) -> Rect {
    let block = Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(Color::DarkGray)
        .padding(Padding::horizontal(1))
        .title(format!(" {title} ").fg(colour).bold());
    let inner = block.inner(area);
    block.render(area, buffer);
    inner
}

/// The right side wins where there is no room for both.
fn spread<'a>(
    left: impl Into<Line<'a>>,
    right: impl Into<Line<'a>>,
    row: Rect,
    buffer: &mut Buffer,
) {
    let right = right.into();
    let [first, second] =
        Layout::horizontal([Fill(1), Length(right.width() as u16)]).spacing(1).areas(row);
    left.into().render(first, buffer);
    right.render(second, buffer);
}

impl Dashboard<'_> {
    pub fn draw(&self, area: Rect) -> Buffer {
        let mut picture = Buffer::empty(area);
        let buffer = &mut picture;
        let [head, numbers, body, foot] =
            Layout::vertical([Length(1), Length(7), Fill(1), Length(1)]).areas(area);
        let name = vec![" statewalk ".reversed().bold(), " ".into(), shown(self.program).bold()];
        let time = clock(self.status.elapsed_seconds);
        let fleet = self.status.fleet.as_ref().map(|fleet| super::fleet::headline(fleet) + "  ");
        spread(
            name,
            vec![
                fleet.unwrap_or_default().into(),
                format!("seed {}  ", self.status.seed).dim(),
                time.bold(),
                " ".into(),
            ],
            head,
            buffer,
        );
        self.numbers(numbers, buffer);

        let rows = if body.height < ROWS_FOR_CHARTS { 0 } else { body.height * 9 / 20 };
        let [charts, lower] = Layout::vertical([Length(rows), Fill(1)]).areas(body);
        if rows > 0 {
            let [left, right] = Layout::horizontal([Fill(1); 2]).areas(charts);
            self.chart("Edges", Color::Cyan, |sample| sample.edges, left, buffer);
            if self.status.state_values > 0 {
                let sequences = |sample: &Sample| sample.state_sequences;
                self.chart("State sequences", Color::Green, sequences, right, buffer);
            } else {
                self.chart("Corpus", Color::Green, |sample| sample.corpus, right, buffer);
            }
        }
        let columns = (area.width / 2).min(STAGE_COLUMNS + BAR_COLUMNS + 4);
        let [stages, news] = Layout::horizontal([Length(columns), Fill(1)]).areas(lower);
        self.stages(stages, buffer);
        let wanted = self.status.findings.len().clamp(1, usize::from(area.height)) as u16 * 2 + 2;
        let wanted = if self.status.findings.is_empty() { 3 } else { wanted };
        // Notes get a frame only if that leaves each of the two a line.
        let rows = if news.height < 7 { news.height } else { wanted.min(news.height - 3) };
        let [findings, notes] = Layout::vertical([Length(rows), Fill(1)]).areas(news);
        self.findings(findings, buffer);
        self.notes(notes, buffer);

        let keys = match self.stopping {
            true => " Stopping. Ctrl-C ends it at once.".yellow(),
            false => {
                format!(" Ctrl-C stops. For more: statewalk report {}", shown(self.folder)).dim()
            }
        };
        keys.render(foot, buffer);
        picture
    }

    fn numbers(&self, area: Rect, buffer: &mut Buffer) {
        let status = self.status;
        let number = |value: u64| grouped(value).bold();
        let alarming = |span: Span<'static>, alarm: bool| if alarm { span.yellow() } else { span };
        let search = [
            ("runs", number(status.runs)),
            ("runs a second", number(self.rate)),
            ("failed runs", alarming(number(status.failures), status.failures > 0)),
            ("corpus", number(status.corpus)),
            ("peak memory", format!("{} MiB", grouped(status.peak_memory_bytes >> 20)).bold()),
        ];
        let coverage = [
            ("edges", number(status.edges).cyan()),
            ("from the seeds", number(status.seed_edges)),
            ("in the target", number(status.total_edges)),
            ("none new for", clock(self.edge_age).bold()),
            ("stability", alarming(stability(status).bold(), status.stability < 1.0)),
        ];
        let states = [
            ("states", number(status.state_values)),
            ("transitions", number(status.state_transitions)),
            ("sequences", number(status.state_sequences).green()),
            ("tree nodes", number(status.state_nodes)),
            ("demoted", number(status.demoted_variables.len() as u64)),
        ];
        let panels = [
            ("Search", Color::Reset, search),
            ("Coverage", Color::Cyan, coverage),
            ("States", Color::Green, states),
        ];
        let areas: [Rect; 3] = Layout::horizontal([Fill(1); 3]).areas(area);
        for ((title, colour, rows), area) in panels.into_iter().zip(areas) {
            let inner = panel(title, colour, area, buffer);
            for ((label, value), row) in rows.into_iter().zip(inner.rows()) {
                spread(label, value, row, buffer);
            }
        }
    }

    fn chart(
        &self,
        title: &str,
        colour: Color,
        value: fn(&Sample) -> u64,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let end = self.history.last().map_or(0.0, |last| last.seconds);
        let inner = panel(&format!("{title} over {}", clock(end)), colour, area, buffer);
        let points: Vec<_> = self.history.iter().map(|s| (s.seconds, value(s) as f64)).collect();
        let most = self.history.iter().map(value).fold(1, u64::max);
        let line = Dataset::default().marker(Marker::Braille).graph_type(GraphType::Line);
        let labels = [0, most].map(|value| compact(value).dim());
        let heights = Axis::default().bounds([0.0, most as f64]).labels(labels);
        Chart::new(vec![line.style(colour).data(&points)])
            .x_axis(Axis::default().bounds([0.0, end.max(1.0)]))
            .y_axis(heights.style(Color::DarkGray))
            .render(inner, buffer);
    }

    fn stages(&self, area: Rect, buffer: &mut Buffer) {
        let all = &self.status.stages;
        let mut stages: Vec<_> = all.iter().collect();
        stages.sort_by_key(|stage| Reverse((stage.seconds * 1000.0) as u64));
        stages.truncate(area.height.saturating_sub(3).into());
        stages.sort_by_key(|stage| stage.stage);
        let title = match stages.len() {
            count if count < all.len() => format!("Stages: the busiest {count} of {}", all.len()),
            _ => "Stages".into(),
        };
        let inner = panel(&title, Color::Reset, area, buffer);
        let total = all.iter().map(|stage| stage.seconds).sum::<f64>().max(f64::MIN_POSITIVE);
        let longest = all.iter().map(|stage| stage.seconds).fold(f64::MIN_POSITIVE, f64::max);
        let room = usize::from(inner.width.saturating_sub(STAGE_COLUMNS));
        let row = |[stage, time, runs, edges, found]: [String; 5], bar: usize| {
            Line::from(vec![
                format!("{stage:>5}{time:>5} ").into(),
                format!("{:room$}", "━".repeat(bar)).blue(),
                format!("{runs:>7}{edges:>7}{found:>7}").into(),
            ])
        };
        let describe = |stage: &StageStatus| {
            let share = format!("{:.0}%", 100.0 * stage.seconds / total);
            let [number, runs, edges, found] =
                [stage.stage, stage.runs, stage.edges, stage.findings].map(compact);
            let bar = (room as f64 * stage.seconds / longest).round() as usize;
            row([number, share, runs, edges, found], bar)
        };
        let head = row(["stage", "time", "runs", "edges", "found"].map(String::from), 0).dim();
        let lines: Vec<_> = [head].into_iter().chain(stages.into_iter().map(describe)).collect();
        Paragraph::new(lines).render(inner, buffer);
    }

    fn findings(&self, area: Rect, buffer: &mut Buffer) {
        let findings = &self.status.findings;
        if findings.is_empty() {
            let inner = panel("Findings", Color::Reset, area, buffer);
            return "none so far".dim().render(inner, buffer);
        }
        let inner = panel(
            &format!("Findings: {}", grouped(findings.len() as u64)),
            Color::Red,
            area,
            buffer,
        );
        let rows = usize::from(inner.height);
        let mut lines = Vec::new();
        let (open, closed): (Vec<_>, Vec<_>) = findings.iter().partition(|it| it.is_open());
        for finding in open.into_iter().chain(closed).take(rows) {
            let cause = &finding.cause;
            let kind = match finding.recheck.as_ref().filter(|_| !finding.is_open()) {
                Some(recheck) => {
                    format!("{}: {}", recheck.verdict.label(), shown(&cause.kind)).dim()
                }
                None => shown(&cause.kind).red().bold(),
            };
            let place = shown(cause.location.as_deref().map(short_location).unwrap_or_default());
            let rest = [format!(" in {} ", shown(&cause.function)).into(), place.dim()];
            if findings.len() * 2 <= rows {
                lines.extend([Line::from(kind), Line::from_iter(rest)]);
            } else {
                lines.push([kind].into_iter().chain(rest).collect());
            }
        }
        if findings.len() > rows && lines.pop().is_some() {
            lines.push(format!("and {} more", findings.len() - lines.len()).dim().into());
        }
        Paragraph::new(lines).render(inner, buffer);
    }

    fn notes(&self, area: Rect, buffer: &mut Buffer) {
        let inner = panel("Notes, newest first", Color::Reset, area, buffer);
        let mut lines = Vec::new();
        for note in self.notes.iter().take(inner.height.into()) {
            let style =
                if note.starts_with("warning:") { Style::new().yellow() } else { Style::new() };
            let first = printable(note.as_bytes()).lines().next().map(shown).unwrap_or_default();
            lines.push(Line::from(vec!["• ".dim(), Span::styled(first, style)]));
        }
        Paragraph::new(lines).wrap(Wrap { trim: true }).render(inner, buffer);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_size_shows_the_numbers_and_no_control_character() {
        let wild = "\x1b]0;x\x07\t\r\u{9b}2J名".repeat(30);
        let finding =
            json!({"id": "", "kind": wild, "function": wild, "location": wild, "key": ""});
        let stage = |stage: u64| json!({"stage": stage, "seconds": stage, "runs": u64::MAX});
        let crowded = json!({
            "runs": 1_234_567_890,
            "findings": vec![finding; 70],
            "stages": (1..99).map(stage).collect::<Vec<_>>(),
        });
        for status in [crowded, json!({"runs": 1_234_567_890})] {
            let dashboard = Dashboard {
                program: &wild,
                folder: &wild,
                status: &serde_json::from_value(status).unwrap(),
                history: &[Sample::default()],
                notes: &[wild.clone(), String::new()],
                rate: 0,
                edge_age: 0.0,
                stopping: false,
            };
            for columns in [LEAST_COLUMNS, 80, 133, 200] {
                for rows in (LEAST_ROWS..30).chain([60]) {
                    let picture = dashboard.draw(Rect::new(0, 0, columns, rows));
                    let text: String = picture.content.iter().map(|cell| cell.symbol()).collect();
                    assert!(!text.contains(char::is_control), "{text:?}");
                    assert!(text.contains("1,234,567,890") && text.contains("Findings"), "{text}");
                }
            }
        }
    }
}
