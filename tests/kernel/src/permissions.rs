use bareperf::*;
use bareperf_rig::workload::*;
use bareperf_rig::{os, tests};

use crate::support::*;

pub fn as_nobody_at(paranoid: i32, test: impl FnOnce()) {
    let _level = os::Setting::kernel("perf_event_paranoid", paranoid);
    os::in_child(|| {
        os::become_nobody();
        test();
    });
}

tests! {
    #[needs(Guest)]
    fn an_unqualified_event_narrows_and_says_so() {
        as_nobody_at(2, || {
            let group = Group::open([Event::TASK_CLOCK, Event::PAGE_FAULTS, Event::PAGE_FAULTS.user()], ME).unwrap();
            assert_eq!(group.events().map(|event| event.is_narrowed()), [false, true, false]);
            assert_eq!(group.events()[1].to_string(), "page-faults:u");
            group.start().unwrap();
            touch_pages(100);
            assert_faults(group.read_raw().unwrap()[1], 100);
            assert!(ThreadCounters::open([Event::PAGE_FAULTS]).unwrap().events()[0].is_narrowed());
        });
        as_nobody_at(1, || assert_eq!(Counter::open(Event::PAGE_FAULTS, ME).unwrap().event(), Event::PAGE_FAULTS));
    }

    #[needs(Guest)]
    fn a_kernel_event_is_denied_and_not_zero() {
        let tracepoint = Event::tracepoint(TracepointId::new(os::tracepoint_id("sched/sched_switch")));
        as_nobody_at(2, || {
            for event in [Event::CONTEXT_SWITCHES, Event::PAGE_FAULTS.kernel(), tracepoint] {
                let words = "paranoid is 2, and counting in the kernel needs CAP_PERFMON or `sysctl kernel.perf_event_paranoid=1`";
                assert_error(Counter::open(event, ME), ErrorKind::PermissionDenied, words);
            }
        });
    }

    #[needs(Guest)]
    fn levels_3_and_4_are_understood() {
        for level in [3, 4] {
            as_nobody_at(level, || {
                let words = format!("paranoid is {level}, and any event needs CAP_SYS_ADMIN or `sysctl kernel.perf_event_paranoid=2`");
                assert_error(ThreadCounters::open([Event::TASK_CLOCK]), ErrorKind::PermissionDenied, &words);
            });
        }
    }

    #[needs(Guest)]
    fn a_whole_cpu_needs_level_0() {
        let open = || Counter::open(Event::CPU_CLOCK, Target::cpu(Cpu::new(0)));
        as_nobody_at(1, || _ = assert_error(open(), ErrorKind::PermissionDenied, "perf_event_paranoid=0"));
        as_nobody_at(0, || assert!(open().is_ok()));
        as_nobody_at(-1, || assert!(open().is_ok()));
    }

    #[needs(Guest)]
    fn a_thread_of_another_user_is_not_blamed_on_the_level() {
        let roots = Target::thread(current_tid());
        as_nobody_at(2, || _ = assert_error(Counter::open(Event::TASK_CLOCK, roots), ErrorKind::PermissionDenied, "another user"));
    }

    #[needs(Guest, UserReads)]
    fn past_the_locked_memory_limit_reads_fall_back() {
        let _none = os::Setting::kernel("perf_event_mlock_kb", 0);
        as_nobody_at(2, || {
            os::set_limit(libc::RLIMIT_MEMLOCK, 0);
            let counters = ThreadCounters::open([Event::CYCLES]).unwrap();
            assert_eq!(counters.read_path(), ReadPath::Syscall(Fallback::NotMapped));
            assert!(counters.measure(|| spin_ms(1)).unwrap().1[0] > 0);
        });
    }
}
