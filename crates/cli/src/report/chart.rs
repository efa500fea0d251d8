//! Axes and colours that all charts share.

use std::ops::Range;

use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use widemargin_core::Result;

use crate::failure::refuse;
use crate::summary::{plain, short};

pub type Chart<'a, 'b> =
    ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
pub type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

pub const INK: RGBColor = RGBColor(29, 36, 48);
pub const FAINT: RGBColor = RGBColor(160, 168, 180);
/// The colours of Okabe and Ito, which stay apart under colour blindness.
const PALETTE: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(110, 110, 110),
];

/// Past the palette, hues step by the golden angle, which keeps neighbours apart.
pub fn class_colour(class: usize) -> RGBColor {
    let (red, green, blue) = HSLColor((class as f64 * 0.381) % 1.0, 0.6, 0.42).rgb();
    PALETTE.get(class).copied().unwrap_or(RGBColor(red, green, blue))
}

/// The colour that is a `share` of the way from one to another.
pub fn blend(from: RGBColor, to: RGBColor, share: f64) -> RGBColor {
    let part = |from: u8, to: u8| {
        (f64::from(from) + (f64::from(to) - f64::from(from)) * share.clamp(0.0, 1.0)) as u8
    };
    RGBColor(part(from.0, to.0), part(from.1, to.1), part(from.2, to.2))
}

/// A range that holds the values with a little room.
pub fn span(values: impl IntoIterator<Item = f64>) -> Range<f64> {
    let (least, most) = values
        .into_iter()
        .fold((1e100f64, -1e100f64), |(least, most), value| (least.min(value), most.max(value)));
    let (least, most) = (least.min(most).max(-1e100), most.max(least).min(1e100));
    let room =
        (0.05 * (most - least)).max(1e-6 * most.abs()).max(if most > least { 1e-100 } else { 1.0 });
    least - room..most + room
}

/// An SVG chart. Each axis has a name and a range. Plotters escapes the names.
pub fn chart(
    size: (u32, u32),
    across: (&str, Range<f64>),
    up: (&str, Range<f64>),
    draw: impl FnOnce(&mut Chart<'_, '_>) -> Drawn,
) -> Result<String> {
    let mut svg = String::new();
    let drawn = (|| {
        let root = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        let mut chart = ChartBuilder::on(&root)
            .margin(10)
            .x_label_area_size(44)
            .y_label_area_size(70)
            .build_cartesian_2d(across.1, up.1)?;
        draw(&mut chart)?;
        let tick = |value: &f64| short(if value.abs() < 1e-12 { 0.0 } else { *value });
        let mut mesh = chart.configure_mesh();
        mesh.disable_mesh().axis_style(FAINT);
        mesh.label_style(("sans-serif", 15)).axis_desc_style(("sans-serif", 17));
        mesh.x_labels(7).x_label_formatter(&tick).x_desc(plain(across.0));
        mesh.y_labels(7).y_label_formatter(&tick).y_desc(plain(up.0));
        mesh.draw()?;
        root.present()
    })();
    drawn.map(|()| svg).map_err(|cause| refuse(format!("a chart could not be drawn: {cause}")))
}
