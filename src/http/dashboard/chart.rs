//! Stacked bars, laid out for the templates to draw as SVG. Lengths are percentages.

use askama::Template;

use super::format;

/// Its name in the legend, and its colour's class.
pub type Series = [(&'static str, &'static str); 3];

pub struct Segment {
    pub class: &'static str,
    pub start: f64,
    pub length: f64,
}

/// One bar, as a share of `whole`.
pub fn stack(series: &Series, values: [i64; 3], whole: i64) -> Vec<Segment> {
    let mut end = 0.0;
    let segment = |((_, class), value): (&(_, &'static str), i64)| {
        let length = (value.max(0) as f64 * 10_000.0 / whole.max(1) as f64).round() / 100.0;
        end += length;
        Segment { class, start: end - length, length }
    };
    series.iter().zip(values).map(segment).filter(|segment| segment.length > 0.0).collect()
}

#[derive(Template)]
#[template(path = "columns.html", config = "src/http/dashboard/askama.toml")]
pub struct Columns {
    title: &'static str,
    series: Series,
    top: String,
    /// Of each column's slot.
    width: f64,
    columns: Vec<Column>,
}

struct Column {
    left: f64,
    /// Only some have one, so that they do not collide.
    label: Option<String>,
    tip: String,
    segments: Vec<Segment>,
}

impl Columns {
    /// Each row is a label and its three values.
    pub fn new(title: &'static str, series: Series, rows: Vec<(String, i64, i64, i64)>) -> Self {
        let tallest = rows.iter().map(|(_, a, b, c)| a + b + c).max().unwrap_or(0).max(1);
        let step = 10i64.pow(tallest.ilog10());
        let (top, width, every) =
            ((tallest + step - 1) / step * step, 100.0 / rows.len() as f64, rows.len().div_ceil(6));
        let column = |(at, (label, a, b, c)): (usize, (String, i64, i64, i64))| {
            let parts: Vec<_> =
                series.iter().zip([a, b, c]).map(|((name, _), it)| format!("{} {name}", format::amount(it))).collect();
            let (tip, segments) = (format!("{label}: {}", parts.join(", ")), stack(&series, [a, b, c], top));
            Column { left: at as f64 * width, label: (at % every == 0).then_some(label), tip, segments }
        };
        Self {
            title,
            series,
            top: format::amount(top),
            width,
            columns: rows.into_iter().enumerate().map(column).collect(),
        }
    }
}
