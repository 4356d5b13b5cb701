//! What kind of machine to emulate.

/// The PMU types of the two kinds of core.
pub(super) const BIG: u32 = 4;
pub(super) const SMALL: u32 = 10;

/// The machine's kinds of core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cores {
    /// One kind, `cpu`.
    Uniform,
    /// `cpu_core` with eight general registers, and `cpu_atom` with six.
    IntelHybrid,
    /// Two kinds, named as on Arm.
    BigLittle,
    /// A hybrid whose `cpu_atom` has no CPUs.
    OnlyBig,
    /// A hybrid whose `cpu_core` has no CPUs.
    OnlySmall,
}

impl Cores {
    pub(super) fn pmus(self) -> &'static [(&'static str, u32)] {
        match self {
            Self::Uniform => &[("cpu", BIG)],
            Self::IntelHybrid | Self::OnlyBig | Self::OnlySmall => {
                &[("cpu_core", BIG), ("cpu_atom", SMALL)]
            }
            Self::BigLittle => &[("armv8_cortex_a76", BIG), ("armv8_cortex_a55", SMALL)],
        }
    }

    pub(super) fn include(self, pmu: u32) -> bool {
        match self {
            Self::Uniform | Self::OnlyBig => pmu == BIG,
            Self::OnlySmall => pmu == SMALL,
            Self::IntelHybrid | Self::BigLittle => true,
        }
    }
}

/// What kind of machine to emulate.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// The bits in a register.
    pub width: u16,
    /// Whether pages have `cap_user_rdpmc`.
    pub allow_rdpmc: bool,
    /// Whether pages have `cap_user_time`, backed by an emulated TSC.
    pub clock: bool,
    /// The kinds of core.
    pub cores: Cores,
    /// Publish this `index` for every event, in place of a general register's.
    pub index: Option<u32>,
    /// Whether hardware events are refused without `exclude_guest`, as on Apple's CPUs.
    pub host_only: bool,
    /// What the kernel says that it keeps time by.
    pub clock_source: &'static str,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            width: 48,
            allow_rdpmc: true,
            clock: true,
            cores: Cores::Uniform,
            index: None,
            host_only: false,
            clock_source: "tsc",
        }
    }
}
