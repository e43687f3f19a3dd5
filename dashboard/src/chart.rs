//! Draws traffic as SVG. Its colours can be read on a light page and on a dark one.

use std::error::Error;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint};
use plotters::prelude::*;
use serde::Serialize;
use whorl_service::api::{ApiError, Parameters};

use crate::history::Point;
use crate::totals::Total;

const HEIGHT: u32 = 220;
const REQUESTS: RGBColor = RGBColor(0x3b, 0x82, 0xf6);
const ERRORS: RGBColor = RGBColor(0xe8, 0x6a, 0x1c);
/// In the order of the kinds. The page's styles have the same.
const KINDS: [RGBColor; 5] = [
    REQUESTS,
    RGBColor(0x14, 0xa8, 0x7c),
    RGBColor(0xe0, 0xb0, 0x2e),
    RGBColor(0xd6, 0x45, 0x45),
    RGBColor(0xa4, 0xab, 0xb8),
];
const GREY: RGBColor = RGBColor(0x7c, 0x84, 0x92);

#[derive(Serialize)]
pub(crate) struct Chart {
    svg: String,
    /// Where the first and the last point are, as shares of the width.
    left: f64,
    right: f64,
}

/// A line, with the area below it filled.
struct Series {
    colour: RGBColor,
    opacity: f64,
    values: Vec<f64>,
}

pub(crate) fn width_in(query: &Parameters) -> Result<u32, ApiError> {
    query.number("width", 800, 200..=4000)
}

/// Requests, and the errors among them.
pub(crate) fn of_errors(points: &[Point], width: u32) -> Result<Chart, ApiError> {
    let series = [(REQUESTS, Total::Requests), (ERRORS, Total::Errors)].map(|(colour, total)| Series {
        colour,
        opacity: 0.14,
        values: points.iter().map(|point| point.totals[total]).collect(),
    });
    draw(points, &series, width).map_err(|error| ApiError::Internal(error.to_string()))
}

/// The kinds, one on top of the other.
pub(crate) fn of_kinds(points: &[Point], width: u32) -> Result<Chart, ApiError> {
    let layer = |kind: usize| Series {
        colour: KINDS[kind],
        opacity: 1.0,
        values: points.iter().map(|point| point.totals.kinds()[..=kind].iter().sum()).collect(),
    };
    let series: Vec<_> = (0..KINDS.len()).rev().map(layer).collect();
    draw(points, &series, width).map_err(|error| ApiError::Internal(error.to_string()))
}

/// Each series covers those before it.
fn draw(points: &[Point], series: &[Series], width: u32) -> Result<Chart, Box<dyn Error>> {
    let minute = |point: &Point| (point.time.as_millis() / 60_000) as i64;
    let (first, last) = points.first().zip(points.last()).ok_or("there is nothing to draw")?;
    let minutes = Minutes(minute(first)..minute(last));
    let top = series.iter().flat_map(|it| &it.values).copied().fold(4.0, f64::max);
    let clock = if minute(last) - minute(first) > 1440 { "%b %d" } else { "%H:%M" };
    let time = |minute: &i64| jiff::Timestamp::from_second(minute * 60).unwrap_or_default().strftime(clock).to_string();

    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (width, HEIGHT)).into_drawing_area();
    let mut builder = ChartBuilder::on(&area);
    builder.margin_top(8).margin_right(18).x_label_area_size(24).y_label_area_size(46);
    let mut chart = builder.build_cartesian_2d(minutes, 0.0..top * 1.08)?;
    chart
        .configure_mesh()
        .disable_x_mesh()
        .max_light_lines(0)
        .bold_line_style(GREY.mix(0.2))
        .axis_style(TRANSPARENT)
        .label_style(("sans-serif", 15).into_font().color(&GREY))
        .x_labels(width as usize / 70)
        .x_label_formatter(&time)
        .y_labels(5)
        .y_label_formatter(&|count| abbreviated(*count))
        .draw()?;
    for Series { colour, opacity, values } in series {
        let line: Vec<_> = points.iter().map(minute).zip(values.iter().copied()).collect();
        // The last step is still filling, and must not look like a drop.
        let whole = &line[..line.len() - 1];
        let filling = &line[line.len().saturating_sub(2)..];
        chart.draw_series(
            AreaSeries::new(whole.to_vec(), 0.0, colour.mix(*opacity)).border_style(colour.stroke_width(2)),
        )?;
        chart.draw_series(DashedLineSeries::new(filling.to_vec(), 3, 4, colour.mix(0.55).stroke_width(1)))?;
    }
    let share = |point| f64::from(chart.backend_coord(&(minute(point), 0.0)).0) / f64::from(width);
    let left = share(first);
    let right = share(last);
    area.present()?;
    drop((chart, area));
    Ok(Chart { svg, left, right })
}

fn abbreviated(count: f64) -> String {
    let (unit, name) = [(1e9, "G"), (1e6, "M"), (1e3, "k")].into_iter().find(|it| count >= it.0).unwrap_or((1.0, ""));
    format!("{}{name}", (count / unit * 100.0).round() / 100.0)
}

/// An axis of Unix minutes, with its labels at round times.
struct Minutes(std::ops::Range<i64>);

impl Ranged for Minutes {
    type FormatOption = DefaultFormatting;
    type ValueType = i64;

    fn map(&self, minute: &i64, (left, right): (i32, i32)) -> i32 {
        left + ((minute - self.0.start) * i64::from(right - left) / (self.0.end - self.0.start).max(1)) as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<i64> {
        let fits = |step: &i64| (self.0.end - self.0.start) / step < hint.max_num_points() as i64;
        let step = [5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 5760].into_iter().find(fits).unwrap_or(11_520);
        let step = if self.0.end - self.0.start > 1440 { step.max(1440) } else { step };
        (self.0.start..=self.0.end).filter(|minute| minute % step == 0).collect()
    }

    fn range(&self) -> std::ops::Range<i64> {
        self.0.clone()
    }
}
