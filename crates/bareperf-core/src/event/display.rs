//! Events written as perf writes them.

use core::fmt::{self, Write};

use super::generic::{HARDWARE_NAMES, SOFTWARE_NAMES, usual_name};
use super::{Event, Modifiers, Precision, cache};
use crate::PmuType;

/// Room for the longest form: four 64-bit words, and every modifier.
type Text = heapless::String<160>;

/// perf's name for the event, with its modifiers. An event with no name is shown as `type:config`.
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Written in one piece, so that width and alignment apply.
        let mut text = Text::new();
        self.write_name(&mut text)?;
        let letters =
            Modifiers::LETTERS.iter().filter(|(_, modifier)| self.modifiers.contains(*modifier));
        let precision = match self.precision {
            Precision::Highest => core::iter::repeat_n('P', 1),
            level => core::iter::repeat_n('p', level as usize),
        };
        for (position, letter) in letters.map(|(letter, _)| *letter).chain(precision).enumerate() {
            if position == 0 {
                text.write_char(':')?;
            }
            text.write_char(letter)?;
        }
        f.pad(&text)
    }
}

impl Event {
    fn write_name(&self, out: &mut Text) -> fmt::Result {
        let [config, config1, config2, _] = self.on_core_pmu(PmuType::HARDWARE).config;
        match self.pmu {
            PmuType::BREAKPOINT if self.bp_type != 0 => {
                write!(out, "mem:{config1:#x}/{config2}:")?;
                let mut accesses = [(1, 'r'), (2, 'w'), (4, 'x')].into_iter();
                return accesses.try_for_each(|(bit, letter)| match self.bp_type & bit {
                    0 => Ok(()),
                    _ => out.write_char(letter),
                });
            }
            PmuType::RAW => write!(out, "r{config:x}")?,
            _ => {
                let name = match self.pmu {
                    PmuType::HARDWARE => usual_name(HARDWARE_NAMES, config),
                    PmuType::SOFTWARE => usual_name(SOFTWARE_NAMES, config),
                    _ => None,
                };
                match (name, cache::name(config).filter(|_| self.pmu == PmuType::CACHE)) {
                    (Some(name), _) => out.write_str(name)?,
                    (_, Some(name)) => write!(out, "{name}")?,
                    (None, None) => write!(out, "{}:{config:#x}", self.pmu)?,
                }
            }
        }
        if let Some(core) = self.pmu()
            && self.is_generic()
        {
            write!(out, "+pmu={core}")?;
        }
        for (word, value) in
            self.config.iter().enumerate().skip(1).filter(|(_, value)| **value != 0)
        {
            write!(out, "+config{word}={value:#x}")?;
        }
        Ok(())
    }
}
