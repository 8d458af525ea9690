//! The calls of those who follow a message, and a client that makes them.

use std::{pin::pin, time::Duration};

use futures_util::future::join_all;
use leaseq_client::{Client, ErrorCode, MessageId, Result};
use rand::{random_range, random_ratio};
use tokio::time::{sleep, timeout};

use super::{
    Cancel, Event, Follow, Moment, Outcome, Span, Status, Tag, Verb,
    actors::{Actor, some_ms},
    load::{FOLLOWED, Kind, LEASE},
    recorder::{Held, Recorder},
};
use crate::harness::HOUR;

/// How long a wait may outlast its message's ending. That is longer than any fault lasts.
const WAKE_TIME: Duration = Duration::from_secs(60);

/// A message of the followed queue.
#[derive(Clone, Copy)]
pub struct Target {
    pub tag: Tag,
    pub id: MessageId,
}

impl Recorder {
    fn note_follow(&self, tag: Tag, began: Moment, event: Event) {
        let span = Span { began, ended: self.now() };
        self.history.lock().follows.push(Follow { tag, span, event });
    }

    /// Says whether the message is known to have ended.
    pub async fn get(&self, client: &Client, Target { tag, id }: Target, wait: Duration) -> bool {
        let began = self.now();
        let status = match client.wait(FOLLOWED, id, wait).await {
            Ok(found) => Some(Status {
                state: found.state,
                progress: found.message.progress,
                result: found.result.map(|result| crc32fast::hash(&result)),
                ended_at: found.ended_at,
                is_partial: found.partial,
            }),
            Err(error) if error.code() == ErrorCode::MessageNotFound => None,
            Err(error) => {
                self.note_error(&error);
                return false;
            }
        };
        let has_ended = status.as_ref().is_none_or(Status::has_ended);
        self.note_follow(tag, began, Event::Got { wait, status });
        has_ended
    }

    async fn cancel(&self, client: &Client, Target { tag, id }: Target) {
        let began = self.now();
        let cancelled = client.cancel(FOLLOWED, id).await;
        let cancel = match cancelled.inspect_err(|error| self.note_error(error)) {
            Ok(cancelled) if cancelled.running => Cancel::Marked,
            Ok(_) => Cancel::Removed,
            Err(_) => Cancel::Unconfirmed,
        };
        self.note_follow(tag, began, Event::Cancel(cancel));
    }

    async fn reschedule(&self, client: &Client, Target { tag, id }: Target, delay: Duration) {
        let began = self.now();
        let outcome = self.outcome(&client.reschedule(FOLLOWED, id, delay).await);
        self.note_follow(tag, began, Event::Reschedule { delay, outcome });
    }

    /// Extends a lease, with progress.
    pub async fn report(&self, client: &Client, held: &Held) {
        let (began, text) = (self.now(), format!("step {}", self.next_tag()));
        let extend = async {
            let reply = client.extend_with(FOLLOWED, &held.receipt, LEASE, Some(&text)).await;
            let tag = held.tag.expect("every message has a tag");
            // Even a refusal may be that of a repeat, after a first try that worked.
            let is_stored = reply.as_ref().is_ok_and(|it| it.progress_error.is_none());
            let outcome = if is_stored { Outcome::Done } else { Outcome::Unknown };
            self.note_follow(tag, began, Event::Progress { text: text.clone(), outcome });
            let extended = reply?;
            extended.progress_error.inspect(|error| self.note_error(error));
            let cancel_requested = extended.cancel_requested;
            self.note_follow(tag, began, Event::Extended { cancel_requested });
            Result::Ok(())
        };
        self.act(held, Verb::Extend(LEASE), extend).await;
    }
}

impl Actor {
    /// Sends messages, and follows each to its end.
    pub async fn follow(self) {
        while self.goes_on_after(0..100).await {
            join_all((0..8).map(|_| self.follow_one())).await;
        }
    }

    async fn follow_one(&self) {
        let (Self { client, recorder, .. }, draft) = (self, self.draft(Kind::Followed));
        let (message, expires) = (draft.message.clone(), random_ratio(1, 10));
        let message = match random_range(0..2) {
            _ if expires => message.delay(Duration::ZERO).ttl(some_ms(1..50)),
            0 => message.delay(some_ms(0..1_000)),
            _ => message,
        };
        let sent = recorder.send(client, FOLLOWED, &[draft.with(message)], Duration::ZERO).await;
        let Some(&target) = sent.first() else { return };

        let mut waiting = pin!(async {
            while !recorder.get(client, target, HOUR).await {
                sleep(some_ms(0..100)).await;
            }
        });
        let mut meddling = pin!(async {
            sleep(some_ms(0..300)).await;
            match random_range(0..4) {
                0 => recorder.cancel(client, target).await,
                1 if !expires => recorder.reschedule(client, target, some_ms(0..2_000)).await,
                _ => {}
            }
            while !recorder.get(client, target, some_ms(0..300)).await {
                // Once the workers have stopped, nothing else would end it.
                if !self.goes_on_after(0..300).await {
                    recorder.cancel(client, target).await;
                }
            }
            // Too late, unless it is a dead letter.
            if random_ratio(1, 4) {
                recorder.cancel(client, target).await;
            }
        });
        tokio::select! {
            () = &mut waiting => meddling.await,
            () = &mut meddling => {
                if timeout(WAKE_TIME, waiting).await.is_err() {
                    recorder.note_follow(target.tag, recorder.now(), Event::Hung);
                }
            }
        }
    }
}
