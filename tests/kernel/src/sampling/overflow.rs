#![allow(unsafe_code, reason = "reads a signal's details")]

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use bareperf::{SampleFields as F, *};
use bareperf_rig::workload::*;
use bareperf_rig::{os, tests};

use super::*;
use crate::support::*;

static SIGNALS: AtomicU64 = AtomicU64::new(0);
static THREAD: AtomicU64 = AtomicU64::new(0);
static DATA: AtomicU64 = AtomicU64::new(0);

extern "C" fn note(_: i32, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    THREAD.store(current_tid().get().into(), SeqCst);
    // SAFETY: `si_perf_data` is the fourth word, after `si_addr`.
    DATA.store(unsafe { info.cast::<u64>().add(3).read() }, SeqCst);
    SIGNALS.fetch_add(1, SeqCst);
}

tests! {
    #[needs(Breakpoints)]
    fn a_refresh_stops_after_its_overflows() {
        let word = Watched::default();
        let mut sampler = Sampler::open(watch(&word), ME, &Sampling::period(1)).unwrap();
        for budget in [3, 2] {
            sampler.refresh(budget).unwrap();
            (0..10).for_each(|_| (word.write(1), nap()).0);
            assert_eq!(count_samples(&mut sampler), u64::from(budget));
        }
        sampler.start().unwrap();
        word.write(10);
        assert_eq!(count_samples(&mut sampler), 10);
        assert_error(sampler.refresh(0), ErrorKind::InvalidInput, "needs 1 to");
    }

    #[needs(Breakpoints)]
    fn the_period_can_change() {
        let word = Watched::default();
        let mut sampler = sampler(watch(&word), Sampling::period(1));
        sampler.set_rate(Rate::Period(10)).unwrap();
        word.write(100);
        assert_eq!(count_samples(&mut sampler), 10);
        assert_error(sampler.set_rate(Rate::Period(0)), ErrorKind::InvalidInput, "from 1");
        assert_error(sampler.set_rate(Rate::Frequency(9)), ErrorKind::InvalidInput, "cannot change to a frequency");
    }

    fn a_change_that_would_mislabel_samples_is_refused() {
        for period in [1, 10] {
            let mut sampler = sampler(Event::PAGE_FAULTS, Sampling::period(period).fields(F::PERIOD));
            assert_error(sampler.set_rate(Rate::Period(5)), ErrorKind::InvalidInput, "leave that field out");
        }
    }

    #[needs(Breakpoints)]
    fn overflows_signal_the_chosen_thread() {
        let (word, signal) = (Watched::default(), libc::SIGRTMIN());
        os::on_signal(signal, note);
        let sampler = sampler(watch(&word), Sampling::period(10));
        assert_error(sampler.signal_overflows(Signal::new(999), current_tid()), ErrorKind::InvalidInput, "no such signal");
        let chosen = std::thread::scope(|scope| {
            let receiver = scope.spawn(|| {
                sampler.signal_overflows(Signal::new(signal), current_tid()).unwrap();
                SIGNALS.store(100, SeqCst);
                while SIGNALS.load(SeqCst) < 103 {
                    nap();
                }
                current_tid()
            });
            for expected in 100..103 {
                while SIGNALS.load(SeqCst) < expected {
                    nap();
                }
                word.write(10);
            }
            receiver.join().unwrap()
        });
        assert_eq!((SIGNALS.load(SeqCst), THREAD.load(SeqCst)), (103, chosen.get().into()));
    }

    #[needs(Breakpoints, Linux6)]
    fn sigtrap_carries_its_data() {
        let word = Watched::default();
        os::on_signal(libc::SIGTRAP, note);
        let _sampler = sampler(watch(&word), Sampling::period(5).sigtrap(0xfeed));
        (0..4).for_each(|_| (word.write(5), nap()).0);
        assert_eq!([&SIGNALS, &DATA, &THREAD].map(|seen| seen.load(SeqCst)), [4, 0xfeed, current_tid().get().into()]);
    }
}
