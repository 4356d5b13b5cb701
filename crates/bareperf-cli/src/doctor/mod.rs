//! `bareperf doctor`.

mod checks;
mod facts;

use std::io::Write;

use anyhow::Result;

/// The result of trying one thing.
enum Finding {
    Works(String),
    Fails { why: String, fix: Option<String> },
}

pub fn run(out: &mut impl Write) -> Result<()> {
    for (title, facts) in [("Machine", facts::machine()), ("Limits", facts::limits())] {
        writeln!(out, "{title}")?;
        for (name, value) in facts.iter() {
            writeln!(out, "  {name:<28}{value}")?;
        }
        writeln!(out)?;
    }
    writeln!(out, "What works for this user")?;
    for (name, check) in checks::ALL {
        match check() {
            Finding::Works(detail) => {
                writeln!(out, "{}", format!("  yes  {name:<23}{detail}").trim_end())?
            }
            Finding::Fails { why, fix } => {
                writeln!(out, "  NO   {name:<23}{why}")?;
                fix.map_or(Ok(()), |fix| writeln!(out, "       {:<23}fix: {fix}", ""))?;
            }
        }
    }
    Ok(())
}
