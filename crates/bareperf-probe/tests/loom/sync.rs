//! Atomics that loom controls, and sizes that it can explore.
//!
//! Loom's own have no `const` constructor. So each of these takes one from a pool when first used.

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bareperf::{Pid, Tid};
use loom::sync::atomic;
pub use loom::sync::atomic::fence;

pub const TEXT_WORDS: usize = 2;
pub const NAME_WORDS: usize = 2;
pub const READ_ATTEMPTS: usize = 1;

macro_rules! pooled {
    ($name:ident, $number:ty, $pool:ident) => {
        // All of a model's threads run on one thread of the system.
        thread_local!(static $pool: RefCell<(Vec<Rc<atomic::$name>>, usize)> = RefCell::default());

        /// Its place in the pool, from 1.
        #[derive(Debug, Default)]
        pub struct $name(AtomicUsize);

        impl $name {
            pub const fn new(value: $number) -> Self {
                assert!(value == 0);
                Self(AtomicUsize::new(0))
            }

            fn fill_the_pool(size: usize) {
                $pool.set(((0..size).map(|_| Rc::default()).collect(), 0));
            }

            fn real(&self) -> Rc<atomic::$name> {
                $pool.with_borrow_mut(|(all, taken)| {
                    if self.0.load(Ordering::Relaxed) == 0 {
                        *taken += 1;
                        self.0.store(*taken, Ordering::Relaxed);
                    }
                    all[self.0.load(Ordering::Relaxed) - 1].clone()
                })
            }

            pub fn load(&self, order: Ordering) -> $number {
                self.real().load(order)
            }

            pub fn store(&self, value: $number, order: Ordering) {
                self.real().store(value, order);
            }

            pooled!($number: swap fetch_add fetch_sub fetch_max fetch_min);

            pub fn compare_exchange(&self, old: $number, new: $number, won: Ordering, lost: Ordering) -> Result<$number, $number> {
                self.real().compare_exchange(old, new, won, lost)
            }

            pub fn fetch_update(&self, set: Ordering, get: Ordering, update: impl FnMut($number) -> Option<$number>) -> Result<$number, $number> {
                self.real().fetch_update(set, get, update)
            }
        }
    };
    ($number:ty: $($method:ident)+) => {$(
        pub fn $method(&self, value: $number, order: Ordering) -> $number {
            self.real().$method(value, order)
        }
    )+};
}

pooled!(AtomicU64, u64, UNSIGNED);
pooled!(AtomicI64, i64, SIGNED);

pub const MAX_EVENTS: usize = 1;
/// Reading 496 buckets would give loom too much to try.
pub const HISTOGRAM_BITS: u32 = 4;

thread_local! {
    static MAPPINGS: RefCell<Vec<Vec<u64>>> = RefCell::default();
    /// The threads that the kernel would call gone.
    pub static EXITED: RefCell<Vec<Tid>> = RefCell::default();
    pub static TID: Cell<u32> = const { Cell::new(1) };
}

/// Zeros are a pooled atomic that has not been used yet. The memory lasts until the next run.
pub fn map_zeros(len: usize, _inherited: usize) -> Result<NonNull<u8>, ()> {
    let mut words = vec![0u64; len / 8 + 9];
    let start = words.as_mut_ptr().cast::<u8>();
    MAPPINGS.with_borrow_mut(|mappings| mappings.push(words));
    NonNull::new(start.wrapping_add(start.align_offset(64))).ok_or(())
}

pub fn current_pid() -> Pid {
    Pid::new(1)
}

pub fn current_tid() -> Tid {
    Tid::new(TID.get())
}

pub fn has_exited(thread: Tid) -> bool {
    EXITED.with_borrow(|exited| exited.contains(&thread))
}

// As on x86_64, these are no atomic operations to another thread.

pub fn add_from_one_thread(word: &AtomicU64, amount: u64) {
    word.store(word.load(Ordering::Relaxed).wrapping_add(amount), Ordering::Relaxed);
}

pub fn replace_from_one_thread(word: &AtomicU64, old: u64, new: u64) -> bool {
    let is_unchanged = word.load(Ordering::Relaxed) == old;
    if is_unchanged {
        word.store(new, Ordering::Relaxed);
    }
    is_unchanged
}

pub fn count_down([count, countdown]: &[AtomicU64; 2]) -> bool {
    add_from_one_thread(countdown, u64::MAX);
    let is_running = countdown.load(Ordering::Relaxed).cast_signed() >= 0;
    add_from_one_thread(count, is_running.into());
    is_running
}

/// # Safety
/// There must be an `AtomicU64` at that place.
#[allow(unsafe_code, reason = "it stands in for assembly")]
pub unsafe fn word_holds<const OFFSET: usize, const IS_LIKELY: bool>(
    base: *const u8,
    value: u64,
) -> bool {
    // SAFETY: the caller's promise.
    unsafe { &*base.add(OFFSET).cast::<AtomicU64>() }.load(Ordering::Relaxed) == value
}

/// Runs `test` under every schedule with up to two preemptions, and every value that a load may see.
pub fn model(test: fn()) {
    model_with(64, 2, test);
}

/// The same, with this many atomics and preemptions.
pub fn model_with(size: usize, preemptions: usize, test: fn()) {
    let mut builder = loom::model::Builder::new();
    (builder.preemption_bound, builder.max_branches) = (Some(preemptions), 10_000);
    builder.check(move || {
        AtomicU64::fill_the_pool(size);
        MAPPINGS.take();
        AtomicI64::fill_the_pool(4);
        test();
    });
}
