//! Metrics in sessions, probes and benchmarks.

use bareperf::*;
use bareperf_probe::{Format, ProbeError, Probes, Report, attach_thread, scope};
use bareperf_rig::workload::*;
use bareperf_rig::{Need, os, tests};

use crate::support::*;

fn session(list: &str) -> Session {
    Session::with_metrics(ME, list.parse().unwrap()).unwrap()
}

fn value(session: &Session, name: &str) -> f64 {
    session.metric(name).unwrap().value().unwrap_or_else(|| panic!("{}", session.display_metrics()))
}

fn probe_500_faults() -> Report {
    attach_thread().unwrap();
    {
        scope!("faulting");
        touch_pages(500);
    }
    Report::take().unwrap()
}

/// The model's shares never change: 0x40, 0x40, 0x40 and 0x3f of 255.
const A_QUARTER: std::ops::Range<f64> = 24.0..26.0;

tests! {
    fn a_formula_is_worked_out_from_a_sessions_own_counts() {
        let mut session = session("per_ms = page-faults:u / (task-clock / 1e6), never = 1 / major-faults:u, cpus_utilized");
        assert_eq!(session.metric("per_ms").unwrap().status(), Status::NotCounted);
        session.add("minor-faults:u").unwrap();
        let mut runs = 0;
        session.measure_each_group(|| (runs += 1, touch_pages(500), spin_ms(2)));
        let count = |name: &str| session.by_name(name).unwrap().count().unwrap().raw() as f64;
        assert_faults(count("minor-faults:u") as u64, 500);
        assert_eq!((runs, value(&session, "per-ms")), (1, count("page-faults:u") / (count("task-clock") / 1e6)));
        assert!((0.001..1.1).contains(&value(&session, "cpus_utilized")));
        assert!(session.display_metrics().to_string().ends_with("No never: a divisor is 0.\n"), "{}", session.display_metrics());
    }

    fn a_typo_in_a_formula_is_an_error() {
        let error = Session::with_metrics(ME, "x = cycels / 2".parse().unwrap()).unwrap_err().to_string();
        assert!(error.contains("`x`") && error.contains("did you mean `cycles`"), "{error}");
        assert_eq!(Probes::options().set_up_with_metrics("x = cycels".parse().unwrap()), Err(ProbeError::UnknownEvent));
    }

    #[needs(NoPmu)]
    fn with_no_pmu_each_says_why() {
        let mut session = session("topdown, ipc");
        session.measure_each_group(|| ());
        assert!(session.metrics().all(|figure| figure.status() == Status::NotSupported && figure.to_string().contains("no PMU")));
        assert!(session.display_metrics().to_string().contains("the nearest are a profile"));
    }

    #[needs(ExactCounts, KernelCounts)]
    fn more_events_than_counters_are_exact_on_short_work() {
        os::pin_to_cpu(0);
        let levels = ["u", "uk", "uh", "ukh", "uH", "ukH", "uhH", "ukhH"];
        let sum = Vec::from_iter(levels.iter().map(|level| format!("instructions:{level} / cycles:{level}"))).join(" + ");
        let mut session = session(&format!("eight = {sum}, ipc"));
        let mut runs = 0;
        session.measure_each_group(|| (runs += 1, run_instructions(1_000_000)));
        assert!(runs >= 1 && session.metrics().all(|figure| figure.status() == Status::Exact), "{runs} {}", session.display_metrics());
        assert!((value(&session, "eight") - 8.0).abs() < 0.2 && (value(&session, "ipc") - 1.0).abs() < 0.02, "{}", session.display_metrics());
    }

    #[needs(Thorough, X86Model, TopDown)]
    fn top_down_of_a_closure_and_of_a_scope() {
        os::pin_to_cpu(0);
        let mut session = session("TopdownL1");
        session.measure_each_group(|| run_instructions(1_000_000));
        for name in ["frontend_bound", "bad_speculation", "backend_bound", "retiring"] {
            assert!(A_QUARTER.contains(&value(&session, name)), "{}", session.display_metrics());
        }
        assert!(session.display_metrics().to_string().contains("<- bottleneck"));
        if Need::IntelHybrid.is_met() {
            assert_eq!(session.metric("cpu_atom/retiring").unwrap().status(), Status::NotCounted);
        }
        drop(session);
        Probes::options().set_up_with_metrics("TopdownL1".parse().unwrap()).unwrap();
        let report = probe_500_faults();
        let table = report.display(Format::Table).to_string();
        let retiring = report.scope("faulting").unwrap().metric("retiring").unwrap();
        assert!(retiring.value().is_some_and(|share| A_QUARTER.contains(&share)) && table.contains("faulting: "), "{table}");
    }

    #[needs(Thorough, X86Model, TopDown)]
    fn a_share_with_no_slots_is_told_what_it_lacks() {
        assert_error(Counter::open(Event::raw(0x8000).user(), ME), ErrorKind::InvalidInput, "`slots` leads");
    }

    fn a_metric_is_a_column_in_every_format() {
        let metrics = r#"kib [<"KiB">] = 4 * page-faults:u, rate = page-faults:u / duration_time, never = 1 / major-faults:u"#;
        Probes::options().events(&[Event::PAGE_FAULTS.user()]).set_up_with_metrics(metrics.parse().unwrap()).unwrap();
        let report = probe_500_faults();
        let totals = report.scope("faulting").unwrap();
        let faults = totals.events()[0].exact().unwrap();
        assert_eq!((report.events().len(), totals.metric("kib").unwrap().value()), (2, Some(4.0 * faults as f64)));
        assert_eq!(totals.metric("rate").unwrap().value(), Some(faults as f64 / (totals.time.as_nanos() as f64 / 1e9)));
        let [table, json, csv, prometheus] = [Format::Table, Format::Json, Format::Csv, Format::Prometheus].map(|format| report.display(format).to_string());
        assert!(table.contains(" kib ") && table.contains(&format!(" {}.0 ", 4 * faults)) && table.contains("No never: a divisor is 0."), "{table}");
        let json: serde_json::Value = json.parse().unwrap();
        let [kib, _, never] = &json["scopes"][0]["metrics"].as_array().unwrap()[..] else { panic!("{json}") };
        assert_eq!(*kib, serde_json::json!({"metric": "kib", "unit": "<\"KiB\">", "value": 4 * faults, "status": "exact"}));
        assert!(never["value"].is_null() && never["reason"] == "a divisor is 0", "{never}");
        assert!(csv.contains(&format!(",metric_value,\"kib\",{},exact\n", 4 * faults)), "{csv}");
        assert!(prometheus.contains(&format!(r#"metric="kib",unit="<\"KiB\">"}} {}"#, 4 * faults)) && !prometheus.contains("metric=\"never\""), "{prometheus}");
    }

    fn the_environment_names_metrics_and_a_bad_list_is_ignored() {
        for (list, expected) in [("twice = 2 * page-faults:u", " twice "), ("twice = 2 *", "BAREPERF_METRICS is ignored: in the formula of `twice`")] {
            let (_, output) = os::captured(|| {
                os::set_variable("BAREPERF_METRICS", list);
                Probes::from_env().unwrap();
                print!("{}", probe_500_faults().display(Format::Table));
            });
            assert!(output.contains(expected) && output.contains("faulting"), "{output}");
        }
    }
}
