//! Reads a file of cases.

use std::{collections::BTreeMap, iter};

use anyhow::Result;
use serde_json::{Value, json};

pub struct Case {
    pub name: String,
    pub steps: Vec<Step>,
}

pub struct Step {
    pub line: usize,
    text: String,
}

pub fn parse(text: &str) -> Vec<Case> {
    let mut cases = Vec::new();
    for (text, line) in text.lines().zip(1..) {
        if let Some(name) = text.strip_prefix("== ") {
            cases.push(Case { name: name.into(), steps: Vec::new() });
        } else if !text.trim().is_empty() && !text.starts_with('#') {
            let steps = &mut cases.last_mut().expect("a step belongs to a case").steps;
            match steps.last_mut() {
                Some(step) if text.starts_with(' ') => step.text += text,
                _ => steps.push(Step { line, text: text.into() }),
            }
        }
    }
    cases
}

impl Step {
    /// Its words and its value, with addresses filled in and lists written out.
    pub fn read(&self, addresses: &BTreeMap<&str, String>) -> Result<(Vec<String>, Value)> {
        let start = self.text.find(['{', '"']).unwrap_or(self.text.len());
        let (words, value) = self.text.split_at(start);
        let words = words.split_whitespace().map(str::to_owned).collect();
        if value.is_empty() {
            return Ok((words, json!({})));
        }
        let fill_in = |text: String, (name, address): (&&str, &String)| {
            text.replace(&format!("{{{name}}}"), address)
        };
        let line = addresses.iter().fold(format!("value = {value}"), fill_in);
        Ok((words, expand(toml::from_str::<Value>(&line)?["value"].take())))
    }
}

fn expand(value: Value) -> Value {
    let copies = |mut item: Value| match item["times"].as_u64() {
        Some(times) => iter::repeat_n(expand(item["of"].take()), times as usize),
        None => iter::repeat_n(expand(item), 1),
    };
    match value {
        Value::Array(items) => items.into_iter().flat_map(copies).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, it)| (name, expand(it))).collect(),
        other => other,
    }
}
