//! Measuring one call in N.

use std::thread;

use bareperf::{Status, Value};
use bareperf_probe::*;
use bareperf_rig::{os, tests};

use super::*;

fn sampled<const N: u32>(tag: u64) {
    scope!("sampled", one_in = N, tag = tag);
}

/// How many of the measured calls had each tag.
fn measured_by_tag<const TAGS: usize>() -> [u64; TAGS] {
    let report = Report::take().unwrap();
    assert_eq!(report.lost_from_timeline(), 0);
    std::array::from_fn(|tag| {
        report.timeline().filter(|call| call.tag == Some(tag as u64)).count() as u64
    })
}

tests! {
    fn no_phase_of_periodic_work_is_favoured() {
        start_with(Probes::options().timeline(10_000));
        (0..64_000).for_each(|call| sampled::<8>(call % 8));
        // Each expects 1,000, and seven standard deviations are 210.
        let measured = measured_by_tag::<8>();
        assert!(measured.iter().all(|calls| calls.abs_diff(1000) < 210), "{measured:?}");
        let totals = scope_totals("sampled");
        assert_eq!((totals.calls, totals.skipped_calls), (64_000, 64_000 - measured.iter().sum::<u64>()));
    }

    fn a_sites_first_calls_have_the_same_chance_as_any() {
        start_with(Probes::options().timeline(10_000));
        for number in 0..4000 {
            let site = Site::register(number).unwrap();
            for call in 0..6 {
                scope!(site = site, one_in = 4, tag = call);
            }
        }
        let measured = measured_by_tag::<6>();
        assert!(measured.iter().all(|calls| calls.abs_diff(1000) < 195), "{measured:?}");
    }

    #[needs(Breakpoints)]
    fn totals_are_marked_as_estimates_and_stay_in_the_parents_self_cost() {
        let word = start_watching(Probes::options().self_cost().histograms());
        {
            scope!("parent");
            for _ in 0..100 {
                scope!("sampled child", one_in = 5);
                word.write(2);
            }
        }
        let totals = scope_totals("sampled child");
        assert_eq!((totals.calls, totals.status, totals.events()), (100, Status::Scaled, &[Value::Scaled(200)][..]));
        assert_eq!(totals.event_histogram(0).unwrap().count(), 100 - totals.skipped_calls);
        assert_eq!(scope_totals("parent").self_cost().unwrap().events(), [Value::Exact(200)]);
        let metrics = Report::take().unwrap().display(Format::Prometheus).to_string();
        assert!(metrics.contains("scope_seconds_estimate{name=\"sampled child\""));
        assert!(!metrics.contains("scope_seconds_total{name=\"sampled child\"") && table().contains(" ~200 "));
    }

    fn with_no_call_chosen_there_is_no_time_and_the_report_says_why() {
        start(&[]);
        (0..3).for_each(|_| sampled::<{ u32::MAX }>(0));
        let totals = scope_totals("sampled");
        assert_eq!((totals.calls, totals.status, totals.average_ns()), (3, Status::NotCounted, None));
        let json = json_of(&Report::take().unwrap(), Format::Json);
        let row = json["scopes"].as_array().unwrap().iter().find(|row| row["name"] == "sampled").unwrap();
        assert!(row["time_ns"].is_null() && row["reason"] == "none of its calls was the one in N", "{row}");
        assert!(table().contains("sampled is n/a: none of its calls was the one in N"));
    }

    fn one_in_none_or_one_measures_every_call() {
        start(&[]);
        (0..2).for_each(|_| (sampled::<0>(0), sampled::<1>(0)).0);
        let totals = scope_totals("sampled");
        assert_eq!((totals.calls, totals.skipped_calls, totals.status), (4, 0, Status::Exact));
    }

    fn skipped_calls_heed_set_up_forks_other_threads_and_shut_down() {
        let calls = || (scope_totals("sampled").calls, scope_totals("sampled").unattached);
        let ten_calls = || (0..10).for_each(|_| sampled::<1_000_000>(0));
        ten_calls();
        start(&[]);
        ten_calls();
        os::in_child(|| {
            sampled::<1_000_000>(0);
            assert_eq!(calls(), (1, 0));
        });
        thread::spawn(ten_calls).join().unwrap();
        shut_down();
        ten_calls();
        assert_eq!(calls(), (10, 10));
    }
}
