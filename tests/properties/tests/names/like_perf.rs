use std::collections::BTreeMap;

use bareperf::*;
use bareperf_core::abi::AttrFlags as F;
use proptest::prelude::*;
use serde_json::Value;

use crate::{data, on};

fn fields(event: &Event) -> BTreeMap<String, u64> {
    let a = event.attr();
    let flag = |flag| a.flags.contains(flag).into();
    let all = [
        ("type", a.type_.into()),
        ("config", a.config),
        ("config1", a.config1),
        ("config2", a.config2),
        ("bp_type", a.bp_type.into()),
        ("exclude_user", flag(F::EXCLUDE_USER)),
        ("exclude_kernel", flag(F::EXCLUDE_KERNEL)),
        ("exclude_hv", flag(F::EXCLUDE_HV)),
        ("exclude_idle", flag(F::EXCLUDE_IDLE)),
        ("exclude_host", flag(F::EXCLUDE_HOST)),
        ("precise_ip", flag(F::PRECISE_IP_LOW) + 2 * flag(F::PRECISE_IP_HIGH)),
        ("pinned", flag(F::PINNED)),
        ("exclusive", flag(F::EXCLUSIVE)),
    ];
    all.into_iter()
        .filter(|(_, value)| *value != 0)
        .map(|(name, value)| (name.into(), value))
        .collect()
}

fn cases() -> Vec<Value> {
    std::fs::read_to_string(data("perf-encodings.jsonl"))
        .unwrap()
        .lines()
        .map(|line| line.parse().unwrap())
        .collect()
}

#[test]
fn every_recorded_case_is_encoded_as_perf_does() {
    assert!(cases().len() > 250);
    for case in cases() {
        let (machine, text) = (case["pmus"].as_str().unwrap(), case["event"].as_str().unwrap());
        let mut want: Option<Vec<BTreeMap<String, u64>>> =
            serde_json::from_value(case["attrs"].clone()).unwrap();
        for attr in want.iter_mut().flatten() {
            attr.retain(|_, value| *value != 0);
            if cfg!(target_arch = "aarch64") && attr.get("bp_type") == Some(&4) {
                attr.insert("config2".into(), 4);
            }
        }
        if machine == "intel-hybrid" {
            want.iter_mut().for_each(|attrs| attrs.sort());
        }
        let got = on(machine, text)
            .ok()
            .map(|list| list.iter().flat_map(NamedEvent::encodings).map(fields).collect());
        assert_eq!(got, want, "{machine}: {text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, cases: 3000, ..Default::default()
    })]

    #[test]
    fn any_text_resolves_or_is_blamed_within_itself(pieces in prop::collection::vec(prop::sample::select(&[
        "cycles", "cpu", "mem", "mem-loads", "L1-dcache", "uprobe", "event", "name", "r1a", "0x10", "7", "u", "p", "w",
        "-", ",", "/", ":", "=", "{", "}", "'", "*", " ", "\n", "é", "\0",
    ][..]), 0..10)) {
        let text = pieces.concat();
        match on("intel-server", &text) {
            Ok(list) => prop_assert!(!list.is_empty() && list.iter().all(|event| !event.name().is_empty())),
            Err(error) => prop_assert!(text.get(error.span()).is_some() && !error.to_string().is_empty()),
        }
    }
}
