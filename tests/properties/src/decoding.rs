//! What the kernel returns: reads, records and rings.

use arbitrary::Unstructured;
use bareperf::record::{Body, Bytes, Layout, Record, Records, Sample};
use bareperf::{BranchFilter, DecodeError, EventId, ReadFormat, Reading, SampleFields};
use bareperf_core::abi::{Attr, AttrFlags};

const SAMPLE: u64 = 9;

fn words(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect()
}

fn bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

/// The decoder agrees with a naive one, on the values and on whether there are enough bytes.
pub fn read_format(input: &[u8]) -> bool {
    let Some((bits, data)) = input.split_first() else { return false };
    let format = ReadFormat::from_bits_retain(u64::from(bits % 40));
    let naive = || {
        let mut words = words(data).into_iter();
        let first = words.next().filter(|_| format.bits() < 32)?;
        let mut field = |flags: ReadFormat| {
            if format.contains(flags) { words.next().map(Some) } else { Some(None) }
        };
        let times = [field(ReadFormat::TIME_ENABLED)?, field(ReadFormat::TIME_RUNNING)?];
        let values = (0..if format.contains(ReadFormat::GROUP) { first } else { 1 }).map(|_| {
            Some((
                field(ReadFormat::GROUP)?.unwrap_or(first),
                field(ReadFormat::ID)?,
                field(ReadFormat::LOST)?,
            ))
        });
        Some((times, values.collect::<Option<Vec<(u64, Option<u64>, Option<u64>)>>>()?))
    };
    let decoded = Reading::decode(format, data).ok().map(|reading| {
        assert_eq!(reading.values().len(), reading.values().count());
        let times = [reading.time_enabled(), reading.time_running()]
            .map(|time| time.map(|time| time.as_nanos() as u64));
        (
            times,
            reading
                .values()
                .map(|value| (value.raw, value.id.map(EventId::get), value.lost))
                .collect(),
        )
    });
    assert_eq!(decoded, naive());
    decoded.is_some()
}

/// A record decodes alike wherever the ring's end cuts it. A sample that decodes has just the fields
/// asked for, and with one word more it no longer does.
pub fn records(input: &[u8]) -> bool {
    let mut input = Unstructured::new(input);
    let (kind, misc, fields, [format, branches, registers, cut]): (u8, u16, u32, [u8; 4]) =
        input.arbitrary().unwrap_or_default();
    let mut attr = Attr::EMPTY;
    attr.sample_type = SampleFields::from_bits_truncate(fields.into());
    attr.read_format = ReadFormat::from_bits_truncate(format.into());
    attr.flags.set(AttrFlags::SAMPLE_ID_ALL, format >= 128);
    attr.branch_sample_type = BranchFilter::from_bits_truncate(u64::from(branches) << 16);
    (attr.sample_regs_user, attr.sample_regs_intr) =
        (u64::from(registers & 0xf), u64::from(registers >> 4) << 60);
    let layouts = [Layout::new(&attr).expect("known fields")];

    let kind = if kind < 32 { kind.into() } else { SAMPLE };
    let with_header = |body: &[u64]| {
        bytes(&[&[kind | u64::from(misc) << 32 | (8 + 8 * body.len() as u64) << 48], body].concat())
    };
    let decode = |whole: &[u8], cut: usize| {
        let (head, tail) = whole.split_at(8 * (cut % (whole.len() / 8 + 1)));
        describe(
            Records::new(head, tail, &layouts).next().expect("a record").expect("a sound header"),
            attr.sample_type,
        )
    };
    let mut body = words(input.take_rest());
    body.truncate(1000);
    let decoded = decode(&with_header(&body), 0);
    assert_eq!(decoded, decode(&with_header(&body), cut.into()));
    // An empty branch stack may or may not have its index, so there two lengths can fit.
    if kind == SAMPLE
        && decoded.is_ok()
        && !attr.branch_sample_type.contains(BranchFilter::HW_INDEX)
    {
        body.push(0);
        assert_eq!(decode(&with_header(&body), 0), Err(DecodeError::TrailingBytes));
    }
    decoded.is_ok()
}

fn joined(bytes: Bytes<'_>) -> Vec<u8> {
    bytes.iter().collect()
}

fn reading(reading: Reading<'_>) -> String {
    format!(
        "{:?}",
        (reading.time_enabled(), reading.time_running(), Vec::from_iter(reading.values()))
    )
}

/// All that it says.
fn describe(record: Record<'_>, fields: SampleFields) -> Result<String, DecodeError> {
    let body = match record.decode()? {
        Body::Sample(sample) => describe_sample(sample, fields),
        Body::Read(read) => format!("{:?} {}", read.thread, reading(read.reading)),
        Body::Namespaces(all) => format!("{:?}", (all.thread, Vec::from_iter(all.iter()))),
        other => format!("{other:?}"),
    };
    Ok(format!("{:?} {body}", record.origin()?))
}

fn describe_sample(sample: Sample<'_>, fields: SampleFields) -> String {
    use SampleFields as F;
    let mut text = String::new();
    macro_rules! fields {
        ($($flags:expr => $value:expr,)+) => {$(
            assert_eq!($value.is_some(), fields.intersects($flags), "{:?}", $flags);
            text += &format!("{:?}", $value);
        )+};
    }
    fields! {
        F::IP => sample.ip(),
        F::TID => sample.thread(),
        F::TIME => sample.time(),
        F::ADDR => sample.address(),
        F::ID | F::IDENTIFIER => sample.id(),
        F::STREAM_ID => sample.stream_id(),
        F::CPU => sample.cpu(),
        F::PERIOD => sample.period(),
        F::READ => sample.reading().map(reading),
        F::CALLCHAIN => sample.callchain().map(|chain| (Vec::from_iter(chain.entries()), Vec::from_iter(chain.frames()))),
        F::RAW => sample.raw().map(joined),
        F::BRANCH_STACK => sample.branch_stack().map(|stack| (stack.hardware_index(), Vec::from_iter(stack.iter()))),
        F::STACK_USER => sample.user_stack().map(joined),
        F::WEIGHT | F::WEIGHT_STRUCT => sample.weight(),
        F::DATA_SRC => sample.data_source(),
        F::TRANSACTION => sample.transaction(),
        F::PHYS_ADDR => sample.physical_address(),
        F::CGROUP => sample.cgroup().map(|id| id.get()),
        F::DATA_PAGE_SIZE => sample.data_page_size(),
        F::CODE_PAGE_SIZE => sample.code_page_size(),
        F::AUX => sample.aux().map(joined),
    }
    // A kernel thread has no registers, though they were asked for.
    let registers = [sample.user_registers(), sample.interrupt_registers()]
        .map(|all| all.map(|all| Vec::from_iter(all.iter())));
    text + &format!("{registers:?}")
}

/// The walk yields the records that a naive one finds, wherever the ring ends, and then stops. Bytes
/// left over are an error, unless they are the ragged end of a backward ring.
pub fn ring_walk(input: &[u8]) -> bool {
    let [fields, cut, data @ ..] = input else { return false };
    let mut attr = Attr::EMPTY;
    attr.sample_type = SampleFields::from_bits_truncate((*fields).into());
    let layouts = [Layout::new(&attr).expect("known fields")];
    let ring = &data[..data.len() / 8 * 8];

    let (mut expected, mut rest) = (Vec::new(), ring);
    let size = |rest: &[u8]| Some(usize::from(u16::from_ne_bytes(*rest.get(6..)?.first_chunk()?)));
    while let Some(size) =
        size(rest).filter(|size| *size != 0 && size % 8 == 0 && *size <= rest.len())
    {
        expected.push(Ok(rest[..size].to_vec()));
        rest = &rest[size..];
    }
    let found = expected.len();
    let (head, tail) = ring.split_at(8 * (usize::from(*cut) % (ring.len() / 8 + 1)));
    for (records, is_ragged) in [
        (Records::new(head, tail, &layouts), false),
        (Records::newest_first(head, tail, &layouts), true),
    ] {
        expected.truncate(found);
        expected.extend(match size(rest) {
            Some(size) if size % 8 != 0 || size == 0 && !is_ragged => {
                Some(Err(DecodeError::BadSize))
            }
            Some(_) if !is_ragged => Some(Err(DecodeError::Truncated)),
            _ => None,
        });
        // `for_each` has loops of its own for the usual samples, which must also decode alike.
        let (mut one_by_one, mut all_at_once) = (Vec::new(), Vec::new());
        let seen =
            |record: Record<'_>| (joined(record.bytes()), describe(record, attr.sample_type));
        records.clone().for_each(|record| all_at_once.push(record.map(seen)));
        for record in records {
            one_by_one.push(record.map(seen));
        }
        assert_eq!(all_at_once, one_by_one);
        let found = one_by_one.into_iter().map(|record| record.map(|(bytes, _)| bytes));
        assert_eq!(Vec::from_iter(found), expected);
    }
    found != 0
}
