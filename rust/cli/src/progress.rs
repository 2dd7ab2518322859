//! The progress bar.

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Drawn only on a terminal.
pub fn bar(verb: &'static str, rows: Option<u64>) -> Result<ProgressBar> {
    let (bar, template) = match rows {
        Some(rows) => (ProgressBar::new(rows), "{msg} {wide_bar} {human_pos}/{human_len} rows, {eta} left"),
        None => (ProgressBar::no_length(), "{msg} {spinner} {human_pos} rows"),
    };
    Ok(bar
        .with_style(ProgressStyle::with_template(template)?)
        .with_message(verb)
        .with_finish(ProgressFinish::AndClear))
}
