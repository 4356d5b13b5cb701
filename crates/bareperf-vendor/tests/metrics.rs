//! Small tables of metrics in each vendor's format.

use std::fs;
use std::path::Path;

use bareperf::metrics::__private::{NoPmus, Plan};
use bareperf::metrics::{Machine, Value};
use bareperf_vendor::{CpuId, MetricTable, Table};

const INTEL_EVENTS: &str = r#"{"Events": [
  {"EventName": "WORK.DONE", "EventCode": "0x12", "UMask": "0x34", "CounterMask": "5"},
  {"EventName": "CPU_CLK_UNHALTED.THREAD", "EventCode": "0x00", "UMask": "0x02", "Counter": "Fixed counter 1"}]}"#;

const INTEL_METRICS: &str = r#"{"Metrics": [
  {"MetricName": "Busy", "UnitOfMeasure": "percent", "MetricGroup": "Work;TmaL1", "Category": "TMA",
   "Events": [{"Name": "WORK.DONE:c2:e1:SUP", "Alias": "a"}, {"Name": "PERF_METRICS.RETIRING", "Alias": "a_a"},
              {"Name": "CPU_CLK_UNHALTED.THREAD", "Alias": "e"}],
   "Constants": [{"Name": "HYPERTHREADING_ON", "Alias": "smt_on"}, {"Name": "20", "Alias": "weight"},
                 {"Name": "DURATIONTIMEINMILLISECONDS", "Alias": "ms"}],
   "Formula": "1e2 * ( a * weight if smt_on else e ) / a_a / ms"},
  {"MetricName": "Deep", "ParentCategory": "Busy", "Level": 3, "Formula": "7"}]}"#;

const ARM: &str = r#"{
  "product_configuration": {"product_name": "Neoverse N2", "implementer": "0x41", "part_num": "0xd49", "major_revision": "0", "minor_revision": "2"},
  "events": {"IPC": {"code": "0x0008"}, "CPU_CYCLES": {"code": "0x0011"}},
  "metrics": {"ipc": {"formula": "IPC / CPU_CYCLES", "units": "per cycle", "events": ["IPC", "CPU_CYCLES"]}},
  "groups": {"metrics": {"General": {"metrics": ["ipc"]}}}}"#;

const KERNEL: &str = r#"[
  {"EventName": "work.done", "EventCode": "0x12"},
  {"MetricName": "tma_part", "MetricExpr": "d_ratio(cpu@work.done\\,cmask\\=1@, whole)", "ScaleUnit": "100%", "MetricGroup": "Parts"},
  {"MetricName": "whole", "MetricExpr": "2 * work.done if has_event(work.done) else 1", "ScaleUnit": "1e-3ms"},
  {"MetricName": "broken", "MetricExpr": "1 +"}]"#;

fn folder(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

/// Each figure with every count at 4, and each event with its code.
fn chosen(path: &Path, cpu: &str, list: &str) -> Result<(Vec<String>, Vec<String>), String> {
    let cpu: CpuId = cpu.parse().unwrap();
    let pmus = NoPmus;
    let events = Table::load(path, Some(&cpu)).unwrap().over(&pmus).unwrap();
    let formulas = MetricTable::load(path, Some(&cpu)).map_err(|why| why.to_string())?;
    let machine = Machine::described(&pmus, cpu.model(), true)
        .with_table(&formulas, &events)
        .with_constants(&[("smt_on", 1.0)]);
    let plan = Plan::new(machine.metrics(list).map_err(|why| why.to_string())?, None).unwrap();
    let count = |event: &str| Value::Exact(if event == "duration_time" { 4_000_000 } else { 4 });
    let figures = plan.metrics().iter().map(|metric| metric.evaluate(count).to_string()).collect();
    Ok((
        figures,
        plan.events()
            .iter()
            .map(|event| format!("{} {:#x}", event.name(), event.event().attr().config))
            .collect(),
    ))
}

#[test]
fn intels_aliases_suffixes_and_constants() {
    let map = "Family-model,Version,Filename,EventType\nGenuineIntel-6-8F,1,/X/events/x_core.json,core\nGenuineIntel-6-8F,1,/X/metrics/x.json,metrics\n";
    let folder = folder(&[
        ("mapfile.csv", map),
        ("X/events/x_core.json", INTEL_EVENTS),
        ("X/metrics/x.json", INTEL_METRICS),
    ]);
    for (path, name) in [("", "busy"), ("X", "tma_busy"), ("X/metrics/x.json", "WORK")] {
        let (figures, events) =
            chosen(&folder.path().join(path), "GenuineIntel-6-8F", name).unwrap();
        assert_eq!(figures, ["Busy: 500.00 percent"]);
        assert_eq!(
            events,
            [
                "slots 0x400",
                "topdown-retiring 0x8000",
                "cpu/WORK.DONE,cmask=0x2,edge=0x1/k 0x2043412"
            ]
        );
    }
    // Events load as before where the file of metrics is missing.
    fs::remove_file(folder.path().join("X/metrics/x.json")).unwrap();
    assert!(chosen(folder.path(), "GenuineIntel-6-8F", "busy").unwrap_err().contains("x.json"));
}

#[test]
fn arms_file_is_chosen_by_the_revision() {
    let later = ARM
        .replace(r#""minor_revision": "2""#, r#""minor_revision": "3""#)
        .replace("IPC / CPU", "2 * IPC / CPU");
    let folder = folder(&[("early.json", ARM), ("later.json", &later)]);
    let events = vec!["IPC 0x8".to_owned(), "CPU_CYCLES 0x11".into()];
    assert_eq!(
        chosen(folder.path(), "0x410fd490", "general"),
        Ok((vec!["ipc: 1.00 per cycle".into()], events))
    );
    assert_eq!(chosen(folder.path(), "0x410fd493", "ipc").unwrap().0, ["ipc: 2.00 per cycle"]);
    assert!(
        chosen(&folder.path().join("early.json"), "0x410fd493", "ipc")
            .unwrap_err()
            .contains("another revision")
    );
}

#[test]
fn the_kernels_metrics_name_each_other_without_their_scales() {
    let folder = folder(&[("all.json", KERNEL)]);
    let choose = |list: &str| chosen(folder.path(), "AuthenticAMD-25-11", list);
    let (figures, events) = choose("parts, whole, mine = 1 / whole").unwrap();
    assert_eq!(figures, ["tma_part: 50.00 %", "whole: 8.00e-3 ms", "mine: 0.125"]);
    assert_eq!(events, ["cpu/work.done,cmask=0x1/ 0x1000012", "work.done 0x12"]);
    assert!(choose("broken").unwrap_err().starts_with("in the formula of `broken`"));
}

#[test]
fn intels_deeper_levels_are_groups() {
    let folder = folder(&[("x_core.json", INTEL_EVENTS), ("x_metrics.json", INTEL_METRICS)]);
    assert_eq!(chosen(folder.path(), "GenuineIntel-6-8F", "TopdownL3").unwrap().0, ["Deep: 7.00"]);
}
