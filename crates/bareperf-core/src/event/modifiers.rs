//! Where and how an event counts: what perf writes after the colon.

use super::Event;
use crate::PmuType;
use crate::abi::AttrFlags;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub(crate) struct Modifiers: u16 {
        const USER = 1;
        const KERNEL = 1 << 1;
        const HYPERVISOR = 1 << 2;
        const GUEST = 1 << 3;
        const HOST = 1 << 4;
        const NON_IDLE = 1 << 5;
        const PINNED = 1 << 6;
        const EXCLUSIVE = 1 << 7;
        const NARROWED = 1 << 8;
        /// Known from its name to fire only in the kernel.
        const KERNEL_ONLY = 1 << 9;
        /// Known from its name to fire with the user's registers.
        const USER_SIDE = 1 << 10;
    }
}

impl Modifiers {
    const LEVELS: Self = Self::USER.union(Self::KERNEL).union(Self::HYPERVISOR);
    const SIDES: Self = Self::GUEST.union(Self::HOST);

    /// perf's letter for each modifier.
    pub(crate) const LETTERS: [(char, Self); 8] = [
        ('u', Self::USER),
        ('k', Self::KERNEL),
        ('h', Self::HYPERVISOR),
        ('G', Self::GUEST),
        ('H', Self::HOST),
        ('I', Self::NON_IDLE),
        ('D', Self::PINNED),
        ('e', Self::EXCLUSIVE),
    ];

    /// The members of a family that are excluded. Naming any of them excludes the rest.
    const fn excluded(self, family: Self) -> Self {
        if self.intersects(family) { family.difference(self) } else { Self::empty() }
    }

    #[inline(always)]
    pub(super) const fn attr_flags(self) -> AttrFlags {
        const fn when(set: Modifiers, member: Modifiers, flag: AttrFlags) -> u64 {
            if set.contains(member) { flag.bits() } else { 0 }
        }
        let excluded = self.excluded(Self::LEVELS).union(self.excluded(Self::SIDES));
        AttrFlags::from_bits_retain(
            when(excluded, Self::USER, AttrFlags::EXCLUDE_USER)
                | when(excluded, Self::KERNEL, AttrFlags::EXCLUDE_KERNEL)
                | when(excluded, Self::HYPERVISOR, AttrFlags::EXCLUDE_HV)
                | when(excluded, Self::GUEST, AttrFlags::EXCLUDE_GUEST)
                | when(excluded, Self::HOST, AttrFlags::EXCLUDE_HOST)
                | when(self, Self::NON_IDLE, AttrFlags::EXCLUDE_IDLE)
                | when(self, Self::PINNED, AttrFlags::PINNED)
                | when(self, Self::EXCLUSIVE, AttrFlags::EXCLUSIVE),
        )
    }
}

/// How far a sample's address may lie from the instruction that caused it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// Any distance.
    #[default]
    Any = 0,
    /// A constant distance (`:p`).
    ConstantSkid = 1,
    /// No distance, if possible (`:pp`).
    PreferExact = 2,
    /// No distance (`:ppp`).
    Exact = 3,
    /// The best that the CPU offers, found by trying when a sampler opens (`:P`).
    Highest = 4,
}

impl Precision {
    pub(super) const fn attr_flags(self) -> AttrFlags {
        AttrFlags::from_bits_retain(self as u64 % 4 * AttrFlags::PRECISE_IP_LOW.bits())
    }
}

/// # Modifiers
///
/// An event counts at every privilege level until one is named; then it counts at the named ones.
/// So `.user()` is user space alone, and `.user().kernel()` is both. `host` and `guest` pair up in
/// the same way.
impl Event {
    /// Counts in user space (`:u`).
    pub const fn user(self) -> Self {
        self.with(Modifiers::USER)
    }

    /// Counts in the kernel (`:k`).
    pub const fn kernel(self) -> Self {
        self.with(Modifiers::KERNEL)
    }

    /// Counts in the hypervisor (`:h`).
    pub const fn hypervisor(self) -> Self {
        self.with(Modifiers::HYPERVISOR)
    }

    /// Counts inside virtual machines (`:G`).
    pub const fn guest(self) -> Self {
        self.with(Modifiers::GUEST)
    }

    /// Counts outside virtual machines (`:H`).
    pub const fn host(self) -> Self {
        self.with(Modifiers::HOST)
    }

    /// Leaves out the idle task (`:I`).
    pub const fn non_idle(self) -> Self {
        self.with(Modifiers::NON_IDLE)
    }

    /// Is never multiplexed: with no counter free, reads fail (`:D`). Applies to the whole group.
    pub const fn pinned(self) -> Self {
        self.with(Modifiers::PINNED)
    }

    /// Runs only while no other group uses the PMU (`:e`). Applies to the whole group.
    pub const fn exclusive(self) -> Self {
        self.with(Modifiers::EXCLUSIVE)
    }

    /// Asks for samples of this precision (`:p` to `:ppp`).
    pub const fn precise(mut self, precision: Precision) -> Self {
        self.precision = precision;
        self
    }

    /// The precision asked for.
    #[must_use]
    pub const fn precision(&self) -> Precision {
        self.precision
    }

    /// Whether this event was meant to count everywhere, and counts only user space for lack of
    /// permission. Ask the event that an open handle reports.
    #[must_use]
    pub const fn is_narrowed(&self) -> bool {
        self.modifiers.contains(Modifiers::NARROWED)
    }

    /// What to open when counting in the kernel is denied. `None` if the event names its levels, or
    /// if the result could be a misleading 0.
    #[doc(hidden)]
    #[must_use]
    pub const fn narrowed(&self, for_sampling: bool) -> Option<Self> {
        let mut event = *self;
        if event.narrow(for_sampling) { Some(event) } else { None }
    }

    /// The same in place. It tells whether the event has changed.
    #[doc(hidden)]
    pub const fn narrow(&mut self, for_sampling: bool) -> bool {
        if self.modifiers.intersects(Modifiers::LEVELS) || self.is_kernel_only() {
            return false;
        }
        // A clock counts on in the kernel, but its samples there are dropped.
        let loses_nothing =
            self.is_clock() && !for_sampling || self.modifiers.contains(Modifiers::USER_SIDE);
        let mark = if loses_nothing { Modifiers::empty() } else { Modifiers::NARROWED };
        self.modifiers = self.modifiers.union(Modifiers::USER).union(mark);
        true
    }

    /// Whether this event would count 0 in user space. A tracepoint is taken to, unless its name
    /// showed otherwise.
    #[doc(hidden)]
    #[must_use]
    pub const fn is_kernel_only(&self) -> bool {
        self.modifiers.contains(Modifiers::KERNEL_ONLY)
            || self.is_from(PmuType::TRACEPOINT) && !self.modifiers.contains(Modifiers::USER_SIDE)
            || self.is_from(PmuType::SOFTWARE)
                && (self.config[0] == Self::CONTEXT_SWITCHES.config[0]
                    || self.config[0] == Self::CPU_MIGRATIONS.config[0]
                    || self.config[0] == Self::CGROUP_SWITCHES.config[0])
    }

    pub(crate) const fn with(mut self, modifiers: Modifiers) -> Self {
        self.modifiers = self.modifiers.union(modifiers);
        self
    }
}
