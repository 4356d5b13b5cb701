//! What must hold for any input. Each function panics if it does not, and returns whether the input
//! was well-formed enough to reach the deeper checks.

mod arithmetic;
mod decoding;
mod files;
mod formulas;
mod settings;
mod stored;
mod text;

pub use arithmetic::page_arithmetic;
pub use decoding::{read_format, records, ring_walk};
pub use files::Files;
pub use formulas::formulas;
pub use settings::environment;
pub use stored::{baselines, saved_counts};
pub use text::{event_strings, sysfs_text, vendor_tables};
