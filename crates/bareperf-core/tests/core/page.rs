use bareperf_core::abi::{Timebase, Width};
use proptest::prelude::*;

#[test]
fn the_register_is_sign_extended() {
    assert_eq!(Width::new(48).unwrap().count(0x7fff_ffff_ffff, 0x8000_0373_f8ca), 0x373_f8c9);
}

#[test]
fn impossible_widths_are_refused() {
    assert_eq!([0, 65].map(Width::new), [None, None]);
}

#[test]
fn a_short_clock_is_extended_across_its_wrap() {
    let timebase = Timebase {
        offset: 0x2_ffff_fff0_u64.wrapping_neg(),
        mult: 4,
        shift: 2,
        cycles: 0x2_ffff_fff0,
        mask: 0xffff_ffff,
    };
    assert_eq!(timebase.elapsed(0x10), 0x20);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_count_survives_any_width_and_garbage_above_it(bits in 1u16..=64, count: u64, start: i64, garbage: u64) {
        let start = start >> (64 - bits);
        let valid = u64::MAX >> (64 - bits);
        let register = start as u64 & valid | garbage & !valid;
        prop_assert_eq!(Width::new(bits).unwrap().count((count as i64).wrapping_sub(start), register), count);
    }

    #[test]
    fn elapsed_time_agrees_with_long_multiplication(ticks: u64, mult: u32, shift in 0u16..=32, offset: u64) {
        let (whole, part) = (ticks >> shift, ticks & ((1 << shift) - 1));
        let expected = whole.wrapping_mul(mult.into()).wrapping_add((part * u64::from(mult)) >> shift);
        let timebase = Timebase { offset, mult, shift, cycles: 0, mask: u64::MAX };
        prop_assert_eq!(timebase.elapsed(ticks), expected.wrapping_add(offset));
    }
}
