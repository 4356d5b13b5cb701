use bareperf::*;
use bareperf_rig::bpf::{Kind, Program};
use bareperf_rig::workload::*;
use bareperf_rig::{os, tests};

use super::*;
use crate::support::*;

fn attached(handle: &impl Control) -> Vec<u32> {
    handle.bpf_programs().unwrap().map(BpfProgramId::get).collect()
}

fn getppid() -> Event {
    Event::tracepoint(TracepointId::new(os::tracepoint_id("syscalls/sys_enter_getppid")))
}

tests! {
    #[needs(Bpf, Breakpoints)]
    fn a_program_runs_on_each_overflow_and_filters_samples() {
        let (word, program) = (Watched::default(), Program::keeping_every_second(Kind::PerfEvent));
        let mut sampler = sampler(watch(&word), Sampling::period(10));
        assert_eq!(attached(&sampler), [0; 0]);
        sampler.attach_bpf(&program).unwrap();
        word.write(1000);
        assert_eq!((program.runs(), count_samples(&mut sampler), attached(&sampler)), (100, 50, vec![program.id()]));
    }

    #[needs(Bpf)]
    fn a_wrong_program_and_a_second_one_are_refused() {
        let [right, wrong] = [Kind::PerfEvent, Kind::Kprobe].map(Program::keeping_every_second);
        let mut sampler = sampler(Event::PAGE_FAULTS, Sampling::period(10));
        assert_error(sampler.attach_bpf(&wrong), ErrorKind::InvalidInput, "takes BPF_PROG_TYPE_PERF_EVENT");
        assert_error(sampler.attach_bpf(FdRef::STDOUT), ErrorKind::InvalidInput, "not that of a BPF program");
        sampler.attach_bpf(&right).unwrap();
        assert_error(sampler.attach_bpf(&right), ErrorKind::InvalidInput, "attached already");
        assert_error(started(Event::PAGE_FAULTS, ME).attach_bpf(&right), ErrorKind::InvalidInput, "needs a sampler");
    }

    #[needs(Guest, Bpf)]
    fn a_tracepoint_program_filters_a_counter_and_is_listed_for_all() {
        let [program, wrong] = [Kind::Tracepoint, Kind::PerfEvent].map(Program::keeping_every_second);
        let (mut counter, bystander) = (started(getppid(), ME), started(getppid(), ME));
        assert_error(counter.attach_bpf(&wrong), ErrorKind::InvalidInput, "takes BPF_PROG_TYPE_TRACEPOINT");
        counter.attach_bpf(&program).unwrap();
        ask_for_the_parent(10);
        assert_eq!((program.runs(), counter.read_raw().unwrap(), attached(&bystander)), (10, 5, vec![program.id()]));
    }

    #[needs(Guest, Bpf)]
    fn a_kprobe_program_runs_once_a_hit_or_is_refused() {
        let (probe, program) = (Names::new().event(&format!("kprobe:{GETPPID}")).unwrap(), Program::keeping_every_second(Kind::Kprobe));
        let mut counter = started(&probe, ME);
        counter.attach_bpf(&program).unwrap();
        ask_for_the_parent(10);
        assert_eq!((program.runs(), counter.read_raw().unwrap()), (10, 5));
        let mut everywhere = PerCpu::open([&probe], CpuScope::system()).unwrap();
        assert_eq!(everywhere.attach_bpf(&program).is_err(), everywhere.groups().len() > 1);
    }

    #[needs(Guest, Bpf)]
    fn programs_reach_every_cpu() {
        let [on_hits, on_overflows] = [Kind::Tracepoint, Kind::PerfEvent].map(Program::keeping_every_second);
        let mut calls = PerCpu::open([getppid()], CpuScope::system()).unwrap();
        let mut faults = PerCpuSampler::open(Event::PAGE_FAULTS, CpuScope::process(current_pid()), &Sampling::period(100)).unwrap();
        calls.attach_bpf(&on_hits).and(faults.attach_bpf(&on_overflows)).and(calls.start()).and(faults.start()).unwrap();
        let cpus = os::allowed_cpus().len() as u64;
        os::allowed_cpus().into_iter().for_each(|cpu| (os::pin_to_cpu(cpu), ask_for_the_parent(10), touch_pages(400)).0);
        assert_eq!((on_hits.runs(), on_overflows.runs()), (10 * cpus, 4 * cpus));
        assert_eq!(calls.read_total().unwrap()[0].value(), Value::Exact(5 * cpus));
    }

    #[needs(Guest, Bpf)]
    fn a_program_writes_through_a_perf_event_array() {
        let program = Program::writing(Kind::Tracepoint, 0x1234);
        let sampling = Sampling::period(1).fields(SampleFields::RAW);
        let mut output = PerCpuSampler::open(Event::BPF_OUTPUT, CpuScope::system(), &sampling).unwrap();
        output.descriptors().for_each(|descriptor| program.set_output(descriptor.cpu().unwrap().get(), descriptor.as_raw_fd()));
        let mut hook = started(getppid(), ME);
        hook.attach_bpf(&program).and(output.start()).unwrap();
        let cpus = os::allowed_cpus();
        cpus.iter().for_each(|cpu| (os::pin_to_cpu(*cpu), ask_for_the_parent(1)).0);
        output.stop().unwrap();
        let mut seen = Vec::new();
        output.drain(|cpu, record| {
            let raw = record.sample().unwrap().unwrap().raw().unwrap();
            assert!(raw.len() == 12 && raw.iter().take(8).eq(0x1234u64.to_ne_bytes()));
            seen.push(cpu.get());
        }).unwrap();
        assert_eq!(seen, cpus);
    }
}
