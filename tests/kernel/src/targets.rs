use std::sync::mpsc;
use std::thread;

use bareperf::*;
use bareperf_rig::workload::*;
use bareperf_rig::{os, tests};

use crate::support::*;

tests! {
    fn a_new_thread_is_counted_only_with_inherit() {
        let (own, inherited) = (started(Event::PAGE_FAULTS, ME), started(Event::PAGE_FAULTS, ME.inherit()));
        thread::spawn(|| touch_pages(1000)).join().unwrap();
        assert!(own.read_raw().unwrap() < 100);
        assert!((1000..1200).contains(&inherited.read_raw().unwrap()));
    }

    fn another_thread_can_be_counted_and_read_after_it_exits() {
        let (gate, (send, receive)) = (Gate::new(), mpsc::channel());
        let counter = thread::scope(|scope| {
            scope.spawn(|| {
                send.send(current_tid()).unwrap();
                gate.wait();
                touch_pages(300);
            });
            let tid = receive.recv().unwrap();
            let counter = started(Event::PAGE_FAULTS, Target::thread(tid));
            assert_eq!(counter.descriptors().next().unwrap().thread(), Some(tid));
            touch_pages(1000);
            gate.open();
            counter
        });
        assert_faults(counter.read_raw().unwrap(), 300);
    }

    fn a_counter_stays_with_its_thread_when_another_reads_it() {
        let counter = started(Event::PAGE_FAULTS, ME);
        touch_pages(100);
        let seen = thread::spawn(move || {
            touch_pages(1000);
            counter.read_raw().unwrap()
        });
        assert!((100..200).contains(&seen.join().unwrap()));
    }

    fn a_process_is_its_threads_present_and_future() {
        let (ready, go) = (Gate::new(), Gate::new());
        let child = os::Child::fork(|| {
            thread::scope(|scope| {
                for _ in 0..20 {
                    scope.spawn(|| {
                        go.wait();
                        touch_pages(100);
                        thread::spawn(|| touch_pages(400)).join().unwrap();
                    });
                }
                ready.open();
            });
        });
        ready.wait();
        let counter = started(Event::PAGE_FAULTS, Target::process(Pid::new(child.pid())));
        assert_eq!((counter.descriptors().count(), counter.may_miss_threads()), (21, false));
        (0..20).for_each(|_| go.open());
        child.succeeds();
        let faults = counter.read_raw().unwrap();
        assert!((10_000..10_500).contains(&faults), "{faults}");
    }

    #[needs(TwoCpus)]
    fn time_on_other_cpus_is_left_out_and_not_scaled() {
        let cpus = os::allowed_cpus();
        let counter = started(Event::PAGE_FAULTS, ME.on_cpu(Cpu::new(cpus[1])));
        os::pin_to_cpu(cpus[0]);
        let before = counter.read().unwrap();
        touch_pages(1000);
        assert_eq!((counter.read().unwrap() - before).value(), Value::NotCounted);
        os::pin_to_cpu(cpus[1]);
        touch_pages(100);
        assert_faults((counter.read().unwrap() - before).value().exact().unwrap(), 100);
    }

    #[needs(TwoCpus, Pmu)]
    fn a_hardware_event_on_one_cpu_is_not_scaled_either() {
        let cpus = os::allowed_cpus();
        let counter = started(Event::CYCLES.user(), ME.on_cpu(Cpu::new(cpus[1])));
        for (cpu, milliseconds) in [(cpus[1], 5), (cpus[0], 50), (cpus[1], 5)] {
            os::pin_to_cpu(cpu);
            spin_ms(milliseconds);
        }
        let count = counter.read().unwrap();
        assert!(matches!(count.value(), Value::Exact(1..)), "{count:?}");
        assert!(count.time_enabled() + std::time::Duration::from_millis(45) < cpu_time(), "{count:?}");
    }

    #[needs(Guest)]
    fn a_cpu_counts_every_process_on_it() {
        os::pin_to_cpu(0);
        let counter = started(Event::PAGE_FAULTS, Target::cpu(Cpu::new(0)));
        os::in_child(|| touch_pages(1000));
        assert!(counter.read_raw().unwrap() >= 1000);
        assert_eq!(counter.descriptors().next().unwrap().cpu(), Some(Cpu::new(0)));
    }

    #[needs(Guest, TwoCpus)]
    fn an_offline_cpu_is_named() {
        let _offline = os::Setting::change("/sys/devices/system/cpu/cpu1/online", 0);
        let error = assert_error(Counter::open(Event::CPU_CLOCK, Target::cpu(Cpu::new(1))), ErrorKind::NoSuchTarget, "CPU 1 is offline");
        assert_eq!(error.errno(), Some(libc::ENODEV));
    }

    fn a_missing_target_is_never_taken_for_another() {
        for id in [0, 0x7fff_fff0, u32::MAX] {
            assert_error(Counter::open(Event::TASK_CLOCK, Target::thread(Tid::new(id))), ErrorKind::NoSuchTarget, "thread");
            assert_error(Counter::open(Event::TASK_CLOCK, Target::process(Pid::new(id))), ErrorKind::NoSuchTarget, "process");
        }
        for cpu in [100_000, u32::MAX] {
            assert_error(Counter::open(Event::TASK_CLOCK, ME.on_cpu(Cpu::new(cpu))), ErrorKind::NoSuchTarget, "no CPU");
        }
    }

    #[needs(TwoCpus)]
    fn an_event_that_never_ran_has_no_bare_number() {
        let cpus = os::allowed_cpus();
        os::pin_to_cpu(cpus[0]);
        let counter = started(Event::PAGE_FAULTS, ME.on_cpu(Cpu::new(cpus[1])));
        touch_pages(100);
        assert_error(counter.read_raw(), ErrorKind::Partial, "has not run where it counts");
        os::pin_to_cpu(cpus[1]);
        touch_pages(100);
        assert_faults(counter.read_raw().unwrap(), 100);
    }

    #[needs(Root)]
    fn another_namespaces_proc_is_not_believed() {
        os::in_new_pid_namespace(|| {
            let open = || Counter::open(Event::PAGE_FAULTS, Target::process(current_pid()));
            assert_error(open(), ErrorKind::NoSuchTarget, "another pid namespace");
            os::mount_privately(c"proc", "/proc");
            open().unwrap();
        });
    }
}
