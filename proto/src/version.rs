//! Protocol versions.
//!
//! A broker ignores the fields that it does not know, and a call without one of its fields may do
//! something quite different. So a call that uses a field is made only on a connection whose
//! version has that field.

use crate::wire::{self, Call};

/// The newest protocol version.
pub const VERSION: u32 = 2;

impl Call {
    /// The lowest protocol version in which this call means what it says.
    pub fn version(&self) -> u32 {
        let needs_2 = match self {
            Self::CreateQueue(wire::CreateQueue { settings: Some(settings), .. })
            | Self::UpdateQueue(wire::UpdateQueue { settings: Some(settings), .. }) => {
                let present = wire::QueueSettings::clone(settings).present().flatten();
                return present.map(|setting| setting.version()).max().unwrap_or(1);
            }
            Self::Send(send) => send.messages.iter().any(wire::NewMessage::needs_version_2),
            Self::AckAndSend(call) => {
                call.result.is_some() || call.messages.iter().any(wire::NewMessage::needs_version_2)
            }
            Self::Ack(wire::Ack { results, .. }) | Self::Receive(wire::Receive { results, .. }) => {
                !results.is_empty()
            }
            Self::Extend(extend) => extend.progress.is_some(),
            Self::Release(release) => release.whole_group,
            Self::PauseQueue(pause) => pause.for_ms.is_some(),
            Self::Purge(wire::Purge { dry_run: true, .. }) => true,
            Self::Peek(wire::Peek { filter: Some(filter), .. })
            | Self::Purge(wire::Purge { filter: Some(filter), .. })
            | Self::StartRedrive(wire::StartRedrive { filter: Some(filter), .. }) => {
                filter.needs_version_2()
            }
            Self::SummarizeFailures(call) => call.filter.is_some(),
            Self::GetMessage(_)
            | Self::WatchLeases(_)
            | Self::CancelMessage(_)
            | Self::RescheduleMessage(_)
            | Self::AdvanceClock(_)
            | Self::CreateSchedule(_)
            | Self::UpdateSchedule(_)
            | Self::GetSchedule(_)
            | Self::ListSchedules(_)
            | Self::PauseSchedule(_)
            | Self::TriggerSchedule(_)
            | Self::DeleteSchedule(_)
            | Self::CreateFlow(_)
            | Self::GetFlow(_)
            | Self::SealFlow(_)
            | Self::CancelFlow(_)
            | Self::ListFlows(_)
            | Self::ListGroups(_)
            | Self::GetGroup(_)
            | Self::SetGroup(_)
            | Self::PauseGroup(_) => true,
            _ => false,
        };
        if needs_2 { 2 } else { 1 }
    }
}

impl wire::NewMessage {
    /// Whether it uses a field that version 1 lacks.
    pub fn needs_version_2(&self) -> bool {
        let is_debounced = |it: &wire::Unique| it.debounce_ms > 0 || it.debounce_max_ms > 0;
        self.due_at_ms.is_some()
            || self.flow.is_some()
            || self.awaited
            || self.unique.as_deref().is_some_and(is_debounced)
    }
}

impl wire::Filter {
    fn needs_version_2(&self) -> bool {
        let Self { id: _, reason: _, state, exact, group, headers, source_queue, flow } = self;
        *state > wire::MessageState::Held.into()
            || *exact
            || group.is_some()
            || !headers.is_empty()
            || source_queue.is_some()
            || flow.is_some()
    }
}
