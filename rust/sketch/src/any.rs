//! The list of kinds, for callers that learn a sketch's kind only at run time.

use crate::format::{Format, Sealed};
use crate::{MergeRules, Parameters, Result, Sketch};

macro_rules! kinds {
    ($($kind:ident),*) => {
        /// A kind of sketch.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs, reason = "the names say it")]
        #[non_exhaustive]
        pub enum Kind {
            $($kind),*
        }

        /// A valid sketch of any kind.
        #[derive(Clone, Copy, Debug)]
        #[allow(missing_docs, reason = "the names say it")]
        #[non_exhaustive]
        pub enum SketchView<'a> {
            $($kind(<crate::$kind as Sketch>::View<'a>)),*
        }

        $(impl Sealed for crate::$kind {})*

        impl Kind {
            /// Oldest first.
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            const fn about(self) -> About {
                match self {
                    $(Self::$kind => About::of::<crate::$kind>()),*
                }
            }

            /// Validates bytes as this kind.
            pub fn parse(self, bytes: &[u8]) -> Result<SketchView<'_>> {
                match self {
                    $(Self::$kind => crate::$kind::parse(bytes).map(SketchView::$kind)),*
                }
            }

            fn read(self, bytes: &[u8]) -> Option<SketchView<'_>> {
                match self {
                    $(Self::$kind => crate::$kind::read(bytes).ok().map(SketchView::$kind)),*
                }
            }
        }

        impl SketchView<'_> {
            /// Its kind.
            pub fn kind(&self) -> Kind {
                match self {
                    $(Self::$kind(_) => Kind::$kind),*
                }
            }

            /// See [`Sketch::parameters`].
            pub fn parameters(&self) -> Option<Parameters> {
                match self {
                    $(Self::$kind(view) => crate::$kind::parameters(view)),*
                }
            }
        }
    };
}

kinds!(Hll, Khll, SetDigest, TDigest, QDigest);

struct About {
    name: &'static str,
    counts_repeats: bool,
    depends_on_order: bool,
    resembles: fn(&[u8]) -> bool,
    union: fn() -> Box<dyn Union>,
}

impl About {
    const fn of<S: Format>() -> Self {
        Self {
            name: S::NAME,
            counts_repeats: S::COUNTS_REPEATS,
            depends_on_order: S::DEPENDS_ON_ORDER,
            resembles: S::resembles,
            union: || Box::new(S::default()),
        }
    }
}

impl Kind {
    /// See [`Sketch::NAME`].
    pub const fn name(self) -> &'static str {
        self.about().name
    }

    /// See [`Sketch::COUNTS_REPEATS`].
    pub const fn counts_repeats(self) -> bool {
        self.about().counts_repeats
    }

    /// See [`Sketch::DEPENDS_ON_ORDER`].
    pub const fn depends_on_order(self) -> bool {
        self.about().depends_on_order
    }

    /// No sketch yet.
    pub fn union(self) -> Box<dyn Union> {
        (self.about().union)()
    }
}

impl<'a> SketchView<'a> {
    /// Validates bytes of any kind. An error is that of the kind which they most resemble.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let likely = Kind::ALL.iter().rfind(|kind| (kind.about().resembles)(bytes)).unwrap_or(&Kind::Hll);
        likely.read(bytes).or_else(|| Self::recognise(bytes)).map_or_else(|| likely.parse(bytes), Ok)
    }

    pub(crate) fn recognise(bytes: &'a [u8]) -> Option<Self> {
        Kind::ALL.iter().find_map(|kind| kind.read(bytes))
    }
}

/// Where the bytes that go into a union were.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Origin {
    /// See [`Sketch::merge_bytes`].
    Row(MergeRules),
    /// See [`Sketch::merge_element`].
    Element,
    /// See [`Sketch::merge_state`].
    State(MergeRules),
}

/// A union of one kind, from [`Kind::union`].
pub trait Union: Sealed {
    /// Validates Presto's bytes and merges them in. No bytes are skipped.
    fn add(&mut self, bytes: &[u8], origin: Origin) -> Result<()>;
    /// Appends Presto's bytes.
    fn finish(&self, out: &mut Vec<u8>) -> Result<()>;
}

impl<S: Sketch> Union for S {
    fn add(&mut self, bytes: &[u8], origin: Origin) -> Result<()> {
        match origin {
            Origin::Row(rules) => self.merge_bytes(bytes, rules),
            Origin::Element => self.merge_element(bytes),
            Origin::State(rules) => self.merge_state(bytes, rules),
        }
    }

    fn finish(&self, out: &mut Vec<u8>) -> Result<()> {
        self.write(out)
    }
}
