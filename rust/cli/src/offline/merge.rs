//! `presto-sketch merge`.

use std::io::{self, Write};

use anyhow::{Result, bail, ensure};
use base64::Engine;
use presto_sketches::{ErrorKind, Hll, Khll, MergeRules, SwitchPoint};

use super::input::{self, Sketch};
use crate::args::{Encoding, Merge};
use crate::cell::BASE64;

pub fn merge(options: &Merge) -> Result<()> {
    let (mut hll, mut khll) = (None::<Hll>, None::<Khll>);
    let rules = MergeRules { fold_to: options.fold, ..MergeRules::UNION };
    input::for_each(&options.sketches, |sketch, _, _| {
        match sketch {
            Sketch::Hll(view) => {
                let union = hll.get_or_insert_default();
                match union.merge_view(view, rules) {
                    Err(error) if error.kind() == ErrorKind::PrecisionMismatch => {
                        let ours = options
                            .fold
                            .or(union.view().map(|ours| ours.precision()))
                            .unwrap_or(view.precision());
                        let lower = ours.min(view.precision()).bits();
                        bail!("cannot merge {} into {ours}; use --fold {lower}", view.precision());
                    }
                    other => other?,
                }
            }
            Sketch::Khll(_) if options.fold.is_some() => bail!("a KHyperLogLog cannot be folded"),
            Sketch::Khll(view) => khll.get_or_insert_default().merge_view(view, SwitchPoint::Merge)?,
        }
        ensure!(hll.is_none() || khll.is_none(), "a HyperLogLog and a KHyperLogLog cannot be merged");
        Ok(())
    })?;
    let bytes = match (hll, khll) {
        (Some(union), _) => union.to_bytes(),
        (_, Some(union)) => union.to_bytes()?,
        _ => bail!("the input holds no sketch"),
    };
    Ok(match options.encoding {
        Encoding::Base64 => writeln!(io::stdout(), "{}", BASE64.encode(bytes)),
        Encoding::Hex => writeln!(io::stdout(), "{}", hex::encode_upper(bytes)),
        Encoding::Bytes => io::stdout().write_all(&bytes),
    }?)
}
