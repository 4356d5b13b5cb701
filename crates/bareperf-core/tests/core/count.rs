use bareperf_core::abi::Times;
use bareperf_core::{Count, Event, Status, Total, Unit, Value};
use proptest::prelude::*;

fn count(raw: u64, enabled: u64, running: u64) -> Count {
    Count::new(&Event::CYCLES, raw, Times { enabled, running })
}

#[test]
fn a_multiplexed_count_is_scaled_and_says_so() {
    let third = count(1000, 300, 100);
    assert_eq!(third.value(), Value::Scaled(3000));
    assert_eq!(third.value().exact(), None);
    assert!((third.running_fraction() - 1.0 / 3.0).abs() < 1e-12);
    assert_eq!(count(9, 100_000, 99_999).to_string(), "9 (scaled from 99.9%)");
}

#[test]
fn scaling_does_not_overflow_near_2_to_the_63() {
    assert_eq!(count(1 << 63, 3 << 60, 2 << 60).value(), Value::Scaled(3 << 62));
    let beyond = count(1 << 63, 4, 1);
    assert_eq!(beyond.value(), Value::Scaled(u64::MAX));
    assert_eq!(beyond.quantity(), Some(2f64.powi(65)));
}

#[test]
fn running_longer_than_enabled_is_exact() {
    assert_eq!(count(7, 100, 101).value(), Value::Exact(7));
    assert_eq!(count(7, 100, 101).running_fraction(), 1.0);
}

#[test]
fn never_scheduled_is_not_zero() {
    assert_eq!(count(0, 100, 100).value(), Value::Exact(0));
    for never in [count(0, 100, 0), count(0, 0, 0), count(5, 100, 0)] {
        assert_eq!(
            (never.value(), never.quantity(), never.running_fraction()),
            (Value::NotCounted, None, 0.0)
        );
        assert_eq!(never.to_string(), "not counted");
    }
}

#[test]
fn a_stretch_shorter_than_a_clock_tick_is_exact() {
    assert_eq!((count(150, 40, 40) - count(100, 40, 40)).value(), Value::Exact(50));
}

#[test]
fn a_difference_is_scaled_by_its_own_times() {
    let earlier = count(1000, 300, 100);
    assert_eq!((count(1500, 400, 200) - earlier).value(), Value::Exact(500));
    assert_eq!((count(1500, 500, 200) - earlier).value(), Value::Scaled(1000));
    assert_eq!((count(1000, 900, 100) - earlier).value(), Value::NotCounted);
}

#[test]
fn a_senseless_difference_is_not_a_number() {
    assert_eq!((count(1, 1, 1) - count(2, 2, 2)).value(), Value::NotCounted);
    let clock = Count::new(&Event::TASK_CLOCK, 9, Times { enabled: 9, running: 9 });
    assert_eq!(clock.checked_sub(count(1, 1, 1)), None);
}

#[test]
fn the_quantity_applies_both_scales() {
    let event = Event::raw(1).with_scale(0.5).with_unit(Unit::new("MiB").unwrap());
    let count = Count::new(&event, 5, Times { enabled: 3, running: 1 });
    assert_eq!((count.quantity(), count.unit().as_str()), (Some(7.5), "MiB"));
    assert_eq!(format!("{count:.2}"), "7.50 MiB (scaled from 33.3%)");
}

fn total(counts: &[Count]) -> Value {
    counts.iter().fold(Total::new(&Event::CYCLES), Total::plus).value()
}

#[test]
fn a_total_scales_each_count_and_then_adds() {
    assert_eq!(total(&[count(10, 5, 5), count(0, 0, 0), count(1, 9, 9)]), Value::Exact(11));
    assert_eq!(total(&[count(1000, 100, 10), count(10, 100, 100)]), Value::Scaled(10_010));
    assert_eq!(total(&[count(10, 100, 100), count(0, 50, 0)]), Value::Scaled(15));
    assert_eq!(total(&[count(0, 50, 0)]), Value::NotCounted);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn an_estimate_is_never_below_the_raw_count(raw: u64, enabled: u64, running in 1u64..) {
        let count = count(raw, enabled, running);
        prop_assert!(count.value().estimate().unwrap() >= raw);
        prop_assert_eq!(count.value().exact().is_some(), running >= enabled);
        prop_assert!((0.0..=1.0).contains(&count.running_fraction()));
    }
}

#[test]
fn a_sum_is_as_good_as_its_worst_part() {
    let (exact, scaled) = (count(100, 10, 10), count(50, 10, 5));
    let partial = exact.partial_if(true);
    assert_eq!((exact + exact).value(), Value::Exact(200));
    assert_eq!((exact + scaled).value(), Value::Scaled(200));
    assert_eq!((exact + partial).value(), Value::Partial(200));
    assert_eq!((exact + exact - partial).value(), Value::Partial(100));
    assert_eq!((Total::from(exact) + exact).value(), Value::Exact(200));
    assert_eq!((Total::from(exact) + Total::from(scaled)).value(), Value::Scaled(200));
    assert_eq!((Total::from(scaled) + partial).to_string(), "200 (partial)");
}

#[test]
fn a_partial_count_is_no_estimate() {
    let partial = count(100, 10, 10).partial_if(true);
    assert_eq!((partial.value().estimate(), partial.quantity()), (None, None));
    assert_eq!(partial.value().to_string(), ">=100");
    assert_eq!(partial.to_string(), "100 (partial)");
}

#[test]
fn a_sum_that_means_nothing_is_not_counted_and_taints_later_sums() {
    let cycles = count(100, 10, 10);
    let time = Count::new(&Event::TASK_CLOCK, 100, Times { enabled: 10, running: 10 });
    for bad in [cycles + time, cycles + count(u64::MAX, 10, 10)] {
        assert_eq!([bad.status(), (bad + cycles).status()], [Status::NotCounted, Status::Partial]);
    }
    assert_eq!((Total::from(cycles) + time).status(), Status::NotCounted);
}

#[test]
fn surplus_running_time_does_not_hide_multiplexing() {
    assert_eq!((count(10, 100, 101) + count(10, 100, 99)).status(), Status::Scaled);
}
