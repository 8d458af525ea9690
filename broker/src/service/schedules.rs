//! Managing schedules. The right that a call needs depends on the schedule's queue, so it is checked
//! in the same command that finds the schedule.

use leaseq_proto::{
    Error, MessageId, Result, limits, millis,
    wire::{self, Reply},
};

use super::{
    Caller, Response, Service,
    caller::Grant,
    entry, schedule_settings,
    template::{PAGE_BYTES, PAGE_ENTRIES},
};
use crate::{
    access::Right,
    engine::{Format, Handle, Obstacle, RequestClass, ScheduleId, ScheduleInfo, Txn, weight},
};

/// What a schedule takes in a reply beside its body and headers.
const SCHEDULE_BYTES: usize = 3 << 10;

/// The code and the text of why it is not sending.
fn explain(obstacle: &Obstacle, queue: &str) -> (&'static str, String) {
    match obstacle {
        Obstacle::Paused => {
            ("paused", "it is paused, and skips its times until it is resumed".into())
        }
        Obstacle::Overlap(previous) => (
            "overlap",
            format!(
                "its previous message, {}, is still waiting or running in queue {queue:?}; see to \
                 that queue's workers or its pause, cancel the message, or allow overlap",
                MessageId::from(previous.0)
            ),
        ),
        Obstacle::Clock => (
            "clock",
            "the broker's clock is behind a time that it has sent or skipped, and none comes twice; \
             if the clock was wrong then, delete the schedule and create it again"
                .into(),
        ),
        Obstacle::Refused(error) => (error.code().as_str(), error.message().into()),
    }
}

fn to_wire(ScheduleInfo { schedule, late, obstacle }: ScheduleInfo) -> wire::Schedule {
    let (history, queue) = (schedule.history, &schedule.settings.template.queue);
    let (cause, explanation) = obstacle.map(|it| explain(&it, queue)).unwrap_or_default();
    let skips = history.skipped_by_cause();
    wire::Schedule {
        name: schedule.name.to_string(),
        settings: Some(schedule_settings::to_wire(&schedule.settings)),
        paused: schedule.paused,
        next_at_ms: (!schedule.paused).then_some(history.next_ms),
        last_at_ms: history.last.map(|last| last.for_ms),
        last_message: history.last.map(|last| last.message.0),
        sent: history.sent,
        triggered: history.triggered,
        skipped: skips.iter().map(|(_, count)| count).sum(),
        skipped_by_cause: skips.map(|(cause, count)| (cause.into(), count)).into(),
        skipped_since_sent: history.skipped_since_sent,
        late_ms: millis(late),
        cause: cause.into(),
        explanation,
    }
}

/// The schedule of this name, if `grant` has `right` on its queue.
fn find(txn: &Txn<'_>, grant: &Grant, right: Right, name: &str) -> Result<ScheduleId> {
    let id = txn.find_schedule(name)?;
    grant.needs(right, &txn.schedule(id).settings.template.queue).map(|()| id)
}

impl Service {
    pub(super) async fn create_schedule(
        &self,
        caller: &Caller,
        call: wire::CreateSchedule,
    ) -> Result<wire::Schedule> {
        let (wire::CreateSchedule { name, settings, replace }, grant) = (call, caller.grant());
        let settings =
            schedule_settings::changed(None, *settings.unwrap_or_default(), self.max_body_bytes)?;
        self.require_format(&self.engine()?, Format::V2).await?;
        self.on_schedule(move |txn| {
            if txn.find_schedule(&name).is_ok() {
                find(txn, &grant, Right::Admin, &name)?;
            }
            if replace {
                txn.set_schedule(&name, settings)
            } else {
                txn.create_schedule(&name, settings)
            }
        })
        .await
    }

    pub(super) async fn update_schedule(
        &self,
        caller: &Caller,
        call: wire::UpdateSchedule,
    ) -> Result<wire::Schedule> {
        let (changes, grant) = (*call.settings.unwrap_or_default(), caller.grant());
        schedule_settings::check_timing(&changes)?;
        let max_body_bytes = self.max_body_bytes;
        self.on_schedule(move |txn| {
            let old = &txn.schedule(find(txn, &grant, Right::Admin, &call.name)?).settings;
            let settings = schedule_settings::changed(Some(old), changes, max_body_bytes)?;
            txn.set_schedule(&call.name, settings)
        })
        .await
    }

    /// Makes or updates a schedule of the config file, as [`Self::declare_queue`] does a queue.
    pub async fn declare_schedule(
        &self,
        engine: &Handle,
        name: String,
        settings: wire::ScheduleSettings,
    ) -> Result<()> {
        let settings = schedule_settings::changed(None, settings, self.max_body_bytes)?;
        self.require_format(engine, Format::V2).await?;
        let keeps_updates = self.cluster().is_some();
        let declared = engine.run_in(RequestClass::Control, weight::sender(), move |txn, _| {
            if keeps_updates {
                txn.declare_schedule(&name, settings)
            } else {
                txn.set_schedule(&name, settings)
            }
        });
        declared.await.map(drop)
    }

    pub(super) async fn get_schedule(
        &self,
        caller: &Caller,
        call: wire::GetSchedule,
    ) -> Result<wire::Schedule> {
        let grant = caller.grant();
        self.on_schedule(move |txn| find(txn, &grant, Right::Observe, &call.name)).await
    }

    pub(super) async fn pause_schedule(
        &self,
        caller: &Caller,
        call: wire::PauseSchedule,
    ) -> Result<wire::Schedule> {
        let grant = caller.grant();
        self.on_schedule(move |txn| {
            find(txn, &grant, Right::Admin, &call.name)
                .inspect(|&id| txn.pause_schedule(id, call.paused))
        })
        .await
    }

    pub(super) async fn delete_schedule(
        &self,
        caller: &Caller,
        call: wire::DeleteSchedule,
    ) -> Result<wire::Done> {
        let (engine, grant) = (self.engine()?, caller.grant());
        let deleted = engine.run(move |txn| {
            find(txn, &grant, Right::Admin, &call.name).map(|id| txn.delete_schedule(id))
        });
        deleted.await.map(|()| wire::Done {})
    }

    pub(super) async fn trigger_schedule(
        &self,
        caller: &Caller,
        call: wire::TriggerSchedule,
    ) -> Result<wire::Results> {
        let (wire::TriggerSchedule { name, idempotency_key: key }, grant) = (call, caller.grant());
        if key.len() > limits::KEY_BYTES {
            return Err(Error::invalid(format!("a key has up to {} bytes", limits::KEY_BYTES)));
        }
        let engine = self.engine()?;
        let sent =
            engine.run_in(RequestClass::Control, weight::sender(), move |txn, backpressure| {
                let id = find(txn, &grant, Right::Admin, &name)?;
                txn.trigger_schedule(id, Some(&*key).filter(|key| !key.is_empty()), backpressure)
            });
        let sent = sent.await?;
        Ok(wire::Results { entries: vec![entry(Ok((sent.id.0, sent.duplicate)))] })
    }

    pub(super) async fn list_schedules(
        &self,
        caller: &Caller,
        call: wire::ListSchedules,
    ) -> Result<Response> {
        let (page, next_cursor) = self.page_of_schedules(caller, call.cursor).await?;
        let permits = caller.reserve_reply(page.iter().map(reply_bytes).sum()).await;
        let schedules = page.into_iter().map(to_wire).collect();
        Ok(Response {
            reply: Reply::Schedules(wire::Schedules { schedules, next_cursor }),
            permits,
        })
    }

    /// Every schedule that the caller may observe, by name.
    pub async fn schedules(&self, caller: &Caller) -> Result<Vec<ScheduleInfo>> {
        self.check_observer(caller)?;
        let (mut all, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(from) = cursor {
            let (page, next) = self.page_of_schedules(caller, from).await?;
            all.extend(page);
            cursor = next;
        }
        Ok(all)
    }

    /// Also gives the name to go on from.
    async fn page_of_schedules(
        &self,
        caller: &Caller,
        from: String,
    ) -> Result<(Vec<ScheduleInfo>, Option<String>)> {
        let (engine, grant) = (self.engine()?, caller.grant());
        let page = engine.run(move |txn| {
            let (mut page, mut bytes) = (Vec::new(), 0);
            for (seen, id) in Vec::from_iter(txn.schedule_ids(&from).take(PAGE_ENTRIES + 1))
                .into_iter()
                .enumerate()
            {
                let schedule = txn.schedule(id);
                if seen == PAGE_ENTRIES || bytes >= PAGE_BYTES {
                    return Ok((page, Some(schedule.name.to_string())));
                }
                if grant.has(Right::Observe, &schedule.settings.template.queue) {
                    bytes += schedule.settings.template.size();
                    page.push(txn.schedule_info(id));
                }
            }
            Ok((page, None))
        });
        page.await
    }

    /// Runs a command, and describes the schedule that it was about.
    async fn on_schedule(
        &self,
        command: impl FnOnce(&mut Txn<'_>) -> Result<ScheduleId> + Send + 'static,
    ) -> Result<wire::Schedule> {
        let run = move |txn: &mut Txn<'_>, _| command(txn).map(|id| txn.schedule_info(id));
        self.engine()?.run_in(RequestClass::Control, weight::sender(), run).await.map(to_wire)
    }
}

fn reply_bytes(info: &ScheduleInfo) -> usize {
    SCHEDULE_BYTES + info.schedule.settings.template.size()
}
