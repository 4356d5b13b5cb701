//! What real records hold.

use std::collections::BTreeSet;
use std::time::Duration;

use bareperf::record::{Body, CpuMode};
use bareperf::{SampleFields as F, *};
use bareperf_rig::workload::*;
use bareperf_rig::{Need, os, tests};
use perf_event_data::endian::Native;
use perf_event_data::parse::{ParseConfig, Parser};
use perf_event_open_sys::bindings::perf_event_attr;

use super::*;
use crate::support::*;

const REGISTERS: u64 = 0x1ff;

/// Decoding fails unless the fields fill a sample exactly. Here another decoder must agree too.
fn every_field_agrees_with_another_decoder(event: impl AsEvent, work: impl FnOnce()) {
    let mut fields = F::all() - F::BRANCH_STACK - F::AUX - F::WEIGHT_STRUCT;
    fields.set(F::PHYS_ADDR, Need::KernelCounts.is_met());
    fields.set(F::DATA_PAGE_SIZE | F::CODE_PAGE_SIZE, Need::Linux6.is_met());
    let format = ReadFormat::TIMES | ReadFormat::ID | ReadFormat::GROUP;
    let sampling = Sampling::period(1)
        .fields(fields)
        .user_registers(REGISTERS)
        .interrupt_registers(REGISTERS)
        .user_stack(520);
    let mut sampler = sampler(event, sampling.read_format(format));
    work();
    sampler.stop().unwrap();

    let mut attr = perf_event_attr::default();
    (attr.sample_type, attr.read_format, attr.sample_regs_user, attr.sample_regs_intr) =
        (fields.bits(), format.bits(), REGISTERS, REGISTERS);
    attr.set_sample_id_all(1);
    let compared = records(&mut sampler, |record| {
        let (ours, bytes) = (record.sample().unwrap()?, record.bytes().iter().collect::<Vec<u8>>());
        let parsed = Parser::new(&bytes[..], ParseConfig::<Native>::from(attr)).parse().unwrap();
        let perf_event_data::Record::Sample(theirs) = parsed else { panic!("{parsed:?}") };
        assert_eq!(
            [
                ours.ip(),
                ours.time_ns(),
                ours.address(),
                ours.period(),
                ours.id().map(EventId::get),
                ours.stream_id().map(EventId::get)
            ],
            [
                theirs.ip(),
                theirs.time(),
                theirs.addr(),
                theirs.period(),
                theirs.id(),
                theirs.stream_id()
            ]
        );
        assert_eq!(
            [
                ours.weight().map(|weight| weight.value),
                ours.physical_address(),
                ours.cgroup().map(CgroupId::get),
                ours.data_page_size(),
                ours.code_page_size()
            ],
            [
                theirs.weight(),
                theirs.phys_addr(),
                theirs.cgroup(),
                theirs.data_page_size(),
                theirs.code_page_size()
            ]
        );
        let thread = ours.thread().unwrap();
        assert_eq!(
            [thread.pid.get(), thread.tid.get(), ours.cpu().unwrap().get()].map(Some),
            [theirs.pid(), theirs.tid(), theirs.cpu()]
        );
        assert!(
            ours.reading().unwrap().values().map(|value| value.raw).eq(theirs
                .values()
                .unwrap()
                .entries()
                .map(|entry| entry.value()))
        );
        assert!(
            ours.callchain().unwrap().entries().eq(theirs.callchain().unwrap().iter().copied())
        );
        assert!(
            ours.raw().unwrap() == theirs.raw().unwrap()
                && ours.user_stack().unwrap() == theirs.stack_user().unwrap()
        );
        for (ours, theirs) in [
            (ours.user_registers(), theirs.regs_user()),
            (ours.interrupt_registers(), theirs.regs_intr()),
        ] {
            assert!(
                ours.unwrap().iter().map(|(_, value)| value).eq(theirs
                    .unwrap()
                    .regs
                    .iter()
                    .copied())
            );
        }
        assert_eq!(
            u64::from(ours.data_source().unwrap().operation()),
            theirs.data_src().unwrap().mem_op().bits()
        );
        Some(())
    });
    assert!(compared.len() >= 50);
}

tests! {
    fn page_faults_with_every_field() {
        every_field_agrees_with_another_decoder(Event::PAGE_FAULTS, || touch_pages(50));
    }

    #[needs(Tracepoints)]
    fn tracepoints_with_every_field() {
        let id = os::tracepoint_id("syscalls/sys_enter_getppid");
        every_field_agrees_with_another_decoder(Event::tracepoint(TracepointId::new(id)), || ask_for_the_parent(50));
    }

    fn a_period_of_10_gives_one_sample_in_10_whatever_the_fields() {
        for fields in [F::IP, F::PERIOD, F::PERIOD | F::CALLCHAIN | F::READ] {
            let mut sampler = sampler(Event::PAGE_FAULTS, Sampling::period(10).fields(fields));
            touch_pages(1000);
            sampler.stop().unwrap();
            let periods = samples(&mut sampler, |sample| sample.period());
            assert_eq!(periods, vec![fields.contains(F::PERIOD).then_some(10); sampler.read().unwrap().raw() as usize / 10]);
        }
    }

    fn a_period_in_the_name_wins() {
        let mut sampler = sampler(Names::new().event("faults/period=100/").unwrap(), Sampling::frequency(1));
        touch_pages(1000);
        assert_eq!(count_samples(&mut sampler), 10);
    }

    fn an_ordinary_user_gets_call_chains() {
        if os::is_root() {
            os::become_nobody();
        }
        let mut sampler = sampler(Event::PAGE_FAULTS, Sampling::period(1).max_frames(8));
        let function = touch_pages_below_frames(1, 20);
        let chains = samples(&mut sampler, |sample| sample.callchain().unwrap().frames().collect::<Vec<_>>());
        let in_function = |frame: &&record::Frame| (function..function + 64).contains(&frame.address);
        assert!(chains.iter().any(|chain| chain.iter().filter(in_function).count() == 8), "{function:#x} {chains:x?}");
        assert!(chains.iter().all(|chain| chain.len() <= 8 && chain.iter().all(|frame| frame.mode == CpuMode::User)));
    }

    fn a_clock_samples_by_frequency_on_the_chosen_clock() {
        let now = || std::time::UNIX_EPOCH.elapsed().unwrap();
        let before = now();
        // The kernel lowers its limit if samples take long, as they do in a guest, but not below this.
        let sampling = Sampling::frequency(100).fields(F::TIME | F::PERIOD).clock(Clock::Realtime);
        let mut sampler = sampler(Event::TASK_CLOCK.precise(Precision::Highest), sampling);
        run_until(|| sampler.read().unwrap().raw() > 300_000_000);
        let taken = samples(&mut sampler, |sample| (sample.time().unwrap(), sample.period()));
        assert!((6..=32).contains(&taken.len()), "{}", taken.len());
        assert!(taken.iter().all(|(time, period)| (before..now() + Duration::from_millis(1)).contains(time) && *period == Some(10_000_000)));
        assert_eq!(sampler.event().is_narrowed(), !Need::KernelCounts.is_met());
    }

    #[needs(Pmu)]
    fn cycles_are_sampled_where_they_are_spent() {
        let mut sampler = sampler(Event::CYCLES.user().precise(Precision::Highest), Sampling::period(1_000_000).fields(F::IP | F::PERIOD));
        run_until(|| sampler.read().unwrap().raw() > 100_000_000);
        sampler.stop().unwrap();
        let taken = samples(&mut sampler, |sample| (sample.ip().unwrap(), sample.period().unwrap()));
        let hot_loop = busy_loop as fn() as usize as u64;
        let in_loop = taken.iter().filter(|(ip, period)| (hot_loop..hot_loop + 64).contains(ip) && *period == 1_000_000).count();
        assert!((20..=105).contains(&taken.len()) && in_loop * 2 > taken.len(), "{in_loop} of {}", taken.len());
    }

    fn a_group_is_read_in_each_sample_and_in_the_chosen_format() {
        let events = [Event::PAGE_FAULTS, Event::MINOR_FAULTS, Event::DUMMY];
        let sampling = Sampling::period(50).fields(F::READ);
        let mut sampler = Sampler::open_group(events, ME, &sampling.read_format(ReadFormat::GROUP | ReadFormat::ID)).unwrap();
        sampler.start().unwrap();
        touch_pages(100);
        sampler.stop().unwrap();
        let counts = samples(&mut sampler, |sample| sample.reading().unwrap().values().map(|value| value.raw).collect::<Vec<_>>());
        assert_eq!(counts, [[50, 49, 0], [100, 99, 0]]);
        let mut ids = BTreeSet::new();
        sampler.read_formatted(|reading| ids.extend(reading.values().map(|value| value.id.unwrap()))).unwrap();
        assert_eq!((ids.len(), sampler.read_format()), (3, ReadFormat::GROUP | ReadFormat::ID));
        assert_error(sampler.read(), ErrorKind::InvalidInput, "both times");
        assert_error(sampler.lost(), ErrorKind::InvalidInput, "lacks LOST");
    }

    fn a_sampler_counts_and_resets() {
        let mut sampler = sampler(Event::PAGE_FAULTS, Sampling::period(7));
        touch_pages(500);
        sampler.reset().unwrap();
        touch_pages(100);
        assert_faults(sampler.read().unwrap().value().exact().unwrap(), 100);
    }

    fn side_records_tell_of_an_exec_and_its_threads() {
        let cpu = os::current_cpu();
        os::pin_to_cpu(cpu);
        let wanted = SideRecords::CODE_MAPPINGS | SideRecords::NAMES | SideRecords::TASKS | SideRecords::SWITCHES;
        let sampling = Sampling::period(1).side_records(wanted);
        let mut sampler = Sampler::open(Event::DUMMY, ME.inherit().on_cpu(Cpu::new(cpu)), &sampling).unwrap();
        sampler.start().unwrap();
        let mut child = crate::workloads::command("fault-500").spawn().unwrap();
        assert!(child.wait().unwrap().success());
        let (exe, child) = (std::env::current_exe().unwrap(), Pid::new(child.id()));
        let seen = records(&mut sampler, |record| {
            assert!(record.origin().unwrap().time.is_some());
            match record.decode().unwrap() {
                Body::Fork(task) => (task.thread.pid == child && task.parent.pid == current_pid()).then_some("fork"),
                Body::Comm(comm) => (comm.by_exec && comm.name.iter().take(6).eq(*b"kernel")).then_some("exec"),
                Body::Mmap(map) => (map.is_executable && map.file_id.is_some() && map.path == exe.to_str().unwrap()).then_some("mmap"),
                Body::Exit(task) => (task.thread.pid == child).then_some("exit"),
                Body::Switch(switch) => switch.is_out.then_some("switch"),
                other => panic!("{other:?}"),
            }
        });
        assert!(seen.contains(&"switch"));
        assert!(seen.into_iter().filter(|kind| *kind != "switch").eq(["fork", "exec", "mmap", "exit"]));
    }

    #[needs(Guest, Bpf, Linux6)]
    fn the_kernels_own_records_decode() {
        os::pin_to_cpu(0);
        std::fs::write("/proc/sys/net/core/bpf_jit_kallsyms", "1").unwrap();
        let mut sampler = sampler(Event::DUMMY, Sampling::period(1).side_records(SideRecords::all()));
        let cgroup = os::Cgroup::new("announced");
        let program = bareperf_rig::bpf::Program::keeping_every_second(bareperf_rig::bpf::Kind::PerfEvent);
        os::hide_directory("/tmp");
        let seen: BTreeSet<_> = records(&mut sampler, |record| match record.decode().unwrap() {
            Body::Cgroup(new) => (new.path == "/announced" && new.id.get() == cgroup.id()).then_some("cgroup"),
            Body::BpfEvent(event) => (event.id.get() == program.id() && event.kind == record::BpfEventKind::LOAD).then_some("bpf"),
            Body::KernelSymbol(symbol) => (symbol.kind == record::KernelSymbolKind::BPF && symbol.name.iter().take(9).eq(*b"bpf_prog_")).then_some("symbol"),
            Body::Namespaces(all) => (all.iter().count() == 7).then_some("namespaces"),
            _ => None,
        }).into_iter().collect();
        assert_eq!(seen, ["bpf", "cgroup", "namespaces", "symbol"].into());
    }
}
