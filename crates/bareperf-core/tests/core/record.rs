//! Hand-made records. Each is tried at every place where a ring could wrap.

use std::time::Duration;

use bareperf_core::abi::{Attr, AttrFlags};
use bareperf_core::record::{SampleFields as F, *};
use bareperf_core::*;
use proptest::prelude::*;

use crate::bytes;

fn attr(fields: F) -> Attr {
    let mut attr = Attr::EMPTY;
    (attr.sample_type, attr.sample_regs_user, attr.sample_regs_intr) = (fields, 0b1010, 0b1);
    attr
}

fn pair(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

fn text(text: &[u8; 8]) -> u64 {
    u64::from_ne_bytes(*text)
}

fn record(kind: u32, misc: u16, body: &[u64]) -> Vec<u8> {
    bytes(&[&[pair(kind, u32::from(misc) | (8 * body.len() as u32 + 8) << 16)], body].concat())
}

fn at_every_wrap(attr: &Attr, data: &[u8], check: impl Fn(Record<'_>)) {
    let layouts = [Layout::new(attr).unwrap()];
    for split in (0..=data.len()).step_by(8) {
        let mut records = Records::new(&data[..split], &data[split..], &layouts);
        let record = records.next().unwrap().unwrap();
        assert!(record.bytes() == data && records.next().is_none());
        check(record);
    }
}

fn sample(attr: &Attr, body: &[u64], check: impl Fn(Sample<'_>)) {
    at_every_wrap(attr, &record(9, 2, body), |record| check(record.sample().unwrap().unwrap()));
}

fn sample_error(attr: &Attr, body: &[u64], expected: DecodeError) {
    at_every_wrap(attr, &record(9, 2, body), |record| {
        assert_eq!(record.decode().unwrap_err(), expected)
    });
}

#[test]
fn every_field_is_read_in_the_kernels_order() {
    let mut attr = attr(F::all() - F::WEIGHT);
    attr.read_format = ReadFormat::GROUP | ReadFormat::LOST;
    attr.branch_sample_type = BranchFilter::HW_INDEX | BranchFilter::COUNTERS;
    let body = [
        &[1, 2, pair(3, 4), 5, 6, 1, 8, pair(9, 0), 10][..],
        &[2, 11, 0, 12, 13],
        &[2, -512i64 as u64, 14],
        &[pair(12, 15), 16],
        &[1, 17, 18, 19, 0x2a1, 20],
        &[2, 21, 22],
        &[16, text(b"stacktop"), 0, 5],
        &[0x0003_0002_0000_0001, 2 | 13 << 33, 23, 1, 24, 25, 26, 27, 28, 8, text(b"auxtrace")],
    ];
    sample(&attr, &body.concat(), |s| {
        assert_eq!(
            (s.id(), s.ip(), s.time(), s.address()),
            (Some(EventId::new(1)), Some(2), Some(Duration::from_nanos(5)), Some(6))
        );
        assert_eq!(s.thread(), Some(Thread { pid: Pid::new(3), tid: Tid::new(4) }));
        assert_eq!(
            (s.stream_id(), s.cpu(), s.period()),
            (Some(EventId::new(8)), Some(Cpu::new(9)), Some(10))
        );
        assert!(
            s.reading()
                .unwrap()
                .values()
                .map(|value| (value.raw, value.lost))
                .eq([(11, Some(0)), (12, Some(13))])
        );
        assert!(
            s.callchain()
                .unwrap()
                .frames()
                .map(|frame| (frame.address, frame.mode))
                .eq([(14, CpuMode::User)])
        );
        assert_eq!(s.raw().unwrap(), &[15, 0, 0, 0, 16, 0, 0, 0, 0, 0, 0, 0]);
        let branches = s.branch_stack().unwrap();
        assert_eq!(branches.hardware_index(), Some(17));
        assert!(
            branches.iter().map(|b| (b.from, b.to, b.mispredicted, b.cycles, b.counters)).eq([(
                18,
                19,
                Some(true),
                Some(42),
                Some(20)
            )])
        );
        let user = s.user_registers().unwrap();
        assert!(
            user.iter().eq([(1, 21), (3, 22)])
                && [3, 2, 64].map(|n| user.get(n)) == [Some(22), None, None]
        );
        assert_eq!(s.user_stack().unwrap(), b"stack");
        assert_eq!(s.weight().map(|weight| (weight.value, weight.parts)), Some((1, Some([2, 3]))));
        assert_eq!(
            s.data_source().map(|source| (
                source.operation(),
                source.level_number(),
                source.is_remote()
            )),
            Some((2, 13, false))
        );
        assert!(
            s.transaction() == Some(23)
                && s.interrupt_registers().is_some_and(|r| r.is_32_bit() && r.get(0) == Some(24))
        );
        assert_eq!(
            [
                s.physical_address(),
                s.cgroup().map(|id| id.get()),
                s.data_page_size(),
                s.code_page_size()
            ],
            [25, 26, 27, 28].map(Some)
        );
        assert_eq!(s.aux().unwrap(), b"auxtrace");
    });
}

#[test]
fn a_field_not_asked_for_is_none() {
    sample(&attr(F::TIME), &[7], |s| {
        assert!(
            s.ip().is_none()
                && s.period().is_none()
                && s.callchain().is_none()
                && s.cgroup().is_none()
        )
    });
}

#[test]
fn no_registers_and_no_stack_take_one_word_each() {
    sample(&attr(F::REGS_USER | F::STACK_USER | F::WEIGHT), &[0, 0, 7], |s| {
        assert!(
            s.user_registers().is_none()
                && s.user_stack().unwrap().is_empty()
                && s.weight().unwrap().value == 7
        );
    });
}

#[test]
fn an_empty_branch_stack_may_or_may_not_have_its_index() {
    let mut attr = attr(F::BRANCH_STACK | F::CGROUP);
    attr.branch_sample_type = BranchFilter::HW_INDEX;
    for (body, index) in [(&[0, 7][..], None), (&[0, 3, 7], Some(3))] {
        sample(&attr, body, |s| {
            assert_eq!(
                (s.branch_stack().unwrap().hardware_index(), s.cgroup().map(|id| id.get())),
                (index, Some(7))
            )
        });
    }
}

#[test]
fn markers_give_frames_their_context_and_a_cookie_is_no_frame() {
    let chain = [6, -128i64 as u64, 1, -640i64 as u64, 0xc00c1e, -2560i64 as u64, 2];
    sample(&attr(F::CALLCHAIN), &chain, |s| {
        assert!(s.callchain().unwrap().entries().eq(chain[1..].iter().copied()));
        assert!(
            s.callchain()
                .unwrap()
                .frames()
                .map(|f| (f.address, f.mode))
                .eq([(1, CpuMode::Kernel), (2, CpuMode::GuestUser)])
        );
    });
}

#[test]
fn lengths_past_the_end_are_errors() {
    sample_error(&attr(F::RAW), &[pair(70_000, 0)], DecodeError::Truncated);
    sample_error(&attr(F::CALLCHAIN), &[u64::MAX, 1], DecodeError::Truncated);
    sample_error(&attr(F::IP | F::CALLCHAIN), &[], DecodeError::Truncated);
    sample_error(&attr(F::STACK_USER), &[8, 0, 9], DecodeError::BadSize);
    sample_error(&attr(F::REGS_USER), &[6, 0, 0], DecodeError::UnknownFormat);
    sample_error(&attr(F::IP), &[1, 2], DecodeError::TrailingBytes);
    assert_eq!(Layout::new(&attr(F::from_bits_retain(1 << 40))), Err(DecodeError::UnknownFormat));
}

#[test]
fn a_small_buffer_is_an_error() {
    sample(&attr(F::AUX), &[16, text(b"01234567"), text(b"89abcdef")], |s| {
        assert_eq!(s.aux().unwrap().copy_into(&mut [0; 20]), Ok(&b"0123456789abcdef"[..]));
        assert_eq!(s.aux().unwrap().copy_into(&mut [0; 15]), Err(DecodeError::BufferTooSmall));
    });
}

#[test]
fn an_impossible_header_ends_the_walk_with_an_error() {
    let layouts = [Layout::new(&attr(F::IP)).unwrap()];
    for (size, error) in
        [(0, DecodeError::BadSize), (12, DecodeError::BadSize), (800, DecodeError::Truncated)]
    {
        let data = [record(9, 0, &[1]), bytes(&[pair(9, size << 16), 0])].concat();
        assert!(Records::new(&data, &[], &layouts).map(Result::err).eq([None, Some(error)]));
        assert_eq!(
            Records::newest_first(&data, &[], &layouts).count(),
            if size == 12 { 2 } else { 1 }
        );
    }
}

#[test]
fn every_other_kind_decodes_with_its_origin() {
    let mut attr = attr(F::TID | F::TIME | F::ID | F::STREAM_ID | F::CPU | F::IDENTIFIER | F::IP);
    attr.flags |= AttrFlags::SAMPLE_ID_ALL;
    let (me, path) = (pair(1, 2), text(b"/a\0\0\0\0\0\0"));
    let cases: [(u32, u16, &[u64], &str); 21] = [
        (
            1,
            0x2000,
            &[me, 3, 4, 5, path],
            r#"address: 3, len: 4, file_offset: 5, path: b"/a", is_executable: false, file_id: None"#,
        ),
        (2, 0, &[3, 4], "Lost { records: 4, id: EventId(3) }"),
        (3, 0x2000, &[me, path], r#"name: b"/a", by_exec: true"#),
        (
            4,
            0,
            &[pair(1, 3), pair(2, 4), 5],
            "Exit(Task { thread: Thread { pid: Pid(1), tid: Tid(2) }, parent: Thread { pid: Pid(3), tid: Tid(4) }, time: 5ns",
        ),
        (5, 0, &[3, 4, 5], "Throttle(Throttle { time: 3ns, id: EventId(4), stream_id: EventId(5)"),
        (6, 0, &[3, 4, 5], "Unthrottle("),
        (7, 0, &[me, me, 5], "Fork("),
        (8, 0, &[me, 77], "Some(77)"),
        (
            10,
            0,
            &[me, 3, 4, 5, pair(6, 7), 8, 9, pair(5, 2), path],
            "Inode { major: 6, minor: 7, inode: 8, generation: 9 }), protection: Some(5), flags: Some(2)",
        ),
        (
            10,
            0x4000,
            &[me, 3, 4, 5, text(b"\x06\0\0\0abcd"), text(b"efXXXXXX"), 0, 0, path],
            r#"BuildId(b"abcdef")"#,
        ),
        (11, 0, &[3, 4, 5], "Aux { offset: 3, len: 4, flags: AuxFlags(TRUNCATED | PARTIAL) }"),
        (12, 0, &[me], "TraceStart(Thread { pid: Pid(1)"),
        (13, 0, &[3], "LostSamples { samples: 3 }"),
        (14, 0x6000, &[], "is_out: true, was_preempted: true, other: None"),
        (15, 0, &[me], "is_out: false, was_preempted: false, other: Some(Thread { pid: Pid(1)"),
        (
            16,
            0,
            &[me, 2, 3, 4, 5, 6],
            "[Namespace { device: 3, inode: 4 }, Namespace { device: 5, inode: 6 }]",
        ),
        (
            17,
            0,
            &[3, pair(4, 0x1_0002), path],
            r#"address: 3, len: 4, kind: KernelSymbolKind(2), is_removed: true, name: b"/a""#,
        ),
        (18, 0, &[pair(1, 9), 7], "kind: BpfEventKind(1), id: BpfProgramId(9), tag: [7, 0"),
        (19, 0, &[3, path], r#"id: CgroupId(3), path: b"/a""#),
        (
            20,
            0,
            &[3, text(b"\x02\0\x03\0oonn"), text(b"nXXXXXXX")],
            r#"address: 3, old: b"oo", new: b"nnn""#,
        ),
        (21, 0, &[3], "AuxHardwareId { id: 3 }"),
    ];
    for (kind, misc, body, expected) in cases {
        at_every_wrap(
            &attr,
            &record(kind, misc, &[body, &[pair(11, 12), 13, 14, 15, 16, 14]].concat()),
            |record| {
                let shown = match record.decode().unwrap() {
                    Body::Namespaces(namespaces) => {
                        format!("{:?}", namespaces.iter().collect::<Vec<_>>())
                    }
                    Body::Read(read) => {
                        format!("{:?}", read.reading.values().next().map(|value| value.raw))
                    }
                    body => format!("{body:?}"),
                };
                assert!(record.kind().get() == kind && shown.contains(expected), "{shown}");
                let origin = record.origin().unwrap();
                assert_eq!(
                    (origin.thread.unwrap().tid.get(), origin.time.unwrap().as_nanos()),
                    (12, 13)
                );
                assert_eq!(
                    (
                        origin.id.unwrap().get(),
                        origin.stream_id.unwrap().get(),
                        origin.cpu.unwrap().get()
                    ),
                    (14, 15, 16)
                );
            },
        );
    }
}

#[test]
fn a_shared_ring_finds_each_layout_and_unknown_kinds_pass_through() {
    let layout = |fields, id, index| {
        Layout::new(&attr(F::IDENTIFIER | fields)).unwrap().for_event(EventId::new(id), index)
    };
    let layouts = [layout(F::IP, 5, 0), layout(F::ADDR | F::TIME, 9, 1)];
    let data = [
        record(9, 0, &[9, 1, 2]),
        record(9, 0, &[7, 1]),
        record(99, 0, &[1]),
        record(9, 0, &[5, 3]),
    ]
    .concat();
    let [second, stranger, unknown, first] =
        Records::new(&data, &[], &layouts).collect::<Vec<_>>()[..]
    else {
        panic!()
    };
    assert_eq!(
        (second.unwrap().source_index(), second.unwrap().sample().unwrap().unwrap().address()),
        (1, Some(2))
    );
    assert_eq!(
        (first.unwrap().source_index(), first.unwrap().sample().unwrap().unwrap().ip()),
        (0, Some(3))
    );
    assert_eq!(stranger.unwrap_err(), DecodeError::UnknownEvent);
    assert!(
        matches!(unknown.unwrap().decode(), Ok(Body::Unknown))
            && unknown.unwrap().bytes().len() == 16
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_record_decodes_alike_wherever_it_wraps(
        kind in prop_oneof![Just(9u32), 0u32..24],
        misc: u16,
        fields in (0u64..1 << 25, 0u64..1 << 25, 0u64..1 << 25).prop_map(|(a, b, c)| a & b & c),
        body in prop::collection::vec(prop_oneof![4 => 0u64..3, 1 => any::<u64>()], 0..10),
    ) {
        let mut attr = attr(F::from_bits_retain(fields));
        attr.flags.set(AttrFlags::SAMPLE_ID_ALL, misc & 1 == 1);
        let first = std::cell::OnceCell::new();
        at_every_wrap(&attr, &record(kind, misc, &body), |record| {
            let sample = record.sample().ok().flatten();
            let fields = sample.map(|s| (s.ip(), s.callchain().map(|c| c.frames().count()), s.raw().map(|raw| raw.len()), s.code_page_size()));
            assert!(fields.is_none_or(|(.., last)| last.is_some() == attr.sample_type.contains(F::CODE_PAGE_SIZE)));
            let seen = (record.decode().err(), record.origin(), fields);
            assert_eq!(*first.get_or_init(|| seen), seen);
        });
    }

    #[test]
    fn a_walk_over_any_bytes_ends(data in prop::collection::vec(prop_oneof![Just(0u8), Just(8), any::<u8>()], 0..200), split in 0usize..200) {
        let layouts = [Layout::new(&attr(F::IP)).unwrap()];
        let (head, tail) = data.split_at(split.min(data.len()));
        let walked: usize = Records::new(head, tail, &layouts).map(|record| record.map_or(8, |record| record.bytes().len())).sum();
        prop_assert!(walked <= data.len());
    }
}
