use std::os::unix::process::CommandExt;

use bareperf::*;
use bareperf_rig::workload::*;
use bareperf_rig::{os, reference, tests};

use crate::support::*;

const THREE: [Event; 3] = [Event::TASK_CLOCK, Event::PAGE_FAULTS, Event::MINOR_FAULTS];

tests! {
    fn every_member_counts_after_each_start() {
        let group = Group::open(THREE, ME).unwrap();
        let mut time_before = 0;
        for round in 1..=3 {
            group.start().unwrap();
            touch_pages(100);
            group.stop().unwrap();
            touch_pages(100);
            let [time, faults, minor] = group.read_raw().unwrap();
            assert_faults(faults, round * 100);
            assert_faults(minor, round * 100);
            assert!(time > time_before);
            time_before = time;
        }
    }

    fn a_clock_counts_as_a_member() {
        let group = Group::open([Event::PAGE_FAULTS, Event::TASK_CLOCK, Event::CPU_CLOCK], ME).unwrap();
        group.start().unwrap();
        spin_ms(2);
        let [_, task, cpu] = group.read_raw().unwrap();
        assert!(task > 1_500_000 && cpu > 1_500_000, "{task} {cpu}");
    }

    fn the_kernel_sees_one_group_of_three() {
        let group = Group::open(THREE, ME).unwrap();
        assert_eq!(group.read_format(), ReadFormat::TIMES | ReadFormat::ID | ReadFormat::GROUP);
        assert!(group.descriptors().map(|descriptor| descriptor.event_index()).eq(0..3));
        let words = reference::read_words(group.descriptors().next().unwrap().as_raw_fd());
        assert!(matches!(words[..], [3, 0, 0, 0, _, 0, _, 0, _]), "{words:?}");
    }

    #[needs(Tracepoints)]
    fn a_read_is_one_syscall() {
        let reads = Event::tracepoint(TracepointId::new(os::tracepoint_id("raw_syscalls/sys_enter")));
        let (group, syscalls) = (Group::open(THREE, ME).unwrap(), started(reads, ME));
        let before = syscalls.read_raw().unwrap();
        group.read().unwrap();
        assert_eq!(syscalls.read_raw().unwrap() - before, 2, "the group's read, and this one");
    }

    fn members_share_their_times_and_reset_together() {
        let mut group = Group::open(THREE, ME).unwrap();
        group.start().unwrap();
        touch_pages(500);
        group.reset().unwrap();
        touch_pages(100);
        let counts = group.read().unwrap();
        assert_faults(counts[2].raw(), 100);
        assert!(counts.iter().all(|count| count.time_enabled() == counts[0].time_enabled()));
        assert_eq!(counts.map(|count| count.unit()), [Unit::NANOSECONDS, Unit::NONE, Unit::NONE]);
    }

    fn opens_from_a_list_of_any_allowed_length() {
        for len in [1, 5, MAX_EVENTS] {
            let group = Group::open(vec![Event::PAGE_FAULTS; len], ME).unwrap();
            group.start().unwrap();
            touch_pages(100);
            let counts = group.read_raw().unwrap();
            assert_eq!((counts.len(), group.events().len()), (len, len));
            counts.iter().for_each(|count| assert_faults(*count, 100));
        }
    }

    fn a_list_past_the_limits_is_refused() {
        assert_error(Group::open(&[Event::DUMMY; MAX_EVENTS + 1][..], ME), ErrorKind::InvalidInput, "limit of 16");
        assert_error(Group::open(Vec::<Event>::new(), ME), ErrorKind::InvalidInput, "empty");
        assert_error(ThreadCounters::open([Event::DUMMY; 17]), ErrorKind::InvalidInput, "limit of 16");
    }

    fn a_failed_open_names_the_event_and_leaks_nothing() {
        let events = [Event::TASK_CLOCK, Event::PAGE_FAULTS, Event::new(PmuType::SOFTWARE, 0x99)];
        assert_leaks_nothing(|| {
            for error in [
                Group::open(events, ME).unwrap_err(),
                ThreadCounters::open(events).unwrap_err(),
                MultiplexedCounters::open(events).unwrap_err(),
            ] {
                assert_eq!(error.to_string(), "1:0x99: this CPU or kernel has no such event");
                assert_eq!((error.event_index(), error.errno(), error.operation()), (Some(2), Some(libc::ENOENT), Operation::Open));
            }
        });
    }

    fn any_member_can_pin_the_group_or_make_it_exclusive() {
        let group = Group::open([Event::TASK_CLOCK, Event::PAGE_FAULTS.pinned().exclusive()], ME).unwrap();
        group.start().unwrap();
        touch_pages(100);
        assert_faults(group.read_raw().unwrap()[1], 100);
    }

    fn an_inherited_group_counts_from_exec() {
        let gate = Gate::new();
        let child = os::Child::fork(|| {
            gate.wait();
            touch_pages(5000);
            panic!("{}", crate::workloads::command("fault-500").exec());
        });
        let group = Group::open(THREE, Target::thread(Tid::new(child.pid())).inherit().enable_on_exec()).unwrap();
        gate.open();
        child.succeeds();
        let [time, faults, minor] = group.read_raw().unwrap();
        assert!(time > 0 && (500..2000).contains(&faults) && minor >= 500, "{time} {faults} {minor}");
    }

    fn an_inherited_group_can_be_read_while_threads_come_and_go() {
        let group = Group::open([Event::PAGE_FAULTS; MAX_EVENTS], ME.inherit()).unwrap();
        group.start().unwrap();
        std::thread::scope(|scope| {
            let spawner = scope.spawn(|| (0..100).for_each(|_| std::thread::spawn(|| touch_pages(1)).join().unwrap()));
            while !spawner.is_finished() {
                group.read().unwrap();
                std::thread::yield_now();
            }
        });
        assert!(group.read_raw().unwrap()[MAX_EVENTS - 1] >= 100);
    }
}
