use tempfile::TempDir;

use super::*;

const RING: usize = 16 * BLOCK;

fn new_journal() -> (TempDir, PathBuf, Ring) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("journal");
    Ring::create(&path, RING).unwrap();
    let journal = Ring::open(&path).unwrap();
    (folder, path, journal)
}

fn value(bytes: usize) -> Vec<u8> {
    vec![bytes as u8; bytes]
}

fn flip(path: &Path, at: u64) {
    let mut contents = fs::read(path).unwrap();
    contents[at as usize] ^= 1;
    fs::write(path, contents).unwrap();
}

fn with_three_commits() -> (TempDir, PathBuf) {
    let (folder, path, mut journal) = new_journal();
    (0..3).for_each(|_| _ = journal.append(|out| out.extend(value(100))).unwrap());
    (folder, path)
}

#[test]
fn commits_survive_many_laps_of_the_ring_and_reopening_on_each() {
    let (_folder, path, mut journal) = new_journal();
    let size = |index: Index| (index as usize * 1777) % (3 * BLOCK);
    for index in 1..60 {
        assert_eq!(journal.append(|out| out.extend(value(size(index)))).unwrap(), index);
        journal.forget_through(index.saturating_sub(3)).unwrap();
        journal = Ring::open(&path).unwrap();
        assert_eq!(journal.indexes(), index.saturating_sub(3) + 1..index + 1);
        for index in journal.indexes() {
            let read = journal.read(index, |bytes| Ok::<_, ()>(bytes.to_vec()));
            assert_eq!(read.unwrap(), value(size(index)));
        }
    }
}

#[test]
fn a_torn_last_commit_is_left_out() {
    let (_folder, path) = with_three_commits();
    flip(&path, HEADS + 2 * BLOCK as u64 + 50);
    assert_eq!(Ring::open(&path).unwrap().indexes(), 1..3);
}

#[test]
fn damage_before_the_last_commit_is_not_taken_for_the_end() {
    for offset in [3, 50] {
        let (_folder, path) = with_three_commits();
        flip(&path, HEADS + BLOCK as u64 + offset);
        let error = Ring::open(&path).err().unwrap().to_string();
        assert!(error.contains("commit 2 is unreadable, yet commit 3 follows it"), "{error}");
    }
}

#[test]
fn either_copy_of_the_head_is_enough() {
    for copy in [0, BLOCK as u64] {
        let (_folder, path) = with_three_commits();
        Ring::open(&path).unwrap().forget_through(1).unwrap();
        flip(&path, copy + 17);
        assert_eq!(Ring::open(&path).unwrap().indexes(), 2..4);
    }
}

#[test]
fn a_cut_file_is_damage() {
    let (_folder, path) = with_three_commits();
    File::options().write(true).open(&path).unwrap().set_len(HEADS + BLOCK as u64).unwrap();
    assert!(matches!(Ring::open(&path), Err(Error::Damaged { .. })));
}
