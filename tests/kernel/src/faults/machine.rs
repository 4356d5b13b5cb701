//! The process or the machine changes under open handles.

use std::os::unix::process::CommandExt;

use bareperf_rig::os::Setting;
use bareperf_rig::{os, reference, tests};

use super::*;
use crate::support::*;
use crate::workloads;

const SECOND_CPU: &str = "/sys/devices/system/cpu/cpu1/online";

tests! {
    fn a_forked_child_reads_drops_and_opens_again() {
        for (name, open) in HANDLES {
            let mut inherited = open().ok();
            os::in_child(|| {
                assert_error(inherited.take().unwrap()(), ErrorKind::Forked, "after a fork");
                assert!(reference::event_fds().is_empty(), "{name}");
                assert_leaks_nothing(|| assert_faults(open().unwrap()().unwrap(), 100));
            });
            // The first writes after a fork fault too.
            let mut measure = inherited.unwrap();
            assert!(measure().unwrap() >= 100, "{name}");
            assert_faults(measure().unwrap(), 100);
        }
    }

    fn no_descriptor_survives_an_exec() {
        os::in_child(|| {
            let _open = HANDLES.map(|(_, open)| open().unwrap());
            panic!("{}", workloads::command("fail-if-events-are-open").exec());
        });
    }

    fn a_process_that_exits_keeps_its_count_and_cannot_be_opened_again() {
        let go = Gate::new();
        assert_leaks_nothing(|| {
            let child = os::Child::fork(|| (go.wait(), touch_pages(1000)).1);
            let pid = Pid::new(child.pid());
            let mut group = Group::open([FAULTS; 2], Target::process(pid)).unwrap();
            group.start().unwrap();
            go.open();
            child.succeeds();
            group.read_raw().unwrap().into_iter().for_each(|faults| assert_faults(faults, 1000));
            group.stop().and(group.reset()).and(group.start()).unwrap();
            assert_eq!(group.read_raw(), Ok([0; 2]));
            assert_error(Counter::open(FAULTS, Target::process(pid)), ErrorKind::NoSuchTarget, "does not exist");
        });
    }

    /// The kernel takes such events off their CPU for good, and breaks up their groups.
    #[needs(Guest, TwoCpus)]
    fn a_cpu_that_goes_offline_and_returns_is_an_error_and_not_a_short_count() {
        assert_leaks_nothing(|| {
            let second = Target::cpu(Cpu::new(1));
            let (running, stopped_later, stopped_before) = (started(FAULTS, second), started(FAULTS, second), started(FAULTS, second));
            let all = PerCpu::open([Event::CPU_CLOCK, FAULTS], CpuScope::system()).unwrap();
            all.start().unwrap();
            stopped_before.stop().unwrap();
            let before = stopped_before.read().unwrap();
            assert!(all.read_total().is_ok());

            drop(Setting::change(SECOND_CPU, 0));
            os::pin_to_cpu(1);
            touch_pages(100);

            stopped_later.stop().unwrap();
            assert_eq!(stopped_before.read(), Ok(before));
            stopped_before.start().unwrap();
            for counter in [running, stopped_later, stopped_before] {
                assert_error(counter.read(), ErrorKind::NoSuchTarget, "CPU 1 went offline");
            }
            assert_error(all.read_total(), ErrorKind::NoSuchTarget, "CPU 1 went offline");
        });
    }

    #[needs(Guest, TwoCpus)]
    fn a_thread_is_counted_on_when_its_cpu_goes_offline() {
        os::pin_to_cpu(1);
        let mut handles = HANDLES.map(|(_, open)| open().unwrap());
        let offline = Setting::change(SECOND_CPU, 0);
        handles.iter_mut().for_each(|measure| _ = measure().unwrap());
        handles.iter_mut().for_each(|measure| assert_faults(measure().unwrap(), 100));
        drop(offline);
    }
}
