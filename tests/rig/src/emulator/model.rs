//! The state of the emulated PMU, and what the kernel does to it.

#![allow(unsafe_code, reason = "writes the emulated perf pages")]

use perf_event_open_sys::bindings::{self as sys, perf_event_attr, perf_event_mmap_page};

use super::config::{BIG, Config, SMALL};

pub(super) const MAX_EVENTS: usize = 32;

// A tick is three nanoseconds.
const TIME_MULT: u32 = 3 << 9;
const TIME_SHIFT: u16 = 9;

/// The truth at one moment, for the generic hardware events 0 to 3.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Moment {
    /// Each event's count, over all kinds of core.
    pub counts: [u64; 4],
    /// Nanoseconds that event 0 has run.
    pub running: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Event {
    pub(super) page: *mut perf_event_mmap_page,
    pub(super) leader: usize,
    pub(super) read_format: u64,
    pub(super) started: bool,
    pub(super) evicted: bool,
    pub(super) count: u64,
    pub(super) enabled: u64,
    pub(super) running: u64,
    /// The kernel's number for this opening of it.
    pub(super) serial: u64,
    inherited: bool,
    id: u32,
    /// `None` for a software event.
    pmu: Option<u32>,
    register: Option<u32>,
    /// The register's value, before it is cut to the width.
    value: i64,
}

/// The emulated machine.
#[derive(Clone, Debug)]
pub struct Machine {
    pub(super) config: Config,
    pub(super) events: [Option<Event>; MAX_EVENTS],
    core: u32,
    openings: u64,
    pub(super) tsc: u64,
    /// Decides which registers the next schedule hands out.
    rotation: u32,
    programmings: i64,
    multiplexed_out: bool,
    /// How often `rdpmc` ran.
    pub rdpmc_calls: u64,
    /// The last register that it read.
    pub last_register: Option<u32>,
    /// How often it read a register that this core lacks, which would have crashed.
    pub faults: u64,
    /// How often an event was read by system call.
    pub syscall_reads: u64,
}

impl Machine {
    pub(super) fn new(config: Config) -> Self {
        Self {
            config,
            events: [None; MAX_EVENTS],
            core: if config.cores.include(BIG) { BIG } else { SMALL },
            openings: 0,
            tsc: 1 << 60,
            rotation: 0,
            programmings: 0,
            multiplexed_out: false,
            rdpmc_calls: 0,
            last_register: None,
            faults: 0,
            syscall_reads: 0,
        }
    }

    /// The truth now.
    pub fn now(&self) -> Moment {
        let mut moment = Moment::default();
        for event in
            self.events.iter().flatten().filter(|event| event.pmu.is_some() && event.id < 4)
        {
            moment.counts[event.id as usize] += event.count;
            moment.running += if event.id == 0 { event.running } else { 0 };
        }
        moment
    }

    /// The page of the `n`th open event.
    pub fn page(&self, n: usize) -> *const perf_event_mmap_page {
        self.events.iter().flatten().nth(n).expect("an open event").page
    }

    /// The thread runs for a while: each running event counts `ticks * (id + 2)`.
    pub fn work(&mut self, ticks: u64) {
        self.tsc += ticks;
        for slot in 0..MAX_EVENTS {
            let Some(event) = &self.events[slot] else { continue };
            let leader = self.events[event.leader].as_ref().unwrap_or(event);
            let enabled = leader.started && !leader.evicted;
            let running = self.should_run(slot);
            let event = self.events[slot].as_mut().expect("checked above");
            event.enabled += u64::from(enabled) * 3 * ticks;
            if running {
                let counted = ticks * (u64::from(event.id) + 2);
                event.running += 3 * ticks;
                event.count += counted;
                event.value += counted as i64;
            }
        }
    }

    /// A child runs on this kind of core and exits, with two faults that many kernels have. Time that
    /// its hardware events spent waiting is forgotten, and a group with a software leader runs on any core.
    pub fn run_child(&mut self, ticks: u64) {
        for slot in 0..MAX_EVENTS {
            let Some(event) = self.events[slot].filter(|event| event.inherited) else { continue };
            let leader = self.events[event.leader].unwrap_or(event);
            if self.should_run(slot) || leader.started && leader.pmu.is_none() {
                let event = self.events[slot].as_mut().expect("checked above");
                event.enabled += 3 * ticks;
                event.running += 3 * ticks;
                event.count += ticks * (u64::from(event.id) + 2);
            }
        }
    }

    /// A context switch: every event moves to another register.
    pub fn reschedule(&mut self) {
        self.rotation += 1;
        self.schedule();
    }

    /// A move to the other kind of core, if there is one.
    pub fn migrate(&mut self) {
        if self.config.cores.include(BIG + SMALL - self.core) {
            self.core = BIG + SMALL - self.core;
        }
        self.reschedule();
    }

    /// The last running event's register passes zero, and the kernel restarts it. No other page
    /// changes.
    pub fn wrap(&mut self) {
        let slot = (0..MAX_EVENTS).rfind(|slot| {
            self.events[*slot].as_ref().is_some_and(|event| event.register.is_some())
        });
        let Some(slot) = slot else { return };
        let event = self.events[slot].as_mut().expect("just found");
        event.count += (3 - event.value).unsigned_abs();
        self.program(slot);
    }

    /// Other events take the counters, or give them back.
    pub fn set_multiplexed_out(&mut self, out: bool) {
        self.multiplexed_out = out;
        self.reschedule();
    }

    /// The groups of the present kind of core lose their counters for good.
    pub fn evict(&mut self) {
        let core = self.core;
        for event in self.events.iter_mut().flatten().filter(|event| event.pmu == Some(core)) {
            event.evicted = true;
        }
        self.schedule();
    }

    /// Copies a real page's times and clock to every emulated page.
    pub fn mirror_clock(&mut self, real: &perf_event_mmap_page) {
        for event in self.events.iter().flatten() {
            // SAFETY: the page is the model's own writable mapping.
            let page = unsafe { &mut *event.page };
            // SAFETY: every variant of the union is plain bits.
            unsafe { page.__bindgen_anon_1.__bindgen_anon_1.set_cap_user_time(1) };
            (page.time_enabled, page.time_running) = (real.time_enabled, real.time_running);
            (page.time_offset, page.time_mult, page.time_shift) =
                (real.time_offset, real.time_mult, real.time_shift);
        }
    }

    /// Goes back to an earlier state with the same events open.
    pub(super) fn rewind(&mut self, earlier: &Self) {
        self.clone_from(earlier);
        for slot in 0..MAX_EVENTS {
            self.publish(slot);
        }
    }

    pub(super) fn open(
        &mut self,
        slot: usize,
        attr: &perf_event_attr,
        leader: usize,
        page: *mut perf_event_mmap_page,
    ) {
        self.openings += 1;
        self.events[slot] = Some(Event {
            page,
            leader,
            read_format: attr.read_format,
            started: attr.disabled() == 0,
            evicted: false,
            count: 0,
            enabled: 0,
            running: 0,
            id: attr.config as u32 & 0xff,
            serial: self.openings,
            inherited: attr.inherit() == 1,
            pmu: pmu_of(attr),
            register: None,
            value: 0,
        });
        self.publish(slot);
    }

    fn should_run(&self, slot: usize) -> bool {
        let Some(event) = &self.events[slot] else { return false };
        let Some(leader) = &self.events[event.leader] else { return false };
        let mut group = self.events[event.leader..]
            .iter()
            .map_while(Option::as_ref)
            .filter(|other| other.leader == event.leader);
        let has_counters = group
            .find_map(|member| member.pmu)
            .is_none_or(|pmu| pmu == self.core && !self.multiplexed_out);
        leader.started && !leader.evicted && has_counters
    }

    pub(super) fn schedule(&mut self) {
        let mut next = self.rotation;
        for slot in 0..MAX_EVENTS {
            let Some(event) = &self.events[slot] else { continue };
            let had_register = event.register.is_some();
            let gets_register = event.pmu.is_some() && self.should_run(slot);
            let register =
                self.config.index.map_or(next % self.general_registers(), |index| index - 1);
            next += u32::from(gets_register);
            self.events[slot].as_mut().expect("checked above").register =
                gets_register.then_some(register);
            if had_register || gets_register {
                self.program(slot);
            }
        }
    }

    /// Starts a register at about minus half its range, and never twice at the same value.
    fn program(&mut self, slot: usize) {
        self.programmings += 1;
        let start = -(1 << (self.config.width - 1)) + 1 + self.programmings % 1000 * 1_000_003;
        self.events[slot].as_mut().expect("an open event").value = start;
        self.publish(slot);
    }

    fn publish(&self, slot: usize) {
        let Some(event) = &self.events[slot] else { return };
        // SAFETY: the page is the model's own writable mapping.
        let page = unsafe { &mut *event.page };
        page.lock = page.lock.wrapping_add(2);
        page.index =
            event.register.filter(|_| self.config.allow_rdpmc).map_or(0, |register| register + 1);
        page.offset = event.count as i64 - if page.index == 0 { 0 } else { event.value };
        (page.time_enabled, page.time_running) = (event.enabled, event.running);
        (page.time_mult, page.time_shift, page.time_offset) =
            (TIME_MULT, TIME_SHIFT, (3 * self.tsc).wrapping_neg());
        page.pmc_width = self.config.width;
        // SAFETY: every variant of the union is plain bits.
        let capabilities = unsafe { &mut page.__bindgen_anon_1.__bindgen_anon_1 };
        capabilities.set_cap_user_rdpmc((self.config.allow_rdpmc && event.pmu.is_some()).into());
        capabilities.set_cap_user_time(self.config.clock.into());
    }

    fn general_registers(&self) -> u32 {
        if self.core == BIG { 8 } else { 6 }
    }

    pub(super) fn rdpmc(&mut self, register: u32) -> u64 {
        self.rdpmc_calls += 1;
        self.last_register = Some(register);
        let exists = register < self.general_registers() || self.config.index == Some(register + 1);
        self.faults += u64::from(!exists || !self.config.allow_rdpmc);
        let owner = self.events.iter().flatten().find(|event| event.register == Some(register));
        owner.map_or(0x5555_5555_5555, |event| event.value as u64)
            & u64::MAX >> (64 - self.config.width)
    }
}

/// `None` for a software event.
pub(super) fn pmu_of(attr: &perf_event_attr) -> Option<u32> {
    match attr.type_ {
        sys::PERF_TYPE_SOFTWARE => None,
        sys::PERF_TYPE_HARDWARE | sys::PERF_TYPE_HW_CACHE => {
            Some(((attr.config >> 32) as u32).max(BIG))
        }
        pmu => Some(pmu),
    }
}
