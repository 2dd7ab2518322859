//! What would mend a refused input, so that a host can name its own function for that.

use presto_sketches::Remedy;

/// A way to mend an input. Later releases may add more.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum psk_remedy_kind {
    /// None is known.
    PSK_NO_REMEDY = 0,
    /// Fold the HyperLogLogs down.
    PSK_FOLD = 1,
    /// Decode the bytes from hex.
    PSK_DECODE_HEX = 2,
    /// Decode the bytes from base64.
    PSK_DECODE_BASE64 = 3,
    /// Convert the t-digests to one engine's layout.
    PSK_CONVERT = 4,
}

use psk_remedy_kind::*;

/// What would mend the input of a failed call.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct psk_remedy {
    /// What to do.
    pub kind: psk_remedy_kind,
    /// For `PSK_FOLD`, the precision to fold to.
    pub precision: u8,
}

impl From<Option<Remedy>> for psk_remedy {
    fn from(remedy: Option<Remedy>) -> Self {
        let (kind, precision) = match remedy {
            Some(Remedy::Fold(precision)) => (PSK_FOLD, precision.bits()),
            Some(Remedy::DecodeHex) => (PSK_DECODE_HEX, 0),
            Some(Remedy::DecodeBase64) => (PSK_DECODE_BASE64, 0),
            Some(Remedy::Convert) => (PSK_CONVERT, 0),
            _ => (PSK_NO_REMEDY, 0),
        };
        Self { kind, precision }
    }
}
