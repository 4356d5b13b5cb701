use bareperf::*;

use crate::*;

fn one(machine: &str, text: &str) -> NamedEvent {
    let list = on(machine, text).unwrap();
    assert_eq!(list.len(), 1);
    list[0].clone()
}

fn words(named: &NamedEvent) -> (u32, [u64; 4]) {
    let attr = named.event().attr();
    (attr.type_, [attr.config, attr.config1, attr.config2, attr.config3])
}

#[test]
fn case_and_white_space_make_no_difference() {
    let events = |text| {
        on("intel-server", text).unwrap().iter().map(|named| *named.event()).collect::<Vec<_>>()
    };
    assert_eq!(
        events(
            "\u{feff} CPU-Cycles:u , l1-DCACHE-Load-Misses,\tR1A8,CPU/EVENT=0X3C, UMask = 1/k, { MEM-STORES , MEM:0x10:w }\r\n"
        ),
        events(
            "cycles:u,L1-dcache-load-misses,r1a8,cpu/event=0x3c,umask=1/k,{mem-stores,mem:0x10:w}"
        )
    );
    assert_ne!(events("cycles:h"), events("cycles:H"));
}

#[test]
fn wide_and_split_fields_keep_every_bit() {
    let pmu = Files::new(&[
        ("x/type", "9"),
        ("x/format/all", "config1:0-63"),
        ("x/format/event", "config:0-7,32-35"),
        ("x/format/far", "config3:63"),
    ]);
    assert_eq!(
        words(&pmu.resolve("x/all=0xffffffffffffffff,event=0x1c0,far,config2=5/").unwrap()[0]),
        (9, [0x1_0000_00c0, u64::MAX, 5, 1 << 63])
    );
    assert_eq!(
        pmu.resolve("x/event=0x1000/").unwrap_err().to_string(),
        "`event=0x1000` does not fit; the most is 4095 (0xfff)"
    );
}

#[test]
fn a_term_replaces_the_named_events_value() {
    for text in ["cpu/mem-loads,ldlat=30/", "cpu/ldlat=30,event=mem-loads/", "mem-loads/ldlat=30/"]
    {
        assert_eq!(words(&one("intel-server", text)), (4, [0x1cd, 30, 0, 0]), "{text}");
    }
}

#[test]
fn a_whole_word_replaces_it_too_and_no_term_counts_twice() {
    assert_eq!(words(&one("intel-server", "cpu/mem-loads,config=0x11/")), (4, [0x11, 3, 0, 0]));
    assert!(on("intel-server", "cpu/event=1,event=2/").unwrap_err().to_string().contains("twice"));
}

#[test]
fn a_parameter_must_be_supplied() {
    let pmu = Files::new(&[
        ("x/type", "9"),
        ("x/format/core", "config:8-15"),
        ("x/events/load", "config=1,core=?"),
    ]);
    assert_eq!(words(&pmu.resolve("x/load,core=2/").unwrap()[0]).1[0], 0x201);
    assert!(
        pmu.resolve("x/load/").unwrap_err().to_string().contains("`core`, which you must supply")
    );
}

#[test]
fn name_and_period_apply_to_any_event() {
    let list = on(
        "intel-server",
        "cpu/event=1,name='a,b/c',period=7/u,faults/name=f/,cycles/period=0x10/",
    )
    .unwrap();
    assert_eq!(names(&list), ["a,b/c", "f", "cycles/period=0x10/"]);
    assert!(list.iter().map(|event| event.period().map(u64::from)).eq([Some(7), None, Some(16)]));
}

#[test]
fn scale_unit_and_cpumask_come_from_sysfs() {
    let energy = one("intel-server", "energy-pkg");
    assert_eq!(
        (energy.event().scale(), energy.event().unit().as_str()),
        (2f64.powi(-32), "Joules")
    );
    assert_eq!(energy.cpumask().unwrap().to_string(), "0");
    assert_eq!(one("intel-server", "mem-stores").cpumask(), None);
    assert!(on("intel-server", "power/energy-pkg.scale/").is_err());
}

#[test]
fn braces_make_groups_and_share_their_modifiers() {
    let list = on("intel-server", "cs,{cycles:k,cpu/event=1/,faults}:uD,task-clock").unwrap();
    assert!(list.groups().map(<[_]>::len).eq([1, 3, 1]));
    assert_eq!(names(&list), ["cs", "cycles:kuD", "cpu/event=1/uD", "faults:uD", "task-clock"]);
    assert_eq!(
        [*list[1].event(), *list[3].event()],
        [Event::CYCLES.user().kernel().pinned(), Event::PAGE_FAULTS.user()]
    );
}

#[test]
fn numbered_pmus_give_an_event_each() {
    let files = ["0", "1"].map(|n| {
        [
            (format!("uncore_imc_{n}/type"), format!("2{n}")),
            (format!("uncore_imc_{n}/events/reads"), "config=4".into()),
        ]
    });
    let boxes = Files(files.into_iter().flatten().collect());
    for text in ["reads", "imc/reads/", "uncore_imc/reads/", "uncore_*/reads/"] {
        let list = boxes.resolve(text).unwrap();
        assert_eq!(names(&list), ["uncore_imc_0/reads/", "uncore_imc_1/reads/"], "{text}");
        assert!(list.groups().map(|group| words(&group[0]).0).eq([20, 21]));
    }
    assert!(
        Names::in_tree(&boxes).event("reads").unwrap_err().to_string().contains("several events")
    );
}

#[test]
fn a_hybrid_has_an_encoding_for_each_kind_of_core() {
    let encodings = |text| {
        one("intel-hybrid", text)
            .encodings()
            .map(|e| (e.attr().type_, e.attr().config))
            .collect::<Vec<_>>()
    };
    assert_eq!(encodings("4:0x1a8"), [(4, 0x1a8)]);
    let raw = on("intel-hybrid", "r1a8:u").unwrap();
    assert_eq!(
        names(&raw).into_iter().collect::<std::collections::BTreeSet<_>>(),
        ["cpu_atom/r1a8/u", "cpu_core/r1a8/u"].into()
    );
    assert_eq!(encodings("mem-stores:u"), [(4, 0x2cd), (10, 0x2cd)]);
    assert_eq!(encodings("cpu_atom/LLC-loads/"), [(3, 0xa_0000_0002)]);
    let big_little = Files::new(&[
        ("a55/type", "9"),
        ("a55/cpus", "0-3"),
        ("a76/type", "8"),
        ("a76/cpus", "4-7"),
    ]);
    assert!(
        big_little.resolve("cycles").unwrap()[0]
            .encodings()
            .map(|e| e.attr().config)
            .eq([8 << 32, 9 << 32])
    );
}

#[test]
fn arm_events_and_terms() {
    assert_eq!(words(&one("arm-qemu", "INST_RETIRED")), (10, [8, 0, 0, 0]));
    assert_eq!(
        words(&one("arm-qemu", "armv8_pmuv3/cpu_cycles,long,threshold=2/")),
        (10, [0x11, 0x41, 0, 0])
    );
}

#[test]
fn tracepoints_by_name_and_by_pattern() {
    let tracefs = Files::new(&[
        ("tracing/enable", "0"),
        ("tracing/sched/filter", ""),
        ("tracing/sched/sched_switch/id", "316"),
        ("tracing/sched/sched_wakeup/id", "318"),
        ("tracing/syscalls/sys_enter_read/id", "7"),
    ]);
    let list =
        tracefs.resolve("SCHED:Sched_Switch,s*:*e*a*:k,sched:sched_wakeup/period=2/").unwrap();
    assert_eq!(
        names(&list),
        [
            "sched:sched_switch",
            "sched:sched_wakeup:k",
            "syscalls:sys_enter_read:k",
            "sched:sched_wakeup/period=2/"
        ]
    );
    assert!(list.iter().map(words).map(|(pmu, words)| (pmu, words[0])).eq([
        (2, 316),
        (2, 318),
        (2, 7),
        (2, 318)
    ]));
    assert!(list.iter().map(|named| named.event().is_kernel_only()).eq([true, true, false, true]));
    assert_eq!(
        tracefs.resolve("sched:sched_swich").unwrap_err().suggestion(),
        Some("sched:sched_switch")
    );
}

#[test]
fn each_probe_uses_its_own_pmu() {
    let probe = |text| {
        let named = one("arm-qemu", text);
        (words(&named), named.probe().map(|probe| probe.to_str().unwrap().to_owned()))
    };
    assert_eq!(probe("kretprobe:vfs_read+0x10"), ((8, [1, 0, 16, 0]), Some("vfs_read".into())));
    assert_eq!(probe("kprobe:0xffff1234"), ((8, [0, 0, 0xffff_1234, 0]), None));
    assert_eq!(probe("uprobe:'/a b,c:d':42:u"), ((9, [0, 0, 42, 0]), Some("/a b,c:d".into())));
    let no_kprobes = Files::new(&[("uprobe/type", "7"), ("uprobe/format/retprobe", "config:5")]);
    assert_eq!(words(&no_kprobes.resolve("uretprobe:/bin/sh:1").unwrap()[0]), (7, [32, 0, 1, 0]));
    assert_eq!(no_kprobes.resolve("kprobe:f").unwrap_err().kind(), NameErrorKind::Unknown);
}

#[test]
fn every_listed_name_resolves_and_shows_as_itself() {
    let directory = data("pmus/intel-server");
    let sysfs = Sysfs::with_pmus(&directory);
    let (names, mut seen) = (Names::in_tree(&sysfs), 0);
    for kind in [NameKind::Hardware, NameKind::Software, NameKind::Cache, NameKind::Pmu] {
        let each = |name: &str| {
            let event = *names.event(name).unwrap().event();
            assert!(
                kind == NameKind::Pmu || *names.event(&event.to_string()).unwrap().event() == event
            );
            seen += 1;
        };
        names.each_name(kind, each).unwrap();
    }
    assert_eq!(seen, 14 + 15 + 32 + 15);
}

#[test]
fn cpu_lists_may_have_gaps() {
    let set: CpuSet = "0,2-3\n".parse().unwrap();
    assert!(set.iter().map(Cpu::get).eq([0, 2, 3]));
    assert_eq!((set.to_string(), set.len()), ("0,2-3".into(), 3));
    assert_eq!("0-8191".parse::<CpuSet>().unwrap().len(), 8192);
    for bad in ["8192", "0-4000000000", "3-1", "1,,2", "-1", "a"] {
        assert!(bad.parse::<CpuSet>().is_err(), "{bad}");
    }
}

#[test]
fn a_narrowed_name_means_the_same_event_in_user_space() {
    for name in [
        "cycles",
        "cycles:D",
        "cycles:pp",
        "cpu/event=0x3c/",
        "cpu/event=0x3c/D",
        "r1e",
        "4:0x1e",
        "mem:0x10",
        "mem:0x10:w",
    ] {
        let narrowed = bareperf::__private::ShownName { name, is_narrowed: true }.to_string();
        let [before, after] = [name, &narrowed].map(|text| *one("intel-server", text).event());
        assert_eq!(before.user(), after, "{narrowed}");
    }
}

#[test]
fn a_file_that_the_kernel_pads_with_nuls_resolves() {
    let pmus = tempfile::tempdir().unwrap();
    for (path, text) in [
        ("cpu/type", "4\n"),
        ("cpu/format/event", "config:0-7\n"),
        ("cpu/events/padded", "event=0xd0\n\0\0\0"),
    ] {
        let path = pmus.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let sysfs = Sysfs::with_pmus(pmus.path().to_str().unwrap());
    assert_eq!(Names::in_tree(&sysfs).event("cpu/padded/").unwrap().event().attr().config, 0xd0);
}
