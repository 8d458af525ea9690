//! Progress through many bytes, on standard error: a bar on a terminal, and elsewhere a line now
//! and then, so that a short run says nothing.

use std::time::{Duration, Instant};

use bytesize::ByteSize;
use indicatif::{ProgressBar, ProgressStyle};

use super::output::note;
use crate::offline::Progress;

const LINE_INTERVAL: Duration = Duration::from_secs(10);

/// Shows each [`Progress`] that it is given. The bar clears itself when this is dropped.
pub fn show() -> impl FnMut(Progress) + Send {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {bytes}/{total_bytes}");
    let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
    let (mut shown, mut noted) = ("", Instant::now());
    move |Progress { stage, done_bytes, total_bytes }| {
        if std::mem::replace(&mut shown, stage) != stage {
            bar.reset();
            bar.set_length(total_bytes);
            bar.set_prefix(stage);
        }
        let done_bytes = done_bytes.min(total_bytes);
        bar.set_position(done_bytes);
        if bar.is_hidden() && noted.elapsed() >= LINE_INTERVAL {
            noted = Instant::now();
            note(format_args!("{stage}: {} of {}", ByteSize(done_bytes), ByteSize(total_bytes)));
        }
    }
}
