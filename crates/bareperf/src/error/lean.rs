//! The failures of a lean open.
//!
//! Each is kept as an [`Errno`], which takes far less code to pass around than a [`Cause`], and is looked into
//! only if someone asks. Our own have numbers that the system calls of an open never give.

use core::fmt;

use bareperf_linux::Errno;

use super::{Cause, ErrorKind, Operation};

pub(crate) const MIXED_CORES: Errno = Errno::EILSEQ;
pub(crate) const MISLEADING: Errno = Errno::ENAMETOOLONG;
pub(crate) const EVICTED: Errno = Errno::ENOTDIR;
pub(crate) const FORKED: Errno = Errno::ECHILD;

pub(super) const fn is_from_the_kernel(errno: Errno) -> bool {
    !matches!(errno, MIXED_CORES | MISLEADING | EVICTED | FORKED)
}

pub(super) const fn kind(errno: Errno) -> ErrorKind {
    match errno {
        MIXED_CORES | Errno::ENOENT | Errno::EOPNOTSUPP | Errno::ENOSYS | Errno::ENXIO => {
            ErrorKind::NotSupported
        }
        Errno::EACCES | Errno::EPERM => ErrorKind::PermissionDenied,
        MISLEADING | Errno::EINVAL => ErrorKind::InvalidInput,
        Errno::EMFILE | Errno::ENOMEM | Errno::ENOSPC => ErrorKind::LimitReached,
        EVICTED | Errno::EBUSY => ErrorKind::NoCounter,
        Errno::EBADF => ErrorKind::DescriptorLost,
        FORKED => ErrorKind::Forked,
        _ => ErrorKind::Other,
    }
}

pub(super) fn explain(
    errno: Errno,
    operation: Operation,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    let cause = match errno {
        MIXED_CORES => {
            return f.write_str("this CPU may have several kinds of core, which a lean open cannot count on; use ThreadCounters::open");
        }
        MISLEADING => {
            return f.write_str(
                "with its modifiers it would count 0, or the kernel would ignore them; drop them",
            );
        }
        EVICTED => Cause::Evicted,
        FORKED => Cause::Forked,
        Errno::EBADF => Cause::DescriptorLost,
        _ => {
            Cause::Os.explain(operation, Some(errno), f)?;
            return f.write_str("; ThreadCounters::open tells why, which a lean open cannot");
        }
    };
    cause.explain(operation, None, f)
}
