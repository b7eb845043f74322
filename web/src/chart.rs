//! A series over time, drawn by plotters: a line for the mean, in a band from minimum to maximum
//! so that a spike shows at every zoom. Nothing is drawn across a gap.

use std::ops::Range;

use maud::{Markup, PreEscaped};
use model::{
    Millis, Zone,
    time::{DAY, HOUR, MINUTE, SECOND},
};
use plotters::prelude::*;
use query::{Aggregated, Buckets, Statistic, Step};

use crate::text;

pub const STATISTICS: [Statistic; 3] = [Statistic::Mean, Statistic::Min, Statistic::Max];
const SIZE: (u32, u32) = (640, 200);
const LINE: RGBColor = RGBColor(23, 92, 128);
const BAND: RGBColor = RGBColor(166, 204, 224);
const GRID: RGBColor = RGBColor(230, 234, 238);
const LABEL: RGBColor = RGBColor(90, 102, 114);
const GAP: RGBColor = RGBColor(150, 158, 166);

/// The step to fetch for a period. Hours are cheap at any length, and still show short gaps.
pub fn step_for(length: Millis) -> Step {
    let fine = [10 * SECOND, MINUTE, 10 * MINUTE].into_iter().find(|step| length / step <= 1500);
    Step::Within(fine.unwrap_or(HOUR))
}

fn ticks(period: &Range<Millis>, zone: &Zone) -> (Vec<Millis>, &'static str) {
    let (step, format) = match period.end - period.start {
        length if length <= 2 * HOUR => (Step::Within(10 * MINUTE), "%H:%M"),
        length if length <= 2 * DAY => (Step::Within(3 * HOUR), "%H:%M"),
        length if length <= 10 * DAY => (Step::Days(1), "%a %-d"),
        length if length <= 70 * DAY => (Step::Days(7), "%-d %b"),
        length if length <= 450 * DAY => (Step::Months(2), "%b %Y"),
        length => (Step::Months(12 * (1 + length / (3650 * DAY))), "%Y"),
    };
    let mut buckets = Buckets::new(step, zone);
    let starts =
        std::iter::successors(Some(period.start - 1), |&time| Some(buckets.around(time).end));
    (starts.skip(1).take_while(|&time| time < period.end).collect(), format)
}

/// The buckets that fall within one pixel's width.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Column {
    time: Millis,
    mean: f64,
    min: f64,
    max: f64,
}

pub struct Chart<'a> {
    /// With the columns of [`STATISTICS`].
    pub buckets: &'a Aggregated,
    pub period: Range<Millis>,
    pub zone: &'a Zone,
    /// A longer wait between readings is a gap.
    pub longest_wait: Millis,
    /// Directions are drawn as dots, since 359° and 1° are neighbours.
    pub is_direction: bool,
}

impl Chart<'_> {
    /// The unbroken runs of buckets.
    fn runs(&self) -> Vec<Range<usize>> {
        let Aggregated { start, end, .. } = self.buckets;
        let breaks = (1..start.len()).filter(|&at| start[at] - end[at - 1] >= self.longest_wait);
        let edges: Vec<_> = [0].into_iter().chain(breaks).chain([start.len()]).collect();
        edges.windows(2).map(|pair| pair[0]..pair[1]).filter(|run| !run.is_empty()).collect()
    }

    fn columns(&self, run: Range<usize>) -> Vec<Column> {
        let Aggregated { start, end, columns } = self.buckets;
        let pixel = ((self.period.end - self.period.start) / Millis::from(SIZE.0)).max(1);
        let column = |rows: &[usize]| {
            let (first, last) = (rows[0], rows[rows.len() - 1]);
            let of = |statistic: usize| columns[statistic][first..=last].iter().copied();
            Column {
                time: start[first].midpoint(end[last]),
                mean: if self.is_direction {
                    columns[0][first]
                } else {
                    of(0).sum::<f64>() / rows.len() as f64
                },
                min: of(1).fold(f64::INFINITY, f64::min),
                max: of(2).fold(f64::NEG_INFINITY, f64::max),
            }
        };
        Vec::from_iter(run)
            .chunk_by(|&a, &b| start[a] / pixel == start[b] / pixel)
            .map(column)
            .collect()
    }

    fn values(&self, runs: &[Vec<Column>]) -> Range<f64> {
        if self.is_direction {
            return 0.0..360.0;
        }
        let extremes = |(low, high): (f64, f64), c: &Column| (low.min(c.min), high.max(c.max));
        let (low, high) = runs.iter().flatten().fold((f64::INFINITY, f64::NEG_INFINITY), extremes);
        let (low, high) = (low.clamp(-1e15, 1e15), high.clamp(-1e15, 1e15));
        let low = if low > 0.0 && low < high / 2.0 { 0.0 } else { low };
        let room = if high - low > 1e-9 * high.abs().max(1e-3) {
            (high - low) * 0.06
        } else {
            (high.abs() * 0.1).max(1.0)
        };
        if low == 0.0 { 0.0..high + room } else { low - room..high + room }
    }

    pub fn render(&self) -> Markup {
        let mut svg = String::new();
        self.draw(&mut svg).expect("drawing into memory cannot fail");
        PreEscaped(svg)
    }

    fn draw(&self, svg: &mut String) -> Result<(), Box<dyn std::error::Error>> {
        let (spans, area) = (self.runs(), SVGBackend::with_string(svg, SIZE).into_drawing_area());
        let runs: Vec<_> = spans.iter().map(|run| self.columns(run.clone())).collect();
        let (values, (ticks, format)) = (self.values(&runs), ticks(&self.period, self.zone));
        let mut chart = (ChartBuilder::on(&area).margin_top(8).margin_right(22))
            .x_label_area_size(24)
            .y_label_area_size(52)
            .build_cartesian_2d(self.period.clone().with_key_points(ticks), values.clone())?;
        (chart.configure_mesh().y_labels(5).max_light_lines(0).set_all_tick_mark_size(3))
            .bold_line_style(GRID)
            .light_line_style(TRANSPARENT)
            .axis_style(GRID)
            .label_style(("sans-serif", 14, &LABEL))
            .x_label_formatter(&|&time| self.zone.local(time).strftime(format).to_string())
            .y_label_formatter(&|&value| {
                text::number(if value.abs() < 1e-9 * (values.end - values.start) {
                    0.0
                } else {
                    value
                })
            })
            .draw()?;

        for run in &runs {
            let means = run.iter().filter(|c| c.mean.is_finite()).map(|c| (c.time, c.mean));
            if !self.is_direction {
                let outline = run
                    .iter()
                    .map(|c| (c.time, c.max))
                    .chain(run.iter().rev().map(|c| (c.time, c.min)));
                chart.draw_series([Polygon::new(Vec::from_iter(outline.clone()), BAND)])?;
                chart.draw_series([PathElement::new(Vec::from_iter(outline), BAND)])?;
                chart.draw_series([PathElement::new(Vec::from_iter(means.clone()), LINE)])?;
            }
            if self.is_direction || run.len() < 3 {
                chart.draw_series(
                    means.map(|at| {
                        Circle::new(at, 1 + u32::from(!self.is_direction), LINE.filled())
                    }),
                )?;
            }
        }
        // A gap can be narrower than a pixel, so each is also marked along the foot.
        let gaps = spans
            .windows(2)
            .map(|pair| [self.buckets.end[pair[0].end - 1], self.buckets.start[pair[1].start]]);
        let least = (self.period.end - self.period.start) / 300;
        let mark =
            |[from, to]: [Millis; 2]| [(from, values.start), (to.max(from + least), values.start)];
        chart.draw_series(gaps.map(|gap| PathElement::new(mark(gap), GAP.stroke_width(4))))?;
        Ok(area.present()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_years_chart_keeps_one_minutes_spike_and_a_six_hour_gap() {
        let hours = || (0..8760).filter(|hour| !(5000..5006).contains(hour));
        let mut columns = vec![Vec::from_iter(hours().map(|_| 2.0)); 3];
        columns[2][100] = 900.0;
        let (start, end) =
            (hours().map(|h| h * HOUR).collect(), hours().map(|h| (h + 1) * HOUR).collect());
        let (buckets, zone) = (Aggregated { start, end, columns }, Zone::utc());
        let chart = Chart {
            buckets: &buckets,
            period: 0..365 * DAY,
            zone: &zone,
            longest_wait: 3 * MINUTE,
            is_direction: false,
        };

        assert_eq!(step_for(365 * DAY), Step::Within(HOUR));
        assert_eq!(chart.runs(), [0..5000, 5000..8754]);
        assert_eq!(
            chart.columns(0..5000).iter().map(|column| column.max).reduce(f64::max),
            Some(900.0)
        );
        assert_eq!(chart.render().0.matches("<polygon").count(), 2);
    }
}
