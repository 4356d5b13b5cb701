use bareperf::*;

use crate::*;

#[test]
fn an_error_points_at_the_place() {
    for (text, culprit, words) in [
        ("cs,cycels:u", "cycels", "unknown event `cycels`; did you mean `cycles`?"),
        ("mem-store", "mem-store", "did you mean `mem-stores`?"),
        ("L1-dcache-laod-misses", "L1-dcache-laod-misses", "did you mean `L1-dcache-load-misses`?"),
        ("cpu/event=1,umsk=2/", "umsk", "did you mean `umask`?"),
        ("cpu/cycles/", "cycles", "did you mean `cpu-cycles`?"),
        ("powr/energy-pkg/", "powr", "did you mean `power`?"),
        ("cycles:uU", "U", "letter case"),
        ("cycles:uu", "u", "twice"),
        ("cpu/event=1/:u", ":", "no colon"),
        ("cycles/event=1/", "event=1", "only the terms"),
        ("iTLB-stores", "iTLB-stores", "no such operation"),
        ("{cycles,faults", "", "expected a comma or `}` at the end"),
        ("cycles faults", "f", "expected a comma"),
        ("cycles,", "", "expected an event"),
        ("", "", "expected an event"),
        ("cpu/name='x/", "", "closing quote"),
        ("mem:0x10:rr", "rr", "at most once"),
        ("99999999999:1", "99999999999", "does not fit"),
    ] {
        let error = on("intel-server", text).unwrap_err();
        assert!(error.to_string().contains(words), "{text}: {error}");
        assert_eq!(&text[error.span()], culprit, "{text}");
    }
    assert_eq!(on("intel-server", "zzzzzzzz").unwrap_err().suggestion(), None);
}

#[test]
fn a_broken_tree_is_an_error_and_builtin_names_need_none() {
    for (file, text) in [
        ("x/type", "nine"),
        ("x/format/event", "config:64"),
        ("x/events/e.scale", "inf"),
        ("x/cpumask", "0-"),
    ] {
        let mut pmu = Files::new(&[
            ("x/type", "9"),
            ("x/format/event", "config:0-7"),
            ("x/events/e", "event=1"),
        ]);
        assert!(pmu.resolve("x/e/").is_ok());
        pmu.0.insert(file.into(), text.into());
        assert_eq!(pmu.resolve("x/e/").unwrap_err().kind(), NameErrorKind::Unreadable, "{file}");
    }
    assert_eq!(Files::new(&[]).resolve("cycles,r1,mem:0x10").unwrap().len(), 3);
    assert!(
        Files::new(&[])
            .resolve("sched:sched_switch")
            .unwrap_err()
            .to_string()
            .contains("mount -t tracefs")
    );
}

#[test]
fn no_name_leads_out_of_the_tree() {
    assert_eq!(on("intel-server/cpu", "../config=1/").unwrap_err().kind(), NameErrorKind::Unknown);
}

#[test]
fn input_past_a_limit_is_refused() {
    let kind = |text: String| {
        Files::new(&[]).resolve(&text).map(|list| list.len()).map_err(|error| error.kind())
    };
    assert_eq!(kind("x".repeat(10_000_000)), Err(NameErrorKind::LimitReached));
    assert_eq!(kind(vec!["cs"; EventList::MAX_LEN].join(",")), Ok(EventList::MAX_LEN));
    assert_eq!(kind(vec!["cs"; 1_000_000].join(",")), Err(NameErrorKind::LimitReached));
}
