//! The helper's side of the pipe. These bytes are version 1, which views hold calls of: they must keep their answers.

use std::io::BufReader;

use presto_sketches::{Accuracy, Hll, Khll, KhllShape, Precision, QDigest, QValue, Sketch, hash};
use presto_sketches_official::state::{Layout, value_of};
use presto_sketches_official::{helper, sql};

fn string(bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    leb128::write::unsigned(&mut out, bytes.len() as u64).unwrap();
    [&out, bytes].concat()
}

fn row(operation: &str, parameters: &[&[u8]], sketches: &[&[u8]]) -> Vec<u8> {
    let array = |items: &[&[u8]]| {
        let values = items.iter().flat_map(|item| [vec![0], string(item)].concat());
        [items.len() as u8].into_iter().chain(values).collect()
    };
    [vec![1], string(operation.as_bytes()), array(parameters), array(sketches)].concat()
}

/// The answers, the error, and how many bytes were left unread.
fn serve(input: &[u8]) -> (Vec<u8>, String, usize) {
    let (mut input, mut output) = (BufReader::with_capacity(7, input), Vec::new());
    let error = helper::serve(&mut input, &mut output).err();
    (
        output,
        error.map(|error| format!("{error:#}")).unwrap_or_default(),
        input.buffer().len() + input.get_ref().len(),
    )
}

const ONE_VALUE: &[u8] = b"\x02\x0c\x01\x00\x80\x00\x00\x00";

#[test]
fn two_blocks_byte_by_byte() {
    let count = b"\x01\x14prestoHLLCardinality\x00\x01\x00\x08\x02\x0c\x01\x00\x80\x00\x00\x00";
    let of_null = b"\x01\x14prestoHLLCardinality\x00\x01\x01";
    let empty = b"\x01\x0eprestoHLLEmpty\x01\x00\x050.023\x00";
    let input = [&b"2\n"[..], count, of_null, b"0\n1\n", empty].concat();
    assert_eq!(serve(&input), (b"\x08\x01\0\0\0\0\0\0\0\x00\x04\x02\x0b\0\0".into(), String::new(), 0));
}

#[test]
fn a_spread_sketch_field_by_field() {
    let answer = serve(&[b"1\n".to_vec(), row("spread", &[b""], &[ONE_VALUE])].concat()).0;
    // Bucket 0 of precision 12, in a state of K = 15. The prefix is 2, and the bit after it is set.
    let key: u64 = 1 << 12 | 1 << (15 + 12) | 1 << (15 + 14);
    assert_eq!(
        answer,
        string(&[&[1][..], &(1u64 << 12).to_le_bytes(), &value_of(key).to_le_bytes()].concat())
    );
}

/// A row of a `By` aggregate, as version 6 lays it out.
fn keyed(input: &[u8], heads: &[&[u8]]) -> Vec<u8> {
    [&[128 + 6][..], &string(input), &row("", heads, &[])[2..]].concat()
}

/// Each row's tag, and its partial result.
fn partials(rows: &[Vec<u8>]) -> Vec<(u64, Vec<u8>)> {
    let (answers, error, _) = serve(&[format!("{}\n", rows.len()).into_bytes(), rows.concat()].concat());
    assert_eq!(error, "");
    let mut rest = &answers[..];
    let answer = |_| {
        let length = leb128::read::unsigned(&mut rest).unwrap() as usize;
        let (&tag, partial) = rest.split_off(..length).unwrap().split_first_chunk().unwrap();
        (u64::from_le_bytes(tag), partial.to_vec())
    };
    (0..rows.len()).map(answer).collect()
}

#[test]
fn a_keys_first_row_has_its_union_and_cancels_the_others_tags() {
    let [a, b] = [b"aaaaaaaaprestoHLLUnionBy,", b"bbbbbbbbprestoHLLUnionBy,"];
    let other = b"\x02\x0c\x01\x00\x00\x01\x00\x00";
    let rows = [keyed(b"", &[a]), keyed(ONE_VALUE, &[a]), keyed(other, &[b]), keyed(other, &[a])];
    let (both, tag) =
        ([b"\x02\x0c\x02\x00", &ONE_VALUE[4..], &other[4..]].concat(), xxhash_rust::xxh3::xxh3_64(other));
    assert_eq!(
        partials(&rows),
        [(0, vec![]), (tag.wrapping_neg(), both), (0, other.to_vec()), (tag, vec![])]
    );
}

#[test]
fn a_value_follows_its_head() {
    let input =
        [&b"aaaaaaaaprestoQDigestBy,0.5,Int64"[..], &7i64.to_le_bytes(), &3f64.to_le_bytes()].concat();
    let mut digest = QDigest::default();
    digest.insert(QValue::Bigint(7), 3.0, Accuracy::new(0.5).unwrap()).unwrap();
    assert_eq!(partials(&[keyed(&input, &[])]), [(0, digest.to_bytes().unwrap())]);
}

#[test]
fn a_block_with_keys_has_one_aggregate() {
    let [plain, folding] =
        ["", "0.26"].map(|it| keyed(ONE_VALUE, &[format!("aaaaaaaaprestoHLLUnionBy,{it}").as_bytes()]));
    let version = row("version", &[], &[]);
    for (rows, cause) in [
        ([&plain, &folding], "Function prestoHLLUnionBy: its options must be constants"),
        ([&plain, &version], "need a block of their own"),
        ([&version, &plain], "need a block of their own"),
        ([&keyed(b"x", &[]), &plain], "a row has no key"),
        ([&keyed(b"x", &[b"aaaaaaaaprestoHLL"]), &plain], "no aggregate prestoHLL"),
    ] {
        let error = serve(&[&b"2\n"[..], rows[0], rows[1]].concat()).1;
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_bad_row_ends_the_program_after_its_block_is_read() {
    let [good, bad] =
        [ONE_VALUE, b"\x09"].map(|bytes| row("prestoHLLUnionOf", &[], &[ONE_VALUE, bytes, ONE_VALUE]));
    let (answers, error, unread) =
        serve(&[b"3\n".to_vec(), good.clone(), bad, good, b"next".into()].concat());
    assert_eq!(error, "Function prestoHLLUnionOf: malformed HyperLogLog: unknown tag 9 at offset 0");
    assert_eq!((answers.len(), unread), (0, 4));
}

#[test]
fn a_wrong_configuration_is_named() {
    let call = row("version", &[], &[]);
    for (input, cause) in [
        (call.clone(), "is send_chunk_header set?"),
        ([b"1\n\x7f", &call[1..]].concat(), "speak protocol 127"),
        ([b"1\n".to_vec(), row("prestoHLLNext", &[], &[])].concat(), "no operation prestoHLLNext"),
        (b"1\n\x01\xff\xff\xff\xff\x7f".into(), "over the limit of 1 GiB"),
        (b"1\n1\tversion\t[]\t[]\n".into(), "are its format and arguments as documented?"),
    ] {
        let error = serve(&input).1;
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn any_call_is_answered_or_refused() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut texts: Vec<Vec<u8>> =
        ["", "0", "2", "-1", "16", "0.26", "0.01625", "4096", "nan", "17592186048512"].map(Vec::from).into();
    for (bits, count) in [(4, 3), (4, 500), (12, 3), (12, 600)] {
        let (precision, mut hll, mut khll) = (Precision::new(bits).unwrap(), Hll::new(), Khll::new());
        for value in (0..count).map(hash::bigint) {
            hll.insert(value, precision);
            khll.insert(value % 9, || value, KhllShape::default());
        }
        let (state_type, mut state) = (Layout::stored(precision).state_type(), Vec::new());
        state_type.write(hll.view(), &mut state).unwrap();
        texts.extend([hll.to_bytes(), khll.to_bytes().unwrap(), state, state_type.to_string().into()]);
    }
    let script = sql::with_helper();
    let names: Vec<&str> = sql::macros(&script)
        .map(|found| found.name)
        .filter(|name| sql::is_native(name))
        .chain(["spread"])
        .collect();

    let mut answered = 0;
    for _ in 0..50_000 {
        let mut some =
            |most| (0..rng.usize(..=most)).map(|_| &texts[rng.usize(..texts.len())][..]).collect::<Vec<_>>();
        let (parameters, sketches) = (some(6), some(3));
        let mut input =
            [b"1\n".to_vec(), row(names[rng.usize(..names.len())], &parameters, &sketches)].concat();
        if rng.bool() {
            let at = rng.usize(2..input.len());
            input[at] = rng.u8(..);
        }
        let (answers, error, _) = serve(&input);
        let mut rest = &answers[..];
        if let Ok(length) = leb128::read::unsigned(&mut rest) {
            assert_eq!(length, rest.len() as u64, "an answer is whole");
        }
        assert!(!answers.is_empty() || !error.is_empty());
        answered += usize::from(error.is_empty());
    }
    assert!((2000..40_000).contains(&answered), "{answered}");
}
