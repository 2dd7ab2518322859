//! Whatever arrives on the helper's pipe is answered in whole strings or refused, and a state that is read writes back.
#![no_main]

use presto_sketches::Precision;
use presto_sketches_official::helper;
use presto_sketches_official::state::Layout;

fn serve(input: &[u8]) {
    let mut output = Vec::new();
    let _ = helper::serve(&mut std::io::BufReader::with_capacity(16, input), &mut output);
    let mut rest = &output[..];
    while !rest.is_empty() {
        let length = leb128::read::unsigned(&mut rest).unwrap();
        rest = &rest[length as usize..];
    }
}

fn read_state(precision: Precision, state: &[u8]) {
    let state_type = Layout::stored(precision).state_type();
    let Ok((_, sketch)) = state_type.read(state) else { return };
    let Some(view) = sketch.view() else { return };
    let mut written = Vec::new();
    state_type.write(Some(view), &mut written).unwrap();
    assert_eq!(state_type.read(&written).unwrap().1.view().unwrap().registers(), view.registers());
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    serve(data);
    if let Some((&bits, state)) = data.split_first() {
        Precision::new(bits).into_iter().for_each(|precision| read_state(precision, state));
    }
});
