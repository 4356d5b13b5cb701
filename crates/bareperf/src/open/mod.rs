//! From a list of events to descriptors: the part that every handle shares.

mod attempt;
mod cores;
mod diagnose;
mod helpers;
pub(crate) mod lean;
mod open_group;
mod plan;
mod reading;

use bareperf_linux::Subject;
pub(crate) use cores::Cores;
pub(crate) use open_group::OpenGroup;
pub(crate) use plan::{Plan, Settings};

use crate::Cpu;

/// One thread or CPU, as `perf_event_open` takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub(crate) subject: Subject,
    pub(crate) cpu: Option<Cpu>,
}

impl Place {
    pub(crate) const CALLING_THREAD: Self = Self { subject: Subject::CallingThread, cpu: None };
}
