//! Medians, tables and the chart.

use std::fmt;

/// One figure from each round.
#[derive(Clone, Default)]
pub struct Sample(pub Vec<f64>);

impl Sample {
    pub fn quantile(&self, share: f64) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[((sorted.len() - 1) as f64 * share).round() as usize]
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }
}

/// The median, then the least and the most.
impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = [100.0, 10.0].iter().filter(|bound| self.median() < **bound).count();
        write!(f, "{:.decimals$} ({:.decimals$}–{:.decimals$})", self.median(), self.quantile(0.0), self.quantile(1.0))
    }
}

#[derive(Default)]
pub struct Report(Vec<String>);

impl Report {
    /// Notes that `ours` should be at most `limit` times `base`. The ratio is the median of those of the rounds, since the
    /// machine's speed changes less within one. A `base` of one figure holds for all.
    pub fn target(&mut self, what: &str, ours: &Sample, base: &Sample, limit: f64) {
        let ratio = Sample(ours.0.iter().zip(base.0.iter().cycle()).map(|(ours, base)| ours / base).collect()).median();
        let verdict = if ratio <= limit { "met" } else { "**missed**" };
        self.0.push(format!("| {what} | {ours} | {base} | {ratio:.2} | {limit}, {verdict} |"));
    }

    pub fn print_targets(&self) {
        println!("| Work | Measured | Against | Ratio | At most |\n|---|--:|--:|--:|---|\n{}\n", self.0.join("\n"));
    }
}

/// Bars on a linear scale. One that is far longer than the others is cut, and says so.
pub fn chart(title: &str, bars: &[(&str, f64, bool)]) -> String {
    const LEFT: f64 = 270.0;
    const WIDTH: f64 = 330.0;
    let longest = 1.6 * Sample(bars.iter().map(|bar| bar.1).collect()).median();
    let row = |(index, (name, value, is_ours)): (usize, &(&str, f64, bool))| {
        let (top, length) = (44 + 30 * index, WIDTH * value.min(longest) / longest);
        let (colour, note) =
            (if *is_ours { "#0f766e" } else { "#94a3b8" }, if *value > longest { " (cut)" } else { "" });
        format!(
            r#"<g transform="translate({LEFT} {top})"><text x="-10" y="15" text-anchor="end">{name}</text><rect width="{length:.0}" height="20" fill="{colour}"/><text x="{:.0}" y="15">{value:.0}{note}</text></g>
"#,
            length + 6.0
        )
    };
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="700" height="{}" font-family="sans-serif" font-size="14">
<rect width="100%" height="100%" fill="white"/><text x="16" y="26" font-weight="bold">{title}</text>
{}</svg>
"#,
        52 + 30 * bars.len(),
        bars.iter().enumerate().map(row).collect::<String>()
    )
}
