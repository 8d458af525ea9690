//! Compares what a client did with what its case expects.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// The values that a case's `$name` patterns have met.
#[derive(Default)]
pub struct Bindings(HashMap<String, Value>);

impl Bindings {
    pub fn check(&mut self, pattern: &Value, seen: &Value) -> Result<()> {
        match (pattern, seen) {
            (Value::Object(fields), Value::Object(_)) => {
                for (name, pattern) in fields {
                    self.check(pattern, &seen[name]).with_context(|| name.clone())?;
                }
            }
            (Value::Array(patterns), Value::Array(items)) => {
                let (expected, found) = (patterns.len(), items.len());
                ensure!(expected == found, "expected {expected} items, not {found}");
                for (at, (pattern, item)) in patterns.iter().zip(items).enumerate() {
                    self.check(pattern, item).with_context(|| format!("item {at}"))?;
                }
            }
            _ => {
                let matches = self.matches(pattern, seen);
                ensure!(matches, "expected {pattern}, not {:.200}", seen.to_string());
            }
        }
        Ok(())
    }

    fn matches(&mut self, pattern: &Value, seen: &Value) -> bool {
        let text = pattern.as_str().unwrap_or_default();
        match (text, text.split_at_checked(1)) {
            ("<set>", _) => !seen.is_null(),
            ("<unset>", _) => seen.is_null(),
            (_, Some(("~", part))) => seen.as_str().is_some_and(|seen| seen.contains(part)),
            (_, Some(("!", name))) => !seen.is_null() && self.0[name] != *seen,
            (_, Some(("$", name))) => {
                !seen.is_null() && self.0.entry(name.into()).or_insert_with(|| seen.clone()) == seen
            }
            // Protobuf leaves a zero off the wire.
            _ => pattern == seen || *pattern == 0 && seen.is_null(),
        }
    }
}
