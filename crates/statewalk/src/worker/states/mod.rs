//! What a user is shown of state variables.

mod changes;
mod listing;
mod names;
mod reporter;
mod ruler;

use statewalk_campaign::printable_line;
use statewalk_runner::{StateKind, Variable};

pub use changes::describe_changes;
pub use listing::list;
pub use names::warn_of_selection;
pub use reporter::Reporter;
pub use ruler::measure;

/// Response codes from here on are bit fields, or two bytes side by side.
const FIRST_BINARY_CODE: i64 = 1000;

/// Text from the target, fit for one line.
fn shown(text: &str) -> String {
    printable_line(text.as_bytes())
}

fn value_name(variable: &Variable, value: i64) -> String {
    if variable.kind == StateKind::Response && value >= FIRST_BINARY_CODE {
        format!("{value:#06x}")
    } else {
        variable.value_name(value)
    }
}
