//! Purges and redrives. A filter may need text from the disk, so it is resolved here into a fixed
//! set of messages, and the engine then works through that by itself.

use std::time::Duration;

use leaseq_proto::{Error, ErrorCode, Result, wire};
use roaring::RoaringTreemap;

use super::{
    Caller, Cutoff, Service,
    search::{Scope, Search, is_for_finished},
};
use crate::{
    access::Right,
    engine::{
        Action, Entry, QueueInfo, RequestClass, Selection, Skips, SweepInfo, SweepState, weight,
    },
};

/// A selection must fit one commit. This is twelve million messages, however scattered.
const MAX_SELECTION_BYTES: usize = 24 << 20;
/// How often a long purge is looked in on.
const PURGE_WATCH: Duration = Duration::from_millis(10);

fn to_wire(sweep: SweepInfo) -> Option<wire::Redrive> {
    let Action::Redrive { to, pace } = sweep.action else { return None };
    let state = match sweep.state {
        SweepState::Running => wire::RedriveState::Running,
        SweepState::Blocked => wire::RedriveState::Blocked,
        SweepState::Done => wire::RedriveState::Done,
        SweepState::Cancelled => wire::RedriveState::Cancelled,
    };
    let Skips { leased, no_queue, too_large, damaged } = sweep.skips;
    let causes = [
        ("leased", leased),
        ("no_queue", no_queue),
        ("too_large", too_large),
        ("damaged", damaged),
    ];
    let causes = causes.into_iter().filter(|&(_, count)| count > 0);
    Some(wire::Redrive {
        id: sweep.id,
        queue: sweep.queue.to_string(),
        to: to.unwrap_or_default(),
        state: state.into(),
        total: sweep.total,
        moved: sweep.swept,
        skipped: sweep.skipped,
        skipped_by_cause: causes.map(|(cause, count)| (cause.into(), count)).collect(),
        started_at_ms: sweep.started_wall_ms,
        per_second: (!pace.is_zero()).then(|| pace.as_secs_f64().recip()),
    })
}

impl Service {
    /// Answers when the messages are gone. Once begun it goes on without its caller.
    pub(super) async fn purge(&self, caller: &Caller, call: wire::Purge) -> Result<wire::Purged> {
        let filter = *call.filter.unwrap_or_default();
        if call.dry_run {
            return self.count(caller, call.queue, filter, Scope::All).await;
        }
        let queue = self.queue_info(call.queue).await?;
        let selection = self.select(&queue, (filter, Scope::All), caller.cutoff, None).await?;
        let mut sweep = self.start_sweep(&queue, Action::Purge, selection).await?;
        while !sweep.state.has_ended() {
            tokio::time::sleep(PURGE_WATCH).await;
            let id = sweep.id;
            sweep = self.engine()?.run(move |txn| txn.sweep(id)).await.map_err(|_| {
                Error::new(ErrorCode::OutcomeUnknown, "the purge began, but its count was lost")
            })?;
        }
        let (count, finished) = (sweep.swept, sweep.swept_finished);
        tracing::info!(queue = &*queue.name, messages = count, finished, "purged");
        Ok(wire::Purged { count, finished, summary: None })
    }

    pub(super) async fn start_redrive(
        &self,
        caller: &Caller,
        call: wire::StartRedrive,
    ) -> Result<wire::Redrive> {
        let filter = *call.filter.unwrap_or_default();
        if is_for_finished(&filter) {
            return Err(Error::invalid(
                "a message that has ended cannot be redriven; send it again",
            ));
        }
        let rate = call.rate.and_then(wire::Rate::limited);
        rate.map_or(Ok(()), |rate| rate.check("the redrive's rate"))?;
        let pace = rate.map_or(Duration::ZERO, |rate| rate.per.div_f64(rate.count as f64));
        let to = Some(call.to.clone()).filter(|to| !to.is_empty());
        let queue = self.queue_info(call.queue.clone()).await?;
        if let Some(to) = to.clone() {
            self.queue_info(to).await?;
        }
        let sender = (to.is_none() && !caller.has_everywhere(Right::Send)).then_some(caller);
        let selection =
            self.select(&queue, (filter, Scope::Unfinished), caller.cutoff, sender).await?;
        if call.dry_run {
            let total = match selection {
                Selection::All => queue.depth.iter().sum(),
                Selection::Only { seqs, .. } => seqs.len(),
            };
            let (queue, to, state) = (call.queue, call.to, wire::RedriveState::DryRun.into());
            return Ok(wire::Redrive { queue, to, state, total, ..Default::default() });
        }
        let sweep = self.start_sweep(&queue, Action::Redrive { to, pace }, selection).await?;
        tracing::info!(
            queue = call.queue,
            id = sweep.id,
            messages = sweep.total,
            "redrive started"
        );
        Ok(to_wire(sweep).expect("it is a redrive"))
    }

    pub(super) async fn list_redrives(&self, caller: &Caller) -> Result<wire::Redrives> {
        let sweeps = self.engine()?.run(|txn| Ok(txn.sweeps())).await?;
        let visible = sweeps.into_iter().filter(|sweep| caller.has(Right::Observe, &sweep.queue));
        Ok(wire::Redrives { redrives: visible.filter_map(to_wire).collect() })
    }

    pub(super) async fn cancel_redrive(
        &self,
        caller: &Caller,
        call: wire::CancelRedrive,
    ) -> Result<wire::Redrive> {
        caller
            .needs(Right::Admin, &self.engine()?.run(move |txn| txn.sweep(call.id)).await?.queue)?;
        let engine = self.engine()?;
        let cancel = engine.run(move |txn| {
            if txn.sweep(call.id)?.action != Action::Purge {
                txn.cancel_sweep(call.id);
            }
            txn.sweep(call.id)
        });
        to_wire(cancel.await?).ok_or_else(|| {
            Error::new(
                ErrorCode::RedriveNotFound,
                format!("{} is not a redrive; list them", call.id),
            )
        })
    }

    /// The messages that match. A `sender` must have the right to send to the source of each.
    async fn select(
        &self,
        queue: &QueueInfo,
        (filter, scope): (wire::Filter, Scope),
        cutoff: Option<Cutoff>,
        sender: Option<&Caller>,
    ) -> Result<Selection> {
        if filter == wire::Filter::default() && cutoff.is_none() && sender.is_none() {
            return Ok(Selection::All);
        }
        let _turn = self.surveys.acquire().await;
        let mut search = Search::up_to(cutoff, queue, filter, scope)?;
        let (mut seqs, mut finished) = (RoaringTreemap::new(), RoaringTreemap::new());
        let may_finish = scope == Scope::All && queue.settings.retention.is_some();
        while let Some(found) = search.next(self).await? {
            if let Some(sender) = sender {
                let mut sources = found.iter().filter_map(Entry::source);
                sources.try_for_each(|source| sender.needs(Right::Send, source))?;
            }
            for entry in &found {
                if let Entry::Unfinished(seq, _) = entry {
                    seqs.insert(seq.0);
                }
                if may_finish || matches!(entry, Entry::Finished(..)) {
                    finished.insert(entry.id().0);
                }
            }
            if seqs.serialized_size() + finished.serialized_size() > MAX_SELECTION_BYTES {
                let message = "the filter matches too many scattered messages; narrow it";
                return Err(Error::new(ErrorCode::BatchTooLarge, message));
            }
        }
        Ok(Selection::Only { seqs, finished })
    }

    async fn start_sweep(
        &self,
        queue: &QueueInfo,
        action: Action,
        of: Selection,
    ) -> Result<SweepInfo> {
        let (id, weight) = (queue.id, weight::sweep(&of));
        self.engine()?
            .run_in(RequestClass::Control, weight, move |txn, _| txn.start_sweep(id, action, of))
            .await
    }
}
