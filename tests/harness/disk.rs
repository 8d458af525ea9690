//! A disk of the test's own: an image on a loop device, to be filled or to lose power.

use std::{
    fs::{self, File},
    io::{self, Seek, SeekFrom},
    path::PathBuf,
    process::Command,
};

use rustix::fs::FallocateFlags;
use tempfile::TempDir;

use super::*;

/// Make it before the broker that uses it, so that it is dropped after.
pub struct Disk {
    image: PathBuf,
    pub mount: PathBuf,
    _home: TempDir,
}

impl Disk {
    /// With ext4. `None`, with a note, where nothing can be mounted.
    pub async fn of(bytes: usize) -> Option<Self> {
        Self::made_by(Command::new("mkfs.ext4").args(["-q", "-m0", "-b4096"]), bytes).await
    }

    /// Like [`Self::of`], with btrfs.
    pub async fn btrfs(bytes: usize) -> Option<Self> {
        Self::made_by(Command::new("mkfs.btrfs").arg("-q"), bytes).await
    }

    async fn made_by(mkfs: &mut Command, bytes: usize) -> Option<Self> {
        if !rustix::process::geteuid().is_root() {
            note_skipped("mounting a disk image needs root");
            return None;
        }
        let home = tempfile::tempdir().unwrap();
        let path = home.path().canonicalize().unwrap();
        let disk = Self { image: path.join("image"), mount: path.join("mount"), _home: home };
        fs::create_dir(&disk.mount).unwrap();
        File::create(&disk.image).unwrap().set_len(bytes as u64).unwrap();
        run(mkfs.arg(&disk.image)).await.ok();
        let mounted = disk.attach().await;
        if mounted.status != Some(0) {
            note_skipped(&format!("an image cannot be mounted: {}", mounted.stderr.trim()));
            return None;
        }
        Some(disk)
    }

    /// A broker that has yet to run, with its data on this disk.
    pub fn broker(&self) -> Broker {
        let mut broker = Broker::stopped();
        broker.data_dir = self.mount.join("data");
        broker
    }

    /// Fills it as another program might, until the file is dropped. The file has no name, or a
    /// power cut could undo its removal.
    pub fn fill(&self) -> File {
        let mut hog = tempfile::tempfile_in(&self.mount).unwrap();
        let disk = rustix::fs::statvfs(&self.mount).unwrap();
        let most = (disk.f_bavail * disk.f_frsize).saturating_sub(4 << 20).max(1);
        _ = rustix::fs::fallocate(&hog, FallocateFlags::empty(), 0, most);
        hog.seek(SeekFrom::End(0)).unwrap();
        let stopped_by = io::copy(&mut io::repeat(0), &mut hog).unwrap_err();
        assert_eq!(stopped_by.kind(), io::ErrorKind::StorageFull);
        hog
    }

    /// On btrfs, shares every block with a snapshot, so that overwriting one takes new space.
    pub async fn snapshot(&self) {
        assert!(self.is_own_mount(), "{} is not this test's disk", self.mount.display());
        let mut btrfs = Command::new("btrfs");
        btrfs.args(["subvolume", "snapshot", "-r"]).arg(&self.mount);
        run(btrfs.arg(self.mount.join("snapshot"))).await.ok();
    }

    /// Throws away all that has not been synced, and fails every later write.
    pub async fn cut_power(&self) {
        assert!(self.is_own_mount(), "{} is not this test's disk", self.mount.display());
        run(Command::new("xfs_io").args(["-x", "-c", "shutdown"]).arg(&self.mount)).await.ok();
    }

    /// Brings it back as a reboot would. Nothing may still have it open.
    pub async fn restore_power(&self) {
        assert!(self.detach(), "cannot unmount {}", self.mount.display());
        self.attach().await.ok();
    }

    async fn attach(&self) -> Exit {
        run(Command::new("mount").args(["-o", "loop"]).args([&self.image, &self.mount])).await
    }

    fn detach(&self) -> bool {
        let unmount = || Command::new("umount").arg(&self.mount).status();
        self.is_own_mount() && unmount().is_ok_and(|status| status.success())
    }

    /// Whether the mount point is on a loop device that is backed by this image. Were it a mere
    /// folder, a fault aimed at it would hit the machine's own disk.
    fn is_own_mount(&self) -> bool {
        // A file system that has been shut down fails even `stat`, so ask the mount table.
        let mounts = fs::read_to_string("/proc/self/mounts").unwrap();
        let device = mounts.lines().rev().find_map(|line| {
            let mut fields = line.split(' ');
            let (device, mount) = (fields.next()?, fields.next()?);
            (self.mount.as_os_str() == mount).then_some(device)
        });
        let backing_file =
            |name| fs::read_to_string(format!("/sys/block/{name}/loop/backing_file"));
        let image = device.and_then(|device| backing_file(device.strip_prefix("/dev/")?).ok());
        image.is_some_and(|image| self.image.as_os_str() == image.trim_end())
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.detach();
    }
}
