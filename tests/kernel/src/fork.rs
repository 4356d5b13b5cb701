#![allow(unsafe_code, reason = "maps memory where the parent had a perf page")]

use bareperf::*;
use bareperf_rig::workload::*;
use bareperf_rig::{os, tests};

use crate::support::*;

/// In the child, other memory takes the addresses of the parent's perf pages.
fn child_is_refused_and_parent_goes_on(event: Event, pages: usize) {
    let mut counters = Some((
        ThreadCounters::open([event; 2]).unwrap(),
        MultiplexedCounters::open([event]).unwrap(),
    ));
    let perf_pages: Vec<_> =
        os::mappings().into_iter().filter(|(_, _, name)| name.contains("perf_event")).collect();
    assert_eq!(perf_pages.len(), pages * os::core_pmus().len().max(1));
    let [before, _] = counters.as_ref().unwrap().0.read_raw().unwrap();
    os::in_child(|| {
        let (pinned, multiplexed) = counters.take().unwrap();
        let refused = || {
            assert_error(pinned.read_raw(), ErrorKind::Forked, "parent process");
            assert_error(pinned.read(), ErrorKind::Forked, "parent process");
            assert_eq!((pinned.read_registers(), pinned.read_registers_timed()), (None, None));
            assert_error(multiplexed.read(), ErrorKind::Forked, "parent process");
        };
        refused();
        let unrelated = perf_pages.iter().map(|(start, end, _)| {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
            // SAFETY: the flag refuses to replace anything, and the writes are inside the mapping.
            unsafe {
                let page = libc::mmap(
                    *start as *mut _,
                    end - start,
                    libc::PROT_READ | libc::PROT_WRITE,
                    flags,
                    -1,
                    0,
                );
                assert_eq!(page.addr(), *start);
                page.write_bytes(1, end - start);
                &*page.cast::<u8>()
            }
        });
        let unrelated: Vec<_> = unrelated.collect();
        refused();
        drop((pinned, multiplexed));
        assert!(unrelated.into_iter().all(|byte| *std::hint::black_box(byte) == 1));
        assert!(ThreadCounters::open([event]).unwrap().measure(|| spin_ms(1)).unwrap().1[0] > 0);
    });
    let (pinned, _) = counters.unwrap();
    assert!(pinned.read_raw().unwrap()[0] > before);
    assert!(pinned.measure(|| spin_ms(1)).unwrap().1[0] > 0);
}

tests! {
    fn software_thread_counters() {
        child_is_refused_and_parent_goes_on(Event::TASK_CLOCK, 0);
    }

    #[needs(UserReads)]
    fn mapped_thread_counters() {
        child_is_refused_and_parent_goes_on(Event::CYCLES.user(), if os::core_pmus().len() > 1 { 2 } else { 3 });
    }

    #[needs(UserReads)]
    fn in_the_middle_of_a_region() {
        let counters = ThreadCounters::open([Event::CYCLES.user()]).unwrap();
        let mut region = Some(counters.start().unwrap());
        os::in_child(|| _ = assert_error(region.take().unwrap().stop(), ErrorKind::Forked, "cycles"));
        assert!(region.unwrap().stop().unwrap()[0] > 0);
    }

    fn a_child_cannot_stop_or_read_the_parents_counter() {
        let mut counter = Some(started(Event::PAGE_FAULTS, ME));
        os::in_child(|| {
            let mut counter = counter.take().unwrap();
            let own = started(Event::PAGE_FAULTS, ME);
            assert_error(counter.stop(), ErrorKind::Forked, "after a fork");
            assert_error(counter.read(), ErrorKind::Forked, "after a fork");
            assert_error(counter.reset(), ErrorKind::Forked, "after a fork");
            own.read().unwrap();
            os::in_child(|| _ = assert_error(own.read(), ErrorKind::Forked, "after a fork"));
        });
        let counter = counter.unwrap();
        let before = counter.read_raw().unwrap();
        touch_pages(100);
        assert_faults(counter.read_raw().unwrap() - before, 100);
    }
}
