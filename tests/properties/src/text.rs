//! What users and machines write: event strings, sysfs files and vendors' tables.

use std::sync::LazyLock;

use bareperf::{CpuSet, EventList, NameError, NamedEvent, Names};
use bareperf_vendor::Table;

use crate::Files;

static MACHINES: LazyLock<[Files; 2]> = LazyLock::new(|| {
    let shared = [
        ("power/type", "9"),
        ("power/cpumask", "0,8"),
        ("power/format/event", "config:0-7"),
        ("power/events/energy-pkg", "event=0x02"),
        ("power/events/energy-pkg.scale", "2.3e-10"),
        ("power/events/energy-pkg.unit", "Joules"),
        ("uncore_imc_0/type", "12"),
        ("uncore_imc_1/type", "13"),
        ("kprobe/type", "6"),
        ("kprobe/format/retprobe", "config:0"),
        ("uprobe/type", "7"),
        ("uprobe/format/retprobe", "config:0"),
        ("tracing/sched/sched_switch/id", "300"),
        ("tracing/sched/sched_waking/id", "301"),
    ];
    let uniform = [
        ("cpu/type", "4"),
        ("cpu/format/event", "config:0-7,32-35"),
        ("cpu/format/umask", "config:8-15"),
        ("cpu/format/edge", "config:18"),
        ("cpu/format/ldlat", "config1:0-15"),
        ("cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"),
        ("cpu/events/needy", "event=1,umask=?"),
    ];
    let hybrid = [
        ("cpu_core/type", "4"),
        ("cpu_core/cpus", "0-3"),
        ("cpu_core/format/event", "config:0-7"),
        ("cpu_core/events/mem-loads", "event=0xcd"),
        ("cpu_atom/type", "10"),
        ("cpu_atom/cpus", "4-7"),
        ("cpu_atom/format/event", "config:0-7"),
        ("cpu_atom/events/mem-loads", "event=0xd0"),
    ];
    [&uniform[..], &hybrid].map(|cores| Files::new(&[cores, &shared].concat()))
});

/// An error points into the text. A list that resolves gives the same events when it is written
/// twice, and each event's own display resolves to its encoding.
pub fn event_strings(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let holds_on = |machine: &Files| {
        let Some(events) = checked(machine.resolve(&text), &text) else { return false };
        assert!(!events.is_empty() && !events[0].joins_group());
        if 2 * events.len() <= EventList::MAX_LEN {
            let twice = machine.resolve(&format!(" {text} ,{text}\n")).expect("the list twice");
            assert_eq!(twice[..], [&events[..], &events[..]].concat());
        }
        // Words beyond the first, and a core's PMU, are shown in a form that is not the grammar's.
        for event in
            events.iter().map(NamedEvent::event).filter(|event| !event.to_string().contains('+'))
        {
            let shown =
                machine.resolve(&event.to_string()).unwrap_or_else(|why| panic!("{event}: {why}"));
            assert!(
                shown.iter().any(|shown| shown.event().attr() == event.attr()),
                "{event} is not {shown:?}"
            );
        }
        true
    };
    MACHINES.iter().map(holds_on).fold(false, |any, resolved| any | resolved)
}

fn checked(resolved: Result<EventList, NameError>, text: &str) -> Option<EventList> {
    resolved
        .inspect_err(|error| {
            assert!(text.get(error.span()).is_some() && !error.to_string().is_empty())
        })
        .ok()
}

/// The lines are a PMU's files and a term's value. No bit of the value is lost or made up, a scale
/// is a usable number, and a list of CPUs reads back as it is shown.
pub fn sysfs_text(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let mut lines = text.split('\n').chain(std::iter::repeat(""));
    let [format, value, event, scale, unit, cpus, number] =
        [(); 7].map(|()| lines.next().expect("no end"));
    let files = Files::new(&[
        ("bare/type", "20"),
        ("bare/format/field", format),
        ("full/type", number),
        ("full/cpumask", cpus),
        ("full/format/field", format),
        ("full/events/named", event),
        ("full/events/named.scale", scale),
        ("full/events/named.unit", unit),
    ]);
    if let Ok(set) = cpus.parse::<CpuSet>() {
        assert_eq!((set.to_string().parse(), set.len()), (Ok(set.clone()), set.iter().count()));
    }
    if let Some(named) = checked(files.resolve("full/named/"), "full/named/") {
        let event = named[0].event();
        assert!(event.scale().is_finite() && event.scale() > 0.0, "{}", event.scale());
        // A file's text ends at its first NUL, as Linux pads some.
        let number = number.split_once('\0').map_or(number, |(text, _)| text);
        assert_eq!(number.trim().parse(), Ok(event.attr().type_));
    }
    let value: u64 = value.parse().unwrap_or(1);
    let list = format!("bare/field={value}/");
    let Some(events) = checked(files.resolve(&list), &list) else { return false };
    let attr = events[0].event().attr();
    let words = [attr.config, attr.config1, attr.config2, attr.config3];
    assert_eq!(words.map(u64::count_ones).iter().sum::<u32>(), value.count_ones());
    true
}

/// An error names the file. Each event that has terms resolves as those terms do, or both fail.
pub fn vendor_tables(input: &[u8]) -> bool {
    thread_local!(static DIRECTORY: tempfile::TempDir = tempfile::tempdir().expect("a directory"));
    let path = DIRECTORY.with(|directory| directory.path().join("table.json"));
    std::fs::write(&path, input).expect("a file");
    let table = match Table::load(&path, None) {
        Ok(table) => table,
        Err(error) => {
            assert!(error.to_string().contains("table.json"));
            return false;
        }
    };
    let machine = Files::new(&[("software/type", "1")]);
    let tree = table.over(&machine).expect("a machine with no PMU takes any table");
    let attr =
        |text: &str| Names::in_tree(&tree).event(text).ok().map(|named| named.event().attr());
    for event in table.events() {
        let is_unique =
            table.events().iter().filter(|other| other.name() == event.name()).count() == 1;
        if let (Ok(terms), true) = (event.terms(), is_unique) {
            let name = event.name();
            assert_eq!(attr(&format!("cpu/{name}/")), attr(&format!("cpu/{terms}/")), "{name}");
        }
    }
    true
}
