//! Futures that are measured at each poll.

use core::pin::Pin;
use core::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::Task;
use crate::{Cost, Site};

pin_project! {
    /// A future whose whole cost goes to a site as one call, from [`scoped!`](crate::scoped).
    #[derive(Debug)]
    #[must_use = "futures do nothing unless they are awaited"]
    pub struct Scoped<F> {
        task: Task,
        #[pin]
        future: Option<F>,
    }

    impl<F> PinnedDrop for Scoped<F> {
        fn drop(this: Pin<&mut Self>) {
            let mut this = this.project();
            if this.future.is_some() {
                let polls = this.task.polls();
                this.task.turn(|| this.future.set(None));
                this.task.set_polls(polls);
            }
        }
    }
}

pin_project! {
    /// A future that gives its own cost with its output, from [`counted`].
    #[derive(Debug)]
    #[must_use = "futures do nothing unless they are awaited"]
    pub struct Counted<F> {
        #[pin]
        measured: Scoped<F>,
    }
}

/// Wraps a future so that it also gives what it cost: the sum of its polls and its drop, on whichever
/// threads they happen. That includes the futures that it awaits, but not the tasks that it spawns.
///
/// ```
/// # async fn handle(_: u32) {}
/// # async fn serve(request: u32) {
/// let (response, cost) = bareperf_probe::counted(handle(request)).await;
/// println!("{cost}");
/// # }
/// ```
///
/// Nothing is added to any report. The first cost in a process may take 5 ms, to measure the clock's rate.
pub fn counted<F: IntoFuture>(future: F) -> Counted<F::IntoFuture> {
    Counted { measured: Scoped { task: Task::new(None, None), future: Some(future.into_future()) } }
}

impl<F: Future> Scoped<F> {
    #[doc(hidden)]
    #[inline]
    pub fn new(
        site: &'static Site,
        tag: Option<u64>,
        future: impl IntoFuture<IntoFuture = F>,
    ) -> Self {
        Self { task: Task::new(Some(site), tag), future: Some(future.into_future()) }
    }
}

/// Once it has given its output, it is pending for ever.
impl<F: Future> Future for Scoped<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let mut this = self.project();
        let output = ready!(this.task.turn(|| {
            let output = ready!(
                this.future
                    .as_mut()
                    .as_pin_mut()
                    .map_or(Poll::Pending, |future| future.poll(context))
            );
            // What it still holds is its own to release, so that belongs to this turn.
            this.future.set(None);
            Poll::Ready(output)
        }));
        this.task.complete();
        Poll::Ready(output)
    }
}

impl<F> Counted<F> {
    /// What it has cost so far. Ask before dropping one that has timed out, say.
    #[must_use]
    pub fn cost(&self) -> Cost {
        self.measured.task.cost()
    }
}

impl<F: Future> Future for Counted<F> {
    type Output = (F::Output, Cost);

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut measured = self.project().measured;
        let output = ready!(measured.as_mut().poll(context));
        Poll::Ready((output, measured.task.cost()))
    }
}

/// The drop of a future that was cancelled is a turn, but no poll.
impl Task {
    fn polls(&self) -> u64 {
        self.0.open().map_or(0, |state| state.account.polls)
    }

    fn set_polls(&mut self, polls: u64) {
        if let Some(state) = self.0.open_mut() {
            state.account.polls = polls;
        }
    }
}
