//! Summing up runs, and writing them down.

use std::fmt::{self, Display};

use thousands::Separable;

/// One figure from each run.
#[derive(Default)]
pub struct Runs(Vec<f64>);

impl Runs {
    pub fn add(&mut self, figure: f64) {
        self.0.push(figure);
        self.0.sort_by(f64::total_cmp);
    }

    pub fn median(&self) -> f64 {
        (self.0[(self.0.len() - 1) / 2] + self.0[self.0.len() / 2]) / 2.0
    }

    /// The figures between which the middle half of them lie.
    pub fn quartiles(&self) -> (f64, f64) {
        let quarter = self.0.len() / 4;
        (self.0[quarter], self.0[self.0.len() - 1 - quarter])
    }

    pub fn range(&self) -> (f64, f64) {
        (self.0[0], self.0[self.0.len() - 1])
    }
}

/// The median, and half the distance between the quartiles as a share of it.
impl Display for Runs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (least, most) = self.quartiles();
        write!(f, "{} ±{:.0}%", whole(self.median()), 50.0 * (most - least) / self.median())
    }
}

/// The median of the rounds' own ratios, and their quartiles.
pub fn ratio(ratios: &Runs) -> String {
    let (least, most) = ratios.quartiles();
    format!("{:.2} ({least:.2} to {most:.2})", ratios.median())
}

pub fn whole(figure: f64) -> String {
    (figure.round() as u64).separate_with_commas()
}

pub fn mebibytes(bytes: u64) -> String {
    format!("{} MiB", bytes >> 20)
}

pub fn print_head(columns: &[&str]) {
    println!();
    print_row(columns);
    print_row(&vec!["---"; columns.len()]);
}

pub fn print_row(cells: &[impl AsRef<str>]) {
    println!("| {} |", cells.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(" | "));
}
