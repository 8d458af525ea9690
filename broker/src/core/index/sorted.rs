//! Growing and shrinking the sorted arrays in which large indexes keep their entries.

const STEP_ENTRIES: usize = 4;

/// Like [`Vec::insert`], but the vector grows by a few entries, or a sixteenth, and not twofold.
pub fn insert_tightly<T>(vector: &mut Vec<T>, at: usize, value: T) {
    if vector.len() == vector.capacity() {
        vector.reserve_exact(STEP_ENTRIES.min(vector.len() + 1).max(vector.len() / 16));
    }
    vector.insert(at, value);
}

/// Gives back the memory of a vector that has lost many entries.
pub fn shrink<T>(vector: &mut Vec<T>) {
    if vector.capacity() - vector.len() > vector.len() / 4 + STEP_ENTRIES {
        // A copy, since an allocator may shrink a block without giving any of it back.
        let mut copy = Vec::with_capacity(vector.len());
        copy.append(vector);
        *vector = copy;
    }
}
