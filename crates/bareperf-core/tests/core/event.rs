use bareperf_core::abi::AttrFlags as F;
use bareperf_core::*;

#[test]
fn naming_a_level_excludes_the_others() {
    let e = Event::CYCLES;
    for (event, flags) in [
        (e, F::empty()),
        (e.user(), F::EXCLUDE_KERNEL | F::EXCLUDE_HV),
        (e.kernel(), F::EXCLUDE_USER | F::EXCLUDE_HV),
        (e.hypervisor(), F::EXCLUDE_USER | F::EXCLUDE_KERNEL),
        (e.user().kernel(), F::EXCLUDE_HV),
        (e.guest(), F::EXCLUDE_HOST),
        (e.host(), F::EXCLUDE_GUEST),
        (e.host().guest(), F::empty()),
        (e.non_idle().pinned().exclusive(), F::EXCLUDE_IDLE | F::PINNED | F::EXCLUSIVE),
        (e.precise(Precision::PreferExact), F::PRECISE_IP_HIGH),
        (e.precise(Precision::Exact), F::PRECISE_IP_HIGH | F::PRECISE_IP_LOW),
    ] {
        assert_eq!(event.attr().flags, flags, "{event}");
    }
}

#[test]
fn any_pmu_is_encoded_in_a_const() {
    const ENERGY: Event = Event::new(PmuType::new(21), 2)
        .with_config1(3)
        .with_config2(4)
        .with_config3(5)
        .with_scale(0.25)
        .with_unit(Unit::new("Joules").unwrap());
    let attr = ENERGY.attr();
    assert_eq!(
        (attr.type_, attr.config, attr.config1, attr.config2, attr.config3),
        (21, 2, 3, 4, 5)
    );
    assert_eq!((ENERGY.scale(), ENERGY.unit().as_str()), (0.25, "Joules"));
}

#[test]
fn a_watch_carries_its_address_and_length() {
    let attr = Event::watch(0x1000, WatchLen::Eight, Access::Write).attr();
    assert_eq!((attr.config1, attr.config2), (0x1000, 8));
}

#[test]
fn a_generic_event_can_name_its_core() {
    let atom = PmuType::new(10);
    assert_eq!(Event::INSTRUCTIONS.pmu(), None);
    assert_eq!(
        Event::INSTRUCTIONS.on_core_pmu(PmuType::RAW).on_core_pmu(atom).attr().config,
        0xa_0000_0001
    );
    assert_eq!(Event::INSTRUCTIONS.on_core_pmu(atom).pmu(), Some(atom));
    assert_eq!(Event::raw(1).on_core_pmu(atom), Event::raw(1));
}

#[test]
fn narrowing_never_makes_a_silent_zero() {
    let narrowed = Event::CYCLES.narrowed(false).unwrap();
    assert!(narrowed.is_narrowed());
    assert_eq!(narrowed.attr(), Event::CYCLES.user().attr());
    assert!(Event::TASK_CLOCK.narrowed(true).unwrap().is_narrowed());
    assert!(!Event::TASK_CLOCK.narrowed(false).unwrap().is_narrowed());
    for event in [
        Event::CYCLES.kernel(),
        Event::CYCLES.user(),
        Event::CONTEXT_SWITCHES,
        Event::CPU_MIGRATIONS,
        Event::CGROUP_SWITCHES,
        Event::tracepoint(TracepointId::new(1)),
    ] {
        assert_eq!(event.narrowed(false), None, "{event}");
    }
}

#[test]
fn units_are_bounded() {
    assert_eq!(Unit::new("µJ").unwrap().as_str(), "µJ");
    assert_eq!(Unit::new(&"x".repeat(16)).unwrap().as_str().len(), 16);
    assert_eq!(Unit::new(&"x".repeat(17)), None);
    assert_eq!(Unit::new("a\0b"), None);
    assert_eq!(Event::TASK_CLOCK.unit(), Unit::new("ns").unwrap());
}

#[test]
fn events_are_shown_by_their_perf_names() {
    for (event, name) in [
        (Event::CYCLES, "cycles"),
        (Event::CGROUP_SWITCHES.kernel().pinned(), "cgroup-switches:kD"),
        (Event::REF_CYCLES.precise(Precision::PreferExact).user(), "ref-cycles:upp"),
        (Event::cache(Cache::LastLevel, CacheOp::Prefetch, CacheResult::Access), "LLC-prefetches"),
        (Event::cache(Cache::DataTlb, CacheOp::Store, CacheResult::Miss), "dTLB-store-misses"),
        (Event::watch(0x1000, WatchLen::Two, Access::ReadWrite), "mem:0x1000/2:rw"),
        (Event::tracepoint(TracepointId::new(316)), "2:0x13c"),
        (Event::raw(0x1cd).with_config1(3), "r1cd+config1=0x3"),
    ] {
        assert_eq!(event.to_string(), name);
    }
    assert_eq!(format!("{:>9}", Event::CYCLES.user()), " cycles:u");
}

#[test]
fn the_longest_event_can_be_shown() {
    let all = u64::MAX;
    let event = Event::new(PmuType::new(u32::MAX), all)
        .with_config1(all)
        .with_config2(all)
        .with_config3(all);
    let event = event.user().kernel().hypervisor().host().guest().non_idle().pinned().exclusive();
    assert!(event.precise(Precision::Exact).to_string().ends_with(":ukhGHIDeppp"));
}
