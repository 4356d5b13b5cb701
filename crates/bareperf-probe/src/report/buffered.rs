//! Writing text to a file descriptor.

use core::fmt::{self, Write};

use bareperf_linux::{Errno, write_all};

pub(crate) struct Buffered {
    fd: i32,
    buffer: heapless::Vec<u8, 1024>,
    result: Result<(), Errno>,
}

impl Buffered {
    /// Writes what `fill` does. A short text goes out in one piece.
    pub(crate) fn write_all(
        fd: i32,
        fill: impl FnOnce(&mut Self) -> fmt::Result,
    ) -> Result<(), Errno> {
        let mut out = Self { fd, buffer: heapless::Vec::new(), result: Ok(()) };
        // A failure is in `result`.
        let _ = fill(&mut out).and_then(|()| out.flush());
        out.result
    }

    fn flush(&mut self) -> fmt::Result {
        self.result = write_all(self.fd, &self.buffer);
        self.buffer.clear();
        self.result.map_err(|_| fmt::Error)
    }
}

impl Write for Buffered {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            if self.buffer.is_full() {
                self.flush()?;
            }
            self.buffer.push(byte).map_err(|_| fmt::Error)?;
        }
        Ok(())
    }
}
