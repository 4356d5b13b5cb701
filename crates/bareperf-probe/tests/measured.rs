//! A measured allocator, under a program whose allocations are known.

#![cfg(feature = "enabled")]

use std::alloc::System;
use std::hint::black_box;

use bareperf::Status;
use bareperf_probe::{Measured, Probes, Report};

#[global_allocator]
static HEAP: Measured<System> = Measured::new(System).one_in(10);

#[test]
fn each_call_and_byte_is_in_its_class_though_few_are_measured() {
    Probes::options().histograms().slowest(1).attach_on_first_hit().set_up().unwrap();
    let allocate = || {
        for _ in 0..1000 {
            let mut block = black_box(Vec::<u8>::with_capacity(70_000));
            block.reserve_exact(140_000);
            black_box((block, vec![0u8; 300_000]));
        }
    };
    std::thread::scope(|scope| _ = [(); 3].map(|()| scope.spawn(allocate)));
    let report = Report::take().unwrap();
    let rows = [
        ("alloc[<=128K]", 70_000),
        ("realloc[<=256K]", 140_000),
        ("dealloc[<=256K]", 140_000),
        ("alloc_zeroed[<=512K]", 300_000),
    ];
    for (name, size) in rows {
        let row = report.scope(name).unwrap();
        assert_eq!(
            (row.calls, row.bytes, row.status),
            (3000, 3000 * size, Status::Scaled),
            "{name}"
        );
        assert!(
            (2500..2850).contains(&row.skipped_calls) && row.time_histogram().is_some(),
            "{row:?}"
        );
        assert_eq!(row.slowest().next().unwrap().tag, Some(size));
    }
    assert!(report.scope("alloc[>16M]").is_none());
}
