//! For a server without the native functions: Presto's registers as a `uniqCombined64(12)` state.
//!
//! `u8 3, 4096 six-bit registers from the low bit up, 54 × u32 count of each register value, u16 count of zeros`

use anyhow::{Context, Result, ensure};
use presto_sketches::{Hll, MergeRules, Precision, hash};

use super::Client;
use crate::args;

pub const PRECISION: Precision = Precision::DEFAULT;
pub const STATE_TYPE: &str = "AggregateFunction(uniqCombined64(12), UInt64)";
pub const COLUMN_COMMENT: &str = "Presto HyperLogLog registers. Never merge with states that ClickHouse hashed \
    itself, such as uniqCombined64State(12)(x): each value would count twice. Count with prestoHLLUniqCardinality.";
/// A set of no values, in the form that ClickHouse uses for up to 16.
pub const EMPTY_STATE: [u8; 2] = [1, 0];

const DENSE_TAG: u8 = 3;
const REGISTER_VALUES: usize = 54;
const FUNCTIONS: &str = include_str!("../../../../sql/unpatched.sql");

/// Appends the state that holds 4,096 registers.
pub fn write_state(registers: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let largest = registers.iter().copied().max().unwrap_or(0);
    ensure!(usize::from(largest) < REGISTER_VALUES, "no hash gives a register of {largest} at precision 12");
    out.push(DENSE_TAG);
    let start = out.len();
    out.resize(start + registers.len() / 4 * 3, 0);
    for (packed, &eight) in out[start..].as_chunks_mut::<6>().0.iter_mut().zip(registers.as_chunks().0) {
        let word = u64::from_le_bytes(eight);
        let pairs = word & 0x003f_003f_003f_003f | (word & 0x3f00_3f00_3f00_3f00) >> 2;
        let fours = pairs & 0x0000_0fff_0000_0fff | (pairs & 0x0fff_0000_0fff_0000) >> 4;
        packed.copy_from_slice(&(fours & 0xff_ffff | fours >> 32 << 24).to_le_bytes()[..6]);
    }
    // A pass per value is vectorised, and real registers have few values. Counters in memory are far slower.
    let count = |value: u8| -> u32 {
        let in_group =
            |group: &[u8; 128]| group.iter().map(|&register| u8::from(register == value)).sum::<u8>();
        if value > largest {
            0
        } else {
            registers.as_chunks().0.iter().map(|group| u32::from(in_group(group))).sum()
        }
    };
    out.extend((0..REGISTER_VALUES as u8).flat_map(|value| count(value).to_le_bytes()));
    out.extend((count(0) as u16).to_le_bytes());
    Ok(())
}

/// Has the server merge two known sketches, and compares every byte of the result.
pub fn prove_layout(client: &Client) -> Result<()> {
    let state_of = |sketch: &Hll| {
        let mut state = Vec::new();
        write_state(&sketch.view().context("no sketch")?.registers(), &mut state)
            .map(|()| hex::encode_upper(state))
    };
    let [mut union, other] = [0..3_000, 2_000..7_000].map(|values| {
        let mut sketch = Hll::new();
        values.for_each(|value| sketch.insert(hash::bigint(value), PRECISION));
        sketch
    });
    // The hash 0 gives the largest register that there is.
    union.insert(0, PRECISION);
    let states =
        format!("['{}', '{}', '{}']", state_of(&union)?, hex::encode(EMPTY_STATE), state_of(&other)?);
    union.merge(&other, MergeRules::UNION)?;

    let sql = format!(
        "SELECT hex(CAST(uniqCombined64MergeState(12)(CAST(unhex(arrayJoin({states})), '{STATE_TYPE}')), 'String'))"
    );
    let differs =
        "this server lays out uniqCombined64(12) states differently, so --unpatched cannot be used on it";
    ensure!(client.value::<String>(&sql).context(differs)? == Some(state_of(&union)?), differs);
    Ok(())
}

pub fn install(server: &args::Server) -> Result<()> {
    let client = Client::connect(server)?;
    prove_layout(&client)?;
    let statements = FUNCTIONS.split(";\n").filter(|statement| !statement.trim().is_empty());
    statements.into_iter().try_for_each(|statement| client.execute(statement))?;
    println!("Installed prestoHLLToUniq, prestoHLLUniqCardinality and prestoHLLFromUniq.");
    Ok(())
}
