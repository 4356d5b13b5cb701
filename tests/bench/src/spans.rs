//! Entering and leaving a span of `tracing`.

use std::hint::black_box;

use tracing::span::Id;
use tracing::{Dispatch, Subscriber, dispatcher, info_span};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::{Layer, Registry};

use crate::timing::Contender;
use crate::{Peers, Result, Role, floors};

/// Reads the clock as a span is entered and left, and does nothing with it.
struct Timestamps;

impl<S: Subscriber> Layer<S> for Timestamps {
    fn on_enter(&self, _: &Id, _: Context<'_, S>) {
        black_box(floors::timestamp());
    }

    fn on_exit(&self, _: &Id, _: Context<'_, S>) {
        black_box(floors::timestamp());
    }
}

/// One span, entered again and again as a future's is, under a registry with this layer.
fn contender(role: Role, layer: impl Layer<Registry> + Send + Sync) -> Contender {
    let span = dispatcher::with_default(&Dispatch::new(Registry::default().with(layer)), || {
        info_span!("empty")
    });
    assert!(span.id().is_some(), "the span is disabled");
    span.in_scope(|| ());
    Contender::calling(role, move || span.in_scope(|| ()))
}

pub(crate) fn contenders(peers: &dyn Peers) -> Result<Vec<Contender>> {
    let mut contenders =
        vec![contender(Role::Ours, bareperf_tracing::layer()), contender(Role::Floor, Timestamps)];
    contenders.extend(peers.contenders("span-time")?);
    Ok(contenders)
}
