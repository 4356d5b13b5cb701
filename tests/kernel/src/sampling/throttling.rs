//! The kernel stops an event that overflows too often, but lets its times run on.

use bareperf::*;
use bareperf_rig::workload::*;
use bareperf_rig::{os, tests};

use crate::support::*;

fn run(sampler: &Sampler, work: impl FnOnce()) {
    sampler.start().unwrap();
    work();
    sampler.stop().unwrap();
}

/// A clock that ticks far faster than the kernel now allows.
fn throttled_clock(sampling: Sampling) -> Sampler {
    let _limit = os::Setting::kernel("perf_event_max_sample_rate", 250);
    let sampler = Sampler::open(Event::TASK_CLOCK, ME, &sampling).unwrap();
    run(&sampler, || spin_ms(40));
    sampler
}

tests! {
    #[needs(Guest)]
    fn a_throttled_count_is_partial_until_a_reset() {
        let mut sampler = throttled_clock(Sampling::period(200_000));
        assert!(matches!(sampler.read().unwrap().value(), Value::Partial(_)));
        while sampler.next_record().unwrap().is_some() {}
        assert_eq!(sampler.read().unwrap().status(), Status::Partial);
        sampler.reset().unwrap();
        sampler.set_rate(Rate::Period(1 << 40)).unwrap();
        run(&sampler, || spin_ms(1));
        assert_eq!(sampler.read().unwrap().status(), Status::Exact);
    }

    #[needs(Guest)]
    fn a_throttle_is_remembered_after_a_batch() {
        let mut sampler = throttled_clock(Sampling::period(200_000));
        assert!(sampler.drain().unwrap().records().count() > 0);
        assert_eq!(sampler.read().unwrap().status(), Status::Partial);
    }

    #[needs(Guest)]
    fn a_throttle_whose_record_was_dropped_is_not_missed() {
        let _limit = os::Setting::kernel("perf_event_max_sample_rate", 250);
        let mut sampler = Sampler::open(Event::TASK_CLOCK, ME, &Sampling::period(200_000)).unwrap();
        sampler.pause().unwrap();
        run(&sampler, || spin_ms(40));
        sampler.resume().unwrap();
        assert_eq!(sampler.read().unwrap().status(), Status::Partial);
    }

    #[needs(Thorough, X86Model)]
    fn cycles_are_exact_or_called_partial() {
        os::pin_to_cpu(0);
        let values = [1009, 1_000_003].map(|period| {
            let events = [Event::CYCLES.user(), Event::INSTRUCTIONS.user()];
            let sampler = Sampler::open_group(events, ME, &Sampling::period(period).ring_bytes(1 << 18)).unwrap();
            run(&sampler, || run_instructions(20_000_000));
            sampler.read().unwrap().value()
        });
        assert!(matches!(values, [Value::Partial(..10_000_000), Value::Exact(20_000_000..20_001_000)]), "{values:?}");
    }
}
