//! Reads a schedule that the config file declares. The service checks what its settings mean.

use anyhow::{Context, Result, bail, ensure};
use leaseq_proto::{
    limits, millis, parse_duration,
    wire::{self, schedule_settings::Timing},
};
use toml::Value;

use super::file::{Declared, normalized, scalar, table};

const KEYS: &str =
    "queue, cron, timezone, every, body, headers, priority, group, missed or overlap";

pub fn declared(name: &str, keys: Value) -> Result<Declared> {
    limits::check_schedule_name(name)?;
    let mut settings = wire::ScheduleSettings::default();
    for (key, value) in normalized(table(name, keys)?)? {
        if key == "headers" {
            let Value::Table(headers) = value else {
                bail!("write headers as {{ NAME = \"VALUE\" }}")
            };
            let headers =
                headers.into_iter().map(|(name, value)| scalar(&name, value).map(|it| (name, it)));
            settings.headers = Some(wire::Headers { entries: headers.collect::<Result<_>>()? });
        } else {
            ensure!(
                !value.is_table(),
                "to put a dot in a name, quote it: [schedules.\"{name}.{key}\"]"
            );
            set(&mut settings, &key, scalar(&key, value)?)?;
        }
    }
    Ok(Declared::Schedule { name: name.into(), settings })
}

fn set(settings: &mut wire::ScheduleSettings, key: &str, text: String) -> Result<()> {
    let cannot_be = |remedy: &str| format!("{key} cannot be {text:?}; write {remedy}");
    let variant = format!("{key}_{}", text.trim()).to_uppercase();
    match key {
        "cron" | "every" if settings.timing.is_some() => bail!("give cron or every, not both"),
        "cron" => settings.timing = Some(Timing::Cron(text)),
        "every" => {
            settings.timing = Some(Timing::EveryMs(millis(parse_duration(&text).context("every")?)))
        }
        "queue" => settings.queue = Some(text),
        "timezone" => settings.timezone = Some(text),
        "body" => settings.body = Some(text.into()),
        "group" => settings.group = Some(text),
        "priority" => {
            settings.priority = Some(text.parse().ok().with_context(|| cannot_be("0 to 9"))?)
        }
        "missed" => settings.set_missed(
            wire::Missed::from_str_name(&variant)
                .with_context(|| cannot_be("latest, all or skip"))?,
        ),
        "overlap" => settings.set_overlap(
            wire::Overlap::from_str_name(&variant).with_context(|| cannot_be("skip or allow"))?,
        ),
        _ => bail!("unknown key {key:?}; use {KEYS}"),
    }
    Ok(())
}
