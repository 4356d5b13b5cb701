use std::time::Duration;

use bareperf::*;
use bareperf_rig::workload::*;
use bareperf_rig::{os, tests};

use crate::support::*;

fn session(list: &str, target: Target) -> Session {
    let mut session = Session::new(target);
    session.add(list).unwrap();
    session
}

fn interval(session: &mut Session, work: impl FnOnce()) {
    session.start();
    work();
    session.stop();
}

fn value(session: &Session, name: &str) -> Value {
    session.by_name(name).unwrap().count().unwrap().value()
}

tests! {
    fn the_default_list_can_be_extended() {
        let mut session = Session::with_defaults(ME).unwrap();
        session.add("cycles, faults").unwrap();
        session.add_events(&[NamedEvent::new("mine", Event::MINOR_FAULTS).unwrap(), Event::DUMMY.into()]).unwrap();
        let names = "cycles instructions cache-references cache-misses cpu-clock task-clock faults mine dummy";
        assert!(session.outcomes().iter().map(Outcome::name).eq(names.split(' ')));
        interval(&mut session, || touch_pages(100));
        assert_faults(value(&session, "MINE").exact().unwrap(), 100);
    }

    fn each_interval_replaces_the_last() {
        let mut session = session("faults,task-clock", ME);
        session.stop();
        assert_eq!((value(&session, "faults"), session.elapsed()), (Value::NotCounted, Duration::ZERO));
        interval(&mut session, || touch_pages(500));
        session.start();
        touch_pages(300);
        assert_faults(value(&session, "faults").exact().unwrap(), 500);
        interval(&mut session, || (touch_pages(100), std::thread::sleep(Duration::from_millis(20))).0);
        touch_pages(300);
        session.stop();
        assert_faults(session.outcomes()[0].count().unwrap().raw(), 100);
        assert!(session.elapsed() >= Duration::from_millis(20));
    }

    fn an_event_that_cannot_open_carries_its_reason() {
        let mut session = session("1:0x99,faults,{task-clock,1:0x98}", ME);
        interval(&mut session, || touch_pages(100));
        let lines: Vec<_> = session.outcomes().iter().map(ToString::to_string).collect();
        assert_eq!(lines[0], "1:0x99: this CPU or kernel has no such event");
        assert!(lines[2].starts_with("task-clock: its group failed: 1:0x98"), "{lines:?}");
        assert_faults(session.to_map()["faults"].unwrap().raw(), 100);
        assert_eq!(session.to_map()["1:0x99"].unwrap_err().kind(), ErrorKind::NotSupported);
    }

    fn an_unknown_name_or_index_is_not_zero() {
        let session = session("faults:uh,faults:uH", ME);
        assert!(session.by_name("cycles").is_none() && session.outcomes().get(2).is_none());
        assert_eq!(session.by_name("FAULTS:uH").unwrap().event(), Event::PAGE_FAULTS.user().host());
        assert_eq!(session.derived(Derived::InstructionsPerCycle), None);
    }

    fn groups_may_repeat_a_name() {
        let mut session = session("faults,{faults,minor-faults},{faults,task-clock}", ME);
        interval(&mut session, || touch_pages(100));
        assert_eq!((session.outcomes().len(), session.to_map().len()), (5, 3));
        assert_faults(session.outcomes()[3].count().unwrap().raw(), 100);
    }

    #[needs(Root)]
    fn a_tracepoint_with_no_tracefs_is_an_outcome() {
        os::hide_directory("/sys/kernel");
        let mut session = session("sched:sched_switch, faults", ME);
        interval(&mut session, || touch_pages(100));
        assert!(session.outcomes()[0].to_string().starts_with("sched:sched_switch: its description cannot be read"));
        assert_faults(value(&session, "faults").exact().unwrap(), 100);
    }

    fn a_target_enabled_on_exec_counts_only_from_there() {
        let mut session = session("faults", ME.inherit().enable_on_exec());
        interval(&mut session, || (touch_pages(5000), crate::workloads::command("fault-500").status().unwrap()).0);
        assert!((500..1500).contains(&value(&session, "faults").exact().unwrap()));
    }

    fn the_most_events_are_all_found_and_one_more_is_refused() {
        // The kernel is never asked, since these would count nothing.
        let events: Vec<_> = (0..=EventList::MAX_LEN).map(|n| NamedEvent::new(&format!("E{n}"), Event::CONTEXT_SWITCHES.user()).unwrap()).collect();
        let mut session = Session::new(ME);
        assert_eq!(session.add_events(&events), Err(SessionError::TooMany));
        assert!(session.by_name("e0").is_none());
        session.add_events(&events[1..]).unwrap();
        assert!((1..=EventList::MAX_LEN).all(|n| session.by_name(&format!("e{n}")).unwrap().name() == events[n].name()));
    }

    fn a_bad_list_adds_nothing() {
        let mut session = session("faults", ME);
        assert!(matches!(session.add("task-clock,nonesuch"), Err(SessionError::Name(_))));
        assert!(matches!(session.add("task-clock,dummy/name=faults/"), Err(SessionError::NameTaken { index: 0, .. })));
        assert_eq!((session.outcomes().len(), bareperf_rig::reference::event_fds().len()), (1, 1));
    }

    fn an_event_added_in_mid_interval_is_not_counted_for_part_of_it() {
        let mut session = session("faults", ME);
        session.start();
        session.add("minor-faults").unwrap();
        touch_pages(10);
        session.stop();
        assert_eq!(value(&session, "minor-faults"), Value::NotCounted);
    }

    #[needs(TwoCpus)]
    fn only_while_on_one_cpu() {
        let cpus = os::allowed_cpus();
        let mut session = session("faults", ME.on_cpu(Cpu::new(cpus[1])));
        os::pin_to_cpu(cpus[0]);
        interval(&mut session, || (touch_pages(1000), os::pin_to_cpu(cpus[1]), touch_pages(100)).0);
        assert_faults(value(&session, "faults").exact().unwrap(), 100);
    }

    fn serde_shows_what_is_unknown_as_null() {
        let mut session = session("faults:u,1:0x99", ME);
        interval(&mut session, || touch_pages(100));
        let json = serde_json::to_value(&session).unwrap();
        let [counted, missing] = ["faults:u", "1:0x99"].map(|name| &json["events"][name]);
        assert_faults(counted["value"].as_u64().unwrap(), 100);
        assert!(counted["status"] == "exact" && json["elapsed_ns"].as_u64() > Some(0));
        assert!(missing["status"] == "not-supported" && missing["value"].is_null() && missing["reason"].is_string());
    }

    /// The emulated CPU runs one instruction a cycle, at 1 GHz.
    #[needs(ExactCounts)]
    fn derived_figures() {
        let mut session = Session::with_defaults(ME).unwrap();
        interval(&mut session, || run_instructions(50_000_000));
        for figure in [Derived::InstructionsPerCycle, Derived::Gigahertz] {
            let ratio = session.derived(figure).unwrap();
            assert!((ratio.value - 1.0).abs() < 0.02 && !ratio.is_estimate, "{figure:?}: {ratio}");
        }
        assert_eq!(session.derived(Derived::CacheMissRate), None);
    }

    fn miss_rates_need_the_right_pair() {
        let rate = |figure: Derived, above: Event, below: Event, divisor| {
            figure.between((&above, Value::Exact(5)), (&below, divisor)).map(|ratio| ratio.to_string())
        };
        assert_eq!(rate(Derived::BranchMissRate, Event::BRANCH_MISSES, Event::BRANCHES, Value::Exact(20)).unwrap(), "0.25");
        assert_eq!(rate(Derived::CacheMissRate, Event::CACHE_MISSES, Event::CACHE_REFERENCES, Value::Scaled(10)).unwrap(), "~0.5");
        assert_eq!(rate(Derived::CacheMissRate, Event::CACHE_MISSES, Event::CACHE_REFERENCES, Value::Partial(10)).unwrap(), "~0.5 (partial)");
        assert_eq!(rate(Derived::BranchMissRate, Event::BRANCH_MISSES, Event::BRANCHES, Value::Exact(0)), None);
        assert_eq!(rate(Derived::BranchMissRate, Event::BRANCH_MISSES.user(), Event::BRANCHES, Value::Exact(9)), None);
    }

    fn an_event_added_from_another_thread_counts_the_first_thread() {
        let mut session = Session::new(ME);
        session.add("page-faults:u").unwrap();
        std::thread::scope(|scope| _ = scope.spawn(|| session.add("minor-faults:u").unwrap()));
        interval(&mut session, || touch_pages(1000));
        for name in ["page-faults:u", "minor-faults:u"] {
            assert_faults(value(&session, name).exact().unwrap(), 1000);
        }
        os::in_child(|| {
            session.add("major-faults:u").unwrap();
            assert_eq!(session.by_name("major-faults:u").unwrap().count().unwrap_err().kind(), ErrorKind::Forked);
        });
    }
}
