//! The layouts and numbers, against bindings generated from the kernel's header.

use std::mem::offset_of;

use bareperf_core::abi::{Attr, AttrFlags, Capabilities, Page};
use bareperf_core::{Access, Cache, CacheOp, CacheResult, Event, PmuType, ReadFormat, WatchLen};
use perf_event_open_sys::bindings::*;

macro_rules! same_offsets {
    ($ours:ty, $theirs:ty, [$($same:ident)*], [$($field:ident = $union:ident)*]) => {
        $(assert_eq!(offset_of!($ours, $same), offset_of!($theirs, $same), stringify!($same));)*
        $(assert_eq!(offset_of!($ours, $field), offset_of!($theirs, $union), stringify!($field));)*
    };
}

#[test]
fn attr_layout() {
    assert_eq!(size_of::<Attr>(), PERF_ATTR_SIZE_VER8 as usize);
    assert_eq!(Attr::EMPTY.size, PERF_ATTR_SIZE_VER8);
    same_offsets!(Attr, perf_event_attr,
        [type_ size config sample_type read_format bp_type branch_sample_type sample_regs_user
         sample_stack_user clockid sample_regs_intr aux_watermark sample_max_stack aux_sample_size
         sig_data config3],
        [sample_period = __bindgen_anon_1 flags = _bitfield_1 wakeup_events = __bindgen_anon_2
         config1 = __bindgen_anon_3 config2 = __bindgen_anon_4 aux_action = __bindgen_anon_5]);
}

#[test]
fn page_layout() {
    assert_eq!(size_of::<Page>(), size_of::<perf_event_mmap_page>());
    same_offsets!(Page, perf_event_mmap_page,
        [version compat_version lock index offset time_enabled time_running pmc_width time_shift
         time_mult time_offset time_zero size time_cycles time_mask data_head data_tail data_offset
         data_size aux_head aux_tail aux_offset aux_size],
        [capabilities = __bindgen_anon_1]);
}

macro_rules! same_bits {
    ($ours:ty, $theirs:ty, $($flag:ident $setter:ident $value:literal)*) => {
        let mut seen = <$ours>::empty();
        $(
            let mut theirs = <$theirs>::default();
            theirs.$setter($value);
            assert_eq!(<$ours>::$flag.bits(), theirs._bitfield_1.get(0, 64), stringify!($flag));
            seen |= <$ours>::$flag;
        )*
        assert_eq!(seen, <$ours>::all());
    };
}

#[test]
fn attr_flags() {
    same_bits!(AttrFlags, perf_event_attr,
        DISABLED set_disabled 1 INHERIT set_inherit 1 PINNED set_pinned 1 EXCLUSIVE set_exclusive 1
        EXCLUDE_USER set_exclude_user 1 EXCLUDE_KERNEL set_exclude_kernel 1 EXCLUDE_HV set_exclude_hv 1
        EXCLUDE_IDLE set_exclude_idle 1 MMAP set_mmap 1 COMM set_comm 1 FREQ set_freq 1
        INHERIT_STAT set_inherit_stat 1 ENABLE_ON_EXEC set_enable_on_exec 1 TASK set_task 1
        WATERMARK set_watermark 1 PRECISE_IP_LOW set_precise_ip 1 PRECISE_IP_HIGH set_precise_ip 2
        MMAP_DATA set_mmap_data 1 SAMPLE_ID_ALL set_sample_id_all 1 EXCLUDE_HOST set_exclude_host 1
        EXCLUDE_GUEST set_exclude_guest 1 EXCLUDE_CALLCHAIN_KERNEL set_exclude_callchain_kernel 1
        EXCLUDE_CALLCHAIN_USER set_exclude_callchain_user 1 MMAP2 set_mmap2 1 COMM_EXEC set_comm_exec 1
        USE_CLOCKID set_use_clockid 1 CONTEXT_SWITCH set_context_switch 1
        WRITE_BACKWARD set_write_backward 1 NAMESPACES set_namespaces 1 KSYMBOL set_ksymbol 1
        BPF_EVENT set_bpf_event 1 AUX_OUTPUT set_aux_output 1 CGROUP set_cgroup 1
        TEXT_POKE set_text_poke 1 BUILD_ID set_build_id 1 INHERIT_THREAD set_inherit_thread 1
        REMOVE_ON_EXEC set_remove_on_exec 1 SIGTRAP set_sigtrap 1);
}

#[test]
fn page_capabilities() {
    same_bits!(Capabilities, perf_event_mmap_page__bindgen_ty_1__bindgen_ty_1,
        USER_RDPMC set_cap_user_rdpmc 1 USER_TIME set_cap_user_time 1
        USER_TIME_ZERO set_cap_user_time_zero 1 USER_TIME_SHORT set_cap_user_time_short 1);
}

#[test]
fn read_format_flags() {
    let theirs = [
        PERF_FORMAT_TOTAL_TIME_ENABLED,
        PERF_FORMAT_TOTAL_TIME_RUNNING,
        PERF_FORMAT_ID,
        PERF_FORMAT_GROUP,
        PERF_FORMAT_LOST,
    ];
    let ours = [
        ReadFormat::TIME_ENABLED,
        ReadFormat::TIME_RUNNING,
        ReadFormat::ID,
        ReadFormat::GROUP,
        ReadFormat::LOST,
    ];
    assert_eq!(ours.map(|flag| flag.bits()), theirs.map(u64::from));
}

#[track_caller]
fn assert_encoding(event: Event, type_: u32, config: u32) {
    assert_eq!((event.attr().type_, event.attr().config), (type_, config.into()), "{event}");
}

#[test]
fn every_hardware_event() {
    let events = [
        (Event::CYCLES, PERF_COUNT_HW_CPU_CYCLES),
        (Event::INSTRUCTIONS, PERF_COUNT_HW_INSTRUCTIONS),
        (Event::CACHE_REFERENCES, PERF_COUNT_HW_CACHE_REFERENCES),
        (Event::CACHE_MISSES, PERF_COUNT_HW_CACHE_MISSES),
        (Event::BRANCHES, PERF_COUNT_HW_BRANCH_INSTRUCTIONS),
        (Event::BRANCH_MISSES, PERF_COUNT_HW_BRANCH_MISSES),
        (Event::BUS_CYCLES, PERF_COUNT_HW_BUS_CYCLES),
        (Event::STALLED_CYCLES_FRONTEND, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND),
        (Event::STALLED_CYCLES_BACKEND, PERF_COUNT_HW_STALLED_CYCLES_BACKEND),
        (Event::REF_CYCLES, PERF_COUNT_HW_REF_CPU_CYCLES),
    ];
    assert_eq!(events.len(), PERF_COUNT_HW_MAX as usize);
    events
        .into_iter()
        .for_each(|(event, config)| assert_encoding(event, PERF_TYPE_HARDWARE, config));
}

#[test]
fn every_software_event() {
    let events = [
        (Event::CPU_CLOCK, PERF_COUNT_SW_CPU_CLOCK),
        (Event::TASK_CLOCK, PERF_COUNT_SW_TASK_CLOCK),
        (Event::PAGE_FAULTS, PERF_COUNT_SW_PAGE_FAULTS),
        (Event::CONTEXT_SWITCHES, PERF_COUNT_SW_CONTEXT_SWITCHES),
        (Event::CPU_MIGRATIONS, PERF_COUNT_SW_CPU_MIGRATIONS),
        (Event::MINOR_FAULTS, PERF_COUNT_SW_PAGE_FAULTS_MIN),
        (Event::MAJOR_FAULTS, PERF_COUNT_SW_PAGE_FAULTS_MAJ),
        (Event::ALIGNMENT_FAULTS, PERF_COUNT_SW_ALIGNMENT_FAULTS),
        (Event::EMULATION_FAULTS, PERF_COUNT_SW_EMULATION_FAULTS),
        (Event::DUMMY, PERF_COUNT_SW_DUMMY),
        (Event::BPF_OUTPUT, PERF_COUNT_SW_BPF_OUTPUT),
        (Event::CGROUP_SWITCHES, PERF_COUNT_SW_CGROUP_SWITCHES),
    ];
    assert_eq!(events.len(), PERF_COUNT_SW_MAX as usize);
    events
        .into_iter()
        .for_each(|(event, config)| assert_encoding(event, PERF_TYPE_SOFTWARE, config));
}

#[test]
fn every_cache_event() {
    let caches = [
        (Cache::L1Data, PERF_COUNT_HW_CACHE_L1D),
        (Cache::L1Instruction, PERF_COUNT_HW_CACHE_L1I),
        (Cache::LastLevel, PERF_COUNT_HW_CACHE_LL),
        (Cache::DataTlb, PERF_COUNT_HW_CACHE_DTLB),
        (Cache::InstructionTlb, PERF_COUNT_HW_CACHE_ITLB),
        (Cache::Branch, PERF_COUNT_HW_CACHE_BPU),
        (Cache::Node, PERF_COUNT_HW_CACHE_NODE),
    ];
    let ops = [
        (CacheOp::Load, PERF_COUNT_HW_CACHE_OP_READ),
        (CacheOp::Store, PERF_COUNT_HW_CACHE_OP_WRITE),
        (CacheOp::Prefetch, PERF_COUNT_HW_CACHE_OP_PREFETCH),
    ];
    let results = [
        (CacheResult::Access, PERF_COUNT_HW_CACHE_RESULT_ACCESS),
        (CacheResult::Miss, PERF_COUNT_HW_CACHE_RESULT_MISS),
    ];
    assert_eq!(caches.len(), PERF_COUNT_HW_CACHE_MAX as usize);
    for (cache, c) in caches {
        for (op, o) in ops {
            for (result, r) in results {
                assert_encoding(
                    Event::cache(cache, op, result),
                    PERF_TYPE_HW_CACHE,
                    c | o << 8 | r << 16,
                );
            }
        }
    }
}

#[test]
fn fixed_pmus_and_breakpoints() {
    assert_eq!(
        [PmuType::TRACEPOINT, PmuType::RAW, PmuType::BREAKPOINT].map(PmuType::get),
        [PERF_TYPE_TRACEPOINT, PERF_TYPE_RAW, PERF_TYPE_BREAKPOINT]
    );
    let accesses = [Access::Read, Access::Write, Access::ReadWrite];
    assert_eq!(
        accesses.map(|access| Event::watch(0, WatchLen::One, access).attr().bp_type),
        [HW_BREAKPOINT_R, HW_BREAKPOINT_W, HW_BREAKPOINT_RW]
    );
    assert_eq!(Event::breakpoint(0).attr().bp_type, HW_BREAKPOINT_X);
}
