//! Finding out how much memory this process may use.

use std::{fs, path::Path};

use rustix::process::{Resource, getrlimit};

pub struct Limit {
    pub bytes: u64,
    /// What sets it, for the log.
    pub source: &'static str,
}

/// The least of the machine's memory, the container's limit and the process's own.
pub fn detect() -> Limit {
    let machine = rustix::system::sysinfo();
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = [
        (Some(machine.totalram as u64 * u64::from(machine.mem_unit)), "the machine"),
        (of_control_groups(&groups, Path::new("/sys/fs/cgroup")), "the container"),
        // These count address space, of which threads and the allocator take more than they use.
        (getrlimit(Resource::Data).current.map(|bytes| bytes / 2), "half of ulimit -d"),
        (getrlimit(Resource::As).current.map(|bytes| bytes / 4), "a quarter of ulimit -v"),
    ];
    let limits =
        limits.into_iter().filter_map(|(bytes, source)| Some(Limit { bytes: bytes?, source }));
    limits.min_by_key(|limit| limit.bytes).expect("a machine has some memory")
}

/// The lowest limit of the process's control group and of those above it, in version 1 or 2.
fn of_control_groups(groups: &str, mounts: &Path) -> Option<u64> {
    let limits = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (mount, file) = match controllers {
            "" => (mounts.to_owned(), "memory.max"),
            "memory" => (mounts.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        // A container may have its own group mounted as the root, and none of those on the way.
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        let texts =
            groups.filter_map(|group| fs::read_to_string(mount.join(group).join(file)).ok());
        texts.filter_map(|text| text.trim().parse().ok()).min()
    });
    limits.min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_on_the_way_up_counts() {
        let mounts = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("pod/memory.max", "2000\n"),
            ("pod/app/memory.max", "max\n"),
            ("free/memory.max", "max\n"),
            ("memory/memory.limit_in_bytes", "3000\n"),
        ] {
            let file = mounts.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        let limit = |groups| of_control_groups(groups, mounts.path());
        assert_eq!(limit("0::/pod/app\n"), Some(2000));
        assert_eq!(limit("0::/free\n"), None);
        assert_eq!(limit("5:cpu:/pod\n4:memory:/docker/1f\n0::/\n"), Some(3000));
    }
}
