//! CPUs with two kinds of core.

use bareperf::*;
use bareperf_rig::emulator::{Config, Cores, install, machine};
use bareperf_rig::tests;

use super::*;
use crate::support::*;

const BIG_CYCLES: Event = Event::CYCLES.on_core_pmu(PmuType::RAW);

fn hybrid(cores: Cores) {
    install(Config { cores, ..Config::default() });
}

/// 100 ticks on the first kind of core, and 300 on the other.
fn work_on_both() {
    machine(|machine| {
        [100, 300].into_iter().for_each(|ticks| (machine.work(ticks), machine.migrate()).1)
    });
}

tests! {
    #[needs(RdpmcTraps)]
    fn a_generic_event_opens_on_each_pmu_and_is_not_scaled_twice() {
        hybrid(Cores::IntelHybrid);
        let group = Group::open([Event::CYCLES, Event::PAGE_FAULTS], ME).unwrap();
        assert_eq!(group.descriptors().count(), 4);
        group.start().unwrap();
        let before = group.read().unwrap();
        work_on_both();
        let after = group.read().unwrap();
        assert_eq!([0, 1].map(|event| (after[event] - before[event]).value()), [Value::Exact(800), Value::Exact(1600)]);
        group.stop().unwrap();
        assert_eq!(group.read_raw().unwrap()[0], machine(|machine| machine.now().counts[0]));
    }

    #[needs(RdpmcTraps)]
    fn real_multiplexing_is_still_scaled() {
        hybrid(Cores::IntelHybrid);
        let counters = MultiplexedCounters::open(ONE).unwrap();
        let ((), [count]) = counters.measure(|| {
            work_on_both();
            machine(|machine| (machine.set_multiplexed_out(true), machine.work(400)).1);
        }).unwrap();
        assert!(matches!(count.value(), Value::Scaled(1400..=1600)), "{count:?}");
        assert_eq!(counters.read_paths(), [ReadPath::Syscall(Fallback::MixedCores)]);
    }

    #[needs(RdpmcTraps)]
    fn intel_hybrids_are_read_from_user_space() {
        hybrid(Cores::IntelHybrid);
        let counters = ThreadCounters::open(TWO).unwrap().require_user_space().unwrap();
        let reads = machine(|machine| machine.syscall_reads);
        let before = counters.read().unwrap()[0];
        assert_eq!(counters.measure(work_on_both).unwrap().1, [800, 1200]);
        let stretch = counters.read().unwrap()[0] - before;
        assert_eq!((stretch.value(), stretch.time_running().as_nanos()), (Value::Exact(800), 1200));
        assert_eq!(machine(|machine| machine.syscall_reads), reads);
    }

    #[needs(RdpmcTraps)]
    fn a_scope_adds_up_both_kinds_of_core() {
        hybrid(Cores::IntelHybrid);
        bareperf_probe::Probes::options().events(&TWO).histograms().set_up().unwrap();
        let recorder = bareperf_probe::Recorder::attach().unwrap();
        let reads = machine(|machine| machine.syscall_reads);
        let call = || {
            bareperf_probe::scope!(in recorder.handle(), "on both");
            work_on_both();
        };
        call();
        assert_eq!(machine(|machine| machine.syscall_reads), reads);
        // Later moves put an event on a register that the small core lacks, which takes the slow way.
        call();
        call();
        let totals = crate::probes::scope_in(&bareperf_probe::Report::take().unwrap(), "on both");
        assert_eq!(totals.events(), [Value::Exact(2400), Value::Exact(3600)]);
        assert_eq!(totals.event_histogram(0).map(|all| (all.count(), all.max())), Some((3, 800)));
    }

    #[needs(RdpmcTraps)]
    fn a_register_that_the_small_core_lacks_is_not_read() {
        install(Config { cores: Cores::IntelHybrid, index: Some(7), ..Config::default() });
        let counters = ThreadCounters::open(ONE).unwrap();
        assert_eq!(counters.measure(work_on_both).unwrap().1, [800]);
        assert_eq!(counters.read_path(), ReadPath::Syscall(Fallback::UnsafeRegister));
        assert_eq!((counters.read_registers(), counters.read_registers_timed()), (None, None));
        assert_eq!(machine(|machine| machine.rdpmc_calls), 0);
    }

    #[needs(RdpmcTraps)]
    fn an_eviction_on_the_idle_pmu_is_noticed() {
        hybrid(Cores::IntelHybrid);
        let counters = ThreadCounters::open(ONE).unwrap();
        machine(|machine| (machine.migrate(), machine.evict(), machine.work(1000), machine.migrate()));
        assert_eq!((counters.read_registers(), counters.read_registers_timed()), (None, None));
        assert_error(counters.read_raw(), ErrorKind::NoCounter, "pinned");
    }

    #[needs(RdpmcTraps)]
    fn big_little_uses_the_syscall_and_says_why() {
        hybrid(Cores::BigLittle);
        let counters = ThreadCounters::open(TWO).unwrap();
        assert_eq!(counters.measure(work_on_both).unwrap().1, [800, 1200]);
        assert_eq!(machine(|machine| machine.rdpmc_calls), 0);
        assert_error(counters.require_user_space(), ErrorKind::NotSupported, "mixes kinds of core");
    }

    #[needs(RdpmcTraps)]
    fn an_event_of_one_kind_is_whole_only_while_the_thread_stays_there() {
        hybrid(Cores::IntelHybrid);
        let counters = ThreadCounters::open([BIG_CYCLES]).unwrap().require_user_space().unwrap();
        assert_eq!(counters.measure(|| machine(|machine| machine.work(100))).unwrap().1, [200]);
        assert_error(counters.measure(work_on_both), ErrorKind::Partial, "another kind of core");
    }

    #[needs(RdpmcTraps)]
    fn a_group_cannot_mix_one_kind_with_all() {
        hybrid(Cores::IntelHybrid);
        let error = assert_error(Group::open([BIG_CYCLES, Event::INSTRUCTIONS], ME), ErrorKind::InvalidInput, "kinds of core");
        assert_eq!(error.event_index(), Some(1));
    }
}
