//! The calls that read a host's bytes in place: every scalar function, and borrowed states. None may panic, leak or read
//! past its bytes, and those that answer one question must agree.
#![no_main]

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use presto_sketches_ffi::buffer::{psk_buffer, psk_buffer_free};
use presto_sketches_ffi::column::{psk_column, psk_type};
use presto_sketches_ffi::functions::{psk_function_call, psk_input};
use presto_sketches_ffi::hll::*;
use presto_sketches_ffi::status::psk_error;
use presto_sketches_ffi::status::psk_status::{self, *};
use presto_sketches_functions::argument::Types;
use presto_sketches_functions::{Body, table};

/// Whether the call succeeded.
fn ok(call: impl FnOnce(*mut psk_error) -> psk_status) -> bool {
    let mut error = psk_error { message: [1; 512], remedy: None.into() };
    let status = call(&mut error);
    assert!(!matches!(status, PSK_PANIC | PSK_NULL_POINTER), "{status:?}");
    assert!(status == PSK_OK || error.message.contains(&0) && error.remedy.precision <= 16);
    status == PSK_OK
}

fn bytes(call: impl FnOnce(*mut psk_buffer, *mut psk_error) -> psk_status) -> Option<Vec<u8>> {
    let mut out = psk_buffer::default();
    // SAFETY: a call that succeeds fills the buffer, which is freed once.
    unsafe {
        let copy = ok(|error| call(&mut out, error))
            .then(|| std::slice::from_raw_parts(out.data, out.size).to_vec());
        psk_buffer_free(&mut out);
        copy
    }
}

/// Room for a state.
#[repr(align(16))]
struct Place([u8; 256]);

/// The bytes of the union of `sketches`, and of that at another precision. With `borrow`, each state borrows its bytes.
fn hll_states(sketches: [&[u8]; 2], precision: u8, borrow: bool) -> Option<[Option<Vec<u8>>; 2]> {
    let load = if borrow { psk_hll_deserialize_borrowed } else { psk_hll_deserialize };
    let mut places = [Place([0; 256]), Place([0; 256])];
    let [a, b] = places.each_mut().map(|place| place.0.as_mut_ptr().cast::<psk_hll>());
    let [plain, folding] = [0, precision].map(|precision| psk_hll_options { precision, building: false });
    let [first, second] = sketches.map(Box::<[u8]>::from);
    // SAFETY: each state is created and destroyed once, and its bytes outlive it.
    unsafe {
        psk_hll_create(a, null_mut());
        psk_hll_create(b, null_mut());
        let merged = ok(|error| load(a, first.as_ptr(), first.len(), error))
            && ok(|error| load(b, second.as_ptr(), second.len(), error))
            && ok(|error| psk_hll_merge(a, plain, b, error));
        // What `a` took must not point into these.
        psk_hll_destroy(b);
        drop(second);
        let written =
            [plain, folding].map(|options| bytes(|out, error| psk_hll_serialize_as(a, options, out, error)));
        psk_hll_destroy(a);
        merged.then_some(written)
    }
}

/// An argument. Its bytes have memory of their own, so that the sanitizer sees a read past their end.
struct Values {
    value_type: psk_type,
    data: Box<[u8]>,
    offsets: Vec<u64>,
    nulls: Option<Vec<u8>>,
    /// For one array of all the values.
    array: Option<[u64; 2]>,
}

impl Values {
    fn strings(rows: &[&[u8]]) -> Self {
        let offsets =
            (0..=rows.len()).map(|row| rows[..row].iter().map(|it| it.len() as u64).sum()).collect();
        Self {
            value_type: psk_type::PSK_STRING,
            data: rows.concat().into(),
            offsets,
            nulls: None,
            array: None,
        }
    }

    fn number(value_type: psk_type, bytes: [u8; 8]) -> Self {
        Self { value_type, data: bytes.into(), offsets: Vec::new(), nulls: None, array: None }
    }

    fn double(number: f64) -> Self {
        Self::number(psk_type::PSK_FLOAT64, number.to_le_bytes())
    }

    fn input(&self) -> psk_input {
        let values = psk_column {
            value_type: self.value_type as u32,
            scale: 0,
            data: self.data.as_ptr().cast(),
            offsets: self.offsets.as_ptr(),
            nulls: self.nulls.as_ref().map_or(null(), |nulls| nulls.as_ptr()),
        };
        psk_input { values, arrays: self.array.as_ref().map_or(null(), |it| it.as_ptr()), is_constant: false }
    }
}

unsafe extern "C" fn keep(answers: *mut c_void, bytes: *const u8, ends: *const u64, rows: usize) -> bool {
    let mut start = 0;
    // SAFETY: `call` passes its list, and the library as many ends and bytes as it says.
    unsafe {
        for &end in std::slice::from_raw_parts(ends, rows) {
            let answer = std::slice::from_raw_parts(bytes.add(start), end as usize - start);
            (*answers.cast::<Vec<Vec<u8>>>()).push(answer.to_vec());
            start = end as usize;
        }
    }
    true
}

/// Each row's answer, unless the call failed.
fn call(name: &str, arguments: &[Values], rows: usize, no_bytes_are_empty: bool) -> Option<Vec<Vec<u8>>> {
    let index = table::all().position(|(_, function)| function.name == name).unwrap();
    let inputs: Vec<_> = arguments.iter().map(Values::input).collect();
    let mut answers: Vec<Vec<u8>> = Vec::new();
    let context = (&raw mut answers).cast();
    // SAFETY: each argument has that many rows.
    let succeeded = ok(|error| unsafe {
        psk_function_call(
            index,
            inputs.as_ptr(),
            inputs.len(),
            rows,
            no_bytes_are_empty,
            Some(keep),
            context,
            error,
        )
    });
    assert!(!succeeded || answers.len() == rows);
    succeeded.then_some(answers)
}

/// The answer for one row of sketches and then numbers. No bytes are a sketch of nothing.
fn ask(name: &str, sketches: &[&[u8]], numbers: &[f64]) -> Option<Vec<u8>> {
    let sketches = sketches.iter().map(|sketch| Values::strings(&[sketch]));
    let arguments: Vec<_> = sketches.chain(numbers.iter().copied().map(Values::double)).collect();
    call(name, &arguments, 1, true)?.pop()
}

fn counts(answer: Vec<u8>) -> Vec<u64> {
    answer.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
}

fn hll_count(sketch: &[u8]) -> Option<u64> {
    ask("prestoHLLCardinality", &[sketch], &[]).map(|answer| counts(answer)[0])
}

/// Runs each scalar in the table, with arguments of the types that it takes.
fn every_scalar(sketches: [&[u8]; 2], choice: u8) {
    let number = choice as i8;
    for (_, function) in table::all().filter(|(_, function)| matches!(function.body, Body::Scalar(..))) {
        let mut arguments = Vec::new();
        for (position, argument) in function.arguments.iter().enumerate() {
            let takes = argument.takes;
            let values = if takes.is_sketch && takes.is_array {
                Values { array: Some([0, 2]), ..Values::strings(&sketches) }
            } else if takes.is_sketch {
                Values::strings(&[sketches[position % 2]])
            } else if takes.types.meets(Types::FLOAT64) {
                let share = f64::from(number) / 100.0 * position.max(1) as f64;
                Values { array: takes.is_array.then_some([0, 1]), ..Values::double(share) }
            } else if takes.types.meets(Types::INTEGER) {
                Values::number(psk_type::PSK_INT64, i64::from(number).to_le_bytes())
            } else {
                let words = ["bigint", "double", "real", "presto", "trino"];
                Values::strings(&[words[usize::from(choice) % words.len()].as_bytes()])
            };
            if !argument.is_optional || choice & 2 == 0 {
                arguments.push(values);
            }
        }
        call(function.name, &arguments, 1, choice & 1 == 0);
    }
}

fn hll_scalars(sketch: &[u8], number: i8) {
    let count = hll_count(sketch);
    assert_eq!(ask("prestoHLLCheck", &[sketch], &[]).unwrap().is_empty(), count.is_some());
    let registers = ask("prestoHLLRegisters", &[sketch], &[]);
    assert_eq!(registers.is_some(), count.is_some());
    let dense = ask("prestoHLLToDense", &[sketch], &[]);
    assert_eq!(dense.and_then(|dense| ask("prestoHLLRegisters", &[&dense], &[])), registers);
    if let Some(bounds) = ask("prestoHLLBounds", &[sketch], &[f64::from(number) / 10.0]).map(counts) {
        assert!((bounds[0]..=bounds[1]).contains(&count.unwrap()));
    }
}

fn overlap([a, b]: [&[u8]; 2]) {
    let bounds = ask("prestoHLLIntersectionBounds", &[a, b], &[2.0]).map(counts);
    assert_eq!(bounds.is_some(), hll_count(a).and(hll_count(b)).is_some());
    let both = ask("prestoHLLIntersectionCardinality", &[a, b], &[]).map(counts);
    assert_eq!(both, ask("prestoHLLIntersectionCardinality", &[b, a], &[]).map(counts));
    if let (Some(&[both]), Some(&[lower, upper])) = (both.as_deref(), bounds.as_deref()) {
        assert!((lower..=upper).contains(&both) && Some(both) <= hll_count(a).min(hll_count(b)));
    }
}

/// Presto's names, which take either kind, give what the kind's own functions give.
fn minhashes([a, b]: [&[u8]; 2]) {
    for kind in ["KHLL", "SetDigest"] {
        let Some(index) = ask(&format!("presto{kind}JaccardIndex"), &[a, b], &[]) else { continue };
        let share = f64::from_le_bytes(*index.first_chunk().unwrap());
        assert!(share.is_nan() || (0.0..=1.0).contains(&share));
        let common = ask(&format!("presto{kind}IntersectionCardinality"), &[a, b], &[]);
        assert_eq!(common, ask(&format!("presto{kind}IntersectionCardinality"), &[b, a], &[]));
        if !a.is_empty() && !b.is_empty() {
            assert_eq!(ask("jaccard_index", &[a, b], &[]), Some(index));
            assert_eq!(ask("intersection_cardinality", &[a, b], &[]), common);
        }
    }
}

/// A column with NULLs answers as its rows do one by one, and a union of it is valid.
fn columns(sketches: [&[u8]; 2], choice: u8) {
    let rows = [sketches[0], sketches[1], sketches[0]];
    let nulls = [1, 2, 4].map(|bit| choice & bit);
    let column = || Values { nulls: (choice & 7 != 0).then(|| nulls.to_vec()), ..Values::strings(&rows) };
    let alone = |row: usize| match nulls[row] != 0 || rows[row].is_empty() {
        true => Some(Vec::new()),
        false => ask("prestoHLLCardinality", &[rows[row]], &[]),
    };
    assert_eq!(call("prestoHLLCardinality", &[column()], 3, false), (0..3).map(alone).collect());
    for kind in ["HLL", "KHLL", "TDigest"] {
        let array = Values { array: Some([u64::from(choice >> 6), 3]), ..column() };
        if let Some(union) = call(&format!("presto{kind}UnionOf"), &[array], 1, false) {
            assert_eq!(ask(&format!("presto{kind}Check"), &[&union[0]], &[]), Some(Vec::new()));
        }
    }
}

// A byte of choices, the length of the first sketch, and two sketches back to back.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    assert!(psk_hll_size() <= size_of::<Place>());
    let Some((&choice, both)) = input.split_first() else { return };
    let sketches = <[_; 2]>::from(presto_sketches_fuzz::pair(both));
    every_scalar(sketches, choice);
    hll_scalars(sketches[0], choice as i8);
    assert_eq!(hll_states(sketches, choice % 18, true), hll_states(sketches, choice % 18, false));
    overlap(sketches);
    minhashes(sketches);
    columns(sketches, choice);
});
