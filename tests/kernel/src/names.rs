//! Named events, opened.

use std::io::Write;

use bareperf::*;
use bareperf_rig::workload::*;
use bareperf_rig::{os, tests};

use crate::support::*;

fn named(text: &str) -> NamedEvent {
    Names::new().event(text).unwrap()
}

fn call_ten_times() {
    (0..10).for_each(|_| std::hint::black_box(touch_pages as fn(u64))(1));
}

tests! {
    fn a_list_opens_in_every_handle() {
        let list: EventList = "{faults, minor-faults}:u".parse().unwrap();
        let (group, counters) = (Group::open(&list, ME).unwrap(), ThreadCounters::open(&list).unwrap());
        group.start().unwrap();
        let ((), counts) = counters.measure(|| touch_pages(100)).unwrap();
        counts.iter().chain(&group.read_raw().unwrap()).for_each(|count| assert_faults(*count, 100));
    }

    #[needs(Breakpoints)]
    fn an_execute_breakpoint_counts_each_call() {
        let counter = started(named(&format!("mem:{:#x}:x", touch_pages as fn(u64) as usize)), ME);
        call_ten_times();
        assert_eq!(counter.read_raw().unwrap(), 10);
    }

    #[needs(Tracepoints)]
    fn tracepoints_come_from_tracefs() {
        os::tracepoint_id("sched/sched_switch");
        let counter = started(named("syscalls:SYS_ENTER_GETPPID:u"), ME);
        ask_for_the_parent(7);
        assert_eq!(counter.read_raw().unwrap(), 7);
        assert_error(Counter::open(named("sched:sched_switch:u"), ME), ErrorKind::InvalidInput, "always count 0");
    }

    #[needs(Guest)]
    fn tracefs_is_found_under_debugfs_too() {
        assert_eq!(Names::new().event("sched:sched_switch").unwrap_err().kind(), NameErrorKind::Unreadable);
        os::mount_privately(c"debugfs", "/sys/kernel/debug");
        let id = named("sched:sched_switch").event().attr().config;
        assert_eq!(id, os::tracepoint_id("sched/sched_switch"));
    }

    #[needs(Guest)]
    fn kprobes_count_entries_and_returns() {
        let counters = ["kprobe", "kretprobe"].map(|kind| started(named(&format!("{kind}:{GETPPID}")), ME));
        ask_for_the_parent(5);
        assert_eq!(counters.map(|counter| counter.read_raw().unwrap()), [5, 5]);
        assert_error(Counter::open(named("kprobe:no_such_function"), ME), ErrorKind::InvalidInput, "does not exist");
    }

    #[needs(Root, Uprobes)]
    fn uprobes_count_entries_and_returns() {
        let offset = os::file_offset(touch_pages as fn(u64) as usize);
        let probes = ["uprobe", "uretprobe"].map(|kind| named(&format!("{kind}:/proc/self/exe:{offset:#x}")));
        let counters = probes.each_ref().map(|probe| started(probe, ME));
        call_ten_times();
        assert_eq!(counters.map(|counter| counter.read_raw().unwrap()), [10, 10]);
        os::become_nobody();
        assert_error(Counter::open(&probes[0], ME), ErrorKind::PermissionDenied, "CAP_SYS_ADMIN");
    }

    #[needs(Instructions)]
    fn a_pmus_own_event_counts() {
        let name = if cfg!(target_arch = "aarch64") { "inst_retired:u" } else { "instructions:u" };
        let counters = ThreadCounters::open([named(name)]).unwrap();
        let ((), [counted]) = counters.measure(|| run_instructions(10_000_000)).unwrap();
        assert!((9_900_000..10_500_000).contains(&counted), "{counted}");
    }

    /// Some of the kernel's files are padded with NULs.
    #[needs(Pmu)]
    fn every_name_that_the_kernel_lists_resolves() {
        let mut resolved = 0;
        for pmu in std::fs::read_dir("/sys/bus/event_source/devices").unwrap().map(Result::unwrap) {
            for file in std::fs::read_dir(pmu.path().join("events")).into_iter().flatten().map(Result::unwrap) {
                let needs_a_value = std::fs::read_to_string(file.path()).unwrap().contains('?');
                if file.path().extension().is_none() && !needs_a_value {
                    named(&format!("{}/{}/", pmu.file_name().display(), file.file_name().display()));
                    resolved += 1;
                }
            }
        }
        assert!(resolved > 0);
    }

    #[needs(Guest)]
    fn a_uprobe_from_tracefs_counts_in_user_space() {
        os::tracepoint_id("sched/sched_switch");
        let program = std::env::current_exe().unwrap();
        let offset = os::file_offset(touch_pages as fn(u64) as usize);
        let mut list = std::fs::File::options().append(true).open("/sys/kernel/tracing/uprobe_events").unwrap();
        list.write_all(format!("p:tests/touch {}:{offset:#x}\n", program.display()).as_bytes()).unwrap();
        let counter = started(named("tests:touch:u"), ME);
        call_ten_times();
        assert_eq!(counter.read_raw().unwrap(), 10);
        drop(counter);
        list.write_all(b"-:tests/touch\n").unwrap();
    }
}
