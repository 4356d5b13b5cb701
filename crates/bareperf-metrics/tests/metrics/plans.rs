use bareperf_metrics::__private::Plan;

use super::*;

fn groups(plan: &Plan) -> Vec<Vec<&str>> {
    let groups = plan.events().chunk_by(|_, next| next.joins_group());
    groups.map(|group| group.iter().map(|event| event.name()).collect()).collect()
}

fn planned(cpu: &str, list: &str) -> Plan {
    Plan::new(machine(cpu).with_constants(&[("smt_on", 0.0)]).metrics(list).unwrap(), None).unwrap()
}

#[test]
fn slots_lead_even_where_no_formula_names_them() {
    assert_eq!(
        groups(&planned("GenuineIntel-6-8F", "x = topdown-retiring:u / cycles:u")),
        [["slots:u", "topdown-retiring:u", "cycles:u"]]
    );
    let plan = planned("GenuineIntel-6-8F", "topdown");
    assert_eq!(
        groups(&plan).iter().map(|group| (group[0], group.len())).collect::<Vec<_>>(),
        [("slots", 10)]
    );
}

#[test]
fn what_a_formula_divides_is_in_one_group_where_it_fits() {
    for cpu in [
        "AuthenticAMD-25-11",
        "AuthenticAMD-26-2",
        "0x410fd492",
        "0x41d4f",
        "GenuineIntel-6-97",
        "GenuineIntel-6-AF",
    ] {
        let plan = planned(cpu, "topdown, ipc");
        let group_of = |position: Option<usize>| {
            plan.events()[..=position.unwrap()].iter().filter(|event| !event.joins_group()).count()
        };
        for metric in plan.metrics().iter() {
            let groups =
                Vec::from_iter(plan.events_of(metric).map(|(_, position)| group_of(position)));
            assert!(groups.iter().all(|group| *group == groups[0]), "{cpu} {metric:?} {groups:?}");
        }
    }
    assert_eq!(
        groups(&planned("AuthenticAMD-25-11", "TopdownL1"))
            .iter()
            .map(Vec::len)
            .collect::<Vec<_>>(),
        [6]
    );
}

#[test]
fn each_kind_of_core_has_groups_of_its_own() {
    for group in groups(&planned("GenuineIntel-6-97", "topdown")) {
        assert!(
            ["cpu_core/", "cpu_atom/"]
                .iter()
                .any(|pmu| group.iter().all(|name| name.starts_with(pmu))),
            "{group:?}"
        );
    }
}

#[test]
fn what_does_not_fit_is_split_and_what_cannot_open_stands_alone() {
    let metrics = machine("GenuineIntel-6-8F")
        .metrics("x = r1 + r2 + r3 + task-clock + r4 + r5; y = r1 / r5")
        .unwrap();
    let mut fits = |events: &[&bareperf_core::names::NamedEvent]| {
        events.len() <= 3 && events.iter().all(|event| event.name() != "r2")
    };
    let plan = Plan::new(metrics, Some(&mut fits)).unwrap();
    assert_eq!(groups(&plan), [&["r2"][..], &["task-clock"], &["r1", "r3", "r4"], &["r5", "r1"]]);
}
