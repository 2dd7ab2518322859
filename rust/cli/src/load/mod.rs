//! The last stage: keeps a table equal to its source.
//!
//! Every row says which load wrote it, in a hidden column, and a ledger lists the files that were loaded. A run
//! compares the source's files, the ledger and the loads that the table holds. It adds what is new, passes over what is
//! known, and stops before writing if a day that it has loaded is now different, unless it is told to restate it.

mod append;
mod changes;
mod codecs;
mod compare;
mod destination;
mod inherit;
mod insert;
mod ledger;
mod lock;
mod prepare;
mod receipt;
mod replica;
mod restate;
mod rules;
mod run;
mod session;
mod source;
mod stage;
mod state;
mod store;
mod unite;
mod views;

pub use codecs::Codecs;
pub use destination::{Destination, Unsuitable};
pub use insert::Insert;
pub use prepare::{add_constraints, alter_statements};
pub use receipt::Receipt;
pub use rules::first_few;
pub use run::{Files, Loader, NO_STATED_DAY, states_a_day};
pub use source::{Block, ListedFile, Listing, Piece, Reader, Scans, Share, Wanted, is_wanted};
pub use stage::Stage;
pub use views::{View, all_views};
