//! One sample's way up its user stack.

use bareperf::record::{CpuMode, Sample};

use super::Stack;
use super::registers::{Registers, StackCopy, unsigned};
use super::rows::FrameState;
use super::tables::{AllTables, Rule, Site};
use crate::code::{Cut, Location, View};

/// The most that fit the largest copy, and a record in the file.
const MAX_FRAMES: usize = 4096;

pub(super) struct Walk<'a, 'v> {
    pub(super) tables: &'a mut AllTables,
    pub(super) view: &'a mut View<'v>,
    pub(super) sample: &'a Sample<'a>,
    pub(super) copy: StackCopy<'a>,
}

/// How a frame was reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Arrival {
    Sampled,
    /// A signal interrupted it.
    Signal,
    Return,
    FramePointer,
}

impl Arrival {
    fn is_interruption(self) -> bool {
        matches!(self, Self::Sampled | Self::Signal)
    }
}

#[derive(Clone, Copy, Debug)]
struct Frame {
    registers: Registers,
    arrival: Arrival,
    location: Location,
    site: Site,
}

impl Walk<'_, '_> {
    /// `ip` may be a little earlier than the registers, if the sample is a precise one.
    pub(super) fn run(mut self, ip: u64, registers: Registers, stack: &mut Stack) {
        stack.user_addresses.push(ip);
        stack.locations.push(self.view.locate(ip).unwrap_or(Location::Unknown));
        if let Some(innermost) = self.frame(registers, Arrival::Sampled)
            && let Err(cut) = self.add_callers(innermost, stack)
        {
            stack.locations.push(Location::Cut(cut));
        }
    }

    fn add_callers(&mut self, innermost: Frame, stack: &mut Stack) -> Result<(), Cut> {
        let mut frame = innermost;
        while !is_outermost(&frame) {
            let caller = self.caller(&frame);
            let cut = match frame.site.rule {
                _ if caller.is_none() && self.copy.is_too_small() => Cut::CopyTooSmall,
                Rule::Untabled => Cut::NoTable,
                _ => Cut::Other,
            };
            let Some((registers, arrival)) = caller else {
                return self.add_the_kernels_frames(innermost, frame, stack).ok_or(cut);
            };
            let has_risen = registers.sp > frame.registers.sp
                || registers.sp == frame.registers.sp && frame.arrival.is_interruption();
            if !has_risen && arrival != Arrival::Signal || stack.user_addresses.len() == MAX_FRAMES
            {
                return Err(cut);
            }
            frame = self.frame(registers, arrival).ok_or(cut)?;
            stack.user_addresses.push(registers.ip);
            stack.locations.push(frame.location);
        }
        Ok(())
    }

    /// `None` if there is no code at that address.
    fn frame(&mut self, registers: Registers, arrival: Arrival) -> Option<Frame> {
        // A return address may lie in the next function; the byte before it is in the call.
        let address = registers.ip.checked_sub((!arrival.is_interruption()).into())?;
        let mut location = self.view.locate(address)?;
        let mut site = self.site(location);
        site.precedes_signal_return &= !arrival.is_interruption();
        if site.precedes_signal_return {
            location = self.view.locate(registers.ip)?;
        } else if site.precedes_function && !arrival.is_interruption() {
            // No call left this address. It was put at the base of a new stack, as by `makecontext`.
            location = self.view.locate(registers.ip)?;
            site.rule = Rule::Outermost;
        }
        Some(Frame { registers, arrival, location, site })
    }

    pub(super) fn site(&mut self, location: Location) -> Site {
        match location {
            Location::User(module, offset) => self.tables.site(self.view, module, offset),
            _ => Site::UNTABLED,
        }
    }

    fn caller(&mut self, frame: &Frame) -> Option<(Registers, Arrival)> {
        let Frame { registers, arrival, location, site } = *frame;
        if site.precedes_signal_return {
            return Some((registers.before_the_signal(&self.copy)?, Arrival::Signal));
        }
        // There a frame's link need not be at its top, so it does not tell the stack pointer.
        let lacks_sp = cfg!(target_arch = "aarch64") && arrival == Arrival::FramePointer;
        if let (Location::User(module, _), Rule::Table { .. }) = (location, site.rule)
            && !lacks_sp
        {
            let all_registers =
                if arrival == Arrival::Sampled { self.sample.user_registers() } else { None };
            let state = FrameState { registers, all_registers, stack: &self.copy };
            let caller = self.tables.caller(module, site, &state, arrival.is_interruption())?;
            return Some((caller, Arrival::Return));
        }
        if arrival.is_interruption()
            && let Some(caller) = self.caller_of_frameless(registers)
        {
            return Some((caller, Arrival::Return));
        }
        if !site.is_linked {
            return None;
        }
        Some((self.caller_by_frame_pointer(registers)?, Arrival::FramePointer))
    }

    /// Goes on from `frame` with what the kernel found by frame pointers, for as long as those can be
    /// trusted. `None` unless that completes the stack.
    fn add_the_kernels_frames(
        &mut self,
        innermost: Frame,
        mut frame: Frame,
        stack: &mut Stack,
    ) -> Option<()> {
        let chain = self.sample.callchain()?.frames().filter(|frame| frame.mode == CpuMode::User);
        let mut return_addresses = chain.skip(1).map(|frame| unsigned(frame.address));
        let mut link = innermost.registers.fp;
        while link != frame.registers.fp {
            link = self.copy.word(link)?;
            return_addresses.next()?;
        }
        // Within the copy, the kernel knew no more than we do.
        if link < frame.registers.sp || self.copy.word(link.checked_add(8)?).is_some() {
            return None;
        }
        while frame.site.is_linked && !frame.site.precedes_signal_return {
            let registers = Registers { ip: return_addresses.next()?, ..frame.registers };
            frame = self.frame(registers, Arrival::FramePointer)?;
            stack.user_addresses.push(registers.ip);
            stack.locations.push(frame.location);
            if frame.site.rule == Rule::Outermost {
                return Some(());
            }
        }
        None
    }
}

fn is_outermost(frame: &Frame) -> bool {
    match frame.site.rule {
        _ if frame.site.precedes_signal_return => false,
        Rule::Outermost => true,
        // By convention, a chain of frame pointers ends in 0.
        Rule::Untabled => frame.arrival == Arrival::FramePointer && frame.registers.fp == 0,
        Rule::Table { .. } => false,
    }
}
