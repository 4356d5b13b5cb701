//! What all threads share of one span.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bareperf_probe::__private::{SpanSite, Task, site_of_span};
use bareperf_probe::{Cost, Site};
use spin::Yield;
use spin::mutex::{SpinMutex, SpinMutexGuard};
use tracing::Metadata;

use crate::fields::Values;

#[derive(Debug)]
pub(crate) struct Measured {
    pub(crate) layer: u64,
    metadata: &'static Metadata<'static>,
    /// Rises when its key or its tag changes, and when it closes. A thread's copy is then out of date.
    version: AtomicU64,
    /// It is held for a few dozen instructions. Unlike std's, it takes no atomic operation to release.
    task: SpinMutex<Task, Yield>,
}

impl Measured {
    pub(crate) fn new(layer: u64, metadata: &'static Metadata<'static>, values: &Values) -> Self {
        let task = Task::new(Some(site(metadata, values.key.as_deref())), values.tag);
        Self { layer, metadata, version: AtomicU64::new(0), task: SpinMutex::new(task) }
    }

    #[inline]
    pub(crate) fn version(&self) -> u64 {
        self.version.load(Relaxed)
    }

    #[inline]
    pub(crate) fn task(&self) -> SpinMutexGuard<'_, Task> {
        self.task.lock()
    }

    pub(crate) fn change(&self, values: &Values) {
        let mut task = self.task();
        if let Some(key) = &values.key {
            task.set_site(site(self.metadata, Some(key)));
        }
        if let Some(tag) = values.tag {
            task.set_tag(tag);
        }
        self.version.fetch_add(1, Relaxed);
    }

    /// Adds it to its row, and gives that row, its tag and its cost if they are wanted.
    pub(crate) fn close(&self, wants_cost: bool) -> Option<(&'static Site, Option<u64>, Cost)> {
        let mut task = self.task();
        self.version.fetch_add(1, Relaxed);
        task.complete();
        if wants_cost { task.site().map(|site| (site, task.tag(), task.cost())) } else { None }
    }
}

fn site(metadata: &'static Metadata<'static>, key: Option<&str>) -> &'static Site {
    let span = SpanSite {
        address: std::ptr::from_ref(metadata).addr(),
        name: metadata.name(),
        module: metadata.module_path().unwrap_or(metadata.target()),
        file: metadata.file().unwrap_or_default(),
        line: metadata.line().unwrap_or(0),
    };
    site_of_span(span, key)
}
