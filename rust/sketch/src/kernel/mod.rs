//! The inner loops, compiled once per instruction set and picked at run time.
//!
//! `portable` holds each loop as plain Rust. The x86 back ends compile those same loops with wider
//! registers, and replace the nibble merge, which the compiler does not vectorise well, with intrinsics.
//!
//! In every method `registers` has one byte per bucket, so its length is a power of two from 16 to 65,536.
#![allow(unsafe_code)]

pub(crate) mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::LazyLock;

/// How many bytes ahead to fetch. In a column the next rows follow, and the CPU's own fetching stops at each page.
pub const READ_AHEAD: usize = 4096;

/// Asks the CPU to start loading this address into its cache. Any address will do.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has this instruction, which reads nothing and cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// A back end that this CPU can run. Holding one is the proof that calling it is safe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernel(Backend);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Backend {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Kernel {
    /// Every back end that this CPU can run, slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [
            Some(Backend::Portable),
            #[cfg(target_arch = "x86_64")]
            x86::avx2::is_supported().then_some(Backend::Avx2),
            #[cfg(target_arch = "x86_64")]
            x86::avx512::is_supported().then_some(Backend::Avx512),
        ]
        .into_iter()
        .flatten()
        .map(Self)
    }

    /// The fastest back end, detected on the first call.
    #[inline]
    pub fn best() -> Self {
        static BEST: LazyLock<Kernel> =
            LazyLock::new(|| Kernel::available().last().unwrap_or(Kernel(Backend::Portable)));
        *BEST
    }

    /// `portable`, `avx2` or `avx512`.
    pub fn name(self) -> &'static str {
        match self.0 {
            Backend::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Backend::Avx2 => "avx2",
            #[cfg(target_arch = "x86_64")]
            Backend::Avx512 => "avx512",
        }
    }
}

/// Makes each loop a method that calls the function of the same name in the kernel's back end.
macro_rules! dispatch {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        impl Kernel {$(
            $(#[$doc])*
            #[inline]
            pub fn $name(self, $($argument: $type),*) $(-> $result)? {
                match self.0 {
                    Backend::Portable => portable::$name($($argument),*),
                    #[cfg(target_arch = "x86_64")]
                    // SAFETY: `available` makes this variant only after detecting the back end's features.
                    Backend::Avx2 => unsafe { x86::avx2::$name($($argument),*) },
                    #[cfg(target_arch = "x86_64")]
                    // SAFETY: as above.
                    Backend::Avx512 => unsafe { x86::avx512::$name($($argument),*) },
                }
            }
        )*}
    };
}

dispatch! {
    /// Raises each register to `baseline` plus its four-bit delta. The high nibble comes first.
    fn merge_deltas(registers: &mut [u8], deltas: &[u8], baseline: u8);
    /// Raises each register to the one in `other`.
    fn merge_registers(registers: &mut [u8], other: &[u8]);
    /// Raises the register of each sparse entry.
    fn merge_entries(registers: &mut [u8], entries: &[[u8; 4]]);
    /// Raises the register of each hash.
    fn insert_hashes(registers: &mut [u8], hashes: &[u64]);
    /// Whether sparse entries ascend by prefix, with no repeat and no impossible run.
    fn entries_are_valid(entries: &[[u8; 4]]) -> bool;
    /// Writes each register's distance from `baseline`, capped at 15, two to a byte.
    fn pack_deltas(registers: &[u8], deltas: &mut [u8], baseline: u8);
    /// The smallest and the largest register.
    fn range(registers: &[u8]) -> (u8, u8);
    /// The number of zero registers, and the sum of `2^-register` taken in no particular order.
    fn zeros_and_sum(registers: &[u8]) -> (usize, f64);
    /// Replaces each word by the Murmur3 hash of its eight bytes.
    fn hash_words(words: &mut [u64]);
    /// Replaces each word by the XXH64 hash of its eight bytes.
    fn hash_distinct_words(words: &mut [u64]);
}
