//! Small tables in each format, written for these tests.

use std::path::Path;

use bareperf::{Names, Sysfs};
use bareperf_vendor::{CpuId, Table};
use tempfile::TempDir;

const INTEL: &str = r#"{"Header": {}, "Events": [
  {"EventName": "LOADS.MISS", "EventCode": "0xd1", "UMask": "0x20", "BriefDescription": "Loads\n that miss", "MSRIndex": "0x00"},
  {"EventName": "STALLS", "EventCode": "0xA3", "UMask": "0x05", "CounterMask": "16", "Invert": "1", "EdgeDetect": "1"},
  {"EventName": "OFFCORE", "EventCode": "0x2A,0x2B", "UMask": "0x01", "MSRIndex": "0x1a6,0x1a7", "MSRValue": "0x3F3FC00001"},
  {"EventName": "LATENCY", "EventCode": "0xcd", "UMask": "0x01", "MSRIndex": "0x3F6", "MSRValue": "0x80"},
  {"EventName": "INST_RETIRED.ANY", "EventCode": "0x00", "UMask": "0x01", "Counter": "Fixed counter 0"},
  {"EventName": "ODD.MSR", "EventCode": "0x01", "MSRIndex": "0x999", "MSRValue": "1"},
  {"EventName": "ODD.CODE", "EventCode": "many"},
  {"EventName": "WIDE", "EventCode": "0x01", "UMask": "0x01", "UMaskExt": "0x02"}]}"#;

const AMD: &str = r#"[
  {"EventName": "op_cache.miss", "EventCode": "0x28f", "UMask": "0x04"},
  {"EventName": "l3.requests", "EventCode": "0x04", "UMask": "0xff", "Unit": "L3PMC"},
  {"MetricName": "ratio", "MetricExpr": "a / b"}]"#;

fn arm(cpu: &str, id: &str, own_code: u32) -> String {
    format!(
        r#"{{"cpu": "{cpu}", "cpuid": "{id}", "events": [{{"name": "L1_REFILL", "code": 3}}, {{"name": "OWN", "code": {own_code}}}, {{"name": "OPTIONAL", "code": 64}}, {{"code": 9}}]}}"#
    )
}

fn small(code: u32) -> String {
    format!(
        r#"{{"Events": [{{"EventName": "BOTH", "EventCode": "{code}"}}, {{"EventName": "ONLY.{code}", "EventCode": "{code}"}}]}}"#
    )
}

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

fn cpu(id: &str) -> CpuId {
    id.parse().unwrap()
}

fn load(text: &str) -> Table {
    Table::load(folder(&[("t.json", text)]).path().join("t.json"), None).unwrap()
}

/// The type, config and config1 of each encoding.
fn encode(
    table: &Table,
    machine: impl AsRef<Path>,
    name: &str,
) -> Result<Vec<(u32, u64, u64)>, String> {
    let pmus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/data/pmus").join(machine);
    let sysfs = Sysfs::with_pmus(pmus.to_str().unwrap());
    let tree = table.over(&sysfs).map_err(|error| error.to_string())?;
    let named = Names::in_tree(&tree).event(name).map_err(|error| error.to_string())?;
    Ok(named
        .encodings()
        .map(|event| event.attr())
        .map(|attr| (attr.type_, attr.config, attr.config1))
        .collect())
}

fn refusal(table: &Table, name: &str) -> String {
    table
        .events()
        .iter()
        .find(|event| event.name() == name)
        .unwrap()
        .terms()
        .unwrap_err()
        .to_string()
}

#[test]
fn intel_events() {
    let table = load(INTEL);
    for (name, config, config1) in [
        ("Loads.Miss:u", 0x20d1, 0),
        ("cpu/loads.miss,cmask=2/", 0x200_20d1, 0),
        ("stalls", 0x1084_05a3, 0),
        ("offcore", 0x12a, 0x3f_3fc0_0001),
        ("latency", 0x1cd, 0x80),
        ("inst_retired.any", 0xc0, 0),
    ] {
        assert_eq!(encode(&table, "intel-server", name), Ok(vec![(4, config, config1)]), "{name}");
    }
    assert_eq!(table.events()[0].description(), "Loads that miss");
    assert!(
        encode(&table, "intel-server", "loads.mis")
            .unwrap_err()
            .contains("did you mean `loads.miss`")
    );
}

#[test]
fn an_event_that_cannot_be_encoded_is_refused_with_the_reason() {
    let table = load(INTEL);
    assert!(
        refusal(&table, "odd.msr").contains("MSR 0x999")
            && refusal(&table, "odd.code").contains("EventCode")
    );
    assert!(encode(&table, "intel-server", "odd.msr").is_err());
    assert!(
        encode(&table, "intel-server", "wide")
            .unwrap_err()
            .contains("`umask`, whose value does not fit")
    );
    assert!(
        encode(&table, "amd-zen3", "latency")
            .unwrap_err()
            .contains("`ldlat`, which this PMU lacks")
    );
}

#[test]
fn a_machine_with_no_pmu_still_resolves_them() {
    let machine = folder(&[("software/type", "1")]);
    assert_eq!(encode(&load(INTEL), machine.path(), "wide"), Ok(vec![(4, 0x200_0000_0101, 0)]));
}

#[test]
fn amd_events_from_the_kernels_folders() {
    let map = "Family-model,Version,Filename,EventType\nAuthenticAMD-25-([245][[:xdigit:]]|[[:xdigit:]]),v1,zen3,core\nAuthenticAMD-25-[[:xdigit:]]+,v1,zen4,core\n";
    let kernel = folder(&[
        ("arch/x86/mapfile.csv", map),
        ("arch/x86/zen3/cache.json", AMD),
        ("arch/x86/zen3/metricgroups.json", "{}"),
    ]);
    let table = Table::load(&kernel, Some(&cpu("AuthenticAMD-25-1-1"))).unwrap();
    assert_eq!(encode(&table, "amd-zen3", "op_cache.miss"), Ok(vec![(4, 0x2_0000_048f, 0)]));
    assert!(refusal(&table, "l3.requests").contains("uncore unit L3PMC"));
    assert_eq!(Table::load(kernel.path().join("arch/x86/zen3"), None).unwrap().events().len(), 2);
}

#[test]
fn each_kind_of_intel_core_gets_its_own_file() {
    let map = "GenuineIntel-6-97,V1,/ADL/a.json,hybridcore,0x20,1,Atom\nGenuineIntel-6-97,V1,/ADL/b.json,hybridcore,0x40,1,Core\nGenuineIntel-6-97,V1,/ADL/absent.json,uncore,,,\n";
    let perfmon =
        folder(&[("mapfile.csv", map), ("ADL/a.json", &small(1)), ("ADL/b.json", &small(2))]);
    let table = Table::load(&perfmon, Some(&cpu("GenuineIntel-6-97-2"))).unwrap();
    assert_eq!(encode(&table, "intel-hybrid", "both"), Ok(vec![(4, 2, 0), (10, 1, 0)]));
    assert_eq!(encode(&table, "intel-hybrid", "only.1"), Ok(vec![(10, 1, 0)]));
    assert_eq!(encode(&table, "intel-server", "both"), Ok(vec![(4, 2, 0)]));
    let lone = Table::load(perfmon.path().join("ADL/a.json"), None).unwrap();
    assert_eq!(encode(&lone, "intel-hybrid", "both"), Ok(vec![(10, 1, 0)]));
    assert!(
        Table::load(&perfmon, Some(&cpu("GenuineIntel-6-9A")))
            .unwrap_err()
            .to_string()
            .contains("GenuineIntel-6-9A")
    );
}

#[test]
fn arm_events_on_one_kind_of_core_and_on_two() {
    let data = folder(&[
        ("pmu/a55.json", &arm("Cortex-A55", "0x41d05", 0xc1)),
        ("pmu/a76.json", &arm("Cortex-A76", "0x41d0b", 0xc2)),
    ]);
    let a76 = Table::load(&data, Some(&cpu("0x414fd0b1"))).unwrap();
    assert_eq!(encode(&a76, "arm-qemu", "own"), Ok(vec![(10, 0xc2, 0)]));
    assert!(encode(&a76, "intel-server", "own").unwrap_err().contains("another architecture"));

    let files = [("55", "8"), ("76", "9")].map(|(core, pmu)| {
        [
            ("type", pmu),
            ("cpus", "0"),
            ("format/event", "config:0-15"),
            ("events/refill", "event=0x0003"),
        ]
        .map(|(file, text)| (format!("armv8_cortex_a{core}/{file}"), text))
    });
    let machine = folder(
        &files.as_flattened().iter().map(|(path, text)| (path.as_str(), *text)).collect::<Vec<_>>(),
    );
    assert_eq!(encode(&a76, &machine, "l1_refill"), Ok(vec![(8, 3, 0), (9, 3, 0)]));
    assert_eq!(encode(&a76, &machine, "own"), Ok(vec![(9, 0xc2, 0)]));
    assert_eq!(encode(&a76, &machine, "optional"), Ok(vec![(9, 0x40, 0)]));
    let both = Table::load(&data, Some(&cpu("0x410fd050,0x410fd0b0"))).unwrap();
    assert_eq!(encode(&both, &machine, "own"), Ok(vec![(8, 0xc1, 0), (9, 0xc2, 0)]));
}

#[test]
fn the_kernels_arm_tables_refer_to_standard_events() {
    let own = r#"[{"ArchStdEvent": "L1_REFILL"}]"#;
    let kernel = folder(&[
        ("arm64/mapfile.csv", "# cores\n0x00000000410fd0c0,v1,arm/neoverse-n1,core\n"),
        ("arm64/common.json", r#"[{"EventName": "L1_REFILL", "EventCode": "0x03"}]"#),
        ("arm64/arm/neoverse-n1/cache.json", own),
    ]);
    let table = Table::load(kernel.path().join("arm64"), Some(&cpu("0x410fd0c0"))).unwrap();
    assert_eq!(encode(&table, "arm-qemu", "l1_refill"), Ok(vec![(10, 3, 0)]));
    assert!(refusal(&load(own), "l1_refill").contains("standard event"));
}

#[test]
fn a_table_for_another_cpu_is_recognised() {
    let cpus = ["GenuineIntel-6-8F", "AuthenticAMD-25-1", "0x410fd0b0", "0x410fd050"].map(cpu);
    assert_eq!(cpus.each_ref().map(|cpu| load(INTEL).may_suit(cpu)), [true, false, false, false]);
    assert_eq!(
        cpus.each_ref().map(|cpu| load(&arm("A76", "0x41d0b", 1)).may_suit(cpu)),
        [false, false, true, false]
    );
}

#[test]
fn a_bom_crlf_or_utf16_changes_nothing() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let saved = folder(&[
        (
            "mapfile.csv",
            &windows("EventType;Filename;Family-model\ncore;/t.json;GenuineIntel-6-8F\n"),
        ),
        ("t.json", &windows(INTEL)),
    ]);
    std::fs::write(
        saved.path().join("16.json"),
        windows(INTEL).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    )
    .unwrap();
    for path in [saved.path().to_owned(), saved.path().join("16.json")] {
        let table = Table::load(path, Some(&cpu("GenuineIntel-6-8F-8"))).unwrap();
        assert_eq!(format!("{:?}", table.events()), format!("{:?}", load(INTEL).events()));
    }
}

#[test]
fn a_broken_file_is_named_with_the_cause() {
    let files = folder(&[
        ("cut.json", &INTEL[..90]),
        ("other.json", "{\"a\": 1}"),
        ("list.json", "[1]"),
        ("m/mapfile.csv", "a,b\n"),
        ("r/mapfile.csv", "x-1-2,V1,/a.json,hybridcore\n"),
    ]);
    std::fs::File::create(files.path().join("huge.json"))
        .unwrap()
        .set_len(Table::MAX_FILE_BYTES + 1)
        .unwrap();
    for (name, cause) in [
        ("cut.json", "not valid JSON: EOF while parsing"),
        ("other.json", "no events"),
        ("list.json", "entry 1 is not an object"),
        ("absent.json", "No such file"),
        ("huge.json", "limit of 64 MiB"),
        ("m/mapfile.csv", "no line has the columns"),
        ("r/mapfile.csv", "line 1: the Core Role Name"),
    ] {
        let error = Table::load(files.path().join(name), Some(&cpu("x-1-2"))).unwrap_err();
        assert!(error.path().ends_with(name) && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_name_that_means_something_else_to_a_pmu_is_refused() {
    for name in ["ldlat", "config", "loads.unit"] {
        let table = load(&format!(r#"[{{"EventName": "{name}", "EventCode": "0x1c0"}}]"#));
        assert!(refusal(&table, name).contains("another meaning"), "{name}");
    }
}

#[test]
fn a_fixed_counters_pseudo_code_becomes_the_real_one() {
    for (name, fields, config) in [
        ("bad_speculation", r#""0x00", "UMask": "0x05", "Counter": "Fixed counter 4""#, 0x73),
        ("fe_bound", r#""0x00", "UMask": "0x06", "Counter": "Fixed counter 5""#, 0x19c),
        ("retiring", r#""0x00", "UMask": "0x07", "Counter": "Fixed counter 6""#, 0x2c2),
        ("fe_bound", r#""0x71", "UMask": "0x00", "Counter": "0,1,2,3""#, 0x71),
    ] {
        let name = format!("topdown_{name}.all");
        let table =
            load(&format!(r#"{{"Events": [{{"EventName": "{name}", "EventCode": {fields}}}]}}"#));
        assert_eq!(encode(&table, "intel-server", &name), Ok(vec![(4, config, 0)]), "{name}");
    }
}

#[test]
fn a_table_that_would_fill_the_memory_is_refused() {
    let many = format!("[{}{{}}]", "{},".repeat(500_000));
    let deep = format!(r#"[{{"a": [{}0]}}]"#, "0,".repeat(600_000));
    for (text, cause) in
        [(many, "limit of 500000 entries"), (deep, "entry 1 is larger than the limit")]
    {
        let error =
            Table::load(folder(&[("t.json", &text)]).path().join("t.json"), None).unwrap_err();
        assert!(error.path().ends_with("t.json") && error.to_string().contains(cause), "{error}");
    }
}
