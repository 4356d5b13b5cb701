//! Living in a host that closes and replaces descriptors that it does not know.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::time::Duration;

use bareperf::*;
use bareperf_rig::workload::*;
use bareperf_rig::{os, reference, tests};

use crate::support::*;

const FAULTS: Event = Event::PAGE_FAULTS.user();

/// Bytes that would pass for a whole count.
const LINES: [u8; 4096] = [b'1'; 4096];

fn file_with_lines() -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&LINES).unwrap();
    file.rewind().unwrap();
    file
}

#[track_caller]
fn assert_untouched(mut file: File) {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).unwrap();
    assert_eq!(bytes.len(), LINES.len());
}

#[track_caller]
fn assert_lost<T: std::fmt::Debug>(result: Result<T, Error>) {
    assert_error(result, ErrorKind::DescriptorLost, "closed or replaced");
}

/// Opens a handle, lets the host take each of its descriptors in turn, reads twice and drops it.
fn survives_a_file<H>(open: impl Fn() -> H, read: impl Fn(&H) -> Result<(), Error>) {
    let descriptors = {
        let _handle = open();
        reference::event_fds().len()
    };
    for position in 0..descriptors {
        os::in_child(|| {
            let handle = open();
            read(&handle).unwrap();
            let hosts = os::take_descriptor(reference::event_fds()[position], &file_with_lines());
            assert_lost(read(&handle));
            assert_lost(read(&handle));
            drop(handle);
            assert_untouched(hosts);
        });
    }
}

tests! {
    fn a_hosts_file_is_not_counted_consumed_or_closed() {
        survives_a_file(|| started(FAULTS, ME), |counter| counter.read_raw().map(drop));
        survives_a_file(|| Group::open([FAULTS; 3], ME).unwrap(), |group| group.read().map(drop));
        survives_a_file(|| ThreadCounters::open([FAULTS; 2]).unwrap(), |counters| counters.read_raw().map(drop));
        survives_a_file(|| Sampler::open(FAULTS, ME.on_cpu(Cpu::new(0)), &Sampling::period(1)).unwrap(), |sampler| {
            sampler.stop()?;
            sampler.read().map(drop)
        });
    }

    fn a_closed_descriptor_stays_lost_when_its_number_returns() {
        let counter = started(FAULTS, ME);
        let [number] = reference::event_fds()[..] else { panic!() };
        os::close_descriptor(number);
        assert_lost(counter.read());
        let successor = started(FAULTS, ME);
        assert_eq!(reference::event_fds(), [number]);
        assert_lost(counter.read());
        assert_lost(counter.stop());
        drop(counter);
        touch_pages(100);
        assert_faults(successor.read_raw().unwrap(), 100);
    }

    fn another_event_under_the_same_number_is_noticed() {
        let counter = started(FAULTS, ME);
        os::close_descriptor(reference::event_fds()[0]);
        let _successor = started(Event::TASK_CLOCK, ME);
        assert_lost(counter.read_raw());
    }

    fn a_guarded_read_takes_nothing_from_a_pipe() {
        guard_descriptors();
        let counter = started(FAULTS, ME);
        touch_pages(100);
        assert_faults(counter.read_raw().unwrap(), 100);
        let (reader, mut writer) = std::io::pipe().unwrap();
        let hosts = os::take_descriptor(reference::event_fds()[0], &reader);
        // With the pipe empty, an unguarded read would wait.
        assert_lost(counter.read_raw());
        writer.write_all(&LINES).unwrap();
        assert_lost(counter.read_raw());
        drop((counter, writer));
        assert_untouched(hosts);
    }

    fn a_wait_does_not_take_a_closed_descriptor_for_the_end() {
        let mut sampler = Sampler::open(FAULTS, ME, &Sampling::period(1)).unwrap();
        os::close_descriptor(reference::event_fds()[0]);
        assert_lost(sampler.wait(Some(Duration::ZERO)));
    }

    #[needs(UserReads)]
    fn a_register_is_read_without_its_descriptor() {
        let counters = ThreadCounters::open([Event::CYCLES.user()]).unwrap();
        os::pin_to_cpu(os::current_cpu());
        let [before] = counters.read_raw().unwrap();
        let hosts = os::take_descriptor(reference::event_fds()[0], &file_with_lines());
        assert!(counters.read_raw().unwrap()[0] > before);
        drop(counters);
        assert_untouched(hosts);
    }

    fn descriptors_start_at_the_floor() {
        let before = os::open_fds();
        set_descriptor_floor(300);
        let group = Group::open([FAULTS; 2], ME).unwrap();
        assert_eq!(os::open_fds(), [&before[..], &[300, 301]].concat());
        let flags = std::fs::read_to_string("/proc/self/fdinfo/300").unwrap();
        assert!(flags.contains("02000002"), "not closed on exec: {flags}");
        group.start().unwrap();
        touch_pages(100);
        assert_faults(group.read_raw().unwrap()[1], 100);
    }

    fn a_floor_past_the_limit_is_named() {
        os::set_limit(libc::RLIMIT_NOFILE, 100);
        assert_leaks_nothing(|| {
            set_descriptor_floor(100);
            assert_error(Counter::open(FAULTS, ME), ErrorKind::LimitReached, "descriptor floor is 100");
        });
    }

    fn a_profiler_does_not_write_to_the_hosts_file() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("perf.data");
        let profiler = bareperf_profile::Profiler::options().event(FAULTS).perf_data(&path).start().unwrap();
        let is_the_file = |fd: &i32| std::fs::read_link(format!("/proc/self/fd/{fd}")).is_ok_and(|to| to == path);
        let hosts = os::take_descriptor(os::open_fds().into_iter().find(is_the_file).unwrap(), &file_with_lines());
        assert!(profiler.finish().unwrap_err().to_string().contains("closed or replaced"));
        assert_eq!(std::io::read_to_string(hosts).unwrap().as_bytes(), LINES);
    }
}
