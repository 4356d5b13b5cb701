//! From text to events: deciding what each name is.

use core::ops::ControlFlow;

use super::error::{Fault, Problem};
use super::lookup::{self, optional};
use super::named_event::Name;
use super::pmu::Pmu;
use super::suggest::Nearest;
use super::syntax::{self, Item};
use super::terms::Terms;
use super::{NameError, NameKind, NamedEvent, builtin, each_name, modifiers, special};
use crate::event::Modifiers;
use crate::sysfs::{self, CoreMix, CorePmus, Role, Root, Tree, TreeError};
use crate::text::{cut, digits, end_of, matches_glob, number, strip_prefix_ignoring_case};
use crate::{Event, PmuType, TracepointId};

/// Calls `visit` with each event of a list in perf's `-e` grammar.
///
/// # Errors
/// At the first name that cannot be resolved, or when `visit` breaks for want of room.
pub fn resolve(
    tree: &dyn Tree,
    list: &str,
    visit: &mut dyn FnMut(NamedEvent) -> ControlFlow<()>,
) -> Result<(), NameError> {
    let resolved = syntax::each_entry(list, |entry| {
        let mut is_first = true;
        for item in entry.items() {
            if item.text.len() > NamedEvent::MAX_NAME {
                return Err(Problem::TooLong.at(item.text));
            }
            let (terms, own_modifiers) =
                item.slashed.unwrap_or((end_of(item.text), end_of(item.text)));
            let terms = Terms::parse(terms)?;
            let group_modifiers = entry.modifiers;
            let is_first = &mut is_first;
            Resolver { tree, item, terms, own_modifiers, group_modifiers, is_first, visit }
                .run()?;
        }
        Ok(())
    });
    resolved.map_err(|fault| fault.within(list))
}

/// Calls `visit` with the text of each lone event and each group of a list.
///
/// # Errors
/// If the list is malformed.
pub fn split(list: &str, visit: &mut dyn FnMut(&str)) -> Result<(), NameError> {
    let split = syntax::each_entry(list, |entry| {
        visit(entry.text);
        Ok(())
    });
    split.map_err(|fault| fault.within(list))
}

/// The one event that `text` names.
///
/// # Errors
/// If it names none, or several.
pub fn resolve_one(tree: &dyn Tree, text: &str) -> Result<NamedEvent, NameError> {
    let mut found = None;
    let mut several = false;
    let resolved = resolve(tree, text, &mut |event| {
        several = found.replace(event).is_some();
        if several { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    let not_one =
        || Problem::Invalid("this is a list, or stands for several events").at(text).within(text);
    if several { Err(not_one()) } else { resolved.and_then(|()| found.ok_or_else(not_one)) }
}

/// The work on one item, which may stand for several events.
struct Resolver<'a, 'r> {
    tree: &'r dyn Tree,
    item: Item<'a>,
    terms: Terms<'a>,
    own_modifiers: &'a str,
    group_modifiers: &'a str,
    is_first: &'r mut bool,
    visit: &'r mut dyn FnMut(NamedEvent) -> ControlFlow<()>,
}

impl<'a> Resolver<'a, '_> {
    fn run(&mut self) -> Result<(), Fault<'a>> {
        let (name, after_colon) = cut(self.item.head, b':');
        let Some(rest) = after_colon else {
            let found =
                self.item.slashed.is_some() && self.on_named_pmus(name)? || self.by_name(name)?;
            return if found { Ok(()) } else { Err(self.unknown(name)) };
        };
        if let Some(parsed) = special::parse(self.tree, name, rest) {
            let (named, modifiers) = parsed?;
            self.take_modifiers(Some(modifiers))?;
            return self.emit(named, &[]);
        }
        let (second, after_second) = cut(rest, b':');
        if let Some(pmu) = number(name) {
            let pmu = u32::try_from(pmu)
                .map_err(|_| Problem::TooBig { max: u32::MAX.into() }.at(name))?;
            let config = number(second).ok_or(Problem::Expected("a config number").at(rest))?;
            self.take_modifiers(after_second)?;
            return self.on_each_core(Event::new(PmuType::new(pmu), config));
        }
        // `name:letters` is an event and its modifiers if there is such an event.
        let slash_modifiers = self.own_modifiers;
        if self.item.slashed.is_none() {
            self.own_modifiers = rest;
            if self.by_name(name)? {
                return Ok(());
            } else if modifiers::are_modifiers(second) {
                return Err(self.unknown(name));
            }
        }
        self.own_modifiers = slash_modifiers;
        self.take_modifiers(after_second)?;
        self.tracepoints(name, second)
    }

    fn take_modifiers(&mut self, after_colon: Option<&'a str>) -> Result<(), Fault<'a>> {
        match (after_colon.filter(|letters| !letters.is_empty()), self.item.slashed) {
            (Some(letters), Some(_)) => {
                return Err(Problem::Invalid("modifiers go after the closing slash").at(letters));
            }
            (Some(letters), None) => self.own_modifiers = letters,
            (None, _) => {}
        }
        Ok(())
    }

    /// False if there is no such event.
    fn by_name(&mut self, name: &'a str) -> Result<bool, Fault<'a>> {
        if let Some(event) = builtin::find(name)? {
            let is_raw = event.pmu() == Some(PmuType::RAW);
            return if is_raw {
                self.raw_on_each_core(event, name)
            } else {
                self.on_each_core(event)
            }
            .map(|()| true);
        }
        let terms = self.terms;
        self.on_pmus(name, false, |pmu| {
            match pmu.alias(name).map_err(|why| Problem::Sysfs(why).at(name))? {
                Some(alias) => pmu.encode(Some(alias), &terms, name).map(Some),
                None => Ok(None),
            }
        })
    }

    /// False if no PMU has that name. Like perf, `imc` also means `uncore_imc_0` and its siblings.
    fn on_named_pmus(&mut self, pattern: &'a str) -> Result<bool, Fault<'a>> {
        let exact = lookup::find(self.tree, Root::Pmus, &[], pattern)
            .map_err(|why| Problem::Sysfs(why).at(pattern))?;
        let terms = self.terms;
        let fits = |name: &str| {
            let is_numbered = |rest: &str| {
                rest.strip_prefix('_').is_some_and(|index| digits(index, 10).is_some())
            };
            matches_glob(pattern, name)
                || strip_prefix_ignoring_case(name, pattern).is_some_and(is_numbered)
        };
        self.on_pmus(pattern, true, |pmu| {
            let wanted = match &exact {
                Some(exact) => pmu.name == exact.as_str(),
                None => fits(pmu.name) || pmu.name.strip_prefix("uncore_").is_some_and(fits),
            };
            wanted.then(|| pmu.encode(None, &terms, pattern)).transpose()
        })
    }

    /// The cores' PMUs share one event, whose parts add up. Any other PMU gets its own.
    fn on_pmus(
        &mut self,
        at: &'a str,
        by_pmu_name: bool,
        encode: impl Fn(Pmu<'_>) -> Result<Option<NamedEvent>, Fault<'a>>,
    ) -> Result<bool, Fault<'a>> {
        let tree = self.tree;
        let unreadable = |why: TreeError| Problem::Sysfs(why).at(at);
        let (mut on_cores, mut others): (Option<NamedEvent>, usize) = (None, 0);
        let listed = lookup::try_each(tree, Root::Pmus, &[], |name| {
            match (encode(Pmu { tree, name })?, &mut on_cores) {
                (None, _) => {}
                (Some(_), _) if sysfs::role_of(tree, name).map_err(unreadable)? == Role::Other => {
                    others += 1
                }
                (Some(named), Some(shared)) => {
                    shared.add_core(named.event).ok_or(Problem::TooMany.at(at))?
                }
                (Some(named), None) => on_cores = Some(named),
            }
            Ok(())
        });
        optional(listed).map_err(unreadable)?.transpose()?;
        if let Some(named) = on_cores {
            return self.emit(named, &[]).map(|()| true);
        } else if others == 0 {
            return Ok(false);
        }
        let Item { text, head, slashed, .. } = self.item;
        let emitted =
            lookup::try_each(tree, Root::Pmus, &[], |name| match encode(Pmu { tree, name })? {
                None => Ok(()),
                Some(named) if others == 1 => self.emit(named, &[]),
                // Each is named so that it would resolve by itself.
                Some(named) => match slashed {
                    Some(_) if by_pmu_name => {
                        self.emit(named, &[name, text.get(head.len()..).unwrap_or_default()])
                    }
                    Some((terms, modifiers)) => {
                        self.emit(named, &[name, "/", at, ",", terms, "/", modifiers])
                    }
                    None => self.emit(named, &[name, "/", at, "/", self.own_modifiers]),
                },
            });
        emitted.map_err(unreadable)?.map(|()| true)
    }

    /// On a hybrid CPU, a generic event has an encoding for each kind of core.
    fn on_each_core(&mut self, event: Event) -> Result<(), Fault<'a>> {
        self.refuse_specific_terms()?;
        let event = event.with_words(self.terms.over(event.words()));
        let mut named = NamedEvent::unnamed(event);
        if let (None, Some([first, others @ ..])) =
            (event.pmu(), self.hybrid_cores(&event).as_ref().map(CorePmus::types))
        {
            named.event = event.on_core_pmu(*first);
            others
                .iter()
                .try_for_each(|core| named.add_core(event.on_core_pmu(*core)))
                .ok_or(Problem::TooMany.at(self.item.text))?;
        }
        self.emit(named, &[])
    }

    /// A raw code means different things to different kinds of core, so their counts stay apart.
    fn raw_on_each_core(&mut self, event: Event, name: &'a str) -> Result<(), Fault<'a>> {
        if self.hybrid_cores(&event).is_none() {
            return self.on_each_core(event);
        }
        self.refuse_specific_terms()?;
        let tree = self.tree;
        let words = self.terms.over(event.words());
        let mut outcome = Ok(());
        let unreadable = |why: TreeError| Problem::Sysfs(why).at(name);
        let listed = CorePmus::each_name(tree, &mut |core| {
            if outcome.is_ok() {
                let named = Pmu { tree, name: core }
                    .type_()
                    .map(|pmu| NamedEvent::unnamed(Event::new(pmu, 0).with_words(words)));
                outcome = named.map_err(unreadable).and_then(|named| {
                    self.emit(named, &[core, "/", name, "/", self.own_modifiers])
                });
            }
        });
        listed.map_err(unreadable).and(outcome)
    }

    fn hybrid_cores(&self, event: &Event) -> Option<CorePmus> {
        let cores = matches!(event.pmu(), None | Some(PmuType::RAW))
            .then(|| CorePmus::find(self.tree).ok())?;
        cores.filter(|cores| cores.mix() != CoreMix::Uniform)
    }

    fn refuse_specific_terms(&self) -> Result<(), Fault<'a>> {
        let why = Problem::Invalid("this event takes only the terms name, period and config");
        self.terms.specific().next().map_or(Ok(()), |term| Err(why.at(term.text)))
    }

    /// Either part may have wildcards.
    fn tracepoints(&mut self, subsystems: &'a str, events: &'a str) -> Result<(), Fault<'a>> {
        self.refuse_specific_terms()?;
        let (tree, Item { text, head, .. }) = (self.tree, self.item);
        let at = head.get(..subsystems.len() + 1 + events.len()).unwrap_or(head);
        let unreadable = |why: TreeError| Problem::Tracefs(why).at(at);
        let mut found = false;
        let listed = lookup::try_each(tree, Root::Tracepoints, &[], |subsystem| {
            if !matches_glob(subsystems, subsystem) {
                return Ok(());
            }
            let listed = lookup::try_each(tree, Root::Tracepoints, &[subsystem], |event| {
                let id = matches_glob(events, event).then(|| {
                    sysfs::read_number(tree, Root::Tracepoints, &[subsystem, event, "id"])
                });
                let Some(id) = id.map(optional).transpose().map_err(unreadable)?.flatten() else {
                    return Ok(());
                };
                found = true;
                let side = if fires_in_user_space(tree, subsystem, event) {
                    Modifiers::USER_SIDE
                } else {
                    Modifiers::empty()
                };
                let named =
                    NamedEvent::unnamed(Event::tracepoint(TracepointId::new(id.into())).with(side));
                self.emit(named, &[subsystem, ":", event, text.get(at.len()..).unwrap_or_default()])
            });
            optional(listed).map_err(unreadable)?.unwrap_or(Ok(()))
        });
        listed.map_err(unreadable)??;
        if found {
            Ok(())
        } else {
            Err(Problem::Unknown("tracepoint")
                .at(at)
                .hinting(self.nearest(at, &[NameKind::Tracepoint]).found()))
        }
    }

    fn unknown(&self, name: &'a str) -> Fault<'a> {
        let nearest = self.nearest(
            name,
            &[NameKind::Hardware, NameKind::Software, NameKind::Cache, NameKind::Pmu],
        );
        match self.item.slashed {
            Some(_) => Problem::Unknown("PMU or event")
                .at(name)
                .hinting(nearest.among_files(self.tree, Root::Pmus, &[]).found()),
            None => Problem::Unknown("event").at(name).hinting(nearest.found()),
        }
    }

    fn nearest(&self, typed: &'a str, kinds: &[NameKind]) -> Nearest<'a> {
        let mut nearest = Nearest::to(typed);
        for kind in kinds {
            // Names that cannot be listed just suggest nothing. A PMU's event needs no PMU's name.
            let _ = each_name(self.tree, *kind, &mut |name| {
                nearest.consider(cut(name, b'/').1.map_or(name, |rest| cut(rest, b'/').0))
            });
        }
        nearest
    }

    /// Finishes an event. Its name is the parts joined, or with none, the text as written.
    fn emit(&mut self, mut named: NamedEvent, name_parts: &[&str]) -> Result<(), Fault<'a>> {
        let is_leader = core::mem::take(self.is_first);
        for event in named.encodings_mut() {
            *event = modifiers::apply(
                modifiers::apply(*event, self.own_modifiers, true)?,
                self.group_modifiers,
                is_leader,
            )?;
        }
        named.name = self.name(name_parts).ok_or(Problem::TooLong.at(self.item.text))?;
        named.period = self.terms.period;
        named.joins_group = !is_leader && self.item.in_group;
        match (self.visit)(named) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Problem::TooMany.at(self.item.text)),
        }
    }

    fn name(&self, parts: &[&str]) -> Option<Name> {
        if let Some(given) = self.terms.name {
            return given.try_into().ok();
        }
        let mut name = Name::new();
        let written = [self.item.text];
        (if parts.is_empty() { &written } else { parts })
            .iter()
            .try_for_each(|part| name.push_str(part))
            .ok()?;
        // A group's modifiers change what is counted, so each name shows those that it lacks.
        let mut needs_colon =
            self.own_modifiers.is_empty() && !matches!(name.as_bytes(), [.., b'/' | b':']);
        for letter in self.group_modifiers.chars().filter(|letter| {
            *letter == 'p' || !self.own_modifiers.chars().any(|own| own == *letter)
        }) {
            if core::mem::take(&mut needs_colon) {
                name.push(':').ok()?;
            }
            name.push(letter).ok()?;
        }
        Some(name)
    }
}

/// System calls and uprobes fire with the user's registers, and so count without the kernel.
fn fires_in_user_space(tree: &dyn Tree, subsystem: &str, event: &str) -> bool {
    let mut found = subsystem == "syscalls";
    if !found {
        // If the list cannot be read, `:u` is refused, which is safe.
        let _ = tree.list(Root::Uprobes, &[], &mut |uprobe| {
            found |= cut(uprobe, b'/') == (subsystem, Some(event));
        });
    }
    found
}
