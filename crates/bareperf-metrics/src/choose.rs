//! From a list of names and formulas to [`Metrics`].

use bareperf_linux::MappedVec;

use crate::built_in::{self, Obstacle};
use crate::definition::{Definition, Origin, is_same_name, without_tma};
use crate::error::{Fault, Problem, no_memory};
use crate::formula::{self, Context, Step};
use crate::machine::Machine;
use crate::metrics::{DURATION, Entry, Input, Span};
use crate::{MetricError, Metrics};

type Test<'a> = &'a dyn Fn(&Definition<'_>) -> bool;

struct Chooser<'t> {
    machine: &'t Machine<'t>,
    /// The formulas in the list, which may name each other.
    own: &'t [Definition<'t>],
    metrics: Metrics,
    /// That of the metric that is being added.
    core: (&'t str, Span),
}

pub(crate) fn choose(machine: &Machine<'_>, list: &str) -> Result<Metrics, MetricError> {
    let list = list.trim_start_matches('\u{feff}');
    if items(list).next().is_none() {
        return Err(MetricError::new("", (Problem::Expected("the name of a metric"), "")));
    } else if items(list).nth(Metrics::MAX_LEN).is_some() {
        return Err(MetricError::new("", (Problem::TooMany("metrics", Metrics::MAX_LEN), "")));
    }
    let mut own = MappedVec::new();
    for definition in items(list).filter_map(own_definition) {
        definition
            .and_then(|definition| own.push(definition).map_err(no_memory))
            .map_err(|fault| MetricError::new("", fault))?;
    }
    let mut chooser = Chooser { machine, own: &own, metrics: Metrics::new(), core: ("", 0..0) };
    for item in items(list) {
        match own_definition(item) {
            Some(Ok(own)) => chooser.add_own(own)?,
            _ => chooser.add_named(item)?,
        }
    }
    Ok(chooser.metrics)
}

/// A separator inside brackets or quotes, or after a backslash, belongs to its item.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0usize;
    let mut quote = None;
    let mut is_escaped = false;
    let is_separator = move |letter: char| {
        match letter {
            _ if core::mem::take(&mut is_escaped) => {}
            _ if quote == Some(letter) => quote = None,
            _ if quote.is_some() => {}
            '\\' => is_escaped = true,
            '"' | '\'' => quote = Some(letter),
            '(' | '[' => depth += 1,
            ')' | ']' => depth = depth.saturating_sub(1),
            _ => return depth == 0 && matches!(letter, ',' | ';' | '\n' | '\r'),
        }
        false
    };
    list.split(is_separator).map(str::trim).filter(|item| !item.is_empty())
}

/// `NAME [UNIT] = FORMULA`.
fn own_definition(item: &str) -> Option<Result<Definition<'_>, Fault<'_>>> {
    let (head, formula) = item.split_once('=')?;
    let (name, unit) =
        head.trim().strip_suffix(']').and_then(|head| head.split_once('[')).unwrap_or((head, ""));
    let name = name.trim();
    let is_name = name.starts_with(|letter: char| letter.is_ascii_alphabetic() || letter == '_')
        && name.len() <= 100
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    Some(match is_name {
        true if !unit.contains(char::is_control) => {
            Ok(Definition { unit: unit.trim(), ..Definition::new(name, formula.trim()) })
        }
        _ => Err((
            Problem::Expected("NAME = FORMULA, with a name of letters, digits and underscores,"),
            item,
        )),
    })
}

impl<'t> Chooser<'t> {
    /// A formula that names a metric of one kind of core is worked out for each kind that has it.
    fn add_own(&mut self, own: Definition<'t>) -> Result<(), MetricError> {
        if self.metrics.iter().any(|known| is_same_name(known.name(), own.name)) {
            return Err(MetricError::new("", (Problem::NameTaken, own.name)));
        }
        let words = own
            .formula
            .split(|letter: char| !letter.is_ascii_alphanumeric() && !"_-.".contains(letter));
        let is_of_one_core = |word: &str| {
            [Origin::Vendor, Origin::BuiltIn]
                .into_iter()
                .flat_map(|origin| self.machine.definitions(origin))
                .any(|known| !known.core.is_empty() && is_same_name(known.name, word))
        };
        if !self.machine.is_hybrid() || !words.take(Metrics::MAX_LEN).any(is_of_one_core) {
            return self.add(own, Origin::User);
        }
        self.machine
            .cores()
            .iter()
            .try_for_each(|core| self.add(Definition { core: core.label(), ..own }, Origin::User))
    }

    /// A metric comes before a group, and a vendor's before a built-in one.
    fn add_named(&mut self, name: &'t str) -> Result<(), MetricError> {
        let is_named = |known: &Definition<'_>| is_same_name(known.name, name);
        let is_nearly_named =
            |known: &Definition<'_>| is_same_name(without_tma(known.name), without_tma(name));
        // A group leaves out the second level where the CPU has none.
        let is_member = |known: &Definition<'_>| {
            known.is_in_group(name) && (!known.formula.is_empty() || known.parent == Some(""))
        };
        let is_group = |known: &Definition<'_>| known.is_in_group(name);
        if self.add_passing(&[&is_named, &is_nearly_named])?
            || self.add_passing(&[&is_member])?
            || self.add_passing(&[&is_group])?
        {
            return Ok(());
        }
        Err(MetricError::new("", (Problem::UnknownMetric, name)))
    }

    /// Adds those that pass the first test that any does, and tells whether there were some.
    fn add_passing(&mut self, tests: &[Test<'_>]) -> Result<bool, MetricError> {
        let machine = self.machine;
        let mut has_any = false;
        // Intel's files for a hybrid CPU have nothing for its small cores, which then get the built-in metric.
        let mut served = heapless::Vec::<&str, 8>::new();
        for origin in [Origin::Vendor, Origin::BuiltIn] {
            let Some(test) =
                tests.iter().find(|test| machine.definitions(origin).any(|known| test(&known)))
            else {
                continue;
            };
            let vendors = served.clone();
            for known in machine.definitions(origin).filter(|known| test(known)) {
                let is_served =
                    |core: &&str| core.is_empty() || known.core.is_empty() || *core == known.core;
                if !vendors.iter().any(is_served) {
                    self.add(known, origin)?;
                }
                if !served.contains(&known.core) {
                    let _ = served.push(known.core);
                }
                has_any = true;
            }
        }
        Ok(has_any)
    }

    fn add(&mut self, definition: Definition<'t>, origin: Origin) -> Result<(), MetricError> {
        let is_there = |known: crate::Metric<'_>| {
            is_same_name(known.name(), definition.name)
                && known.core().unwrap_or("") == definition.core
        };
        let is_own =
            self.metrics.iter().find(|known| is_there(*known)).map(|known| known.entry.is_own);
        match is_own {
            Some(true) => Err(MetricError::new("", (Problem::NameTaken, definition.name))),
            Some(false) => Ok(()),
            None => self
                .parse(definition, origin)
                .map_err(|fault| MetricError::new(definition.name, fault)),
        }
    }

    fn parse(&mut self, definition: Definition<'t>, origin: Origin) -> Result<(), Fault<'t>> {
        if self.metrics.entries.len() == Metrics::MAX_LEN {
            return Err((Problem::TooMany("metrics", Metrics::MAX_LEN), ""));
        }
        self.core = (definition.core, self.keep(definition.core)?);
        let core = self.machine.core(definition.core);
        let is_top_down = origin == Origin::BuiltIn && definition.parent.is_some();
        let obstacle = match is_top_down {
            true => self
                .machine
                .obstacle_on(core)
                .or(definition.formula.is_empty().then_some(Obstacle::NoSuchFigure)),
            false => None,
        };

        let first_step = self.metrics.steps.len();
        let first_need = self.metrics.needs.len();
        if obstacle.is_none() {
            let mut steps = core::mem::take(&mut self.metrics.steps);
            let parsed = formula::parse(definition.formula, origin, self, &mut steps);
            self.metrics.steps = steps;
            parsed?;
            self.gather_needs(first_step)?;
        }
        let entry = Entry {
            name: self.keep(definition.name)?,
            formula: self.keep(definition.formula)?,
            unit: self.keep(definition.unit)?,
            description: self.keep(definition.description)?,
            parent: definition.parent.map(|parent| self.keep(parent)).transpose()?,
            core: self.core.1.clone(),
            scale: definition.scale,
            steps: first_step..self.metrics.steps.len(),
            needs: first_need..self.metrics.needs.len(),
            obstacle,
            is_own: origin == Origin::User,
        };
        self.metrics.entries.push(entry).map_err(no_memory)
    }

    /// Only now is it known which events the conditions have left.
    fn gather_needs(&mut self, first_step: usize) -> Result<(), Fault<'static>> {
        let Metrics { text, steps, inputs, needs, .. } = &mut self.metrics;
        let first_need = needs.len();
        for step in steps.iter().skip(first_step) {
            let Step::Input(number) = *step else { continue };
            if needs.iter().skip(first_need).any(|known| *known == number) {
                continue;
            }
            needs.push(number).map_err(no_memory)?;
            let Some(input) = inputs.get_mut(usize::from(number)) else { continue };
            let name = str::from_utf8(text.get(input.name.clone()).unwrap_or_default())
                .unwrap_or_default();
            if input.event.is_none() && !name.eq_ignore_ascii_case(DURATION) {
                input.event = Some(self.machine.resolve(name, self.core.0));
            }
        }
        Ok(())
    }

    fn keep(&mut self, text: &str) -> Result<Span, Fault<'static>> {
        let start = self.metrics.text.len();
        self.metrics.text.extend(text.bytes()).map_err(no_memory)?;
        Ok(start..start + text.len())
    }
}

impl<'t> Context<'t> for Chooser<'t> {
    fn number_of(&mut self, name: &str) -> Result<u16, Fault<'static>> {
        let metrics = &self.metrics;
        let holds = |span: &Span, text: &str| {
            span.len() == text.len() && metrics.text.get(span.clone()) == Some(text.as_bytes())
        };
        if let Some(number) = metrics
            .inputs
            .iter()
            .position(|input| holds(&input.name, name) && holds(&input.core, self.core.0))
        {
            return Ok(number as u16);
        } else if metrics.inputs.len() == Metrics::MAX_LEN {
            return Err((Problem::TooMany("events", Metrics::MAX_LEN), ""));
        }
        let input = Input { name: self.keep(name)?, core: self.core.1.clone(), event: None };
        self.metrics.inputs.push(input).map_err(no_memory)?;
        Ok(self.metrics.inputs.len() as u16 - 1)
    }

    fn formula_of(&self, name: &str, within: Origin) -> Option<(&'t str, Origin)> {
        // No metric's name has these.
        if name.contains([':', '@', '\\']) {
            return None;
        }
        let own = || {
            let mut all = self.own.iter();
            all.find(|own| is_same_name(own.name, name)).map(|own| (own.formula, Origin::User))
        };
        let known = |origin: Origin| {
            let suits = |known: &Definition<'_>| {
                known.core.is_empty() || known.core == self.core.0 || !self.machine.is_hybrid()
            };
            let known = self
                .machine
                .definitions(origin)
                .filter(suits)
                .find(|known| is_same_name(known.name, name))?;
            Some((
                if known.formula.is_empty() { built_in::UNAVAILABLE } else { known.formula },
                origin,
            ))
        };
        match within {
            Origin::User => {
                own().or_else(|| known(Origin::Vendor)).or_else(|| known(Origin::BuiltIn))
            }
            other => known(other),
        }
    }

    fn constant(&self, name: &str) -> Option<f64> {
        self.machine.constant(name, self.machine.core(self.core.0))
    }

    fn has_event(&self, name: &str) -> Option<bool> {
        self.machine.has_event(name, self.core.0)
    }

    fn is_cpu(&self, id: &str) -> Option<bool> {
        self.machine.core(self.core.0).model?.is_at_least(id)
    }
}
