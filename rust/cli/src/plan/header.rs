//! What SQL can read from the first bytes of a sketch, with no function of ours.

use presto_sketches::Kind;

/// Expressions over a valid sketch's bytes, for its `SketchFacts`.
pub struct Header {
    /// False for a sketch of nothing, and for no sketch.
    pub is_filled: String,
    pub form: String,
    /// That of its `Parameters`.
    pub number: String,
    pub key_limit: String,
}

impl Header {
    #[deny(clippy::wildcard_enum_match_arm, reason = "a new kind needs an arm")]
    pub fn of(kind: Kind, bytes: &str) -> Self {
        let at = |type_name: &str, position: &str| {
            format!("reinterpretAs{type_name}(substring({bytes}, {position}, 8))")
        };
        let of_keys = |count: String, key_limit: String, number| Self {
            is_filled: format!("{count} != 0"),
            form: format!("{count} = {key_limit}"),
            number,
            key_limit,
        };
        let plain = |is_filled, form, number| Self { is_filled, form, number, key_limit: "0".to_owned() };
        match kind {
            Kind::Hll => {
                plain(format!("length({bytes}) > 4"), format!("{} != 2", at("UInt8", "1")), at("UInt8", "2"))
            }
            Kind::Khll => {
                of_keys(at("UInt32", "10"), at("UInt32", "2"), format!("bitCount({} - 1)", at("UInt32", "6")))
            }
            Kind::SetDigest => {
                let after_hll = |offset| at("UInt32", &format!("{offset} + {}", at("UInt32", "2")));
                of_keys(after_hll(10), after_hll(6), at("UInt8", "7"))
            }
            Kind::TDigest => {
                // The three layouts have 37, 38 and 46 bytes before their centroids.
                let compression = at("Float64", &format!("13 + length({bytes}) % 16"));
                plain(format!("length({bytes}) > 46"), format!("length({bytes}) % 16 = 5"), compression)
            }
            Kind::QDigest => {
                plain(format!("length({bytes}) > 45"), format!("length({bytes}) = 45"), at("Float64", "2"))
            }
            _ => unreachable!("every kind has an arm"),
        }
    }
}
