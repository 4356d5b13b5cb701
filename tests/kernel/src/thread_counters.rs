//! What holds for thread counters on any machine.

use std::time::Duration;

use bareperf::*;
use bareperf_rig::workload::*;
use bareperf_rig::{os, tests};

use crate::support::*;

tests! {
    fn a_software_event_is_not_read_from_its_stale_page() {
        let counters = ThreadCounters::open([Event::PAGE_FAULTS]).unwrap();
        touch_pages(100);
        assert_faults(counters.read_raw().unwrap()[0], 100);
        assert_faults(counters.read().unwrap()[0].value().exact().unwrap(), 100);
        assert_eq!(counters.read_path(), ReadPath::Syscall(Fallback::SoftwareEvent));
        assert_error(counters.require_user_space(), ErrorKind::NotSupported, "a software event has no register");
    }

    fn each_thread_sees_only_its_own_counts() {
        let measure = |pages| move || ThreadCounters::open([Event::PAGE_FAULTS]).unwrap().measure(|| touch_pages(pages)).unwrap().1[0];
        let threads = [100, 1000].map(|pages| (pages, std::thread::spawn(measure(pages))));
        threads.into_iter().for_each(|(pages, thread)| assert_faults(thread.join().unwrap(), pages));
    }

    fn regions_nest_and_overlap() {
        let counters = ThreadCounters::open([Event::PAGE_FAULTS]).unwrap().fenced();
        let first = counters.start().unwrap();
        touch_pages(100);
        let second = counters.start().unwrap();
        let (result, [inner]) = counters.measure(|| (touch_pages(200), "result").1).unwrap();
        let [first] = first.stop().unwrap();
        touch_pages(400);
        let [second] = second.stop().unwrap();
        assert_eq!(result, "result");
        [(inner, 200), (first, 300), (second, 600)].into_iter().for_each(|(counted, pages)| assert_faults(counted, pages));
    }

    fn a_list_known_at_run_time_gives_as_many_results() {
        let counters = ThreadCounters::open(&[Event::PAGE_FAULTS, Event::DUMMY, Event::MINOR_FAULTS][..]).unwrap();
        let [faults, 0, minor] = counters.measure(|| touch_pages(100)).unwrap().1[..] else { panic!("three results") };
        assert_faults(faults, 100);
        assert_faults(minor, 100);
        assert_eq!(counters.read().unwrap().len(), 3);
    }

    fn reads_with_times_subtract() {
        let counters = ThreadCounters::open([Event::TASK_CLOCK]).unwrap();
        let [before] = counters.read().unwrap();
        spin_ms(10);
        let stretch = counters.read().unwrap()[0] - before;
        assert!(stretch.time_running() >= Duration::from_millis(9) && stretch.value().exact() >= Some(9_000_000));
    }

    fn the_overhead_is_subtracted_down_to_zero() {
        let counters = ThreadCounters::open([Event::TASK_CLOCK, Event::PAGE_FAULTS]).unwrap();
        let overhead = counters.calibrate().unwrap();
        let [time @ (1..), 0] = *overhead.counts() else { panic!("{overhead:?}") };
        assert_eq!(overhead.subtract_from([time + 5, 7]), [5, 7]);
        assert_eq!(overhead.subtract_from([0, 0]), [0, 0]);
    }

    fn a_region_makes_no_ioctl_and_maps_nothing() {
        let counters = ThreadCounters::open([Event::TASK_CLOCK]).unwrap();
        for call in [libc::SYS_ioctl, libc::SYS_mmap, libc::SYS_brk] {
            os::refuse_syscall(call, libc::EPERM);
        }
        assert!(counters.measure(|| spin_ms(1)).unwrap().1[0] > 0);
    }

    fn drop_releases_everything() {
        assert_leaks_nothing(|| {
            for event in [Event::TASK_CLOCK, Event::CYCLES] {
                drop(ThreadCounters::open([event; 2]));
                drop(MultiplexedCounters::open([event; 8]));
            }
        });
    }
}
