//! Code of ours that needs no counter, and whose instructions the harness holds to a baseline.

use std::hint::black_box;

use bareperf::record::{Layout, Records};
use bareperf::{Attr, Count, CpuSet, Event, SampleFields, Times};

const SAMPLES: u64 = 100;
const FIELDS: SampleFields = SampleFields::IP.union(SampleFields::TID).union(SampleFields::TIME);

fn ring_of(body: &[u64]) -> Vec<u8> {
    const SAMPLE: u64 = 9;
    let header = SAMPLE | (8 + 8 * body.len() as u64) << 48;
    let record = [&[header], body].concat();
    record.repeat(SAMPLES as usize).into_iter().flat_map(u64::to_ne_bytes).collect()
}

fn layout_of(fields: SampleFields) -> [Layout; 1] {
    let mut attr = Attr::EMPTY;
    attr.sample_type = fields;
    [Layout::new(&attr).expect("known fields")]
}

fn sum_of_addresses(ring: &[u8], layouts: &[Layout]) -> u64 {
    Records::new(ring, &[], layouts).fold(
        0,
        #[inline(always)]
        |sum, record| {
            let sample = record.ok().and_then(|record| record.sample().ok()?).expect("a sample");
            let frames = sample.callchain().map_or(0, |chain| chain.entries().sum());
            sum + sample.ip().unwrap_or(0) + frames
        },
    )
}

fn main() {
    bareperf_bench::main(|suite| {
        for (name, fields, body) in [
            ("drain", FIELDS, &[1, 2, 3][..]),
            ("drain-callchain", FIELDS | SampleFields::CALLCHAIN, &[1, 2, 3, 4, 5, 6, 7, 8]),
        ] {
            let ring = ring_of(body);
            let layouts = layout_of(fields);
            suite
                .bench(name)
                .elements(SAMPLES)
                .run(|| sum_of_addresses(black_box(&ring), black_box(&layouts)));
        }
        let times = Times { enabled: 3000, running: 1000 };
        let counts = Vec::from_iter((0..100).map(|raw| Count::new(&Event::CYCLES, raw, times)));
        suite.bench("scale-counts").elements(100).run(|| {
            black_box(&counts).iter().filter_map(|count| count.value().estimate()).sum::<u64>()
        });
        suite
            .bench("parse-cpus")
            .run(|| black_box("0-63,128-191").parse::<CpuSet>().map(|cpus| cpus.len()));
    });
}
