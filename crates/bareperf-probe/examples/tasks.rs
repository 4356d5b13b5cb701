//! Each kind of request in a tokio server, with its counts, its quantiles and its slowest requests.

#[path = "common/format.rs"]
mod format;
#[path = "common/server.rs"]
mod server;

use bareperf::{Event, FdRef};
use bareperf_probe::{Probes, Report, scoped};

async fn handle(id: u64) -> u64 {
    scoped!(
        "request",
        server::answer(id),
        keys = server::KINDS,
        key = server::kind_of(id),
        tag = id
    )
    .await
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let format = format::from_arguments()?;
    Probes::options()
        .events(&[Event::INSTRUCTIONS, Event::PAGE_FAULTS])
        .histograms()
        .slowest(3)
        .timeline(4096)
        .attach_on_first_hit()
        .set_up_from_env()?;
    server::run(handle)?;
    Ok(Report::take()?.write_to(FdRef::STDOUT, format)?)
}
