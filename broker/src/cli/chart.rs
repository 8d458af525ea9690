//! Charts in block characters.

/// From empty to full, in eighths.
const BLOCKS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const ROWS: usize = 6;
const LABEL_COLUMNS: usize = 9;

/// The columns that output may use.
pub fn columns() -> usize {
    terminal_size::terminal_size().map_or(80, |(width, _)| width.0.into())
}

/// A titled area chart of evenly spaced values, from 0 to their peak. `show` words a value.
pub fn area(title: &str, values: &[f64], span: &str, show: impl Fn(f64) -> String) -> String {
    let values = fit(values, columns().clamp(30, 120) - LABEL_COLUMNS - 2);
    let peak = values.iter().copied().fold(0.0, f64::max);
    let mut lines = vec![title.to_owned()];
    for row in (0..ROWS).rev() {
        let label = if row + 1 == ROWS { show(peak) } else { String::new() };
        let cells: String = values.iter().map(|&value| block(value, peak, row, ROWS)).collect();
        lines.push(format!("{label:>LABEL_COLUMNS$} │{}", cells.trim_end()));
    }
    lines.push(format!("{:>LABEL_COLUMNS$} └{}", 0, "─".repeat(values.len())));
    lines.push(format!("{:LABEL_COLUMNS$}  0{span:>1$}", "", values.len().saturating_sub(1)));
    lines.join("\n")
}

/// A chart of one line, with a column for each value.
pub fn sparkline(values: impl Iterator<Item = f64> + Clone) -> String {
    let peak = values.clone().fold(0.0, f64::max);
    values.map(|value| block(value, peak, 0, 1)).collect()
}

/// The part of a column that is in this row, from the bottom. Only nothing is drawn as nothing.
fn block(value: f64, peak: f64, row: usize, rows: usize) -> char {
    let eighths = if value > 0.0 { (value / peak * (8 * rows) as f64).ceil() as usize } else { 0 };
    BLOCKS[eighths.saturating_sub(8 * row).min(8)]
}

/// So many columns, each the highest of its values, so that no peak is lost.
fn fit(values: &[f64], columns: usize) -> Vec<f64> {
    let column = |at: usize| {
        let (first, end) = (at * values.len() / columns, (at + 1) * values.len() / columns);
        values.iter().skip(first).take((end - first).max(1)).copied().fold(0.0, f64::max)
    };
    (0..columns).map(column).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_peak_and_a_small_value_both_show() {
        assert_eq!(fit(&[0.0, 0.0, 0.0, 9.0, 0.0, 1.0], 3), [0.0, 9.0, 1.0]);
        assert_eq!(fit(&[1.0, 2.0], 4), [1.0, 1.0, 2.0, 2.0]);
        assert_eq!(sparkline([0.0, 1.0, 500.0, 1_000.0].into_iter()), " ▁▄█");
        assert_eq!(sparkline([0.0, 0.0].into_iter()), "  ");
    }
}
