//! Atomics that loom controls, and sizes that it can explore.
//!
//! Loom's own have no `const` constructor. So each of these takes one from a pool when first used.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};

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

            pooled!($number: swap fetch_add fetch_sub fetch_max);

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

/// Runs `test` under every schedule with up to two preemptions, and every value that a load may see.
pub fn model(test: fn()) {
    let mut builder = loom::model::Builder::new();
    (builder.preemption_bound, builder.max_branches) = (Some(2), 10_000);
    builder.check(move || {
        AtomicU64::fill_the_pool(64);
        AtomicI64::fill_the_pool(4);
        test();
    });
}
