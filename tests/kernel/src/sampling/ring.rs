use std::sync::Mutex;
use std::time::Duration;

use bareperf::record::Body;
use bareperf::{SampleFields as F, *};
use bareperf_rig::workload::*;
use bareperf_rig::{os, tests};

use super::*;
use crate::support::*;

/// 40 bytes a sample, so that samples straddle the end of the ring.
fn one_page() -> Sampling {
    Sampling::period(1)
        .fields(F::TID | F::ADDR | F::READ)
        .read_format(ReadFormat::LOST)
        .ring_bytes(1)
}

/// Which hit of the watch this sample is.
fn hit(sample: Sample<'_>) -> u64 {
    sample.reading().unwrap().values().next().unwrap().raw
}

fn drained_from_another_thread(hits: u64) {
    let (word, writer) = (Watched::default(), current_tid());
    let mut sampler = sampler(watch(&word), one_page());
    let (mut seen, mut gaps, mut told, done) = (0, 0, 0, Mutex::new(false));
    let cpus = os::allowed_cpus();
    os::pin_to_cpu(cpus[0]);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            os::pin_to_cpu(cpus[cpus.len() - 1]);
            let (mut last, mut is_last_round) = (0, false);
            while !is_last_round {
                is_last_round = *done.lock().unwrap();
                sampler.wait(Some(Duration::from_millis(5))).unwrap();
                for record in &mut sampler.drain().unwrap() {
                    match record.unwrap().decode().unwrap() {
                        Body::Lost(lost) => told += lost.records,
                        Body::Sample(sample) => {
                            assert_eq!(
                                (sample.thread().unwrap().tid, sample.address()),
                                (writer, Some(word.address()))
                            );
                            gaps += hit(sample)
                                .checked_sub(std::mem::replace(&mut last, hit(sample)) + 1)
                                .unwrap();
                            seen += 1;
                            assert_eq!(gaps, told);
                        }
                        other => panic!("{other:?}"),
                    }
                }
            }
        });
        word.write(hits);
        *done.lock().unwrap() = true;
    });
    println!("{seen} samples, {} lost", sampler.lost().unwrap());
    assert!(seen > 100 && seen + sampler.lost().unwrap() == hits);
}

tests! {
    #[needs(Thorough, Breakpoints, QuickTraps)]
    fn a_million_hits_are_all_sampled_or_lost() {
        drained_from_another_thread(1_000_000);
    }

    #[needs(Breakpoints)]
    fn ten_thousand_hits_are_all_sampled_or_lost() {
        drained_from_another_thread(10_000);
    }

    #[needs(Breakpoints)]
    fn records_that_wrap_arrive_intact() {
        let word = Watched::default();
        let mut sampler = sampler(watch(&word), one_page());
        let (mut hits, mut wrapped) = (Vec::new(), 0);
        for round in 0..200 {
            word.write(50);
            let mut take = |record: Record<'_>| {
                wrapped += record.bytes().as_slices().1.len().min(1);
                hits.push(hit(record.sample().unwrap().unwrap()));
            };
            (0..round % 7).for_each(|_| take(sampler.next_record().unwrap().unwrap()));
            sampler.drain().unwrap().records().for_each(|record| take(record.unwrap()));
        }
        assert!(hits.into_iter().eq(1..=10_000) && wrapped > 0 && sampler.next_record().unwrap().is_none());
    }

    #[needs(Breakpoints)]
    fn a_batch_frees_only_what_was_seen() {
        let word = Watched::default();
        let mut sampler = sampler(watch(&word), one_page());
        word.write(10);
        drop(sampler.drain().unwrap());
        assert_eq!(sampler.drain().unwrap().records().take(3).count(), 3);
        assert!(samples(&mut sampler, hit).into_iter().eq(4..=10));
    }

    #[needs(Breakpoints)]
    fn a_loss_at_the_end_is_reported_without_a_record() {
        let word = Watched::default();
        let mut sampler = sampler(watch(&word), one_page());
        word.write(3000);
        sampler.stop().unwrap();
        let kinds = records(&mut sampler, |record| Some(record.kind()));
        assert!(kinds.iter().all(|kind| *kind == record::RecordKind::SAMPLE));
        assert_eq!(kinds.len() as u64 + sampler.lost().unwrap(), 3000);
    }

    #[needs(Breakpoints)]
    fn pausing_counts_as_loss() {
        let word = Watched::default();
        let mut sampler = sampler(watch(&word), one_page());
        sampler.pause().unwrap();
        word.write(5);
        sampler.resume().unwrap();
        word.write(1);
        let number = |record: Record<'_>| match record.decode().unwrap() {
            Body::Lost(lost) => Some(Err(lost.records)),
            _ => record.sample().unwrap().map(|sample| Ok(hit(sample))),
        };
        assert_eq!((records(&mut sampler, number), sampler.lost().unwrap()), (vec![Err(5), Ok(6)], 5));
    }

    #[needs(Breakpoints)]
    fn a_flight_recorder_keeps_the_newest_whole_records() {
        let word = Watched::default();
        let mut sampler = sampler(watch(&word), one_page().overwrite());
        let fit = sampler.ring_bytes() as u64 / 40;
        for (writes, total) in [(0, 0), (10, 10), (4990, 5000)] {
            word.write(writes);
            let snapshot = sampler.snapshot().unwrap();
            let hits = snapshot.records().map(|record| hit(record.unwrap().sample().unwrap().unwrap()));
            assert!(hits.eq((1..=total).rev().take(fit as usize)) && snapshot.has_wrapped() == (total > fit));
        }
        sampler.pause().unwrap();
        drop(sampler.snapshot().unwrap());
        word.write(3);
        assert_eq!(sampler.lost().unwrap(), 3);
        assert_error(sampler.drain(), ErrorKind::InvalidInput, "take a snapshot");
    }

    #[needs(Breakpoints)]
    fn the_reader_wakes_by_count_by_bytes_or_by_time() {
        for sampling in [one_page().wake_after_samples(10), one_page().wake_after_bytes(390)] {
            let word = Watched::default();
            let mut sampler = sampler(watch(&word), sampling);
            word.write(9);
            assert_eq!(sampler.wait(Some(Duration::from_millis(5))).unwrap(), Wake::TimedOut);
            word.write(1);
            assert_eq!(sampler.wait(None).unwrap(), Wake::Ready);
            word.write(10);
            assert!(os::is_readable(sampler.descriptors().next().unwrap().as_raw_fd()));
        }
    }

    fn a_wait_ends_with_the_target_or_a_signal() {
        let mut ended = std::thread::spawn(|| (sampler(Event::PAGE_FAULTS, Sampling::period(1)), touch_pages(20)).0).join().unwrap();
        while ended.wait(None).unwrap() != Wake::Ended {}
        assert!(count_samples(&mut ended) >= 20);
        let nothing: &dyn Fn() = &|| ();
        let _signals = os::Interrupter::every(Duration::from_millis(5), &nothing);
        assert_eq!(sampler(Event::DUMMY, Sampling::period(1)).wait(None).unwrap(), Wake::Interrupted);
    }

    #[needs(Breakpoints)]
    fn events_with_different_fields_share_a_ring() {
        let word = Watched::default();
        let mut sampler = Sampler::open(Event::PAGE_FAULTS, ME, &Sampling::period(10).fields(F::IDENTIFIER | F::IP)).unwrap();
        let writes = Sampling::period(2).fields(F::IDENTIFIER | F::ADDR | F::CPU);
        assert_error(sampler.add(watch(&word), &Sampling::period(1)), ErrorKind::InvalidInput, "IDENTIFIER");
        assert_error(sampler.add(watch(&word), &writes.clock(Clock::MonotonicRaw)), ErrorKind::InvalidInput, "same clock");
        assert_eq!(sampler.add(watch(&word), &writes).unwrap(), 1);
        sampler.start().unwrap();
        (0..10).for_each(|_| (touch_pages(10), word.write(6)).0);
        sampler.stop().unwrap();
        let seen = records(&mut sampler, |record| Some((record.source_index(), record.sample().unwrap()?.address())));
        let of = |event| seen.iter().filter(|seen| **seen == event).count() as u64;
        assert_eq!((of((0, None)), of((1, Some(word.address())))), (sampler.read().unwrap().raw() / 10, 30));
        assert_eq!(sampler.read_source(1).unwrap()[0].raw(), 60);
    }

    fn a_ring_past_the_locked_memory_limit_names_the_limit_and_leaks_nothing() {
        if os::is_root() {
            os::become_nobody();
        }
        os::set_limit(libc::RLIMIT_MEMLOCK, 64 << 10);
        assert_leaks_nothing(|| {
            let opened = Sampler::open(Event::TASK_CLOCK, ME, &Sampling::frequency(99).ring_bytes(1 << 30));
            // At the lowest level the kernel enforces no limit.
            if os::paranoid_level() >= 0 {
                assert_error(opened, ErrorKind::LimitReached, "RLIMIT_MEMLOCK is 64 KiB");
            }
        });
    }

    fn impossible_settings_are_refused() {
        let every = Sampling::period(1);
        for (sampling, words) in [
            (every.ring_bytes(usize::MAX), "at most 1 GiB"),
            (Sampling::period(0), "from 1"),
            (every.user_stack(12), "multiple of 8"),
            (every.user_stack(65528).ring_bytes(1), "would not fit"),
            (every.fields(F::REGS_USER), "own methods"),
            (every.user_registers(u64::MAX), "not sampled this way"),
        ] {
            assert_error(Sampler::open(Event::PAGE_FAULTS, ME, &sampling), ErrorKind::InvalidInput, words);
        }
        assert_error(Sampler::open(Event::PAGE_FAULTS, ME.inherit(), &every), ErrorKind::InvalidInput, "PerCpuSampler");
        assert_error(Sampler::open(Event::TASK_CLOCK, ME, &Sampling::period(10)), ErrorKind::InvalidInput, "10000 ns");
        assert_error(Sampler::open(Event::TASK_CLOCK, ME, &Sampling::frequency(1 << 40)), ErrorKind::LimitReached, "max_sample_rate");
        assert_error(Sampler::open(Event::PAGE_FAULTS, ME, &every.max_frames(u16::MAX)), ErrorKind::LimitReached, "max_stack");
    }

    fn a_forked_child_touches_no_ring() {
        let mut sampler = Some(sampler(Event::PAGE_FAULTS, Sampling::period(1)));
        touch_pages(10);
        os::in_child(|| {
            let mut sampler = sampler.take().unwrap();
            assert_error(sampler.next_record(), ErrorKind::Forked, "fork");
            assert_error(sampler.drain(), ErrorKind::Forked, "fork");
            assert_error(sampler.pause(), ErrorKind::Forked, "fork");
        });
        touch_pages(100);
        assert!(count_samples(sampler.as_mut().unwrap()) >= 110);
    }

    fn an_event_added_from_another_thread_samples_the_first_thread() {
        let sampling = Sampling::period(1000).fields(F::IDENTIFIER);
        let mut sampler = Sampler::open(Event::DUMMY, ME, &sampling).unwrap();
        std::thread::scope(|scope| _ = scope.spawn(|| sampler.add(Event::PAGE_FAULTS, &sampling).unwrap()));
        sampler.start().unwrap();
        touch_pages(100);
        assert_faults(sampler.read_source(1).unwrap()[0].value().exact().unwrap(), 100);
    }
}
