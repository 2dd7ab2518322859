//! Sketches from arguments, small files or a column of an export.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use presto_sketches::{KhllView, SketchView};

use crate::config::Sketches;
use crate::find::Content;
use crate::names::name_key;
use crate::read::{self, Hints};
use crate::{cell, find, nested};

/// Calls `visit` with each sketch that is not NULL, its bytes and its place.
pub fn for_each(
    options: &Sketches,
    mut visit: impl FnMut(SketchView<'_>, &[u8], &str) -> Result<()>,
) -> Result<()> {
    let mut visit_cell = |cell: &[u8], from_text: bool, place: &str| {
        let outcome = cell::decode(cell, from_text).and_then(|bytes| match &*bytes {
            [] => Ok(()),
            bytes => visit(SketchView::parse(bytes)?, bytes, place),
        });
        outcome.with_context(|| place.to_owned())
    };
    let Some(name) = &options.column else {
        return options.inputs.iter().try_for_each(|input| loose(input, &mut visit_cell));
    };
    let hints = Hints {
        sketches: std::slice::from_ref(name),
        columns: &options.columns,
        only_sketches: true,
        ..Hints::default()
    };
    let found = find::without_a_server(&options.inputs)?;
    for source in read::in_turn(&read::sources(found, hints)?) {
        let mut is_absent = false;
        for chunk in source.chunks(hints)? {
            let chunk = chunk?;
            // JSON writers may leave out a NULL, so the column may start in a later chunk.
            let cells = read::columns(&chunk.rows).remove(&name_key(name));
            is_absent = cells.is_none();
            let Some(cells) = cells else { continue };
            let paths = nested::sketch_paths(cells.data_type());
            nested::map(cells, |leaf, values, rows| {
                if !cells.data_type().is_nested() || !leaf.is_key && paths.contains(&leaf.path) {
                    let bytes =
                        read::as_bytes(values).with_context(|| format!("{}, column {name}", source.name))?;
                    for (cell, &row) in
                        bytes.iter().zip(rows).filter_map(|(cell, row)| cell.zip(row.as_ref()))
                    {
                        visit_cell(cell, leaf.data_type == read::TEXT, &source.place(chunk.positions[row]))?;
                    }
                }
                Ok(values.clone())
            })?;
        }
        ensure!(!is_absent, "{} has no column {name}", source.name);
    }
    Ok(())
}

fn loose(input: &Path, visit: &mut impl FnMut(&[u8], bool, &str) -> Result<()>) -> Result<()> {
    if find::bucket::split(input).is_some() {
        for found in find::without_a_server(&[input.into()])? {
            if let Content::File(location) = &found.content {
                each_in(&found.name, location.open().with_context(|| found.name.clone())?.reader(0), visit)?;
            }
        }
        return Ok(());
    }
    let (name, stream): (String, Box<dyn Read>) = match File::open(input) {
        _ if input == "-" => ("standard input".to_owned(), Box::new(io::stdin())),
        Ok(file) => (input.display().to_string(), Box::new(file)),
        Err(error) => {
            let text = input.as_os_str().as_encoded_bytes();
            if cell::decode(text, true).is_ok_and(|bytes| bytes.first().is_some_and(|&tag| tag < 5)) {
                return visit(text, true, "the argument");
            }
            return Err(error)
                .with_context(|| format!("{} is no sketch, and cannot be read", input.display()));
        }
    };
    each_in(&name, BufReader::new(stream), visit)
}

/// One sketch's bytes, or a sketch on each line.
fn each_in(
    name: &str,
    mut stream: impl BufRead,
    visit: &mut impl FnMut(&[u8], bool, &str) -> Result<()>,
) -> Result<()> {
    let is_binary = stream.fill_buf().with_context(|| name.to_owned())?.first().is_some_and(|&tag| tag < 5);
    let (mut cell, limit) = (Vec::new(), KhllView::MAX_BYTES as u64 + 1);
    if is_binary {
        stream.take(limit).read_to_end(&mut cell)?;
        return visit(&cell, false, name);
    }
    let mut line = 0;
    while stream.by_ref().take(limit).read_until(b'\n', &mut cell)? > 0 {
        line += 1;
        let text = cell.trim_ascii();
        let text = text.strip_prefix(b"\"").and_then(|text| text.strip_suffix(b"\"")).unwrap_or(text);
        visit(text, false, &format!("{name}, line {line}")).map_err(|error| match line {
            1 if !error.is::<io::Error>() => {
                anyhow::anyhow!("{error:#}\nFor an exported table, add --column NAME.")
            }
            _ => error,
        })?;
        cell.clear();
    }
    Ok(())
}
