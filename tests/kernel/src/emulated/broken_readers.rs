//! The exploration must catch each classic mistake, or its silence would prove nothing.

#![allow(unsafe_code, reason = "hand-written readers")]

use std::cell::Cell;

use bareperf::*;
use bareperf_rig::emulator::{Config, Interruption, explore, install, machine};
use bareperf_rig::tests;

use super::*;

#[derive(Clone, Copy)]
struct Page(*const u8);

impl Page {
    fn load<T>(self, offset: usize) -> T {
        // SAFETY: the page is mapped while the counters are open.
        unsafe { self.0.add(offset).cast::<T>().read_volatile() }
    }

    fn lock(self) -> u32 {
        self.load(8)
    }

    fn index(self) -> u32 {
        self.load(12)
    }

    fn offset(self) -> u64 {
        self.load(16)
    }

    fn count(self) -> u64 {
        extend(rdpmc(self.index())).wrapping_add(self.offset())
    }
}

fn rdpmc(index: u32) -> u64 {
    // SAFETY: the emulator handles the fault.
    unsafe { bareperf_linux::arch::Register::from_index(index).unwrap().read() }
}

fn extend(register: u64) -> u64 {
    ((register << 16) as i64 >> 16) as u64
}

fn until_stable<R>(page: Page, read: impl Fn() -> R) -> R {
    loop {
        let (lock, result) = (page.lock(), read());
        if page.lock() == lock {
            return result;
        }
    }
}

#[derive(Default)]
struct Cache {
    lock: Cell<u32>,
    index: Cell<u32>,
    offset: Cell<u64>,
}

/// The interruptions of each schedule that the reader gets wrong.
fn failures<const N: usize>(
    read: impl Fn([Page; 2], &Cache) -> [u64; N] + Copy,
) -> Vec<Vec<Interruption>> {
    install(Config::default());
    let open = || {
        let counters = ThreadCounters::open(&TWO[..N]).unwrap();
        (
            counters,
            [0, N - 1].map(|n| Page(machine(|machine| machine.page(n)).cast())),
            Cache::default(),
        )
    };
    let outcome = explore(true, open, move |(_, pages, cache)| read(*pages, cache), was_true);
    outcome
        .wrong
        .into_iter()
        .map(|stops| stops.into_iter().map(|(_, interruption)| interruption).collect())
        .collect()
}

tests! {
    #[needs(RdpmcTraps, Optimised)]
    fn a_correct_reader_passes() {
        assert!(failures(|[page, _], _| [until_stable(page, || page.count())]).is_empty());
    }

    #[needs(RdpmcTraps, Optimised)]
    fn no_second_look_at_the_lock() {
        assert!(failures(|[page, _], _| [page.count()]).contains(&vec![Interruption::Reschedule]));
    }

    #[needs(RdpmcTraps, Optimised)]
    fn no_sign_extension() {
        assert!(failures(|[page, _], _| [until_stable(page, || rdpmc(page.index()).wrapping_add(page.offset()))]).contains(&vec![]));
    }

    #[needs(RdpmcTraps, Optimised)]
    fn the_index_loaded_before_the_lock() {
        let wrong = failures(|[page, _], _| loop {
            let (index, lock) = (page.index(), page.lock());
            let count = extend(rdpmc(index)).wrapping_add(page.offset());
            if page.lock() == lock {
                break [count];
            }
        });
        assert!(wrong.contains(&vec![Interruption::Reschedule]));
    }

    #[needs(RdpmcTraps, Optimised)]
    fn only_the_leaders_lock() {
        let wrong = failures(|[leader, member], _| until_stable(leader, || [leader.count(), member.count()]));
        assert!(!wrong.is_empty() && wrong.iter().all(|schedule| schedule.contains(&Interruption::Wrap)));
    }

    #[needs(RdpmcTraps, Optimised)]
    fn fields_cached_against_the_lock() {
        let wrong = failures(|[page, _], cache| loop {
            if page.lock() != cache.lock.get() {
                let (lock, index, offset) = until_stable(page, || (page.lock(), page.index(), page.offset()));
                cache.index.set(index);
                cache.offset.set(offset);
                cache.lock.set(lock);
            }
            let count = extend(rdpmc(cache.index.get())).wrapping_add(cache.offset.get());
            if page.lock() == cache.lock.get() {
                break [count];
            }
        });
        assert!(!wrong.is_empty() && wrong.iter().all(|schedule| schedule.contains(&Interruption::NestedRead)));
    }
}
