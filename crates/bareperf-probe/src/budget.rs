//! The budget of descriptors, which keeps many threads from using up the host's.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use bareperf::Error;
use bareperf_linux::ProcessToken;
use bareperf_linux::process::Limit;

/// By default the probes may have one in this many of the descriptors that the process may open.
const DEFAULT_SHARE: u64 = 4;

/// One thread's part of the budget. Dropping it gives that back.
#[derive(Debug)]
pub(crate) struct Allowance {
    held: u64,
    budget: u32,
    /// By all threads. A fork wipes it, so a child has nothing to give back.
    spent: &'static AtomicU64,
    process: Option<ProcessToken>,
}

impl Allowance {
    /// An allowance of nothing yet.
    pub(crate) fn new(budget: Option<u32>, spent: &'static AtomicU64) -> Self {
        let budget = budget.unwrap_or_else(|| {
            let limit = Limit::OpenFiles.current().unwrap_or(u64::MAX);
            (limit / DEFAULT_SHARE).try_into().unwrap_or(u32::MAX)
        });
        Self { held: 0, budget, spent, process: ProcessToken::new().ok() }
    }

    /// Holds this many descriptors from now on, unless that would pass the budget.
    pub(crate) fn resize(&mut self, descriptors: usize) -> Result<(), Error> {
        let wanted = descriptors as u64;
        let change = |spent: u64| {
            let spent = spent.saturating_sub(self.held).saturating_add(wanted);
            (wanted <= self.held || spent <= self.budget.into()).then_some(spent)
        };
        self.spent
            .fetch_update(Relaxed, Relaxed, change)
            .map_err(|_| Error::over_budget(self.budget))?;
        self.held = wanted;
        Ok(())
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        if !self.process.is_some_and(|process| process.is_forked()) {
            let _ = self.resize(0);
        }
    }
}
