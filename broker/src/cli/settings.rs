//! A flag for each queue setting, generated from the one table that also defines the wire.

use clap::{Arg, ArgMatches, Command, FromArgMatches};
use leaseq_client::{Setting, Settings};
use leaseq_proto::{SettingInfo, limits};

/// The settings that were given.
pub struct SettingFlags(pub Vec<Setting>);

/// A setting's name as its flag spells it.
pub fn flag_name(setting: &str) -> String {
    setting.replace('_', "-")
}

fn flag(info: &'static SettingInfo, default: &Setting) -> Arg {
    let shown_default = match default {
        Setting::DeadLetterQueue(_) => format!("NAME{}", limits::DLQ_SUFFIX),
        _ => default.to_string(),
    };
    let flag = Arg::new(info.name)
        .long(flag_name(info.name))
        .value_name(info.value_name)
        .value_parser(|text: &str| Setting::parse(info.name, text))
        .allow_negative_numbers(true)
        .help_heading("Settings")
        .help(format!("{} [new queues: {shown_default}]", info.help.trim_end_matches('.')));
    match default {
        Setting::Ordered(_) => {
            flag.num_args(0..=1).require_equals(true).default_missing_value("true")
        }
        _ => flag,
    }
}

impl clap::Args for SettingFlags {
    fn augment_args(command: Command) -> Command {
        let settings = Setting::ALL.iter().zip(Settings::default().to_vec());
        command.args(settings.map(|(info, default)| flag(info, &default)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for SettingFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(
            Setting::ALL.iter().filter_map(|info| matches.get_one(info.name)).cloned().collect(),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| self.0.extend(given.0))
    }
}

#[cfg(test)]
mod tests {
    use clap::Args;

    use super::*;

    fn parse(line: &str) -> Vec<Setting> {
        let command = SettingFlags::augment_args(Command::new("create"));
        let matches = command.try_get_matches_from(line.split(' ')).unwrap();
        SettingFlags::from_arg_matches(&matches).unwrap().0
    }

    #[test]
    fn only_the_flags_given_become_settings() {
        assert_eq!(parse("create"), []);
        assert_eq!(parse("create --ordered=false"), [Setting::Ordered(false)]);
        assert_eq!(
            parse("create --ordered --max-receive-count unlimited"),
            [Setting::MaxReceiveCount(None), Setting::Ordered(true)]
        );
    }
}
