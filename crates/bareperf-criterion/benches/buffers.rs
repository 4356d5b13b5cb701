//! The events that filling a large buffer takes: `EVENT=instructions:u cargo bench --bench buffers`.

use std::hint::black_box;

use bareperf_criterion::EventCount;
use criterion::Throughput;

/// Large enough that the allocator maps new pages for it each time.
const BYTES: usize = 64 << 20;

fn main() -> Result<(), bareperf_criterion::NamedError> {
    let event = std::env::var("EVENT").unwrap_or_else(|_| "page-faults".into());
    let mut criterion =
        EventCount::named(&event)?.into_criterion().sample_size(10).configure_from_args();
    let mut group = criterion.benchmark_group(event);
    group.throughput(Throughput::Bytes(BYTES as u64));
    group.bench_function("fill", |bencher| bencher.iter(|| vec![black_box(1u8); BYTES]));
    group.finish();
    criterion.final_summary();
    Ok(())
}
