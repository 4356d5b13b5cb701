//! The same server as in `tasks`, measured through the spans of `tracing`.

#[path = "common/format.rs"]
mod format;
#[path = "common/server.rs"]
mod server;

use bareperf::{Event, FdRef};
use bareperf_probe::{Probes, Report};
use tracing::{Instrument, info_span};
use tracing_subscriber::prelude::*;

async fn handle(id: u64) -> u64 {
    let kind = server::KINDS[server::kind_of(id)];
    server::answer(id).instrument(info_span!("request", kind, id)).await
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let format = format::from_arguments()?;
    // Without this, the layer would take its events from BAREPERF_EVENTS alone.
    let options = Probes::options().events(&[Event::INSTRUCTIONS, Event::PAGE_FAULTS]);
    options.histograms().slowest(3).timeline(4096).attach_on_first_hit().set_up_from_env()?;

    tracing_subscriber::registry()
        .with(bareperf_tracing::layer().key_field("kind").tag_field("id"))
        .init();
    server::run(handle)?;
    Ok(Report::take()?.write_to(FdRef::STDOUT, format)?)
}
