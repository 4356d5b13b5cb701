//! Where the report goes, and in which format.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result};

use super::row::Report;
use super::{Options, csv, json, table};
use crate::{bad_input, streams, sys};

pub struct Output<'a> {
    options: &'a Options,
    file: Option<File>,
    /// A file is emptied only once there is something to put in it.
    must_be_emptied: bool,
    notes_told: HashSet<String>,
}

impl<'a> Output<'a> {
    pub fn open(options: &'a Options) -> Result<Self> {
        let mut output =
            Self { options, file: None, must_be_emptied: false, notes_told: HashSet::new() };
        if let Some(path) = &options.output {
            let file = streams::open(path, File::options().append(true).create(true));
            output.file =
                Some(file.map_err(|why| bad_input(format!("{}: {why}", path.display())))?);
            output.must_be_emptied = !options.append && !streams::is_stream(path);
        } else if let Some(number) = options.log_fd {
            let file = sys::inherited_file(number);
            output.file =
                Some(file.map_err(|why| bad_input(format!("descriptor {number}: {why}")))?);
        }
        Ok(output)
    }

    pub fn write(&mut self, report: &Report<'_>) -> Result<()> {
        let text = match &self.options.field_separator {
            Some(separator) => csv::format(report, &separator.replace("\\t", "\t")),
            None if self.options.json => json::format(report),
            None => table::format(report, self.options, &mut self.notes_told),
        };
        let Some(file) = &mut self.file else {
            return Ok(std::io::stderr().write_all(text.as_bytes())?);
        };
        if std::mem::take(&mut self.must_be_emptied) && file.metadata()?.is_file() {
            file.set_len(0)?;
        }
        file.write_all(text.as_bytes()).context("writing the report")
    }
}
