use std::os::fd::AsFd;
use std::time::Duration;

use bareperf::*;
use bareperf_rig::workload::*;
use bareperf_rig::{os, reference, tests};

use crate::support::*;

tests! {
    fn opens_stopped_and_never_scheduled_is_not_zero() {
        let counter = Counter::open(Event::PAGE_FAULTS, ME).unwrap();
        touch_pages(10);
        let count = counter.read().unwrap();
        assert_eq!((count.raw(), count.value(), count.time_enabled()), (0, Value::NotCounted, Duration::ZERO));
    }

    fn a_counter_never_started_has_no_bare_number_but_a_reset_one_has_0() {
        let mut counter = Counter::open(Event::PAGE_FAULTS, ME).unwrap();
        assert_error(counter.read_raw(), ErrorKind::Partial, "never been started");
        counter.start().and(counter.stop()).and(counter.reset()).unwrap();
        assert_eq!(counter.read_raw(), Ok(0));
    }

    fn drop_stops_an_event_whose_descriptor_lives_on() {
        let counter = started(Event::PAGE_FAULTS, ME);
        let copy = counter.descriptors().next().unwrap().as_fd().try_clone_to_owned().unwrap();
        drop(counter);
        touch_pages(500);
        assert_faults(reference::read_words(std::os::fd::AsRawFd::as_raw_fd(&copy))[0], 0);
    }

    fn a_real_zero_is_exact() {
        let counter = started(Event::DUMMY, ME);
        spin_ms(1);
        assert_eq!(counter.read().unwrap().value(), Value::Exact(0));
    }

    fn start_and_stop_are_idempotent_and_counts_accumulate() {
        let counter = Counter::open(Event::PAGE_FAULTS, ME).unwrap();
        counter.stop().unwrap();
        for round in 1..=3 {
            counter.start().unwrap();
            touch_pages(100);
            counter.start().unwrap();
            touch_pages(100);
            counter.stop().unwrap();
            counter.stop().unwrap();
            touch_pages(100);
            assert_faults(counter.read_raw().unwrap(), round * 200);
        }
    }

    fn reset_zeroes_the_value_and_both_times() {
        let mut counter = started(Event::TASK_CLOCK, ME);
        spin_ms(100);
        counter.stop().unwrap();
        counter.reset().unwrap();
        let zero = counter.read().unwrap();
        assert_eq!((zero.raw(), zero.time_enabled(), zero.time_running()), (0, Duration::ZERO, Duration::ZERO));

        let wall = std::time::Instant::now();
        counter.start().unwrap();
        spin_ms(10);
        counter.stop().unwrap();
        let count = counter.read().unwrap();
        for time in [Duration::from_nanos(count.raw()), count.time_enabled(), count.time_running()] {
            assert!((Duration::from_millis(9)..wall.elapsed().mul_f64(1.05)).contains(&time), "{count:?}");
        }
    }

    fn reset_leaves_a_counter_running() {
        let mut counter = started(Event::PAGE_FAULTS, ME);
        touch_pages(500);
        counter.reset().unwrap();
        touch_pages(100);
        assert_faults(counter.read_raw().unwrap(), 100);
    }

    fn reset_forgets_children_that_have_exited() {
        let mut counter = started(Event::PAGE_FAULTS, ME.inherit());
        os::in_child(|| touch_pages(500));
        assert!(counter.read_raw().unwrap() >= 500);
        counter.reset().unwrap();
        assert_faults(counter.read_raw().unwrap(), 0);
    }

    fn ungrouped_events_keep_their_own_times() {
        let (short, long) = (started(Event::PAGE_FAULTS, ME), started(Event::PAGE_FAULTS, ME));
        spin_ms(10);
        short.stop().unwrap();
        let at_its_stop = short.read().unwrap().time_enabled();
        spin_ms(40);
        long.stop().unwrap();
        let [short, long] = [short, long].map(|counter| counter.read().unwrap().time_enabled());
        assert_eq!(short, at_its_stop);
        // The spin goes by another clock, which in a busy guest can differ by milliseconds.
        assert!(short >= Duration::from_millis(5) && long >= short + Duration::from_millis(20), "{short:?} {long:?}");
    }

    fn counts_carry_their_unit_and_subtract() {
        let event = Event::PAGE_FAULTS.with_scale(4.0).with_unit(Unit::new("KiB").unwrap());
        let counter = started(event, ME);
        touch_pages(300);
        let before = counter.read().unwrap();
        touch_pages(100);
        let stretch = counter.read().unwrap() - before;
        assert_faults(stretch.value().exact().unwrap(), 100);
        assert_eq!((stretch.quantity(), stretch.unit().as_str()), (Some(stretch.raw() as f64 * 4.0), "KiB"));
    }

    fn lends_its_fd_in_the_format_that_it_tells() {
        let counter = started(Event::PAGE_FAULTS.user(), ME);
        touch_pages(50);
        counter.stop().unwrap();
        assert_eq!((counter.event(), counter.read_format()), (Event::PAGE_FAULTS.user(), ReadFormat::TIMES | ReadFormat::ID));
        let [descriptor] = counter.descriptors().collect::<Vec<_>>()[..] else { panic!("one descriptor") };
        let count = counter.read().unwrap();
        let times = [count.time_enabled(), count.time_running()].map(|time| time.as_nanos() as u64);
        let [words @ .., _id] = &reference::read_words(descriptor.as_raw_fd())[..] else { panic!("no data") };
        assert_eq!(words, [count.raw(), times[0], times[1]]);
        assert!(descriptor.as_fd().try_clone_to_owned().is_ok());
        let info = std::fs::read_to_string(format!("/proc/self/fdinfo/{}", descriptor.as_raw_fd())).unwrap();
        assert!(info.contains("flags:\t02"), "not close-on-exec: {info}");
    }

    fn closes_on_drop() {
        assert_leaks_nothing(|| {
            let counter = Counter::open(Event::TASK_CLOCK, ME).unwrap();
            assert_eq!(reference::event_fds().len(), 1);
            drop(counter);
        });
    }

    #[needs(Breakpoints)]
    fn a_watch_counts_each_write() {
        let word = Watched::default();
        let counter = started(watch(&word), ME);
        word.write(123);
        assert_eq!(counter.read_raw().unwrap(), 123);
    }

    #[needs(Breakpoints)]
    fn a_breakpoint_counts_each_call() {
        let counter = started(Event::breakpoint(touch_pages as fn(u64) as usize as u64).user(), ME);
        (0..10).for_each(|_| std::hint::black_box(touch_pages as fn(u64))(1));
        assert_eq!(counter.read_raw().unwrap(), 10);
    }

    #[needs(Tracepoints)]
    fn a_tracepoint_counts_each_hit() {
        let id = TracepointId::new(os::tracepoint_id("syscalls/sys_enter_getppid"));
        let counter = started(Event::tracepoint(id), ME);
        (0..7).for_each(|_| _ = std::os::unix::process::parent_id());
        assert_eq!(counter.read_raw().unwrap(), 7);
    }

    #[needs(KernelCounts)]
    fn context_switches_are_counted() {
        let counter = started(Event::CONTEXT_SWITCHES, ME);
        (0..5).for_each(|_| std::thread::sleep(Duration::from_millis(20)));
        assert!(counter.read_raw().unwrap() >= 3);
        assert!(!counter.event().is_narrowed());
    }
}
