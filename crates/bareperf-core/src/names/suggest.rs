//! The known name nearest to a mistyped one.

use super::lookup::Entry;
use crate::sysfs::{Root, Tree};

const LONGEST: usize = 127;

pub(super) struct Nearest<'a> {
    typed: &'a str,
    best: Option<(usize, Entry)>,
}

impl<'a> Nearest<'a> {
    pub(super) fn to(typed: &'a str) -> Self {
        Self { typed, best: None }
    }

    pub(super) fn consider(&mut self, name: &str) {
        let near_enough = 1 + self.typed.len() / 3;
        // One name inside the other is near too, as `cycles` is to `cpu-cycles`.
        let holds_it = self.typed.len() > 3
            && name
                .as_bytes()
                .windows(self.typed.len())
                .any(|part| part.eq_ignore_ascii_case(self.typed.as_bytes()));
        let Some(distance) =
            distance(self.typed, name).filter(|distance| holds_it || *distance <= near_enough)
        else {
            return;
        };
        if self.best.as_ref().is_none_or(|(least, best)| (distance, name) < (*least, best.as_str()))
        {
            self.best = name.try_into().ok().map(|name| (distance, name));
        }
    }

    pub(super) fn among_files(mut self, tree: &dyn Tree, root: Root, directory: &[&str]) -> Self {
        // A directory that cannot be listed just suggests nothing.
        let _ = tree.list(root, directory, &mut |name| {
            if super::lookup::is_event_file(name) {
                self.consider(name);
            }
        });
        self
    }

    pub(super) fn found(self) -> Option<Entry> {
        self.best.map(|(_, name)| name)
    }
}

/// The fewest bytes to insert, delete or replace, ignoring letter case.
fn distance(a: &str, b: &str) -> Option<usize> {
    let mut row: [usize; LONGEST] = core::array::from_fn(|column| column + 1);
    let row = row.get_mut(..a.len())?;
    for (line, b) in b.bytes().enumerate() {
        let mut diagonal = line;
        let mut left = line + 1;
        for (cell, a) in row.iter_mut().zip(a.bytes()) {
            left =
                (diagonal + usize::from(!a.eq_ignore_ascii_case(&b))).min(left + 1).min(*cell + 1);
            diagonal = core::mem::replace(cell, left);
        }
    }
    row.last().copied()
}
