//! Noticing what a profile lacks.

use std::collections::BTreeMap;

use bareperf_linux::file::kernel_setting;

use super::frames::{Frame, Frames, Origin, OriginId};
use crate::code::{Cut, Location};
use crate::elf::FrameUse;
use crate::recording::Sampled;
use crate::{CallGraph, Warning};

/// Even with frame pointers, some samples fall in a C library that has none.
const TOLERATED_WITHOUT_FRAME_POINTERS: f64 = 0.1;
/// The share of samples up to which any other flaw is left to its mark in the stacks.
const TOLERATED: f64 = 0.01;

type ByOrigin = BTreeMap<OriginId, u64>;

/// The samples that have each flaw.
pub(super) struct Doubts<'a> {
    sampled: &'a Sampled,
    frames: &'a Frames,
    /// The kernel's limit for a walk by frame pointers.
    max_frames: usize,
    too_deep: u64,
    without_frame_pointer: ByOrigin,
    past_the_copy: u64,
    without_table: ByOrigin,
    unreadable: u64,
    unnamed: ByOrigin,
    rare: u64,
}

impl<'a> Doubts<'a> {
    pub(super) fn new(sampled: &'a Sampled, frames: &'a Frames) -> Self {
        Self {
            sampled,
            frames,
            max_frames: kernel_setting("perf_event_max_stack")
                .map_or(usize::MAX, |max| max as usize),
            too_deep: 0,
            without_frame_pointer: ByOrigin::new(),
            past_the_copy: 0,
            without_table: ByOrigin::new(),
            unreadable: 0,
            unnamed: ByOrigin::new(),
            rare: 0,
        }
    }

    /// Notes a stack's flaws, and tells whether it lacks outer frames that matter. It has the
    /// innermost frame first.
    pub(super) fn is_cut_short(
        &mut self,
        stack: &[&Frame],
        cut: Option<Cut>,
        samples: u64,
    ) -> bool {
        let may_be_root =
            |(depth, frame): &(usize, &&Frame)| frame.is_root || frame.may_be_root && *depth != 0;
        let roots: Vec<usize> =
            stack.iter().enumerate().filter(may_be_root).map(|(depth, _)| depth).collect();
        self.note_names(stack, samples);
        if stack.first().is_some_and(|frame| frame.location == Location::Rare) {
            self.rare += samples;
        }
        match self.sampled.call_graph {
            None => false,
            Some(CallGraph::FramePointers) => {
                let below_root = &stack[..roots.first().copied().unwrap_or(stack.len())];
                let is_in_doubt = self.note_frame_pointers(below_root, samples);
                let is_too_deep = stack.len() >= self.max_frames;
                self.too_deep += if is_too_deep { samples } else { 0 };
                is_too_deep || is_in_doubt && roots.is_empty()
            }
            Some(_) if stack.iter().any(|frame| frame.is_root) => false,
            Some(_) => {
                match (cut, stack.last()) {
                    (Some(Cut::CopyTooSmall), _) => self.past_the_copy += samples,
                    // A module that could not be read has a warning of its own.
                    (_, Some(outermost)) if self.frames.origin_of(outermost).found.has_failed => {}
                    (Some(Cut::Other), _) => self.unreadable += samples,
                    (Some(Cut::NoTable), Some(outermost)) => {
                        *self.without_table.entry(outermost.origin).or_default() += samples;
                    }
                    _ => {}
                }
                cut.is_some()
            }
        }
    }

    fn note_names(&mut self, stack: &[&Frame], samples: u64) {
        let mut origins = Vec::new();
        for (depth, frame) in stack.iter().enumerate() {
            let is_expected = frame.may_be_root && depth != 0;
            if !frame.is_named && !is_expected && !origins.contains(&frame.origin) {
                origins.push(frame.origin);
                *self.unnamed.entry(frame.origin).or_default() += samples;
            }
        }
    }

    /// A stack's length does not tell. Where a function leaves the register alone, the walk skips
    /// its caller and goes on to a proper end.
    fn note_frame_pointers(&mut self, stack: &[&Frame], samples: u64) -> bool {
        let is_unlinked =
            |frame: &&&Frame| frame.frame_use.is_some_and(|it| it != FrameUse::Linked);
        let Some(frame) = stack.iter().find(is_unlinked) else { return false };
        *self.without_frame_pointer.entry(frame.origin).or_default() += samples;
        true
    }

    pub(super) fn into_warnings(self, all_samples: u64) -> Vec<Warning> {
        let mut warnings = of_the_recording(self.sampled);
        let share_of = |samples: u64| samples as f64 / all_samples.max(1) as f64;
        // Many processes of one runtime, or many builds of one file, have the same to say.
        let mut gaps = BTreeMap::<(&str, &str, bool), u64>::new();
        for (id, samples) in &self.unnamed {
            let Origin { name, found } = self.frames.origin(*id);
            *gaps.entry((name, &found.gap, found.has_failed)).or_default() += samples;
        }
        for ((module, reason, has_failed), samples) in gaps {
            if !reason.is_empty() && (has_failed || share_of(samples) > TOLERATED) {
                warnings.push(Warning::NoSymbols { module: module.into(), reason: reason.into() });
            }
        }
        let worst = |flawed: &ByOrigin| {
            let (id, _) = flawed.iter().max_by_key(|(_, samples)| **samples)?;
            Some((share_of(flawed.values().sum()), self.frames.origin(*id)))
        };
        if let Some((share, origin)) = worst(&self.without_frame_pointer)
            && share > TOLERATED_WITHOUT_FRAME_POINTERS
        {
            let module = origin.name.clone();
            warnings.push(if origin.found.omits_frame_pointers {
                Warning::NoFramePointers { share, module }
            } else {
                Warning::MissingCallers { share, module }
            });
        }
        if self.too_deep != 0 {
            warnings
                .push(Warning::DeepStacks { samples: self.too_deep, max_frames: self.max_frames });
        }
        if share_of(self.past_the_copy) > TOLERATED {
            let stack_bytes = self.sampled.stack_bytes;
            warnings
                .push(Warning::LargeStacks { share: share_of(self.past_the_copy), stack_bytes });
        }
        if let Some((share, origin)) = worst(&self.without_table)
            && share > TOLERATED
        {
            warnings.push(Warning::NoUnwindTable { share, module: origin.name.clone() });
        }
        if share_of(self.unreadable) > TOLERATED {
            warnings.push(Warning::UnreadableStacks { share: share_of(self.unreadable) });
        }
        if self.rare != 0 {
            warnings.push(Warning::RareCalls { share: share_of(self.rare) });
        }
        if all_samples == 0 {
            warnings.push(Warning::NoSamples);
        }
        warnings
    }
}

fn of_the_recording(sampled: &Sampled) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if sampled.lost != 0 {
        warnings.push(Warning::Lost { records: sampled.lost });
    }
    if sampled.unplaced != 0 {
        warnings.push(Warning::LostMappings { samples: sampled.unplaced });
    }
    if sampled.throttled != 0 {
        warnings.push(Warning::Throttled { times: sampled.throttled });
    }
    if sampled.event.is_narrowed() {
        warnings.push(Warning::UserSpaceOnly);
    }
    if sampled.may_miss_threads {
        warnings.push(Warning::MayMissThreads);
    }
    warnings
}
