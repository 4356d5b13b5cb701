//! Which bits of an event each term sets.

/// Where each term goes, for a machine that has no PMU to say so. AMD's event code has more bits
/// than Intel's, and Intel's unit mask more than AMD's; neither's tables use the other's.
pub(crate) const X86_FORMATS: &[(&str, &str)] = &[
    ("event", "config:0-7,32-35"),
    ("umask", "config:8-15,40-47"),
    ("edge", "config:18"),
    ("any", "config:21"),
    ("inv", "config:23"),
    ("cmask", "config:24-31"),
    ("eq", "config:36"),
    ("offcore_rsp", "config1:0-63"),
    ("ldlat", "config1:0-15"),
    ("frontend", "config1:0-23"),
];
pub(crate) const ARM_FORMATS: &[(&str, &str)] = &[("event", "config:0-15")];
