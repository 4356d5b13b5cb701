//! Names against copies of sysfs and hand-made trees. Nothing is opened.

mod errors;
mod grammar;
mod like_perf;

use bareperf::*;
use bareperf_properties::Files;

fn data(path: &str) -> String {
    format!("{}/../data/{path}", env!("CARGO_MANIFEST_DIR"))
}

#[allow(clippy::result_large_err)]
fn on(machine: &str, list: &str) -> Result<EventList, NameError> {
    Names::in_tree(&Sysfs::with_pmus(&data(&format!("pmus/{machine}")))).list(list)
}

fn names(list: &EventList) -> Vec<&str> {
    list.iter().map(NamedEvent::name).collect()
}
