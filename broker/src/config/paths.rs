//! Paths that no shell has expanded, as in a config file, a variable or `--flag=~/path`.

use std::{
    env,
    path::{Path, PathBuf},
};

/// Puts the home folder in place of a leading `~`, unless the path exists as it is written: release
/// 0.1.0 took `~` for a folder's name, and may have put its data there.
pub fn expand_home(path: PathBuf) -> PathBuf {
    match (path.strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) if !path.exists() => home.join(rest),
        _ => path,
    }
}

/// A warning, if the path that `key` names still begins as if a shell were to expand it.
pub fn unexpanded(key: &str, path: &Path) -> Option<String> {
    let first = path.iter().next()?.to_str().filter(|name| name.starts_with(['~', '$']))?;
    let absolute = std::path::absolute(path).ok()?;
    Some(format!(
        "{key} is {}, in a folder that is really named {first:?}; move it and write its full path",
        absolute.display()
    ))
}
