//! The whole machine.

use std::time::Duration;

use bareperf::*;
use bareperf_rig::workload::*;
use bareperf_rig::{os, tests};

use crate::support::*;

const FAULTS: [Event; 1] = [Event::PAGE_FAULTS];

fn me() -> CpuScope<'static> {
    CpuScope::process(current_pid())
}

fn cpus<S: Shape>(counters: &PerCpu<S>) -> Vec<u32> {
    counters.groups().map(|(cpu, _)| cpu.get()).collect()
}

fn total(counters: &PerCpu<Fixed<1>>) -> u64 {
    counters.read_total().unwrap()[0].value().exact().unwrap()
}

tests! {
    #[needs(TwoCpus)]
    fn start_stop_and_reset_reach_every_cpu() {
        let two = &os::allowed_cpus()[..2];
        let work = || two.iter().zip([100, 300]).for_each(|(cpu, pages)| (os::pin_to_cpu(*cpu), touch_pages(pages)).0);
        let mut counters = PerCpu::open(FAULTS, me()).unwrap();
        counters.start().unwrap();
        work();
        counters.reset().unwrap();
        work();
        counters.stop().unwrap();
        work();
        let on = |cpu| counters.groups().find(|(own, _)| own.get() == cpu).unwrap().1.read_raw().unwrap()[0];
        [(on(two[0]), 100), (on(two[1]), 300), (total(&counters), 400)].into_iter().for_each(|(counted, pages)| assert_faults(counted, pages));
    }

    #[needs(Guest)]
    fn the_system_includes_other_processes() {
        let counters = PerCpu::open([Event::PAGE_FAULTS, Event::CPU_CLOCK], CpuScope::system()).unwrap();
        counters.start().unwrap();
        os::in_child(|| touch_pages(1000));
        std::thread::sleep(Duration::from_millis(50));
        let [faults, clock] = counters.read_total().unwrap().map(|total| total.value().exact().unwrap());
        assert!((1000..1500).contains(&faults) && clock > 49_000_000 * cpus(&counters).len() as u64, "{faults} {clock}");
        assert_eq!(cpus(&counters), os::allowed_cpus());
    }

    #[needs(Guest)]
    fn a_cgroup_counts_only_its_members() {
        let cgroup = os::Cgroup::new("counted");
        let opened = ["counted", "/counted", "/sys/fs/cgroup/counted"].map(|name| PerCpu::open(FAULTS, CpuScope::cgroup(name)).unwrap());
        opened.iter().for_each(|counters| counters.start().unwrap());
        touch_pages(5000);
        os::in_child(|| (cgroup.join(), nap(), touch_pages(1000)).0);
        assert!(opened.iter().all(|counters| (1000..1200).contains(&total(counters))), "{:?}", opened.each_ref().map(total));
        assert_error(PerCpu::open(FAULTS, CpuScope::cgroup("nonesuch")), ErrorKind::NoSuchTarget, "no such cgroup");
    }

    #[needs(Guest, TwoCpus, RemovableFirstCpu)]
    fn a_gap_in_the_numbering_is_skipped_unless_asked_for() {
        let _offline = os::Setting::change("/sys/devices/system/cpu/cpu0/online", 0);
        let counters = PerCpu::open(FAULTS, CpuScope::system()).unwrap();
        counters.start().unwrap();
        touch_pages(100);
        assert!(cpus(&counters) == [1] && total(&counters) >= 100);
        let both = "0-1".parse().unwrap();
        assert_error(PerCpu::open(FAULTS, CpuScope::system().on_cpus(&both)), ErrorKind::NoSuchTarget, "CPU 0 is offline");
    }

    /// The tree gives the software PMU a `cpumask`, as an uncore one has.
    #[needs(TwoCpus)]
    fn an_event_of_a_package_opens_on_its_cpumask_alone() {
        let [first, second] = os::allowed_cpus()[..2] else { unreachable!() };
        let pmus = os::temporary_files(&[("package/type", "1"), ("package/cpumask", &second.to_string())]);
        let event = Names::in_tree(&Sysfs::with_pmus(pmus.path().to_str().unwrap())).event("package/config=2/").unwrap();
        assert_eq!(cpus(&PerCpu::open([&event], me()).unwrap()), [second]);
        let other = first.to_string().parse().unwrap();
        assert_error(PerCpu::open([&event], me().on_cpus(&other)), ErrorKind::NoSuchTarget, "no CPU to open it on");
    }

    fn a_failed_open_rolls_back() {
        let with_a_missing_one = format!("{},8000", os::current_cpu()).parse().unwrap();
        let scope = me().on_cpus(&with_a_missing_one);
        assert_leaks_nothing(|| {
            assert_error(PerCpu::open([Event::DUMMY; 4], scope), ErrorKind::NoSuchTarget, "no CPU 8000");
            assert_error(PerCpuSampler::open(Event::DUMMY, scope, &Sampling::period(1)), ErrorKind::NoSuchTarget, "no CPU 8000");
        });
    }

    #[needs(TwoCpus)]
    fn samples_of_all_cpus_merge_in_time_order() {
        let mut sampler = PerCpuSampler::open(Event::PAGE_FAULTS, me(), &Sampling::period(1).fields(SampleFields::CPU).ring_bytes(16 << 10)).unwrap();
        sampler.start().unwrap();
        let (two, mut seen) = (&os::allowed_cpus()[..2], Vec::with_capacity(100_000));
        let mut drain = |sampler: &mut PerCpuSampler| {
            let note = |cpu, record: record::Record<'_>| seen.extend(record.sample().unwrap().map(|s| (s.time().unwrap(), cpu, s.cpu())));
            sampler.drain(note).unwrap();
        };
        std::thread::scope(|scope| {
            let hop = |first: usize| (first..first + 40).for_each(|round| (os::pin_to_cpu(two[round % 2]), touch_pages(25), nap()).0);
            let workers = [0, 1].map(|first| scope.spawn(move || hop(first)));
            while !workers.iter().all(|worker| worker.is_finished()) {
                sampler.wait(Some(Duration::from_millis(3))).unwrap();
                drain(&mut sampler);
            }
        });
        sampler.stop().unwrap();
        drain(&mut sampler);
        assert_eq!(Value::Exact(seen.len() as u64 + sampler.lost().unwrap()), sampler.read_total().unwrap().value());
        let mut latest = Duration::ZERO;
        let late = seen.iter().filter(|(time, ..)| (*time < latest, latest = latest.max(*time)).0).count();
        assert!(late as u64 <= sampler.out_of_order() && late <= 5, "{late} came late");
        assert!(seen.iter().all(|(_, ring, sampled)| Some(*ring) == *sampled) && seen.windows(2).filter(|pair| pair[0].1 != pair[1].1).count() > 10);
    }

    fn sampling_a_process_ends_with_its_last_thread() {
        let (ready, go) = (Gate::new(), Gate::new());
        let child = os::Child::fork(|| std::thread::scope(|scope| {
            scope.spawn(|| go.wait());
            scope.spawn(|| (go.wait(), std::thread::sleep(Duration::from_millis(30)), touch_pages(500)));
            ready.open();
        }));
        ready.wait();
        let mut sampler = PerCpuSampler::open(Event::PAGE_FAULTS, CpuScope::process(Pid::new(child.pid())), &Sampling::period(1)).unwrap();
        sampler.start().unwrap();
        (0..2).for_each(|_| go.open());
        while sampler.wait(None).unwrap() != Wake::Ended {}
        let mut samples = 0;
        sampler.drain(|_, _| samples += 1).unwrap();
        assert!((500..700).contains(&samples), "{samples}");
        child.succeeds();
    }
}
