//! Encoding an event from a PMU's own description of its terms and events.

use core::fmt::Write;

use super::error::{Fault, Problem};
use super::lookup::{self, Entry, is_event_file, optional};
use super::suggest::Nearest;
use super::terms::{COMMON, Term, Terms};
use super::{NamedEvent, builtin};
use crate::sysfs::{self, Format, Role, Root, Tree, TreeError, Words};
use crate::text::{clipped, decimal, digits, number, strip_prefix_ignoring_case};
use crate::{CpuSet, Event, PmuType, Unit};

/// One directory under the PMUs.
#[derive(Clone, Copy)]
pub(super) struct Pmu<'p> {
    pub(super) tree: &'p dyn Tree,
    pub(super) name: &'p str,
}

/// An event that a PMU publishes: its file, and the text that named it.
pub(super) struct Alias<'a> {
    pub(super) file: Entry,
    pub(super) at: &'a str,
}

fn either(a: Words, b: Words) -> Words {
    core::array::from_fn(|word| a.get(word).unwrap_or(&0) | b.get(word).unwrap_or(&0))
}

fn without(words: Words, mask: Words) -> Words {
    core::array::from_fn(|word| words.get(word).unwrap_or(&0) & !mask.get(word).unwrap_or(&0))
}

impl Pmu<'_> {
    fn text<'b>(&self, path: &[&str], buffer: &'b mut [u8]) -> Result<Option<&'b str>, TreeError> {
        let bytes = optional(self.tree.read(Root::Pmus, path, buffer))?;
        bytes.map(sysfs::trimmed).transpose()
    }

    pub(super) fn type_(&self) -> Result<PmuType, TreeError> {
        sysfs::read_number(self.tree, Root::Pmus, &[self.name, "type"]).map(PmuType::new)
    }

    pub(super) fn format(&self, term: &str) -> Result<Option<Format>, TreeError> {
        let Some(file) = lookup::find(self.tree, Root::Pmus, &[self.name, "format"], term)? else {
            return Ok(None);
        };
        self.text(&[self.name, "format", &file], &mut [0; 128])?
            .and_then(Format::parse)
            .ok_or(TreeError::Malformed)
            .map(Some)
    }

    pub(super) fn alias<'a>(&self, name: &'a str) -> Result<Option<Alias<'a>>, TreeError> {
        let file = lookup::find(self.tree, Root::Pmus, &[self.name, "events"], name)?;
        Ok(file.filter(|file| is_event_file(file)).map(|file| Alias { file, at: name }))
    }

    /// `at` is the text to blame if the PMU's own files cannot be read.
    pub(super) fn encode<'a>(
        &self,
        mut alias: Option<Alias<'a>>,
        terms: &Terms<'a>,
        at: &'a str,
    ) -> Result<NamedEvent, Fault<'a>> {
        let unreadable = |why: TreeError| Problem::Sysfs(why).at(at);
        let pmu = self.type_().map_err(unreadable)?;
        let mut words = terms.over([0; 4]);
        let mut given = [0; 4];
        for term in terms.specific() {
            let format = self.format(term.key).map_err(unreadable)?;
            let event_name = match term.value {
                Some(name) if term.is("event") && number(name).is_none() => Some(name),
                None | Some("1") if format.is_none() => Some(term.key),
                _ => None,
            };
            if let Some(found) =
                event_name.map(|name| self.alias(name)).transpose().map_err(unreadable)?.flatten()
            {
                if alias.replace(found).is_some() {
                    return Err(Problem::Invalid("one event cannot have two names").at(term.text));
                }
            } else if let Some(format) = format {
                let bits = format
                    .place(term.number()?)
                    .ok_or(Problem::TooBig { max: format.max() }.at(term.text))?;
                if terms
                    .specific()
                    .filter(|other| other.is(term.key) && other.number().is_ok())
                    .count()
                    > 1
                {
                    return Err(Problem::Invalid("this term is given twice").at(term.text));
                }
                (words, given) = (either(words, bits), either(given, format.mask()));
            } else if let Some(config) = event_name.and_then(raw_term) {
                words = either(words, [config, 0, 0, 0]);
            } else {
                let generic =
                    event_name.filter(|_| alias.is_none() && terms.specific().count() == 1);
                let event = generic
                    .and_then(|name| self.generic(name, pmu))
                    .ok_or_else(|| self.unknown(term))?;
                return Ok(NamedEvent::unnamed(event.with_words(terms.over(event.words()))));
            }
        }
        let mut named = NamedEvent::unnamed(Event::new(pmu, 0));
        if let Some(alias) = alias {
            words = either(
                words,
                without(self.definition(&alias, given)?, either(given, terms.whole_words())),
            );
            named.event = self.with_scale_and_unit(named.event, &alias.file).map_err(unreadable)?;
        }
        named.event = named.event.with_words(words);
        named.cpumask = self.cpumask().map_err(unreadable)?;
        Ok(named)
    }

    /// A generic name on one kind of core. As in perf, a lone `cpu` takes only its own names.
    fn generic(&self, name: &str, pmu: PmuType) -> Option<Event> {
        let event = builtin::find(name).ok()?.filter(|event| event.pmu().is_none())?;
        let is_core = sysfs::role_of(self.tree, self.name).is_ok_and(|role| role != Role::Other);
        (self.name != "cpu" && is_core).then(|| event.on_core_pmu(pmu))
    }

    fn unknown<'a>(&self, term: Term<'a>) -> Fault<'a> {
        let mut nearest =
            Nearest::to(term.key).among_files(self.tree, Root::Pmus, &[self.name, "format"]);
        for key in COMMON.iter() {
            nearest.consider(key);
        }
        let nearest = nearest.among_files(self.tree, Root::Pmus, &[self.name, "events"]);
        Problem::Unknown("term or event").at(term.key).hinting(nearest.found())
    }

    /// The bits that a published event stands for. It may leave a term to the user, as `term=?`.
    fn definition<'a>(&self, alias: &Alias<'a>, given: Words) -> Result<Words, Fault<'a>> {
        let unreadable = |why: TreeError| Problem::Sysfs(why).at(alias.at);
        let mut buffer = [0; 256];
        let text =
            self.text(&[self.name, "events", &alias.file], &mut buffer).map_err(unreadable)?;
        let terms = text
            .and_then(|text| Terms::parse(text).ok())
            .ok_or(unreadable(TreeError::Malformed))?;
        let mut words = terms.over([0; 4]);
        for term in terms.specific() {
            let refuse =
                |why| Problem::Definition(why).at(alias.at).hinting(Some(clipped(term.key)));
            let format = self
                .format(term.key)
                .map_err(unreadable)?
                .ok_or_else(|| refuse("which this PMU lacks"))?;
            if term.value != Some("?") {
                let bits = term.number().ok().and_then(|value| format.place(value));
                words =
                    either(words, bits.ok_or_else(|| refuse("whose value does not fit this PMU"))?);
            } else if without(format.mask(), given) != [0; 4] {
                return Err(refuse("which you must supply, as in pmu/event,term=1/"));
            }
        }
        Ok(words)
    }

    fn with_scale_and_unit(&self, mut event: Event, file: &str) -> Result<Event, TreeError> {
        let beside = |ending: &str| {
            let mut name = heapless::String::<136>::new();
            write!(name, "{file}{ending}").map(|()| name).map_err(|_| TreeError::TooLong)
        };
        let mut buffer = [0; 128];
        if let Some(scale) = self.text(&[self.name, "events", &beside(".scale")?], &mut buffer)? {
            event = event.with_scale(decimal(scale).ok_or(TreeError::Malformed)?);
        }
        if let Some(unit) = self.text(&[self.name, "events", &beside(".unit")?], &mut buffer)? {
            event = event.with_unit(Unit::new(unit).ok_or(TreeError::TooLong)?);
        }
        Ok(event)
    }

    fn cpumask(&self) -> Result<Option<CpuSet>, TreeError> {
        let mut buffer = [0; 4096];
        self.text(&[self.name, "cpumask"], &mut buffer)?
            .map(|text| text.parse().map_err(|_| TreeError::Malformed))
            .transpose()
    }
}

/// `r1a8` or `r0x1a8`.
fn raw_term(term: &str) -> Option<u64> {
    let hex = strip_prefix_ignoring_case(term, "r")?;
    digits(strip_prefix_ignoring_case(hex, "0x").unwrap_or(hex), 16)
}
