use bareperf::*;
use bareperf_rig::workload::*;
use bareperf_rig::{os, reference, tests};

use crate::support::*;

tests! {
    #[needs(NoPmu)]
    fn no_pmu_is_not_a_denial_and_software_events_still_open() {
        let error = assert_error(ThreadCounters::open([Event::CYCLES]), ErrorKind::NotSupported, "cycles: no PMU");
        assert!(error.reason().to_string().starts_with("no PMU") && error.to_string().contains("task-clock"));
        assert_eq!(std::io::Error::from(error).kind(), std::io::ErrorKind::Unsupported);
        assert!(Counter::open(Event::TASK_CLOCK, ME).is_ok());
    }

    fn a_kernel_event_in_user_space_is_refused_and_not_zero() {
        for event in [Event::CONTEXT_SWITCHES, Event::CPU_MIGRATIONS, Event::CGROUP_SWITCHES, Event::tracepoint(TracepointId::new(1))] {
            assert_error(Counter::open(event.user(), ME), ErrorKind::InvalidInput, "always count 0");
        }
    }

    fn a_modifier_that_the_kernel_would_ignore_is_refused() {
        for event in [Event::TASK_CLOCK.kernel(), Event::PAGE_FAULTS.guest()] {
            assert_error(Counter::open(event, ME), ErrorKind::InvalidInput, "would ignore this modifier");
        }
    }

    #[needs(Breakpoints)]
    fn running_out_of_breakpoints_says_so() {
        let word = Watched::default();
        let opened: Result<Vec<_>, _> = (0..32).map(|_| Counter::open(watch(&word), ME)).collect();
        assert_error(opened, ErrorKind::LimitReached, "every hardware breakpoint is in use");
    }

    #[needs(Breakpoints)]
    fn a_misaligned_watch_says_so() {
        let event = Event::watch(0x1003, WatchLen::Eight, Access::Write).user();
        assert_error(Counter::open(event, ME), ErrorKind::InvalidInput, "mem:0x1003: the CPU cannot watch");
    }

    fn the_fd_limit_is_named_with_its_value() {
        assert_leaks_nothing(|| {
            os::set_limit(libc::RLIMIT_NOFILE, 12);
            assert_error(Group::open([Event::DUMMY; 16], ME), ErrorKind::LimitReached, "RLIMIT_NOFILE is 12");
        });
    }

    fn a_seccomp_filter_is_suspected() {
        for (errno, kind, words) in
            [(libc::EPERM, ErrorKind::PermissionDenied, "seccomp"), (libc::ENOSYS, ErrorKind::NotSupported, "sandbox")]
        {
            os::in_child(|| {
                os::refuse_syscall(libc::SYS_perf_event_open, errno);
                assert_error(Counter::open(Event::TASK_CLOCK, ME), kind, words);
            });
        }
    }

    fn an_unexpected_errno_is_passed_on() {
        let counter = Counter::open(Event::TASK_CLOCK, ME).unwrap();
        os::refuse_syscall(libc::SYS_ioctl, libc::EIO);
        assert_eq!(counter.start().unwrap_err().to_string(), "task-clock: starting failed: I/O error (EIO)");
    }

    fn a_longer_attr_opens_while_its_tail_is_zero() {
        let attr = Event::TASK_CLOCK.user().attr();
        let bytes = [attr.type_.into(), attr.config, 0, 0, 0, attr.flags.bits()].map(u64::to_ne_bytes).concat();
        assert_eq!(reference::open_oversized(&bytes, 0), (None, 256));
        let (errno, kernel_size) = reference::open_oversized(&bytes, 1);
        assert!(errno == Some(libc::E2BIG) && (96..256).contains(&kernel_size));
    }

    fn a_field_that_the_kernel_lacks_is_an_error_and_not_dropped() {
        let (_, kernel_size) = reference::open_oversized(&[], 1);
        let opened = Counter::open(Event::TASK_CLOCK.with_config3(1), ME);
        if kernel_size < 136 {
            assert_error(opened, ErrorKind::NotSupported, &format!("it knows {kernel_size} bytes"));
        } else {
            assert_eq!(opened.unwrap().event().attr().config3, 1);
        }
    }
}
