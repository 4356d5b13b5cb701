use bareperf_metrics::Status;

use super::*;

const COUNTS: [(&str, u64); 6] = [
    ("a", 6),
    ("b", 4),
    ("zero", 0),
    ("page-faults", 10),
    ("cpu/x,cmask=1/u", 3),
    ("duration_time", 2_000_000_000),
];

fn parsed(list: &str) -> Result<Metrics, String> {
    let constants = [("on", 1.0), ("off", 0.0)];
    machine("0x410fd493").with_constants(&constants).metrics(list).map_err(|why| why.to_string())
}

fn value(formula: &str) -> Result<f64, String> {
    let metrics = parsed(&format!("x = {formula}"))?;
    let figure = figure(&metrics, "x", &COUNTS);
    figure.value().ok_or_else(|| figure.reason().unwrap().to_string())
}

#[test]
fn each_part_of_the_grammar_has_its_value() {
    for (formula, expected) in [
        ("a - b - 1", 1.0),
        ("a / b / 3", 0.5),
        ("1 + a * b % 5", 5.0),
        ("-a * -(b) - -1", 25.0),
        ("a-1", 5.0),
        ("page-faults - a", 4.0),
        ("1e1 + .5 + 2.5E-1 + 0x10", 26.75),
        ("(a > b) + (a < b) + (a > = 6) + (b <= 3)", 2.0),
        ("a & zero | b", 1.0),
        ("a if a < b else b if zero else 7", 7.0),
        ("MIN(a, b) * max(a, b) + d_ratio(a, b)", 25.5),
        (r#"cpu@x\,cmask\=1@u + "cpu/x,cmask=1/u" + page\-faults"#, 16.0),
        ("a / duration_time", 3.0),
        ("a / zero if zero else b", 4.0),
        ("#slots + #ON", 6.0),
        ("strcmp_cpuid_str(0x410fd492) + 2 * strcmp_cpuid_str(0x410fd494)", 1.0),
    ] {
        assert_eq!(value(formula), Ok(expected), "{formula}");
    }
}

#[test]
fn what_cannot_be_worked_out_has_a_reason_and_is_never_zero() {
    for (formula, reason) in [
        ("a / zero", "a divisor is 0"),
        ("max(d_ratio(a, zero), 0)", "a divisor is 0"),
        ("a % 0.5", "a divisor is 0"),
        ("0 * missing", "there is no count of missing"),
        ("a if #smt_on else b", "the constant #smt_on is not known"),
        ("1e308 * a", "too large"),
        ("memory_bound / 2", "this CPU does not have"),
    ] {
        assert!(
            value(formula).is_err_and(|why| why.contains(reason)),
            "{formula}: {:?}",
            value(formula)
        );
    }
}

#[test]
fn a_figure_has_the_worst_status_of_what_it_used() {
    let metrics = parsed("x [ms] = a + b if c else d; y = estimate(c)").unwrap();
    let status = |name: &str, a: Value, c: u64| {
        let count = |event: &str| match event {
            "a" => a,
            "b" => Value::Scaled(1),
            "c" => Value::Exact(c),
            _ => Value::Exact(1),
        };
        metrics.by_name(name).unwrap().evaluate(count).status()
    };
    let statuses = [
        status("x", Value::Exact(1), 1),
        status("x", Value::Partial(1), 1),
        status("x", Value::NotCounted, 1),
    ];
    assert_eq!(statuses, [Status::Scaled, Status::Partial, Status::NotCounted]);
    assert_eq!(
        [status("x", Value::NotCounted, 0), status("y", Value::Exact(1), 1)],
        [Status::Exact, Status::Scaled]
    );
    assert_eq!(
        metrics.by_name("X").unwrap().evaluate(|_| Value::Scaled(2)).to_string(),
        "x: ~4.00 ms"
    );
}

#[test]
fn a_formula_needs_each_event_once_and_none_of_a_side_not_taken() {
    let metrics = parsed(
        "x = (a + a if #on else b) / (c if #off else y)\r\n\r\ny = 1 / IPC, cycles = cycles + 1",
    )
    .unwrap();
    assert!(metrics.by_name("x").unwrap().events().eq(["a", "instructions", "cycles"]));
    assert!(metrics.by_name("cycles").unwrap().events().eq(["cycles"]));
    let names = |list: &str| {
        Vec::from_iter(parsed(list).unwrap().iter().map(|metric| metric.name().to_owned()))
    };
    assert_eq!(
        names("\u{feff}Branch-Miss-Rate, tma_retiring, STALLS, frontend_stalls"),
        ["branch_miss_rate", "retiring", "frontend_stalls", "backend_stalls"]
    );
}

#[test]
fn a_mistake_is_named_with_its_place() {
    for (list, message) in [
        ("", "expected the name of a metric"),
        ("icp", "unknown metric `icp`"),
        ("x = a +", "in the formula of `x`: expected a number, an event or `(` at the end"),
        ("x = (a b)", "expected `)` at `b)`"),
        ("x = a if b", "expected `else`"),
        ("x = 1.2.3", "expected a number at `1.2.3`"),
        ("x = a^2", "write `a * a`"),
        ("x = cpu/event=0x3c/", "needs quotes"),
        ("x = sqrt(a)", "unknown function `sqrt`"),
        ("x = 'a", "a closing quote"),
        ("x y = a", "NAME = FORMULA"),
        ("x = a, X = b", "two metrics are named `X`"),
        ("ipc, ipc = a", "two metrics are named `ipc`"),
    ] {
        assert!(
            parsed(list).is_err_and(|why| why.contains(message)),
            "{list}: {:?}",
            parsed(list).err()
        );
    }
}

#[test]
fn the_limits_are_exact_and_stop_a_formula_that_doubles_itself() {
    let nested = |depth: usize| value(&format!("{}a{}", "(".repeat(depth), ")".repeat(depth)));
    assert_eq!(nested(Metrics::MAX_DEPTH), Ok(6.0));
    assert!(
        [nested(65), nested(100_000), value(&"-".repeat(1000))]
            .iter()
            .all(|result| result.as_ref().is_err_and(|why| why.contains("64 deep")))
    );
    assert!(
        value(&" ".repeat(Metrics::MAX_FORMULA_BYTES).replacen(' ', "1", 1).replace("  ", "+1"))
            .is_err_and(|why| why.contains("parts"))
    );
    let doubling = Vec::from_iter((0..50).map(|n| format!("m{n} = m{0} + m{0}", n + 1))).join(",");
    assert!(parsed(&doubling).is_err_and(|why| why.contains("100000 parts")));
    assert!(parsed(&"ipc,".repeat(1025)).is_err_and(|why| why.contains("1024 metrics")));
}
