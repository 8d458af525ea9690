//! A wall clock that libfaketime shows to one broker alone.

use std::{env::consts::ARCH, fs};

use super::Broker;

impl Broker {
    /// Gives its next runs a wall clock that [`Self::set_clock`] can step.
    pub fn fake_clock(&mut self) {
        self.env.extend([
            ("LD_PRELOAD", format!("/usr/lib/{ARCH}-linux-gnu/faketime/libfaketimeMT.so.1").into()),
            ("FAKETIME_TIMESTAMP_FILE", self.file("offset", "+0").into()),
            ("FAKETIME_NO_CACHE", "1".into()),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
        ]);
    }

    /// Sets the clock to an offset from the true time, such as `-1h`.
    pub fn set_clock(&self, offset: &str) {
        // Renamed into place, so that it is never read half written.
        fs::rename(self.file("offset.new", offset), self.path("offset")).unwrap();
    }
}
