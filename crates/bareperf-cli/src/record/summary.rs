//! The hottest functions, and what the profile lacks.

use bareperf_profile::{Function, Profile};

use crate::text::{grouped, printable};

const ROWS: usize = 15;

pub fn format(profile: &Profile) -> String {
    let number = |number: u64| grouped(&number.to_string());
    let hottest = &profile.functions()[..profile.functions().len().min(ROWS)];
    let width = hottest
        .iter()
        .map(|function| printable(&function.module).chars().count())
        .fold("module".len(), usize::max);
    let row = |Function { name, module, samples, share, .. }: &Function| {
        format!(
            "{:>7.2}%{:>10}  {:<width$}  {}\n",
            100.0 * share,
            number(*samples),
            printable(module),
            printable(name)
        )
    };

    let mut text = format!(
        "\n{} samples of {}; {} lost, throttled {} times\n\n",
        number(profile.samples()),
        printable(profile.event_name()),
        number(profile.lost()),
        number(profile.throttled())
    );
    if !hottest.is_empty() {
        text += &format!("{:>8}{:>10}  {:<width$}  function\n", "share", "samples", "module");
        text.extend(hottest.iter().map(row));
        text += "\n";
    }
    text.extend(
        profile
            .warnings()
            .iter()
            .map(|warning| format!("warning: {}\n", printable(&warning.to_string()))),
    );
    text
}
