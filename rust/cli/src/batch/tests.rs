use arrow::array::BooleanArray;

use super::*;
use crate::testing::{chunks_of, plan_of};

fn csv(ids: Range<usize>) -> String {
    ids.fold("id,users\n".to_owned(), |text, id| text + &format!("{id},\n"))
}

/// Every `bad`-th row is set aside.
fn batches(files: &[String], bad: usize) -> Vec<Batch> {
    let plan = plan_of(&Default::default(), &csv(0..1), None).unwrap();
    let (mut batcher, mut batches) = (Batcher::new(&plan), Vec::new());
    for file in files {
        for chunk in chunks_of(file.as_bytes()).unwrap() {
            let is_good =
                BooleanArray::from_iter((1..=chunk.rows.num_rows()).map(|row| Some(row % bad != 0)));
            batches.extend(
                batcher
                    .add("f", Converted { source: chunk.rows.clone(), rows: chunk.rows, is_good })
                    .unwrap(),
            );
        }
        batches.extend(batcher.end_file("f", 0).unwrap());
    }
    batches.into_iter().chain(batcher.finish().unwrap()).collect()
}

fn names(files: &[String], bad: usize) -> Vec<String> {
    batches(files, bad).into_iter().flat_map(|batch| batch.slices).map(|slice| slice.name).collect()
}

#[test]
fn small_files_share_a_batch() {
    let [batch] = &batches(&(0..300).map(|id| csv(id..id + 2)).collect::<Vec<_>>(), usize::MAX)[..] else {
        panic!()
    };
    assert_eq!(
        (batch.slices.len(), batch.ended.len(), batch.rows.as_ref().unwrap().num_rows()),
        (300, 300, 600)
    );
    assert_eq!(batch.slices[7].rows, 14..16);
}

#[test]
fn a_name_depends_only_on_the_sources_own_rows() {
    let alone = names(&[csv(0..17_000)], usize::MAX);
    assert_eq!(alone.len(), 3);
    assert_eq!(names(&[csv(5..6), csv(0..17_000)], usize::MAX)[1..], alone);
    let longer = names(&[csv(0..17_001)], usize::MAX);
    assert!(longer[..2] == alone[..2] && longer[2] != alone[2]);
}
