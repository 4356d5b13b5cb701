//! Running each benchmark once, as `cargo test` and nextest ask.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::arguments::Selection;
use crate::results::FAILED;
use crate::worker::Routine;

#[derive(Debug)]
pub(crate) struct Trials {
    selection: Selection,
    passed: usize,
    failed: usize,
}

impl Trials {
    pub(super) fn new(selection: Selection) -> Self {
        Self { selection, passed: 0, failed: 0 }
    }

    pub(crate) fn run(&mut self, name: &str, routine: &mut dyn Routine) {
        if !self.selection.includes(name) {
            return;
        }
        let once = AssertUnwindSafe(|| {
            routine.prepare(1);
            routine.run(false);
        });
        if catch_unwind(once).is_ok() {
            self.passed += 1;
            println!("test {name} ... ok");
        } else {
            self.failed += 1;
            println!("test {name} ... FAILED");
        }
    }

    pub(super) fn finish(self) -> u8 {
        let Self { passed, failed, .. } = self;
        let (verdict, status) = if failed == 0 { ("ok", 0) } else { ("FAILED", FAILED) };
        println!(
            "\ntest result: {verdict}. {passed} passed; {failed} failed; measured only with --bench\n"
        );
        status
    }
}
