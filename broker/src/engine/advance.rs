//! Advancing a temporary broker's clock.
//!
//! The clock jumps from one due time to the next, and the timers run at each, so that one event
//! leads to another as it would in real time. No client can act in time that is skipped. So requests
//! wait until the advance is over, as do sends and receives that were waiting already, and no wait
//! is cut short.

use std::time::Duration;

use leaseq_proto::{Error, ErrorCode, Result, limits};
use tokio::sync::oneshot;

use super::{
    Engine, Handle, RequestClass,
    clock::{self, Clock},
    context::{Context, ReplySender},
    handle::stopped,
    inbox::Request,
    waiters::Waiters,
};

/// How far all advances together may go. Stored times and printed dates have room for far more.
const MAX_SKIPPED: Duration = Duration::from_hours(100 * 365 * 24);

pub struct Advance {
    left: Duration,
    caller: ReplySender<()>,
}

impl Handle {
    /// Moves time on, and returns once all that was due has happened.
    pub async fn advance_clock(&self, by: Duration) -> Result<()> {
        if !self.is_temporary() {
            let message = "only a broker that runs with --temporary lets its clock be advanced";
            return Err(Error::new(ErrorCode::Unsupported, message));
        }
        let (caller, reply) = oneshot::channel();
        self.inbox().push_advance(Advance { left: by, caller });
        reply.await.unwrap_or_else(stopped)
    }
}

impl Engine {
    /// Takes a step, or goes on with an advance of the clock. There is a step between two advances.
    pub(super) fn step_or_advance(&mut self, clock: &mut Clock) -> Result<(), super::Error> {
        if let Some(advance) = self.advance.take() {
            return self.continue_advance(advance, clock);
        }
        self.step(|| clock.now())?;
        if let Some(advance) = self.requests.advances.pop_front() {
            self.begin_advance(advance);
        }
        Ok(())
    }

    fn begin_advance(&mut self, advance: Advance) {
        let most = MAX_SKIPPED - clock::skipped();
        match limits::check_duration("the advance", advance.left, Duration::ZERO, most) {
            Ok(()) => {
                self.waiters.postpone_deadlines(advance.left);
                self.advance = Some(advance);
            }
            refusal => _ = advance.caller.send(refusal),
        }
    }

    /// Skips to the next due time, and makes one commit there.
    fn continue_advance(
        &mut self,
        Advance { left, caller }: Advance,
        clock: &mut Clock,
    ) -> Result<(), super::Error> {
        self.out_of_room = self.room().is_none();
        if self.out_of_room {
            self.advance = Some(Advance { left, caller });
            return Ok(());
        }
        let until_due = self.state.next_wake().map(|due| due.since(clock.now().time));
        let skip = until_due.map_or(left, |until_due| until_due.min(left));
        clock.skip(skip);
        let (left, now) = (left - skip, clock.now());

        let mut cx = Context {
            txn: self.state.begin(now),
            backpressure: self.backpressure,
            send_limit: 0,
            receive_limit: 0,
            replies: Vec::new(),
        };
        cx.txn.run_timers();
        self.waiters.serve_observers(&mut cx);
        let Context { txn, replies, .. } = cx;
        self.unsaved_background += txn.background_done();
        txn.finish().map_or(Ok(()), |commit| self.commit(&commit))?;
        replies.into_iter().for_each(|reply| reply());

        if left.is_zero() && self.state.next_wake().is_none_or(|due| due > now.time) {
            // The reply leaves with the next step, which serves the waiting sends and receives.
            let work = Box::new(|cx: &mut Context<'_>, _: &mut Waiters| cx.reply(caller, Ok(())));
            let class = RequestClass::Control;
            self.requests.control.push_back(Request { work, weight: 0, class });
        } else {
            self.advance = Some(Advance { left, caller });
        }
        Ok(())
    }
}
