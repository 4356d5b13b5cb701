//! Each thread's latest calls, and the trace.

use std::thread;

use bareperf_probe::*;
use bareperf_rig::tests;
use serde_json::json;

use super::*;

fn events_of(report: &Report) -> Vec<serde_json::Value> {
    json_of(report, Format::Trace)["traceEvents"].as_array().unwrap().clone()
}

fn step(tag: u64) {
    scope!("step", tag = tag);
}

tests! {
    fn a_full_timeline_keeps_the_latest_calls_and_counts_the_rest() {
        start_with(Probes::options().timeline(4));
        assert_eq!(Report::take().unwrap().timeline().count(), 0);
        (0..10).for_each(step);
        let kept = |report: Report| (Vec::from_iter(report.timeline().map(|call| call.tag.unwrap())), report.lost_from_timeline());
        assert_eq!(events_of(&Report::take().unwrap()).last().unwrap()["args"]["lost_slices"], 6);
        assert_eq!(kept(Report::take_and_reset().unwrap()), (vec![6, 7, 8, 9], 6));
        step(10);
        assert_eq!(kept(Report::take().unwrap()), (vec![10], 0));
    }

    #[needs(Breakpoints)]
    fn slices_nest_and_have_their_counts_tags_and_threads() {
        const NAME: &str = "a \"name\"\\\n";
        let word = start_watching(Probes::options().timeline(100).attach_on_first_hit());
        let work = || {
            {
                scope!(NAME, tag = u64::MAX);
                word.write(2);
                scope!("inner slice");
                word.write(3);
            }
            (events_of(&Report::take().unwrap()), bareperf::current_tid().get())
        };
        let (events, tid) = thread::Builder::new().name("a \"worker\"".into()).spawn(work).unwrap().join().unwrap();
        let [name, inner, outer, _] = &events[..] else { panic!("{events:?}") };
        let event = Report::take().unwrap().events()[0].name().to_owned();
        assert_eq!((&name["ph"], &name["args"]["name"], &name["tid"]), (&json!("M"), &json!("a \"worker\""), &json!(tid)));
        assert_eq!((&inner["name"], &inner["args"]), (&json!("inner slice"), &json!({&event: 3})));
        assert_eq!((&outer["name"], &outer["args"]), (&json!(NAME), &json!({&event: 5, "tag": u64::MAX})));
        let span = |slice: &serde_json::Value| {
            assert!(slice["ph"] == "X" && slice["tid"] == tid && slice["pid"] == std::process::id());
            [slice["ts"].as_f64().unwrap(), slice["ts"].as_f64().unwrap() + slice["dur"].as_f64().unwrap()]
        };
        assert!([span(outer)[0], span(inner)[0], span(inner)[1], span(outer)[1]].is_sorted());
    }

    fn a_report_needs_memory_only_for_the_slices_that_there_are() {
        Probes::options().timeline(1 << 20).set_up().unwrap();
        let _recorders = [(); 2].map(|()| Recorder::attach().unwrap());
        let mapped = || bareperf_rig::os::mappings().iter().map(|(start, end, _)| end - start).sum::<usize>();
        let (before, _report) = (mapped(), Report::take().unwrap());
        assert!(mapped() - before < 16 << 20);
    }

    fn calls_that_overlap_get_tracks_of_their_own() {
        start_with(Probes::options().timeline(100));
        let (first, second) = (region!("first of two"), region!("second of two"));
        drop((first, second));
        let events = events_of(&Report::take().unwrap());
        let events = Vec::from_iter(events.iter().filter(|event| event["cat"] == "scope"));
        assert!(events.iter().map(|event| &event["ph"]).eq(["b", "e", "b", "e"]), "{events:?}");
        assert!(events[0]["id2"] == events[1]["id2"] && events[1]["id2"] != events[2]["id2"]);
    }

    #[needs(PerfEvents)]
    fn the_timeline_adds_no_page_faults_to_the_calls_around_it() {
        start_with(Probes::options().events(&[FAULTS]).timeline(100_000));
        {
            scope!("around many slices");
            (0..10_000).for_each(step);
        }
        assert!(first_event("around many slices") < 20);
    }
}
