//! Corrects the `log` option. In a filter any word that is not a level names a module, so a level
//! from another program's vocabulary would silently turn the whole log off.

use tracing::level_filters::LevelFilter;

const SYNONYMS: [(&str, &[&str]); 6] = [
    ("off", &["none", "quiet", "silent", "false"]),
    ("error", &["err", "errors", "fatal", "critical", "crit", "severe"]),
    ("warn", &["warning", "warnings"]),
    ("info", &["information", "notice", "true"]),
    ("debug", &["verbose"]),
    ("trace", &["all"]),
];

/// The filter that `text` means, with a warning for each correction.
pub fn correct(text: &str, warnings: &mut Vec<String>) -> String {
    let mut directives = Vec::new();
    let (mut has_level, mut names_ours, mut names_other) = (false, false, false);
    for directive in text.split(',').map(str::trim).filter(|it| !it.is_empty()) {
        let (target, word) = directive.rsplit_once('=').unwrap_or(("", directive));
        let (target, word) = (target.trim(), word.trim());
        match level(word, warnings) {
            Some(level) if target.is_empty() => {
                has_level = true;
                directives.push(level);
            }
            Some(level) => {
                names_ours |= is_ours(target);
                directives.push(format!("{target}={level}"));
            }
            None => {
                names_ours |= is_ours(directive);
                if target.is_empty() && !is_ours(directive) {
                    names_other = true;
                    warnings.push(format!(
                        "log: {word:?} is not a level; write error, warn, info, debug or trace"
                    ));
                }
                directives.push(directive.into());
            }
        }
    }
    if !has_level && (names_other || !names_ours) {
        warnings.push(format!("log: {text:?} sets no level for the broker, so that is info"));
        directives.insert(0, "info".into());
    }
    directives.join(",")
}

fn level(word: &str, warnings: &mut Vec<String>) -> Option<String> {
    let lower = word.to_lowercase();
    if lower.parse::<LevelFilter>().is_ok() {
        return Some(lower);
    }
    let (level, _) = SYNONYMS.iter().find(|(_, synonyms)| synonyms.contains(&&*lower))?;
    warnings.push(format!("log: {word:?} is taken for the level {level}"));
    Some((*level).into())
}

fn is_ours(target: &str) -> bool {
    ["leaseq", "audit", "["].iter().any(|start| target.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_never_turns_the_log_off_by_accident() {
        for (text, meant, is_corrected) in [
            ("INFO\r", "info", false),
            ("warn, audit = info", "warn,audit=info", false),
            ("leaseq::tcp=debug", "leaseq::tcp=debug", false),
            ("audit", "audit", false),
            ("off", "off", false),
            ("Warning", "warn", true),
            ("verbose", "debug", true),
            ("error,leaseq=warning", "error,leaseq=warn", true),
            ("infoo", "info,infoo", true),
            ("infoo,audit=info", "info,infoo,audit=info", true),
            ("leasq=debug", "info,leasq=debug", true),
            ("", "info", true),
        ] {
            let mut warnings = Vec::new();
            assert_eq!(correct(text, &mut warnings), meant);
            assert_eq!(!warnings.is_empty(), is_corrected, "{text}: {warnings:?}");
        }
    }
}
