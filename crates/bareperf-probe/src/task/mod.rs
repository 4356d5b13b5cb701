//! Work that takes a thread in turns: a future, a span or a fiber.
//!
//! Counters belong to a thread, so they are read when the work takes the thread and when it leaves. Only
//! sums are kept between turns, since the next one may be on another thread. When the work ends, its sums
//! go to its site as one call.

mod account;
mod fiber;
mod future;
mod identity;
mod switch;
mod turn;

pub(crate) use account::Account;
pub use fiber::Fiber;
pub use future::{Counted, Scoped, counted};
use identity::{Ending, Identity};
pub(crate) use switch::{Switcher, switch_slowly, switcher_for_registers};
pub use turn::Turn;
use turn::Underway;
pub(crate) use turn::{Beginner, begin_with_frame, beginner_for_registers};

use crate::gate::Gate;
use crate::{Cost, Site};

/// One piece of work, and what its turns have taken. Dropping it ends it, as cancelled.
#[derive(Debug)]
pub struct Task(Gate<State>);

#[derive(Debug)]
#[repr(C)]
pub(crate) struct State {
    underway: Underway,
    pub(crate) account: Account,
    pub(crate) identity: Identity,
}

static_assertions::assert_impl_all!(Task: Send, Sync);

impl Task {
    /// One that goes to a site when it ends, or with none is only for its owner to ask.
    pub fn new(site: Option<&'static Site>, tag: Option<u64>) -> Self {
        Self::of(|| Identity::begin(site, tag))
    }

    fn of(identity: impl FnOnce() -> Identity) -> Self {
        Self(Gate::with(|| State {
            underway: Underway::NONE,
            account: Account::EMPTY,
            identity: identity(),
        }))
    }

    /// Takes turns in the place of other tasks, and never ends itself.
    #[must_use]
    pub fn proxy() -> Self {
        Self::of(|| Identity::NONE)
    }

    /// Makes this proxy's next turns those of `whole`.
    pub fn stand_for(&mut self, whole: &Self) {
        if let Some((proxy, whole)) = self.0.open_mut().zip(whole.0.open()) {
            proxy.identity = whole.identity.for_a_proxy();
        }
    }

    /// Moves the turns that a proxy has taken to this task.
    #[inline]
    pub fn absorb(&mut self, proxy: &mut Self, is_recursive: bool) {
        if let Some((whole, proxy)) = self.0.open_mut().zip(proxy.0.open_mut()) {
            whole.account.absorb(&mut proxy.account, is_recursive);
        }
    }

    /// Notes a turn that could not be measured.
    pub fn note_unmeasured_turn(&mut self) {
        if let Some(state) = self.0.open_mut() {
            state.account.add_unmeasured_turn(None);
        }
    }

    /// The site that it will go to.
    #[inline]
    #[must_use]
    pub fn site(&self) -> Option<&'static Site> {
        self.0.open()?.identity.site
    }

    /// Changes the site that it will go to.
    pub fn set_site(&mut self, site: &'static Site) {
        if let Some(state) = self.0.open_mut() {
            state.identity.site = Some(site);
        }
    }

    /// Changes its tag.
    pub fn set_tag(&mut self, tag: u64) {
        if let Some(state) = self.0.open_mut() {
            state.identity.tag = Some(tag);
        }
    }

    /// The tag that was last set.
    #[must_use]
    pub fn tag(&self) -> Option<u64> {
        self.0.open()?.identity.tag
    }

    /// What it has taken so far.
    #[must_use]
    pub fn cost(&self) -> Cost {
        self.0.open().map_or_else(Cost::not_counted, |state| state.identity.cost(&state.account))
    }

    /// Ends it, as completed.
    pub fn complete(&mut self) {
        self.end(Ending::Completed);
    }

    fn end(&mut self, ending: Ending) {
        if let Some(state) = self.0.open_mut() {
            state.identity.end(&state.account, ending, crate::current::current);
        }
    }
}

impl Drop for Task {
    #[inline]
    fn drop(&mut self) {
        self.end(Ending::Cancelled);
    }
}
