//! Rows for keys, and sites that are registered at run time.

use std::thread;

use bareperf_probe::*;
use bareperf_rig::tests;

use super::*;

const OPCODES: [&str; 2] = ["load", "a \"quoted\" one"];
const AS_A_SLICE: &[&str] = &OPCODES;

fn calls_of(report: &Report, name: &str) -> Option<u64> {
    report.scope(name).map(|scope| scope.calls)
}

tests! {
    fn each_key_has_a_row_and_the_rest_share_one() {
        start(&[]);
        for key in [0, 1, 1, 2, 9, usize::MAX] {
            scope!(["tiny", "middling", "vast", "never"][key]);
            scope!("dispatch", keys = OPCODES, key = key);
            scope!("slice", key = key, keys = AS_A_SLICE,);
            region!("class", keys = 10, key = key).end();
        }
        let report = Report::take().unwrap();
        let calls = |names: [&str; 4]| names.map(|name| calls_of(&report, name));
        assert_eq!(calls(["tiny", "middling", "vast", "never"]), [1, 2, 1, 0].map(Some));
        assert_eq!(calls(["dispatch[load]", "slice[load]", "dispatch[other]", "dispatch"]), [Some(1), Some(1), Some(3), None]);
        assert_eq!(calls(["class[1]", "class[9]", "class[other]", "class[10]"]), [Some(2), Some(1), Some(1), None]);
        let site = report.scope("class[9]").unwrap().site;
        assert_eq!((site.key(), site.label(), format!("{site:>9}")), (Some(9), Some("class"), " class[9]".into()));
        assert!(table().contains("class[9]") && !table().contains("class[8]"));
        let json = json_of(&report, Format::Json);
        let rows = json["scopes"].as_array().unwrap();
        assert!(rows.iter().any(|row| row["name"] == format!("dispatch[{}]", OPCODES[1]) && row["key"] == OPCODES[1] && row["calls"] == 2));
        assert!(report.display(Format::Prometheus).to_string().contains(",key=\"load\"} 1\n"));
    }

    fn the_row_for_other_keys_appears_only_once_it_is_needed() {
        start(&[]);
        scope!("in range", keys = 2, key = 1);
        assert_eq!(calls_of(&Report::take().unwrap(), "in range[other]"), None);
    }

    fn threads_that_register_one_name_get_one_site() {
        let early = Site::register("jit:0").unwrap();
        Probes::options().attach_on_first_hit().set_up().unwrap();
        let hit_all = || (0..500).for_each(|number| {
            scope!(site = Site::register(format_args!("jit:{number}")).unwrap());
        });
        [(); 4].map(|()| thread::spawn(hit_all)).into_iter().for_each(|thread| thread.join().unwrap());
        let report = Report::take().unwrap();
        let registered = Vec::from_iter(report.scopes().iter().filter(|scope| scope.site.to_string().starts_with("jit:")));
        assert!(registered.len() == 500 && registered.iter().all(|scope| scope.calls == 4));
        assert!(std::ptr::eq(report.scope("jit:0").unwrap().site, early));
        assert_eq!((early.label(), early.function(), early.file(), early.line()), (Some("jit:0"), "", "", 0));
    }

    fn names_and_their_number_have_limits() {
        assert_eq!(Site::register("").unwrap_err(), ProbeError::BadSiteName);
        assert_eq!(Site::register("x".repeat(Site::MAX_NAME + 1)).unwrap_err(), ProbeError::BadSiteName);
        Site::register("x".repeat(Site::MAX_NAME)).unwrap();
        let last = Vec::from_iter((1..65_536).map(|number| Site::register(number).unwrap())).pop().unwrap();
        assert_eq!(Site::register("one more").unwrap_err().to_string(), "all 65536 places are taken");
        assert!(std::ptr::eq(Site::register(65_535).unwrap(), last));
        start(&[]);
        region!(site = last).end();
        assert_eq!(scope_totals("65535").calls, 1);
    }

    fn memory_follows_the_sites_that_each_thread_hits() {
        let sites = Vec::from_iter((0..10_000).map(|number| Site::register(number).unwrap()));
        let resident_pages = || std::fs::read_to_string("/proc/self/statm").unwrap().split(' ').nth(1).unwrap().parse::<usize>().unwrap();
        set_up(&[]).unwrap();
        let before = resident_pages();
        let recorders = Vec::from_iter((0..64).map(|seat| {
            let recorder = Recorder::attach().unwrap();
            for site in sites.iter().skip(3 * seat).step_by(200) {
                scope!(in recorder.handle(), site = site);
            }
            recorder
        }));
        let bytes = (resident_pages() - before) * bareperf_rig::workload::page_size();
        assert!(bytes < 16_000_000, "{bytes} for {} recorders", recorders.len());
    }
}
