//! Thread counters that are opened in the lean way.

use bareperf::*;
use bareperf_rig::workload::*;
use bareperf_rig::{os, reference, tests};

use crate::support::*;

tests! {
    fn a_group_counts_with_one_descriptor_and_leaves_nothing_behind() {
        let before = (os::open_fds(), os::mappings().len());
        let counters = ThreadCounters::open_lean([Event::DUMMY, Event::PAGE_FAULTS, Event::TASK_CLOCK]).unwrap();
        let [0, faults, (1..)] = counters.measure(|| touch_pages(100)).unwrap().1 else { panic!("wrong counts") };
        assert_faults(faults, 100);
        assert!(counters.read().unwrap()[1].time_running() > std::time::Duration::ZERO);
        assert_eq!((reference::event_fds().len(), counters.read_path()), (1, ReadPath::Syscall(Fallback::SoftwareEvent)));
        drop(counters);
        assert_eq!((os::open_fds(), os::mappings().len()), before);
    }

    fn it_narrows_as_the_general_open_does() {
        os::become_nobody();
        let events = [Event::PAGE_FAULTS, Event::TASK_CLOCK, Event::MINOR_FAULTS.user()];
        assert_eq!(ThreadCounters::open_lean(events).unwrap().events(), ThreadCounters::open(events).unwrap().events());
    }

    fn a_child_gets_an_error_and_leaves_its_parent_counting() {
        let mut counters = Some(ThreadCounters::open_lean([Event::DUMMY, Event::PAGE_FAULTS]).unwrap());
        os::in_child(|| _ = assert_error(counters.take().unwrap().read_raw(), ErrorKind::Forked, "parent process"));
        assert_faults(counters.unwrap().measure(|| touch_pages(500)).unwrap().1[1], 500);
    }

    fn a_descriptor_that_the_host_took_is_neither_read_nor_closed() {
        let counters = ThreadCounters::open_lean([Event::PAGE_FAULTS]).unwrap();
        let (reader, _writer) = std::io::pipe().unwrap();
        let number = reference::event_fds()[0];
        let _hosts = os::take_descriptor(number, &reader);
        assert_error(counters.read_raw(), ErrorKind::DescriptorLost, "closed or replaced");
        drop(counters);
        assert!(os::open_fds().contains(&number));
    }

    fn refusals_have_a_kind_and_name_their_event() {
        let before = os::open_fds();
        let misleading = ThreadCounters::open_lean([Event::DUMMY, Event::CONTEXT_SWITCHES.user()]);
        assert_eq!(misleading.as_ref().map(drop).map_err(|error| (error.event_index(), error.errno())), Err((Some(1), None)));
        assert_error(misleading, ErrorKind::InvalidInput, "would count 0");
        assert_error(ThreadCounters::open_lean([Event::new(PmuType::SOFTWARE, 999).user()]), ErrorKind::NotSupported, "ENOENT");
        assert_error(ThreadCounters::open_lean([]), ErrorKind::InvalidInput, "empty");
        assert_error(ThreadCounters::open_lean([Event::DUMMY; 17]), ErrorKind::InvalidInput, "limit");
        assert_eq!(os::open_fds(), before);
    }

    #[needs(ExactCounts, UserReads)]
    fn registers_give_exact_counts_or_a_hybrid_cpu_is_refused() {
        let opened = ThreadCounters::open_lean([Event::INSTRUCTIONS.user(); 2]);
        if os::core_pmus().len() > 1 {
            assert_error(opened, ErrorKind::NotSupported, "several kinds of core");
            return;
        }
        let counters = opened.unwrap().require_user_space().unwrap();
        let least = |instructions| (0..9).map(|_| counters.measure(|| run_instructions(std::hint::black_box(instructions))).unwrap().1[1]).min().unwrap();
        assert_eq!(least(10_000) - least(2000), 8000);
    }

    #[needs(Pmu, NoUserReads)]
    fn without_user_access_it_reads_by_system_call() {
        let counters = ThreadCounters::open_lean([Event::CYCLES]).unwrap();
        assert!(counters.measure(|| spin_ms(2)).unwrap().1[0] > 0);
        assert_eq!(counters.read_path(), ReadPath::Syscall(Fallback::AccessDisabled));
    }
}
