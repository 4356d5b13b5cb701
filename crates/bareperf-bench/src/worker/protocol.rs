//! What the harness and a worker tell each other.

use std::env;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::results::Throughput;

/// Which benchmark to measure, and how to count its instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Order {
    name_hash: u64,
    pub(crate) counting: Counting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Counting {
    None,
    Stepping,
    Counter,
    /// With the number of the raw event that counts interrupts.
    CounterLessInterrupts(u16),
}

/// The rest of the order.
#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Plan {
    /// The whole list, as the user wrote it.
    pub(crate) events: String,
    /// Those of it to count in batches, by their positions.
    pub(crate) counted: Vec<usize>,
    /// As the user wrote them.
    pub(crate) metrics: String,
    pub(crate) duration: Duration,
}

/// Each figure is for one iteration.
#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Reply {
    /// `None` unless a counter gave them.
    pub(crate) instructions: Result<Option<u64>, String>,
    pub(crate) nanoseconds: f64,
    /// One for each of [`Plan::counted`].
    pub(crate) counts: Vec<Result<f64, String>>,
    /// One for each metric, with whether it is an estimate.
    pub(crate) figures: Vec<Result<(f64, bool), String>>,
    /// The share of the CPU time that other threads used.
    pub(crate) in_other_threads: f64,
    /// As the benchmark was defined in that process.
    pub(crate) throughput: Option<Throughput>,
}

fn hash_of(name: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    hasher.finish()
}

impl Order {
    const VARIABLE: &str = "BAREPERF_WORKER_ORDER";

    pub(crate) fn new(name: &str, counting: Counting) -> Self {
        Self { name_hash: hash_of(name), counting }
    }

    pub(crate) fn is_for(&self, name: &str) -> bool {
        self.name_hash == hash_of(name)
    }

    /// The value always has one length, so reading it leaves the heap the same.
    pub(crate) fn variable(self) -> (&'static str, String) {
        let (way, interrupts) = match self.counting {
            Counting::None => (0, 0),
            Counting::Stepping => (1, 0),
            Counting::Counter => (2, 0),
            Counting::CounterLessInterrupts(event) => (3, event),
        };
        (Self::VARIABLE, format!("{:016x}{way:x}{interrupts:04x}", self.name_hash))
    }

    pub(crate) fn received() -> Option<Self> {
        let number = u128::from_str_radix(&env::var(Self::VARIABLE).ok()?, 16).ok()?;
        let counting = match number >> 16 & 0xf {
            0 => Counting::None,
            1 => Counting::Stepping,
            2 => Counting::Counter,
            _ => Counting::CounterLessInterrupts(number as u16),
        };
        Some(Self { name_hash: (number >> 20) as u64, counting })
    }
}

impl Plan {
    const VARIABLE: &str = "BAREPERF_WORKER_PLAN";

    pub(crate) fn variable(&self) -> Result<(&'static str, String)> {
        Ok((Self::VARIABLE, serde_json::to_string(self)?))
    }

    pub(super) fn received() -> Result<Self> {
        Ok(serde_json::from_str(&env::var(Self::VARIABLE)?)?)
    }
}
