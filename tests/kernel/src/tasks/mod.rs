//! Futures, spans and fibers.

mod fibers;
mod futures;
mod spans;

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use bareperf::Value;
use bareperf_probe::{Options, Probes, Report, ScopeTotals};
use bareperf_rig::workload::Watched;

use crate::support::watch;

/// Each write to the word is one event, so counts are exact on any machine.
fn watching(options: Options<'_>) -> &'static Watched {
    let word = Box::leak(Box::default());
    options.events(&[watch(word)]).set_up().unwrap();
    word
}

const fn automatic() -> Options<'static> {
    Probes::options().attach_on_first_hit()
}

fn row(name: &str) -> ScopeTotals {
    crate::probes::scope_in(&Report::take().unwrap(), name)
}

/// A row's total and its self cost.
fn costs(name: &str) -> [Value; 2] {
    [row(name).events()[0], row(name).self_cost().unwrap().events()[0]]
}

fn poll<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

fn finish<F: Future>(future: F) -> F::Output {
    let mut future = std::pin::pin!(future);
    loop {
        if let Poll::Ready(output) = poll(future.as_mut()) {
            return output;
        }
    }
}

async fn pause() {
    let mut has_paused = false;
    poll_fn(
        |_| if std::mem::replace(&mut has_paused, true) { Poll::Ready(()) } else { Poll::Pending },
    )
    .await;
}

/// This many writes in each of its polls.
async fn writes(word: &Watched, each_poll: &[u64]) {
    for (position, times) in each_poll.iter().enumerate() {
        if position > 0 {
            pause().await;
        }
        word.write(*times);
    }
}

fn on_a_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|threads| threads.spawn(work).join().unwrap())
}
