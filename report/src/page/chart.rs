//! Requests over time, as SVG. Nothing from the log but numbers gets into it.

use std::error::Error;

use plotters::prelude::*;
use whorl_schemas::span::Minute;

use crate::evidence::{Steps, round_minutes};
use crate::text::{clock, number};

/// It can be read on a light page and on a dark one.
const GREY: RGBColor = RGBColor(0x7c, 0x84, 0x92);
const PIXELS_PER_LABEL: u32 = 80;

/// Requests in each step, and their colour.
pub(super) type Series = (Vec<u64>, RGBColor);

/// Bars, with each series stacked on those before it.
pub(super) fn draw(series: &[Series], steps: Steps, size: (u32, u32)) -> Result<String, Box<dyn Error>> {
    let start_of = |step: usize| i64::from(steps.first.0) + step as i64 * i64::from(steps.minutes);
    let minutes = start_of(0)..start_of(steps.count as usize);
    let mut heights = vec![0; steps.count as usize];
    let mut bars = Vec::new();
    for (counts, colour) in series {
        for (step, count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            let bottom = heights[step] as f64;
            heights[step] += count;
            bars.push(Rectangle::new(
                [(start_of(step), bottom), (start_of(step + 1), heights[step] as f64)],
                colour.filled(),
            ));
        }
    }
    let top = heights.into_iter().fold(4, u64::max);
    let label_minutes = round_minutes((steps.count * steps.minutes).div_ceil(size.0 / PIXELS_PER_LABEL));
    let first_label = i64::from(steps.first.0.next_multiple_of(label_minutes));
    let labels = (first_label..minutes.end).step_by(label_minutes as usize).collect();
    let time = |minute: &i64| match minute % 1440 {
        _ if label_minutes > 60 * 1440 => clock(Minute(*minute as u32), "%b %Y"),
        0 => clock(Minute(*minute as u32), "%-d %b"),
        _ => clock(Minute(*minute as u32), "%H:%M"),
    };

    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
    let mut chart = ChartBuilder::on(&area)
        .margin_top(8)
        .margin_right(20)
        .x_label_area_size(22)
        .y_label_area_size(14 + 7 * number(top).len().max(2) as u32)
        .build_cartesian_2d(minutes.with_key_points(labels), 0.0..top as f64 * 1.08)?;
    let font = ("sans-serif", 14).into_font().color(&GREY);
    let mut mesh = chart.configure_mesh();
    mesh.disable_x_mesh().max_light_lines(0).bold_line_style(GREY.mix(0.25)).axis_style(TRANSPARENT).label_style(font);
    mesh.x_label_formatter(&time).y_labels(4).y_label_formatter(&|count| number(*count as u64)).draw()?;
    chart.draw_series(bars)?;
    area.present()?;
    drop(chart);
    drop(area);
    Ok(svg)
}
