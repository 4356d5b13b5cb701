use std::time::Duration;

use bareperf_core::{DecodeError, EventId, ReadFormat, Reading};
use proptest::prelude::*;

use crate::bytes;

/// Event `i` has value 10+i, id 20+i and lost 30+i; the times are 100 and 101.
fn encode(format: ReadFormat, events: u64) -> Vec<u8> {
    let has = |flag, word| format.contains(flag).then_some(word);
    let times = [has(ReadFormat::TIME_ENABLED, 100), has(ReadFormat::TIME_RUNNING, 101)];
    let tail = |i| [has(ReadFormat::ID, 20 + i), has(ReadFormat::LOST, 30 + i)];
    let mut words = vec![Some(if format.contains(ReadFormat::GROUP) { events } else { 10 })];
    words.extend(times);
    for i in 0..events {
        words.push(has(ReadFormat::GROUP, 10 + i));
        words.extend(tail(i));
    }
    bytes(&words.into_iter().flatten().collect::<Vec<_>>())
}

#[test]
fn all_32_formats_decode_and_no_prefix_does() {
    for format in (0..32).map(ReadFormat::from_bits_retain) {
        for events in if format.contains(ReadFormat::GROUP) { 0..=3 } else { 1..=1 } {
            let data = encode(format, events);
            assert_eq!(format.size(events as usize), data.len());
            let reading = Reading::decode(format, &data).unwrap();
            let has = |flag, word| format.contains(flag).then_some(word);
            assert_eq!(
                reading.time_enabled(),
                has(ReadFormat::TIME_ENABLED, 100).map(Duration::from_nanos)
            );
            assert_eq!(
                reading.time_running(),
                has(ReadFormat::TIME_RUNNING, 101).map(Duration::from_nanos)
            );
            assert_eq!(reading.values().len(), events as usize);
            let got: Vec<_> =
                reading.values().map(|v| (v.raw, v.id.map(EventId::get), v.lost)).collect();
            let want: Vec<_> = (0..events)
                .map(|i| (10 + i, has(ReadFormat::ID, 20 + i), has(ReadFormat::LOST, 30 + i)))
                .collect();
            assert_eq!(got, want, "{format:?}");
            for len in 0..data.len() {
                assert_eq!(
                    Reading::decode(format, &data[..len]).unwrap_err(),
                    DecodeError::Truncated
                );
            }
        }
    }
}

#[test]
fn an_absurd_group_size_is_an_error() {
    for nr in [u64::MAX, 1 << 61, 2] {
        assert_eq!(
            Reading::decode(ReadFormat::GROUP, &bytes(&[nr, 1])).unwrap_err(),
            DecodeError::Truncated
        );
    }
}

#[test]
fn an_unknown_flag_is_not_guessed_at() {
    let result = Reading::decode(ReadFormat::from_bits_retain(32), &[0; 64]);
    assert_eq!(result.unwrap_err(), DecodeError::UnknownFormat);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_bytes_decode_within_their_length(
        format in 0u64..32,
        words in prop::collection::vec(prop_oneof![0u64..5, any::<u64>()], 0..16),
        misalign in 0usize..8,
    ) {
        let format = ReadFormat::from_bits_retain(format);
        let data = [vec![0; misalign], bytes(&words)].concat();
        if let Ok(reading) = Reading::decode(format, &data[misalign..]) {
            prop_assert_eq!(reading.values().count(), reading.values().len());
            prop_assert!(format.size(reading.values().len()) <= words.len() * 8);
        }
    }
}
