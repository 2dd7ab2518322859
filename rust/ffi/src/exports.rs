//! The entry points that every kind has. Each `unsafe` block here rests on the header's contract for pointers.

use presto_sketches::{MergeRules, Parameters, Sketch};
use presto_sketches_functions::Function;

use crate::status::Outcome;

/// How a host says what to do with one kind's states.
pub(crate) trait Options: Copy {
    type Sketch: Sketch;

    /// For an aggregate, from all of its parameters or none.
    fn of(function: &Function, parameters: &[f64]) -> Outcome<Self>;

    fn rules(self) -> Outcome<MergeRules>;

    /// Those that the host gave, for a kind that a store takes only with equal ones.
    fn parameters(self) -> Outcome<Option<Parameters>> {
        Ok(None)
    }

    /// Writes a sketch for a store that has these parameters.
    fn write_as(self, sketch: &Self::Sketch, out: &mut Vec<u8>) -> Outcome {
        sketch.write(out)?;
        Ok(self.parameters()?.map_or(Ok(()), |wanted| wanted.check::<Self::Sketch>(out))?)
    }
}

/// Defines an exported function from its arguments and a body that gives an `Outcome`.
macro_rules! export {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        $(#[$doc])*
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            $($argument: $type,)*
            error: *mut $crate::status::psk_error,
        ) -> $crate::status::psk_status {
            // SAFETY: the header's contract.
            unsafe { $crate::status::guard(error, || $body) }
        }
    )*};
}

/// Defines the state `psk_KIND` and its calls, which take a `psk_KIND_options`.
macro_rules! state {
    ($kind:ident: $sketch:ident, at most $max_bytes:literal bytes) => {
        pastey::paste! {
            /// No sketch of this kind is longer.
            pub const [<PSK_ $kind:upper _MAX_BYTES>]: usize = $max_bytes;
            const _: () = assert!($max_bytes == <$sketch as presto_sketches::Sketch>::MAX_BYTES);

            /// A state, in memory that the caller provides.
            #[derive(Clone)]
            pub struct [<psk_ $kind>]($sketch);

            /// The bytes that a state takes.
            #[unsafe(no_mangle)]
            pub extern "C" fn [<psk_ $kind _size>]() -> usize {
                size_of::<[<psk_ $kind>]>()
            }

            /// The alignment that a state needs.
            #[unsafe(no_mangle)]
            pub extern "C" fn [<psk_ $kind _alignment>]() -> usize {
                align_of::<[<psk_ $kind>]>()
            }

            /// Frees what a state holds, but not the caller's memory. Null is ignored.
            #[unsafe(no_mangle)]
            pub unsafe extern "C" fn [<psk_ $kind _destroy>](state: *mut [<psk_ $kind>]) {
                // SAFETY: the header's contract.
                unsafe { $crate::state::destroy(state) }
            }

            $crate::exports::export! {
                /// The options for the aggregate at `index` among the functions, with all of its parameters or none.
                fn [<psk_ $kind _options_of>](
                    index: usize,
                    parameters: *const f64,
                    count: usize,
                    options: *mut [<psk_ $kind _options>],
                ) {
                    let (function, parameters) = ($crate::functions::entry(index)?.1, $crate::pointer::slice(parameters, count)?);
                    $crate::pointer::output(options, Options::of(function, parameters)?)
                }

                /// Makes a state with no sketch. Allocates nothing.
                fn [<psk_ $kind _create>](state: *mut [<psk_ $kind>]) {
                    $crate::pointer::output(state, [<psk_ $kind>]($sketch::default()))
                }

                /// Validates Presto's bytes and merges them in. On failure the state is unchanged.
                fn [<psk_ $kind _add>](
                    state: *mut [<psk_ $kind>],
                    options: [<psk_ $kind _options>],
                    bytes: *const u8,
                    length: usize,
                ) {
                    let bytes = $crate::pointer::slice(bytes, length)?;
                    Ok($crate::pointer::exclusive(state)?.0.merge_bytes(bytes, options.rules()?)?)
                }

                /// The same for each row of a string column.
                fn [<psk_ $kind _add_batch>](
                    batch: *const $crate::batch::psk_batch,
                    options: [<psk_ $kind _options>],
                    sketches: *const $crate::column::psk_column,
                ) {
                    let rules = options.rules()?;
                    $crate::state::add_batch(batch, sketches, |state: &mut [<psk_ $kind>], bytes| {
                        state.0.merge_bytes(bytes, rules)
                    })
                }

                /// Merges `other`, which may be `state` itself, into `state`. On failure the state is unchanged.
                fn [<psk_ $kind _merge>](
                    state: *mut [<psk_ $kind>],
                    options: [<psk_ $kind _options>],
                    other: *const [<psk_ $kind>],
                ) {
                    let rules = options.rules()?;
                    $crate::state::merge(state, other, |state, other| state.0.merge(&other.0, rules))
                }

                /// Writes a state as Presto's bytes. The state stays usable.
                fn [<psk_ $kind _serialize>](state: *const [<psk_ $kind>], out: *mut $crate::buffer::psk_buffer) {
                    $crate::buffer::fill(out, |out| Ok(Sketch::write(&$crate::pointer::shared(state)?.0, out)?))
                }

                /// The same for a store with the options' parameters. A sketch that does not fit them is folded or refused.
                fn [<psk_ $kind _serialize_as>](
                    state: *const [<psk_ $kind>],
                    options: [<psk_ $kind _options>],
                    out: *mut $crate::buffer::psk_buffer,
                ) {
                    $crate::buffer::fill(out, |out| options.write_as(&$crate::pointer::shared(state)?.0, out))
                }

                /// Replaces a created state's value by Presto's bytes. On failure the state is unchanged.
                fn [<psk_ $kind _deserialize>](state: *mut [<psk_ $kind>], bytes: *const u8, length: usize) {
                    $crate::pointer::exclusive(state)?.0 = $sketch::from_bytes($crate::pointer::slice(bytes, length)?)?;
                    Ok(())
                }
            }
        }
    };
}

pub(crate) use {export, state};
