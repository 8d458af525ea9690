//! Reads the config file.
//!
//! A file that an earlier release accepted is never refused. Where that release misread a value, or
//! the value is ambiguous, there is a warning.

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::FromArgMatches;
use leaseq_proto::{Setting, limits, wire};
use toml::{Table, Value};

use super::{
    options::{Options, option_names, option_parser},
    schedules,
};
use crate::access::file::hidden_cause;

#[derive(Clone, Debug, PartialEq)]
pub enum Declared {
    Queue { name: String, settings: Vec<Setting> },
    Schedule { name: String, settings: wire::ScheduleSettings },
}

#[derive(Default)]
pub struct File {
    pub options: Options,
    /// In the order in which to declare them.
    pub declared: Vec<Declared>,
    pub warnings: Vec<String>,
}

pub fn parse(text: &str) -> Result<File> {
    let File { mut options, mut declared, mut warnings } = File::default();
    let mut queues = Vec::new();
    let keys = text.parse().map_err(|error| match hidden_cause(text, &error) {
        Some(cause) => anyhow!(error).context(cause),
        None => anyhow!(error),
    })?;
    for (key, value) in normalized(keys)? {
        if key == "queues" {
            for (name, settings) in table(&key, value)? {
                let settings = queue_settings(&name, settings, &mut warnings);
                let settings = settings.with_context(|| format!("queue {name:?}"))?;
                queues.push((name, settings));
            }
        } else if key == "schedules" {
            for (name, settings) in table(&key, value)? {
                let schedule = schedules::declared(&name, settings);
                declared.push(schedule.with_context(|| format!("schedule {name:?}"))?);
            }
        } else if option_names().contains(&key) {
            let text = scalar(&key, value)?;
            let flag = format!("--{}={text}", key.replace('_', "-"));
            let matches = option_parser().try_get_matches_from([flag]);
            let matches = matches.map_err(|_| anyhow!("{key} cannot be {text:?}; see --help"))?;
            options.update_from_arg_matches(&matches)?;
        } else {
            bail!(
                "unknown key {key:?}; use {}, [queues.NAME] or [schedules.NAME]",
                option_names().join(", ")
            );
        }
    }
    // A dead-letter queue is made with its source, with defaults of its own, and updated after.
    let dlqs =
        queues.iter().flat_map(|(_, settings)| settings).filter_map(|setting| match setting {
            Setting::DeadLetterQueue(name) => name.clone(),
            _ => None,
        });
    let dlqs: Vec<_> = dlqs.collect();
    queues.sort_by_key(|(name, _)| dlqs.contains(name));
    let queues = queues.into_iter().map(|(name, settings)| Declared::Queue { name, settings });
    Ok(File { options, declared: queues.chain(declared).collect(), warnings })
}

fn queue_settings(name: &str, settings: Value, warnings: &mut Vec<String>) -> Result<Vec<Setting>> {
    limits::check_queue_name(name)?;
    let settings = normalized(table(name, settings)?)?.into_iter().map(|(key, value)| {
        ensure!(!value.is_table(), "to put a dot in a name, quote it: [queues.\"{name}.{key}\"]");
        let mut text = scalar(&key, value)?;
        if let Some(meant) = reworded(name, &key, &text) {
            warnings.push(format!("queue {name:?}: {key} = {text:?} is taken for {meant:?}"));
            text = meant;
        }
        Ok(Setting::parse(&key, &text)?)
    });
    settings.collect()
}

/// What a doubtful value of a queue's setting stands for, in a form that has one meaning.
fn reworded(queue: &str, key: &str, text: &str) -> Option<String> {
    let switch = Setting::parse("ordered", text).ok();
    match (key, switch) {
        ("dead_letter_queue", Some(Setting::Ordered(true))) => {
            Some(format!("{queue}{}", limits::DLQ_SUFFIX))
        }
        ("dead_letter_queue", Some(_)) => Some("none".into()),
        ("owner", _) if text == "false" => Some("none".into()),
        // Release 0.1.0 read M as months. Minutes could expire the messages that are stored.
        _ if Setting::parse(key, text).is_err() && text.matches(char::is_uppercase).eq(["M"]) => {
            Some(text.replace('M', "months")).filter(|meant| Setting::parse(key, meant).is_ok())
        }
        _ => None,
    }
}

/// Keys may be spelt as their flags are, and in any case.
pub(super) fn normalized(table: Table) -> Result<Table> {
    let mut normal = Table::new();
    for (key, value) in table {
        let key = key.to_lowercase().replace('-', "_");
        ensure!(normal.insert(key.clone(), value).is_none(), "{key} is set twice");
    }
    Ok(normal)
}

pub(super) fn table(key: &str, value: Value) -> Result<Table> {
    match value {
        Value::Table(table) => Ok(table),
        other => {
            bail!("{key} is of type {}; write a table such as [queues.NAME]", other.type_str())
        }
    }
}

pub(super) fn scalar(key: &str, value: Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text),
        Value::Integer(number) => Ok(number.to_string()),
        Value::Boolean(switch) => Ok(switch.to_string()),
        Value::Array(items) if matches!(key, "http_hosts" | "peers") => {
            let items = items.into_iter().map(|item| scalar(key, item));
            Ok(items.collect::<Result<Vec<_>>>()?.join(","))
        }
        other => bail!("{key} cannot be of type {}", other.type_str()),
    }
}

#[cfg(test)]
mod tests {
    use bytesize::ByteSize;

    use super::*;

    const FILE: &str = r#"
listen = "127.0.0.1:1"
max_body_bytes = "2MiB"

[schedules.Nightly]
queue = "Emails"
cron = "30 2 * * *"
headers = { Task-Name = "report" }
missed = "all"

[queues.dead]
max_messages = 10

[queues.Emails]
dead_letter_queue = "dead"
ordered = true
"#;

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let forms = [
            FILE.to_owned(),
            format!("\u{feff}{}", FILE.replace('\n', "\r\n")),
            FILE.replace("max_", "Max-").replace("queues", "QUEUES").replace("all", "ALL"),
        ];
        for form in forms {
            let File { options, declared, .. } = parse(&form).unwrap();
            assert_eq!(options.listen.as_deref(), Some("127.0.0.1:1"));
            assert_eq!(options.max_body_bytes, Some(ByteSize::mib(2)));
            let [Declared::Queue { name: source, .. }, dead, Declared::Schedule { name, settings }] =
                &declared[..]
            else {
                panic!("{declared:?}")
            };
            assert_eq!(source, "Emails", "a source comes before its dead-letter queue");
            assert_eq!(
                *dead,
                Declared::Queue {
                    name: "dead".into(),
                    settings: vec![Setting::MaxMessages(Some(10))]
                }
            );
            assert_eq!(
                (&**name, settings.queue(), settings.missed()),
                ("Nightly", "Emails", wire::Missed::All)
            );
            assert_eq!(settings.headers.as_ref().unwrap().entries["Task-Name"], "report");
        }
    }

    #[test]
    fn a_mistake_in_the_file_is_named() {
        for (text, named) in [
            ("lisen = 'x'", "\"lisen\""),
            ("log_format = 'xml'", "log_format cannot be \"xml\""),
            ("listen = 'a'\nLISTEN = 'b'", "listen is set twice"),
            ("[queues.a]\ncolour = 1", "\"colour\" is not a queue setting"),
            ("[queues.a]\nttl = 30", "ttl cannot be \"30\""),
            ("[queues.a.dlq]\nttl = '1s'", "[queues.\"a.dlq\"]"),
            ("[queues.'a b']", "not a queue name"),
            ("[schedules.a]\nzone = 'UTC'", "schedule \"a\": unknown key \"zone\""),
            ("[schedules.a]\nmissed = 'some'", "write latest, all or skip"),
            ("[schedules.a]\ncron = '@daily'\nevery = '1h'", "not both"),
            ("[schedules.a]\nheaders = 'a=b'", "write headers as"),
            ("listen = ", "line 1"),
            ("log = “info”", "curly quotes"),
        ] {
            let error = format!("{:#}", parse(text).err().expect(text));
            assert!(error.contains(named), "{text}: {error}");
        }
    }
}
