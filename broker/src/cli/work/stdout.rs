//! The worker's standard output, which its commands inherit. If it breaks, every command that
//! prints will fail, through no fault of its job.

use std::io::{self, IsTerminal};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::{FileType, fstat, fstatvfs},
    process::{Resource, getrlimit},
};

/// Why nothing more can be written to it, if that is so.
pub fn fault() -> Option<String> {
    let stdout = io::stdout();
    // With no events asked for, only errors and hang-ups are reported.
    let mut polled = [PollFd::new(&stdout, PollFlags::empty())];
    if poll(&mut polled, Some(&Timespec::default())) == Ok(1) {
        return Some("its reader has gone".into());
    }
    let file = fstat(&stdout).ok()?;
    match FileType::from_raw_mode(file.st_mode) {
        FileType::RegularFile => {
            let size_limit = getrlimit(Resource::Fsize).current;
            if size_limit.is_some_and(|limit| file.st_size as u64 >= limit) {
                return Some("it has reached the limit on a file's size".into());
            }
            let disk = fstatvfs(&stdout).ok()?;
            (disk.f_blocks > 0 && disk.f_bavail == 0).then(|| "its disk is full".into())
        }
        FileType::CharacterDevice if !stdout.is_terminal() => {
            rustix::io::write(&stdout, &[]).err().map(|error| error.to_string())
        }
        _ => None,
    }
}
