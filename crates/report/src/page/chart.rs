//! Line charts over the time of a campaign, in SVG.

use statewalk_model::text::grouped;

use crate::numbers::{clock, compact};

const WIDTH: f64 = 520.0;
const HEIGHT: f64 = 170.0;
/// The edges of the plot, which leave room for the labels.
const LEFT: f64 = 46.0;
const RIGHT: f64 = WIDTH - 16.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = HEIGHT - 22.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Finding,
    Continued,
}

/// A line's name, and its value at each time.
type Series = (&'static str, Vec<(f64, u64)>);

/// The time axis, which all charts share.
pub struct Chart<'a> {
    pub seconds: f64,
    pub marks: &'a [(f64, Mark)],
}

impl Chart<'_> {
    pub fn draw(&self, title: &str, lines: &[Series]) -> String {
        let most = lines.iter().flat_map(|line| &line.1).map(|point| point.1).fold(1, u64::max);
        let step = round_step(most as f64 / 4.0).max(1.0);
        let steps = (most as f64 / step).ceil();
        let x = |seconds: f64| LEFT + (RIGHT - LEFT) * seconds / self.seconds.max(0.001);
        let y = |value: f64| BOTTOM - (BOTTOM - TOP) * value / (steps * step);

        let mut svg = String::new();
        for value in (0..=steps as u32).map(|index| f64::from(index) * step) {
            let (y, label) = (y(value), compact(value as u64));
            svg += &format!(
                "<path class=grid d=\"M{LEFT} {y:.1}H{RIGHT}\"/>\
                 <text x={} y={:.1} text-anchor=end>{label}</text>",
                LEFT - 6.0,
                y + 4.0,
            );
        }
        for (seconds, label) in time_ticks(self.seconds) {
            let (x, y) = (x(seconds), HEIGHT - 5.0);
            svg += &format!("<text x={x:.1} y={y} text-anchor=middle>{label}</text>");
        }
        let mut legend = String::new();
        for (index, (name, points)) in lines.iter().enumerate() {
            let (Some(first), Some(last)) = (points.first(), points.last()) else { continue };
            let point = |&(at, value): &(f64, u64)| format!("{:.1},{:.1} ", x(at), y(value as f64));
            let path: String = points.iter().map(point).collect();
            svg += &format!(
                "<path class=\"area s{index}\" d=\"M{path}V{BOTTOM}H{:.1}Z\"/>\
                 <path class=\"line s{index}\" d=\"M{path}\"/>",
                x(first.0),
            );
            legend += &format!("<span><i class=s{index}></i>{} {name}</span>", grouped(last.1));
        }
        for &(seconds, mark) in self.marks {
            let (x, when) = (x(seconds), clock(seconds));
            svg += &match mark {
                Mark::Continued => format!("<path class=continued d=\"M{x:.1} {TOP}V{BOTTOM}\"/>"),
                Mark::Finding => format!(
                    "<circle class=found cx={x:.1} cy={BOTTOM} r=4.5><title>A finding at {when}</title></circle>"
                ),
            };
        }
        format!(
            "<figure class=\"card chart\"><figcaption><b>{title}</b>{legend}</figcaption>\
             <svg viewBox=\"0 0 {WIDTH} {HEIGHT}\" role=img aria-label=\"{title} over time\">{svg}</svg></figure>\n"
        )
    }
}

/// The first of 1, 2, 5, 10 and so on, or their tenths, that is at least `least`.
fn round_step(least: f64) -> f64 {
    let power = 10_f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|n| n * power).find(|&n| n >= least).unwrap_or(10.0 * power)
}

fn time_ticks(seconds: f64) -> impl Iterator<Item = (f64, String)> {
    let units = [(86400.0, "d"), (3600.0, "h"), (60.0, "min")];
    let (size, unit) = units.into_iter().find(|unit| seconds >= 3.0 * unit.0).unwrap_or((1.0, "s"));
    let step = round_step(seconds.max(0.01) / size / 6.0);
    (0..=(seconds / size / step) as u32).map(move |index| {
        let value = f64::from(index) * step;
        (value * size, format!("{} {unit}", (value * 1000.0).round() / 1000.0))
    })
}
