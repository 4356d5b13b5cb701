//! Lining text up in columns, with no memory to hold it.

use core::fmt::{self, Display, Formatter, Write};

use super::escape::on_one_line;
use super::figures::MAX_CELLS;

struct Width(usize);

impl Write for Width {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 += text.chars().count();
        Ok(())
    }
}

/// The lines of one table, told cell by cell.
pub(super) struct Cells<'a, 'f> {
    /// `None` while the columns are being measured.
    out: Option<&'a mut Formatter<'f>>,
    widths: [usize; MAX_CELLS],
    column: usize,
}

impl Cells<'_, '_> {
    pub(super) fn cell(&mut self, cell: &dyn Display) -> fmt::Result {
        let cell = on_one_line(cell);
        let mut width = Width(0);
        write!(width, "{cell}")?;
        let widest = self.widths.get_mut(self.column).ok_or(fmt::Error)?;
        *widest = width.0.max(*widest);
        self.column += 1;
        match &mut self.out {
            Some(out) => write!(out, "{:1$}{cell}  ", "", *widest - width.0),
            None => Ok(()),
        }
    }

    /// Names come last, so that no text can upset the columns.
    pub(super) fn end(&mut self, name: &dyn Display) -> fmt::Result {
        self.column = 0;
        self.out.as_mut().map_or(Ok(()), |out| writeln!(out, "{}", on_one_line(name)))
    }
}

/// Runs `lines` twice: to measure each column, and to write it.
pub(super) fn aligned(
    out: &mut Formatter<'_>,
    lines: &dyn Fn(&mut Cells<'_, '_>) -> fmt::Result,
) -> fmt::Result {
    let mut cells = Cells { out: None, widths: [0; MAX_CELLS], column: 0 };
    lines(&mut cells)?;
    cells.out = Some(out);
    lines(&mut cells)
}
