//! The unwind tables of the modules, loaded at each one's first sample.
//!
//! framehop sees each module at the addresses of its file, so all processes share one cache.

use std::collections::HashMap;

use addr2line::gimli::Vendor;
use framehop::{CacheNative, FrameAddress, MayAllocateDuringUnwind, Unwinder, UnwinderNative};

use super::registers::{Registers, SIGNAL_RETURN};
use super::rows::{self, FrameState};
use crate::code::{Module, ModuleId, View};
use crate::elf::{CallFrames, Contents, Elf, FrameUse, Outline, SectionBytes};

/// Past this, all are dropped, and those still in use are loaded again.
const MAX_LOADED_BYTES: usize = 128 << 20;
/// How far from a program's entry point its first call may lie.
const START_UP_BYTES: u64 = 128;

/// What is known of one instruction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Site {
    /// In the file's own terms.
    pub(super) address: u64,
    pub(super) rule: Rule,
    /// Whether the frame pointer may be expected to lead to its caller.
    pub(super) is_linked: bool,
    /// Whether the next byte is where signal handlers return to.
    pub(super) precedes_signal_return: bool,
    /// Whether it has no table, and the next byte starts a function that has one.
    pub(super) precedes_function: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    /// In the table at this position.
    Table {
        position: usize,
        suits_framehop: bool,
    },
    Outermost,
    Untabled,
}

impl Site {
    pub(super) const UNTABLED: Self = Self {
        address: 0,
        rule: Rule::Untabled,
        is_linked: true,
        precedes_signal_return: false,
        precedes_function: false,
    };
}

struct Table {
    frames: CallFrames,
    unwinder: UnwinderNative<SectionBytes, MayAllocateDuringUnwind>,
}

struct ModuleTables {
    contents: Contents,
    outline: Outline,
    tables: Vec<Table>,
    has_sought_debug_table: bool,
    /// By offset in the file.
    sites: HashMap<u64, Site>,
}

#[derive(Default)]
pub(super) struct AllTables {
    /// `None` for one that cannot be read.
    modules: HashMap<ModuleId, Option<ModuleTables>>,
    cache: CacheNative<MayAllocateDuringUnwind>,
}

impl AllTables {
    pub(super) fn site(&mut self, view: &View<'_>, id: ModuleId, offset: u64) -> Site {
        if !self.modules.contains_key(&id) && self.loaded_bytes() > MAX_LOADED_BYTES {
            self.modules.clear();
        }
        let module = view.module(id);
        let Some(tables) = self.modules.entry(id).or_insert_with(|| ModuleTables::load(module))
        else {
            return Site::UNTABLED;
        };
        if let Some(site) = tables.sites.get(&offset) {
            return *site;
        }
        let site = tables.describe(module, offset).unwrap_or(Site::UNTABLED);
        tables.sites.insert(offset, site);
        site
    }

    /// The bytes of code that end with the one at this site.
    pub(super) fn code_up_to<const LEN: usize>(
        &self,
        id: ModuleId,
        site: Site,
    ) -> Option<[u8; LEN]> {
        let tables = self.modules.get(&id)?.as_ref()?;
        let start = site.address.checked_sub(LEN as u64 - 1)?;
        tables.outline.read(&tables.contents, start, LEN as u64).try_into().ok()
    }

    pub(super) fn caller(
        &mut self,
        id: ModuleId,
        site: Site,
        state: &FrameState<'_>,
        is_interrupted: bool,
    ) -> Option<Registers> {
        let Rule::Table { position, suits_framehop } = site.rule else { return None };
        let table = self.modules.get(&id)?.as_ref()?.tables.get(position)?;
        if suits_framehop {
            let address = if is_interrupted {
                FrameAddress::from_instruction_pointer(site.address)
            } else {
                FrameAddress::from_return_address(site.address + 1)?
            };
            let mut registers = state.registers.for_framehop();
            let mut read = |address: u64| state.stack.word(address).ok_or(());
            let found =
                table.unwinder.unwind_frame(address, &mut registers, &mut self.cache, &mut read);
            // It also takes a frame pointer of 0 for the end, though that may be just a number.
            if let Ok(Some(ip)) = found {
                return Some(Registers::of_framehop(ip, &registers));
            }
        }
        let entry = table.frames.entry_at(site.address)?;
        state.caller(&entry, &entry.row_at(site.address, CallFrames::VENDOR)?)
    }

    fn loaded_bytes(&self) -> usize {
        let tables = self.modules.values().flatten().flat_map(|module| &module.tables);
        tables.map(|table| table.frames.size()).sum()
    }
}

impl ModuleTables {
    fn load(module: &Module) -> Option<Self> {
        let mut this = Self {
            contents: module.contents().ok()?.clone(),
            outline: module.outline().ok()?.clone(),
            tables: Vec::new(),
            has_sought_debug_table: false,
            sites: HashMap::new(),
        };
        let reader = this.contents.reader();
        let frames = CallFrames::loaded(&Elf::parse(&reader).ok()?, &this.outline, &this.contents);
        this.add(frames);
        Some(this)
    }

    fn add(&mut self, frames: Option<CallFrames>) {
        let Some(frames) = frames else { return };
        let base = self.outline.lowest_address();
        let sections = frames.for_framehop(base);
        let mut unwinder = UnwinderNative::default();
        unwinder.add_module(framehop::Module::new(String::new(), base..u64::MAX, base, sections));
        self.tables.push(Table { frames, unwinder });
    }

    fn describe(&mut self, module: &Module, offset: u64) -> Option<Site> {
        let address = self.outline.address_of(offset)?;
        let precedes_signal_return =
            self.contents.read_at(offset + 1, SIGNAL_RETURN.len()) == SIGNAL_RETURN;
        let mut found = self.rule_at(address);
        if found.is_none() && !std::mem::replace(&mut self.has_sought_debug_table, true) {
            self.add(debug_table(module, &self.contents));
            found = self.rule_at(address);
        }
        let precedes_function = found.is_none() && self.rule_at(address + 1).is_some();
        // The dynamic loader's start has no table.
        let entry_point = self.outline.entry_point;
        let is_start = entry_point != 0 && address.wrapping_sub(entry_point) < START_UP_BYTES;
        let (rule, is_linked) =
            found.unwrap_or((if is_start { Rule::Outermost } else { Rule::Untabled }, true));
        Some(Site { address, rule, is_linked, precedes_signal_return, precedes_function })
    }

    fn rule_at(&self, address: u64) -> Option<(Rule, bool)> {
        self.tables.iter().enumerate().find_map(|(position, table)| {
            let entry = table.frames.entry_at(address)?;
            // As framehop would read it.
            let rule = match entry.row_at(address, Vendor::Default) {
                Some(row) if rows::is_outermost(&row) => Rule::Outermost,
                Some(row) => Rule::Table { position, suits_framehop: rows::suits_framehop(&row) },
                None => Rule::Table { position, suits_framehop: false },
            };
            Some((rule, entry.frame_use() == FrameUse::Linked))
        })
    }
}

fn debug_table(module: &Module, contents: &Contents) -> Option<CallFrames> {
    let reader = contents.reader();
    let elf = Elf::parse(&reader).ok()?;
    CallFrames::for_debuggers(&elf).or_else(|| {
        let (separate, _) = module.debug_files().separate(Some(&elf))?;
        CallFrames::for_debuggers(&Elf::parse(&separate.reader()).ok()?)
    })
}
