//! Where the report goes, and in which format.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::row::Report;
use super::{Options, csv, json, table};
use crate::bad_input;

pub struct Output<'a> {
    options: &'a Options,
    /// Emptied only once there is something to put in it.
    file: Option<File>,
    has_begun: bool,
    notes_told: HashSet<String>,
}

impl<'a> Output<'a> {
    pub fn open(options: &'a Options) -> Result<Self> {
        let open = |path: &PathBuf| {
            File::options()
                .append(true)
                .create(true)
                .open(path)
                .map_err(|why| bad_input(format!("{}: {why}", path.display())))
        };
        let file = options.output.as_ref().map(open).transpose()?;
        Ok(Self { options, file, has_begun: false, notes_told: HashSet::new() })
    }

    pub fn write(&mut self, report: &Report<'_>) -> Result<()> {
        let text = match &self.options.field_separator {
            Some(separator) => csv::format(report, &separator.replace("\\t", "\t")),
            None if self.options.json => json::format(report),
            None => table::format(report, &self.options.subject(), &mut self.notes_told),
        };
        let Some(file) = &mut self.file else {
            return Ok(std::io::stderr().write_all(text.as_bytes())?);
        };
        if !std::mem::replace(&mut self.has_begun, true) && file.metadata()?.is_file() {
            file.set_len(0)?;
        }
        file.write_all(text.as_bytes()).context("writing the report")
    }
}
