//! The mapped page's arithmetic, and the scaling of counts.

use arbitrary::Unstructured;
use bareperf::{Count, Event, Times, Value};
use bareperf_core::abi::{Timebase, Width};

/// Each result equals one worked out another way.
pub fn page_arithmetic(input: &[u8]) -> bool {
    let mut input = Unstructured::new(input);
    let (bits, shift, mult, short_bits): (u8, u8, u32, u8) = input.arbitrary().unwrap_or_default();
    let [offset, register, ticks, cycles, raw, enabled, running]: [u64; 7] =
        input.arbitrary().unwrap_or_default();

    // The manual page splits the ticks, so that no product needs 128 bits.
    let (shift, mask) = (shift % 33, u64::MAX >> (short_bits % 64));
    let whole = cycles.wrapping_add(ticks.wrapping_sub(cycles) & mask);
    let (quotient, remainder) = (whole >> shift, whole & ((1 << shift) - 1));
    let scaled =
        quotient.wrapping_mul(mult.into()).wrapping_add((remainder * u64::from(mult)) >> shift);
    assert_eq!(
        Timebase { offset, mult, shift: shift.into(), cycles, mask }.elapsed(ticks),
        offset.wrapping_add(scaled)
    );

    let count = Count::new(&Event::CYCLES, raw, Times { enabled, running });
    let product = |a: u64, b: u64| u128::from(a) * u128::from(b);
    match count.value() {
        Value::Exact(value) => assert!(value == raw && running >= enabled),
        Value::Scaled(value) => {
            assert!(
                (1..enabled).contains(&running) && product(value, running) <= product(raw, enabled)
            );
            assert!(value == u64::MAX || product(value + 1, running) > product(raw, enabled));
        }
        _ => assert_eq!(running, 0),
    }
    assert!((0.0..=1.0).contains(&count.running_fraction()));
    assert_eq!(count.to_string().contains("scaled"), matches!(count.value(), Value::Scaled(_)));

    let (bits, width) = (bits % 80, Width::new((bits % 80).into()));
    assert_eq!(width.is_some(), (1..=64).contains(&bits));
    let Some(width) = width else { return false };
    let (range, offset) = (1i128 << bits, offset.cast_signed());
    let signed = (i128::from(register) + range / 2) % range - range / 2;
    assert_eq!(width.count(offset, register), (i128::from(offset) + signed) as u64);
    true
}
