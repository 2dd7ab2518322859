//! `presto-sketch inspect`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use indicatif::HumanCount;
use presto_sketches::{HllView, KhllView, QType, SetDigestView, SketchView};
use serde::Serialize;

use super::{distribution, input};
use crate::config::{Sketches, Usage};

const DEVIATIONS: f64 = 2.0;
/// A histogram of keys ends in a bin for this number and all above.
const LAST_BIN: u64 = 10;
const BAR_WIDTH: f64 = 50.0;

#[derive(Serialize)]
struct Report<'a, T> {
    place: &'a str,
    bytes: usize,
    #[serde(flatten)]
    sketch: T,
}

#[derive(Serialize)]
struct Description {
    kind: &'static str,
    /// For the other kinds, that of the HyperLogLogs within.
    precision: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    k: Option<usize>,
    form: &'static str,
    estimate: i64,
    lower: i64,
    upper: i64,
    /// Buckets by register, or keys by their number of distinct y or of rows.
    histogram: BTreeMap<u64, u64>,
    #[serde(skip)]
    heading: [&'static str; 2],
}

/// Describes each sketch on standard output, as text or as a line of JSON. `value_type` is that of any q-digests.
#[deny(clippy::wildcard_enum_match_arm, reason = "a new kind needs an arm")]
pub fn inspect(sketches: &Sketches, value_type: Option<QType>, as_json: bool) -> Result<()> {
    let (mut out, mut count) = (io::stdout().lock(), 0);
    input::for_each(sketches, |sketch, bytes, place| {
        write!(out, "{}", if count > 0 && !as_json { "\n" } else { "" })?;
        count += 1;
        let mut printer = Printer { place, bytes: bytes.len(), as_json, out: &mut out };
        match sketch {
            SketchView::Hll(view) => printer.print(describe_hll(view)?),
            SketchView::Khll(view) => printer.print(describe_khll(view)),
            SketchView::SetDigest(view) => printer.print(describe_set_digest(view)?),
            SketchView::TDigest(view) => printer.print(distribution::of_tdigest(view)?),
            SketchView::QDigest(view) => {
                let cause = "a q-digest's bytes do not give its type; add --type bigint, double or real";
                printer.print(distribution::of_qdigest(view, value_type.context(Usage(cause.into()))?)?)
            }
            _ => unreachable!("every kind has an arm"),
        }
    })?;
    ensure!(count > 0, "the input holds no sketch");
    Ok(())
}

fn describe_hll(view: HllView<'_>) -> Result<Description> {
    let (lower, upper) = view.bounds(DEVIATIONS)?;
    Ok(Description {
        kind: "HyperLogLog",
        precision: view.precision().bits(),
        k: None,
        form: if view.is_sparse() { "sparse" } else { "dense" },
        estimate: view.cardinality() as i64,
        lower: lower as i64,
        upper: upper as i64,
        histogram: histogram(view.registers().iter().map(|&register| register.into())),
        heading: ["register", "buckets"],
    })
}

fn describe_khll(view: KhllView<'_>) -> Description {
    let (lower, upper) = view.bounds(DEVIATIONS);
    Description {
        kind: "KHyperLogLog",
        precision: view.shape().precision().bits(),
        k: Some(view.shape().k()),
        form: if view.is_exact() { "exact" } else { "sampled" },
        estimate: view.cardinality(),
        lower,
        upper,
        histogram: histogram(view.entries().map(|(_, inner)| inner.cardinality().min(LAST_BIN))),
        heading: ["distinct y", "keys"],
    }
}

fn describe_set_digest(view: SetDigestView<'_>) -> Result<Description> {
    let (hll, estimate) = (describe_hll(view.hll())?, view.cardinality());
    let (lower, upper) = if view.is_exact() { (estimate, estimate) } else { (hll.lower, hll.upper) };
    Ok(Description {
        kind: "SetDigest",
        k: Some(view.limit()),
        form: if view.is_exact() { "exact" } else { "sampled" },
        estimate,
        lower,
        upper,
        histogram: histogram(view.hash_counts().map(|(_, count)| LAST_BIN.min(count.unsigned_abs().into()))),
        heading: ["rows", "keys"],
        ..hll
    })
}

fn histogram(values: impl Iterator<Item = u64>) -> BTreeMap<u64, u64> {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    counts
}

/// What is printed as text after the place.
pub(super) trait Describe: Serialize {
    fn print(&self, bytes: usize, out: &mut dyn Write) -> io::Result<()>;
}

struct Printer<'a> {
    place: &'a str,
    bytes: usize,
    as_json: bool,
    out: &'a mut dyn Write,
}

impl Printer<'_> {
    fn print(&mut self, sketch: impl Describe) -> Result<()> {
        let Self { place, bytes, .. } = *self;
        if self.as_json {
            return Ok(writeln!(self.out, "{}", serde_json::to_string(&Report { place, bytes, sketch })?)?);
        }
        Ok(write!(self.out, "{place}: ").and_then(|()| sketch.print(bytes, self.out))?)
    }
}

/// `share` is of the longest.
pub(super) fn bar(share: f64) -> String {
    "█".repeat((share * BAR_WIDTH).ceil() as usize)
}

impl Describe for Description {
    fn print(&self, bytes: usize, out: &mut dyn Write) -> io::Result<()> {
        let Self { kind, precision, k, form, estimate, lower, upper, histogram, heading } = self;
        let shape = k.map_or(String::new(), |k| format!("K = {k}, inner "));
        writeln!(
            out,
            "{kind}, {shape}precision {precision} ({} buckets), {form}, {bytes} bytes",
            1 << precision
        )?;
        writeln!(out, "estimate {estimate}, and from {lower} to {upper} within two standard deviations")?;
        writeln!(out, "{:>10} {:>10}", heading[0], heading[1])?;
        let tallest = histogram.values().copied().max().unwrap_or(1);
        for (&value, &count) in histogram {
            let label = format!("{value}{}", if k.is_some() && value == LAST_BIN { "+" } else { "" });
            writeln!(
                out,
                "{label:>10} {:>10} {}",
                HumanCount(count).to_string(),
                bar(count as f64 / tallest as f64)
            )?;
        }
        Ok(())
    }
}
