//! Each format, read back by a parser that is not ours.

use std::io::Read;
use std::time::Duration;

use bareperf_probe::*;
use bareperf_rig::tests;
use bareperf_rig::workload::*;

use super::*;

const AWKWARD: &str = "=1+1, \"größe\"\\\n\u{1b}[2J";

/// One row of every kind, all under the awkward name.
fn everything() -> Report {
    let (tallies, history, watchdog) = (Tallies::<1>::new(), History::<1>::new(), Watchdog::new());
    let unavailable = bareperf::Event::new(bareperf::PmuType::SOFTWARE, 999);
    start_with(
        Probes::options()
            .events(&[FAULTS, unavailable])
            .histograms()
            .self_cost()
            .slowest(1)
            .timeline(9),
    );
    {
        scope!(AWKWARD);
        branch!(false, AWKWARD);
        touch_pages(100);
    }
    tallies.create(AWKWARD).unwrap().add(7);
    history.record("overwritten").and(history.record(AWKWARD)).unwrap();
    watchdog.set_status(AWKWARD);
    let mut report = Report::take().unwrap();
    report.add_tallies(tallies.snapshot()).and(report.add_history(&history)).unwrap();
    report.add_stall(watchdog.poll(now() + Duration::from_secs(10)).unwrap()).unwrap();
    report
}

tests! {
    #[needs(PerfEvents)]
    fn json_keeps_text_and_figures() {
        let text = everything().display(Format::Json).to_string();
        let json: serde_json::Value = serde_json::from_str(&text).unwrap();
        for kind in ["scopes", "slow_calls", "branches", "tallies", "history", "stalls"] {
            assert_eq!(json[kind][0]["name"], AWKWARD, "{kind}");
        }
        let event = &json["scopes"][0]["events"][0];
        assert_faults(event["total"].as_u64().unwrap(), 100);
        assert_eq!([&event["event"], &event["status"]], ["page-faults:u", "exact"]);
        assert_eq!([&json["branches"][0]["not_taken"], &json["tallies"][0]["peak"], &json["history_gaps"][0]["entries"]], [1, 7, 1]);
        assert!(json["scopes"][1]["average_ns"].is_null() && json["scopes"][1]["events"][0]["total"].is_null());
    }

    #[needs(PerfEvents)]
    fn the_fields_for_programs_are_those_of_the_manual() {
        let (report, manual) = (everything(), include_str!("../../../../docs/probe-reports.md"));
        let json: serde_json::Value = report.display(Format::Json).to_string().parse().unwrap();
        let rows = json.as_object().unwrap().values().filter_map(|rows| rows.get(0)).chain([&json["scopes"][0]["events"][1]]);
        let keys = rows.chain([&json]).flat_map(|row| row.as_object().unwrap().keys().cloned());
        let metrics = report.display(Format::Prometheus).to_string();
        let metrics = metrics.lines().filter_map(|line| Some(line.strip_prefix("# TYPE bareperf_")?.split_once(' ')?.0.to_owned()));
        let header = report.display(Format::Csv).to_string().lines().next().unwrap().to_owned();
        let names: Vec<_> = keys.chain(metrics).chain([header]).collect();
        let undocumented: Vec<_> = names.iter().filter(|name| !manual.contains(&format!("`{name}`"))).collect();
        assert!(names.len() > 60 && undocumented.is_empty(), "{} {undocumented:?}", names.len());
    }

    fn like_rows_are_numbered_and_recursion_is_shown() {
        fn nest(depth: u32) {
            scope!("nest");
            (1..depth).take(1).for_each(|_| nest(depth - 1));
        }
        start(&[]);
        nest(3);
        let _ = (branch!(true, "twin"), branch!(true, "twin"));
        let (mut report, tallies) = (Report::take().unwrap(), Tallies::<2>::new());
        ["a", "b"].iter().for_each(|name| tallies.create(name).unwrap().add(1));
        report.add_tallies(tallies.snapshot()).and(report.add_tallies(tallies.snapshot())).unwrap();
        let json: serde_json::Value = report.display(Format::Json).to_string().parse().unwrap();
        let indexes = |kind: &str, rows| (0..rows).map(|row| json[kind][row]["index"].as_u64().unwrap()).collect::<Vec<_>>();
        assert_eq!((indexes("tallies", 4), indexes("branches", 2).iter().sum::<u64>()), (vec![0, 0, 1, 1], 1));
        let nested = &json["scopes"][0];
        assert!(nested["calls"] == 3 && nested["recursive_calls"] == 2 && nested["index"] == 0, "{nested}");
        assert!(nested["events"] == serde_json::json!([]) && nested["instructions_per_cycle_status"] == "not-counted", "{nested}");
        assert!(report.display(Format::Table).to_string().contains("recursive"));
    }

    fn csv_keeps_text_and_starts_no_formula() {
        let text = everything().display(Format::Csv).to_string();
        let rows: Vec<_> = csv::Reader::from_reader(text.as_bytes()).records().map(Result::unwrap).collect();
        let mut kinds: Vec<_> = rows.iter().filter(|row| row[1] == format!("'{AWKWARD}")).map(|row| &row[0]).collect();
        kinds.dedup();
        assert_eq!(kinds, ["scope", "slow_call", "branch", "tally", "history", "stall"]);
        assert!(rows.iter().flatten().all(|cell| !cell.starts_with('=')));
        assert!(rows.iter().any(|row| (&row[7], &row[9]) == ("peak", "7")));
    }

    fn prometheus_escapes_labels() {
        let text = everything().display(Format::Prometheus).to_string();
        let sample = "bareperf_tally_peak{name=\"=1+1, \\\"größe\\\"\\\\\\n\u{1b}[2J\",index=\"0\"} 7";
        assert!(text.lines().any(|line| line == sample), "{text}");
        assert!(text.lines().all(|line| line.starts_with("bareperf_") || line.starts_with("# ")));
    }

    fn the_table_is_aligned_sorted_by_time_and_has_no_control_codes() {
        drop(everything());
        {
            scope!("costly");
            scope!("nested in costly");
            std::thread::sleep(scope_totals(AWKWARD).time * 2);
        }
        let text = Report::take().unwrap().display(Format::Table).to_string();
        let starts = ["scope", "costly", "nested in costly", "=1+1, \"größe\"\\\\n\\u{1b}[2J"];
        let columns: Vec<_> = text.lines().zip(starts).map(|(line, name)| line.find(name)).collect();
        assert_eq!(columns, [columns[0].or(Some(0)); 4], "{text}");
        assert!(text.chars().all(|letter| letter == '\n' || !letter.is_control()));
    }

    fn an_fd_gets_the_same_text_or_an_error() {
        let (report, (mut reader, writer)) = (everything(), std::io::pipe().unwrap());
        let mut text = String::new();
        std::thread::scope(|threads| {
            threads.spawn(|| reader.read_to_string(&mut text).unwrap());
            report.write_to(&{ writer }, Format::Json).unwrap();
        });
        assert_eq!(text, report.display(Format::Json).to_string());
        assert!(matches!(report.write_to(&reader, Format::Json), Err(ProbeError::Write { errno: libc::EBADF, .. })));
    }
}
