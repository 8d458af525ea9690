//! Send identities, by which the broker knows a repeated frame.
//!
//! The broker remembers the ids of a producer's messages from its lowest unanswered frame on, and
//! only so many. A send that waits for room stays unanswered for long, so such sends get a producer
//! for each queue, where they hold back no others.

use std::collections::{HashMap, VecDeque};

use bytes::Bytes;
use leaseq_proto::{limits, wire};

use super::exchange::CallClass;

/// The ids that the broker is asked to remember for one producer; it allows 100,000.
const MOST_REMEMBERED: usize = 64 * limits::BATCH;
/// Past this many producers, the idle ones are forgotten.
const KEPT_PRODUCERS: usize = 1024;

#[derive(Default)]
pub struct Producers {
    prompt: Producer,
    waiting: HashMap<String, Producer>,
}

impl Producers {
    pub fn of(&mut self, class: CallClass, queue: &str) -> &mut Producer {
        if class != CallClass::WaitingSend {
            return &mut self.prompt;
        }
        if self.waiting.len() >= KEPT_PRODUCERS && !self.waiting.contains_key(queue) {
            self.waiting.retain(|_, producer| !producer.window.is_empty());
        }
        self.waiting.entry(queue.to_owned()).or_default()
    }
}

pub struct Producer {
    id: Bytes,
    lowest_unanswered: u64,
    /// The frames numbered from `lowest_unanswered` on.
    window: VecDeque<Numbered>,
    /// The messages in the window.
    remembered: usize,
}

struct Numbered {
    messages: usize,
    finished: bool,
}

impl Default for Producer {
    fn default() -> Self {
        let id = Bytes::copy_from_slice(&rand::random::<[u8; 16]>());
        Self { id, lowest_unanswered: 1, window: VecDeque::new(), remembered: 0 }
    }
}

impl Producer {
    /// Whether another frame, even a full one, may be numbered.
    pub fn has_room(&self) -> bool {
        self.remembered + limits::BATCH <= MOST_REMEMBERED
    }

    /// Numbers a send that is about to be written, unless it is a repeat.
    pub fn identify(&mut self, send: &mut wire::Send) {
        let identity = send.identity.get_or_insert_with(|| {
            let number = self.lowest_unanswered + self.window.len() as u64;
            self.window.push_back(Numbered { messages: send.messages.len(), finished: false });
            self.remembered += send.messages.len();
            wire::SendIdentity { producer: self.id.clone(), number, ..Default::default() }
        });
        identity.lowest_unanswered = self.lowest_unanswered;
    }

    /// The frame with this number will never be written again.
    pub fn finish(&mut self, number: u64) {
        self.window[(number - self.lowest_unanswered) as usize].finished = true;
        while let Some(oldest) = self.window.pop_front_if(|frame| frame.finished) {
            self.lowest_unanswered += 1;
            self.remembered -= oldest.messages;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identify(producer: &mut Producer, messages: usize) -> wire::SendIdentity {
        let messages = vec![wire::NewMessage::default(); messages];
        let mut send = wire::Send { messages, ..wire::Send::default() };
        producer.identify(&mut send);
        send.identity.unwrap()
    }

    #[test]
    fn one_unanswered_frame_holds_the_window_until_it_is_finished() {
        let mut producer = Producer::default();
        let slow = identify(&mut producer, 1);
        while producer.has_room() {
            let quick = identify(&mut producer, limits::BATCH);
            assert_eq!(quick.lowest_unanswered, slow.number);
            producer.finish(quick.number);
        }
        assert!(producer.remembered <= MOST_REMEMBERED);

        producer.finish(slow.number);
        let next = identify(&mut producer, 1);
        assert_eq!((next.lowest_unanswered, producer.remembered), (next.number, 1));
    }

    #[test]
    fn idle_producers_are_forgotten_and_busy_ones_are_not() {
        let mut producers = Producers::default();
        let busy = identify(producers.of(CallClass::WaitingSend, "busy"), 1);
        for queue in 0..3 * KEPT_PRODUCERS {
            producers.of(CallClass::WaitingSend, &queue.to_string());
        }
        assert!(producers.waiting.len() <= KEPT_PRODUCERS);
        assert_eq!(producers.of(CallClass::WaitingSend, "busy").id, busy.producer);
    }
}
