use bareperf::*;
use bareperf_rig::workload::*;
use bareperf_rig::{os, tests};

use super::*;
use crate::support::*;

tests! {
    #[needs(Tracepoints)]
    fn a_filter_changes_a_tracepoints_count() {
        let event = Event::tracepoint(TracepointId::new(os::tracepoint_id("syscalls/sys_enter_write")));
        let (all, mut long) = (started(event, ME), started(event, ME));
        assert_error(long.set_filter(c"nonesuch > 1"), ErrorKind::InvalidInput, "cannot parse");
        long.set_filter(c"count > 3").unwrap();
        ["a", "abcd", "ab", "abcde"].iter().for_each(|text| std::fs::write("/dev/null", text).unwrap());
        assert_eq!((all.read_raw().unwrap(), long.read_raw().unwrap()), (4, 2));
        assert_error(long.set_filter(c"count > 4"), ErrorKind::InvalidInput, "already has a filter");
        assert_error(started(Event::DUMMY, ME).set_filter(c"x"), ErrorKind::InvalidInput, "only tracepoints");
    }

    #[needs(Breakpoints)]
    fn a_breakpoint_moves_and_keeps_its_count_and_state() {
        let (first, second) = (Watched::default(), Watched::default());
        let mut counter = started(watch(&first), ME);
        let write_both = |counter: &Counter| (first.write(1), second.write(100), counter.read_raw().unwrap()).2;
        assert_eq!(write_both(&counter), 1);
        let misaligned = Event::watch(0x1003, WatchLen::Eight, Access::Write);
        assert_error(counter.move_breakpoint(misaligned), ErrorKind::InvalidInput, "cannot watch");
        assert_eq!(write_both(&counter), 2);
        counter.move_breakpoint(watch(&second)).unwrap();
        assert_eq!((write_both(&counter), counter.event()), (102, watch(&second)));
        counter.stop().unwrap();
        assert_error(counter.move_breakpoint(misaligned), ErrorKind::InvalidInput, "cannot watch");
        assert_eq!(write_both(&counter), 102);
        counter.move_breakpoint(watch(&first)).unwrap();
        assert_eq!(write_both(&counter), 102);
        assert_error(counter.move_breakpoint(Event::CYCLES), ErrorKind::InvalidInput, "only a breakpoint");
    }

    #[needs(Breakpoints)]
    fn a_sampled_breakpoint_moves_after_a_change_of_period() {
        let (first, second) = (Watched::default(), Watched::default());
        let mut sampler = sampler(watch(&first), Sampling::period(7).fields(SampleFields::ADDR | SampleFields::CALLCHAIN));
        sampler.set_rate(Rate::Period(1)).unwrap();
        sampler.move_breakpoint(watch(&second)).unwrap();
        [&first, &second].iter().for_each(|word| word.write(2));
        assert_eq!(samples(&mut sampler, |sample| sample.address().unwrap()), [second.address(); 2]);
    }
}
