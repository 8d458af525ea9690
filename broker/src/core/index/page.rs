//! The messages with 256 consecutive sequence numbers: the unit of memory and of checkpoints.
//!
//! A message takes one 24-byte slot. Its group, its flow and its [`Extra`] take room only if it has
//! any. Slots of finished messages are squeezed out, so one survivor does not keep a whole page's
//! memory.

use std::iter;

use leaseq_proto::limits;
use minicbor::{CborLen, Decode, Encode};

use crate::core::{
    ids::{Blob, BlobId, FlowId, Group, ShortTime, Time},
    message::{Extra, IndexKey, Message, MessageState},
};

pub const PAGE_SLOTS: u64 = 256;

/// Something about a message whose least value over a queue must be known without a scan.
#[derive(Clone, Copy)]
pub enum Measure {
    /// When its delay, its lease or its own ttl ends.
    Timer,
    /// When it is due by the wall clock, if it is delayed until such a time.
    WallTimer,
    /// When it arrived, if the queue's ttl may take it.
    Arrival,
    /// When it was first due.
    Due,
    /// When it became ready, if it is.
    ReadyAt,
    /// Zero if it is ready, which ranks the pages that have such messages by their number.
    Ready,
    /// Zero if it is held for a dead-letter queue.
    Held,
}

pub const MEASURES: usize = Measure::Held as usize + 1;

/// The value of a measure that does not apply.
pub const NEVER: u64 = u64::MAX;

#[derive(Clone, Copy, Debug)]
struct Slot {
    id: BlobId,
    arrived: ShortTime,
    due: ShortTime,
    /// From the top: 25 bits of size, 4 of priority, 2 of state, and whether it is alive.
    bits: u32,
}

const _: () = assert!(size_of::<Slot>() == 24);

impl Slot {
    fn fits(size: u32, priority: u8) -> bool {
        size < 1 << 25 && priority <= limits::PRIORITY
    }

    fn bits(size: u32, priority: u8, state: MessageState) -> u32 {
        debug_assert!(Self::fits(size, priority));
        size << 7 | u32::from(priority) << 3 | (state as u32) << 1 | 1
    }

    fn of(message: &Message) -> Self {
        Self {
            id: message.id,
            arrived: message.arrived.into(),
            due: message.due.into(),
            bits: Self::bits(message.size, message.priority, message.state),
        }
    }

    fn is_alive(&self) -> bool {
        self.bits & 1 == 1
    }

    fn size(&self) -> u32 {
        self.bits >> 7
    }

    fn priority(&self) -> u8 {
        (self.bits >> 3 & 0b1111) as u8
    }

    fn state(&self) -> MessageState {
        MessageState::ALL[(self.bits >> 1 & 0b11) as usize]
    }

    fn with(&self, group: Group, flow: Option<FlowId>, extra: Extra) -> Message {
        Message {
            id: self.id,
            size: self.size(),
            priority: self.priority(),
            group,
            flow,
            state: self.state(),
            arrived: self.arrived.get(),
            due: self.due.get(),
            extra,
        }
    }

    fn measures(&self, extra: Option<&Extra>) -> [u64; MEASURES] {
        let (arrived, due) = (self.arrived.get().0, self.due.get().0);
        let ready_at = extra.map_or(due, |extra| due.max(extra.retry_at.0));
        let expires = extra.and_then(|extra| extra.expires).map_or(NEVER, |time| time.0);
        match self.state() {
            MessageState::Ready => [expires, NEVER, arrived, due, ready_at, 0, NEVER],
            MessageState::Delayed => match extra.and_then(|extra| extra.rare().due_wall_ms) {
                Some(wall_ms) => [expires, wall_ms, arrived, due, NEVER, NEVER, NEVER],
                None => [expires.min(ready_at), NEVER, arrived, due, NEVER, NEVER, NEVER],
            },
            MessageState::Held if extra.is_some_and(|extra| extra.damaged) => {
                [NEVER, NEVER, NEVER, due, NEVER, NEVER, NEVER]
            }
            MessageState::Held => [NEVER, NEVER, NEVER, due, NEVER, NEVER, 0],
            MessageState::Leased => {
                let lease = extra.and_then(|extra| extra.lease.as_ref());
                [lease.map_or(NEVER, |lease| lease.until.0), NEVER, NEVER, due, NEVER, NEVER, NEVER]
            }
        }
    }
}

#[derive(Debug, Default)]
pub struct Page {
    /// The offsets that have a slot, dead or alive. A slot's index is its offset's rank here.
    present: [u64; 4],
    slots: Vec<Slot>,
    /// These three run beside `slots`, but are no longer than they need to be.
    groups: Vec<Group>,
    flows: Vec<Option<FlowId>>,
    extras: Vec<Option<Box<Extra>>>,
    alive: usize,
}

impl Page {
    pub fn is_empty(&self) -> bool {
        self.alive == 0
    }

    pub fn get(&self, offset: u64) -> Option<Message> {
        self.index_of(offset).map(|index| self.message(index))
    }

    /// Adds a message, at a higher offset than any before.
    pub fn push(&mut self, offset: u64, message: Message) {
        let index = self.push_slot(offset, Slot::of(&message), message.group, message.flow);
        self.put_extra(index, message.extra, None);
    }

    /// Gives its index.
    fn push_slot(&mut self, offset: u64, slot: Slot, group: Group, flow: Option<FlowId>) -> usize {
        let index = self.slots.len();
        self.present[offset as usize / 64] |= 1 << (offset % 64);
        self.slots.push(slot);
        self.alive += 1;
        put(&mut self.groups, index, group);
        put(&mut self.flows, index, flow);
        index
    }

    pub fn update<T>(&mut self, offset: u64, edit: impl FnOnce(&mut Message) -> T) -> Option<T> {
        let index = self.index_of(offset)?;
        let mut boxed = self.extras.get_mut(index).and_then(Option::take);
        let extra = boxed.as_deref_mut().map(std::mem::take).unwrap_or_default();
        let mut message = self.assemble(index, extra);
        let result = edit(&mut message);
        self.slots[index] = Slot::of(&message);
        put(&mut self.groups, index, message.group);
        put(&mut self.flows, index, message.flow);
        self.put_extra(index, message.extra, boxed);
        Some(result)
    }

    pub fn remove(&mut self, offset: u64) -> Option<Message> {
        let index = self.index_of(offset)?;
        let extra = self.extras.get_mut(index).and_then(Option::take);
        let message = self.assemble(index, extra.map(|extra| *extra).unwrap_or_default());
        self.slots[index].bits &= !1;
        self.alive -= 1;
        Some(message)
    }

    /// Gives back the memory of finished messages, once they are most of the page.
    pub fn squeeze(&mut self) {
        if self.alive * 4 <= self.slots.len() {
            let mut kept = Self { slots: Vec::with_capacity(self.alive), ..Self::default() };
            self.iter().for_each(|(offset, message)| kept.push(offset, message));
            *self = kept;
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, Message)> {
        self.living().map(|(offset, index)| (offset, self.message(index)))
    }

    /// The offsets of the messages for which `measure` is at most `bound`.
    pub fn at_most(&self, measure: Measure, bound: u64) -> impl Iterator<Item = u64> {
        self.living().filter_map(move |(offset, index)| {
            let value = self.slots[index].measures(self.extra(index))[measure as usize];
            (value <= bound).then_some(offset)
        })
    }

    pub(in crate::core) fn index_keys(&self) -> impl Iterator<Item = (u64, IndexKey)> {
        self.living().map(|(offset, index)| {
            let (slot, extra) = (&self.slots[index], self.extra(index));
            let group = self.groups.get(index).copied().unwrap_or_default();
            (offset, IndexKey::new(slot.state(), slot.size(), slot.priority(), group, extra))
        })
    }

    /// Every blob that its messages need.
    pub fn blobs(&self) -> impl Iterator<Item = Blob> {
        let living = self.slots.iter().filter(|slot| slot.is_alive());
        let texts = self.extras.iter().flatten().flat_map(|extra| extra.texts());
        living.map(|slot| Blob { id: slot.id, size: slot.size() }).chain(texts)
    }

    /// Each message's offset and id, and its [`Extra`] if it has any.
    pub fn ids(&self) -> impl Iterator<Item = (u64, BlobId, Option<&Extra>)> {
        self.living().map(|(offset, index)| (offset, self.slots[index].id, self.extra(index)))
    }

    /// Otherwise none of its messages has a flow.
    pub fn may_have_flows(&self) -> bool {
        !self.flows.is_empty()
    }

    pub fn offset_of(&self, id: BlobId) -> Option<u64> {
        self.ids().find_map(|(offset, found, _)| (found == id).then_some(offset))
    }

    /// The least value of each measure.
    pub fn least(&self) -> [u64; MEASURES] {
        let mut least = [NEVER; MEASURES];
        for (index, slot) in self.slots.iter().enumerate().filter(|(_, slot)| slot.is_alive()) {
            for (least, value) in least.iter_mut().zip(slot.measures(self.extra(index))) {
                *least = value.min(*least);
            }
        }
        least
    }

    /// The offset and the index of each slot that is alive.
    fn living(&self) -> impl Iterator<Item = (u64, usize)> {
        let (mut present, mut word) = (self.present, 0);
        let offsets = iter::from_fn(move || {
            word += present[word..].iter().position(|&bits| bits != 0)?;
            let bit = present[word].trailing_zeros();
            present[word] ^= 1 << bit;
            Some(word as u64 * 64 + u64::from(bit))
        });
        offsets.zip(0..).filter(|&(_, index)| self.slots[index].is_alive())
    }

    fn index_of(&self, offset: u64) -> Option<usize> {
        let (word, bit) = (offset as usize / 64, 1u64 << (offset % 64));
        let before: u32 = self.present[..word].iter().map(|bits| bits.count_ones()).sum();
        let index = (before + (self.present[word] & (bit - 1)).count_ones()) as usize;
        (self.present[word] & bit != 0 && self.slots[index].is_alive()).then_some(index)
    }

    fn extra(&self, index: usize) -> Option<&Extra> {
        self.extras.get(index)?.as_deref()
    }

    fn message(&self, index: usize) -> Message {
        self.assemble(index, self.extra(index).cloned().unwrap_or_default())
    }

    fn assemble(&self, index: usize, extra: Extra) -> Message {
        let group = self.groups.get(index).copied().unwrap_or_default();
        self.slots[index].with(group, self.flows.get(index).copied().flatten(), extra)
    }

    fn put_extra(&mut self, index: usize, extra: Extra, reuse: Option<Box<Extra>>) {
        if extra == Extra::default() {
            return;
        }

        let mut boxed = reuse.unwrap_or_default();
        *boxed = extra;
        put(&mut self.extras, index, Some(boxed));
    }
}

/// Sets a value in a column that is no longer than it needs to be.
fn put<T: Clone + Default + PartialEq>(column: &mut Vec<T>, index: usize, value: T) {
    if let Some(place) = column.get_mut(index) {
        *place = value;
    } else if value != T::default() {
        column.resize(index, T::default());
        column.push(value);
    }
}

/// A message as a checkpoint stores it. Neighbours have close ids and times, so these are
/// differences from the row before, which makes a plain row about twelve bytes.
#[derive(Encode, Decode, CborLen)]
pub struct Row {
    #[n(0)]
    pub offset: u8,
    #[n(1)]
    pub id: i64,
    #[n(2)]
    pub arrived: i64,
    /// From `arrived`.
    #[n(3)]
    pub due: i64,
    #[n(4)]
    pub size: u32,
    #[n(5)]
    pub priority: u8,
    #[n(6)]
    pub group: Group,
    #[n(7)]
    pub state: MessageState,
    #[n(8)]
    pub extra: Option<Box<Extra>>,
    #[cbor(n(9), default, skip_if = "is_zero")]
    pub flow: i64,
}

pub(super) fn is_zero(step: &i64) -> bool {
    *step == 0
}

impl Page {
    pub fn to_rows(&self) -> Vec<Row> {
        let (mut id, mut arrived, mut flow) = (0, 0, 0);
        let step = |from: &mut u64, to: u64| to.wrapping_sub(std::mem::replace(from, to)) as i64;
        let rows = self.living().map(|(offset, index)| {
            let message = self.assemble(index, Extra::default());
            Row {
                offset: offset as u8,
                id: step(&mut id, message.id.0),
                arrived: step(&mut arrived, message.arrived.0),
                due: message.due.0.wrapping_sub(message.arrived.0) as i64,
                size: message.size,
                priority: message.priority,
                group: message.group,
                state: message.state,
                extra: self.extras.get(index).cloned().flatten(),
                flow: step(&mut flow, FlowId::number(message.flow)),
            }
        });
        rows.collect()
    }

    /// `None` if no page could have given these rows.
    pub fn from_rows(rows: Vec<Row>) -> Option<Self> {
        let in_order = rows.is_sorted_by(|a, b| a.offset < b.offset);
        if !in_order || !rows.iter().all(|row| Slot::fits(row.size, row.priority)) {
            return None;
        }
        let mut page = Self { slots: Vec::with_capacity(rows.len()), ..Self::default() };
        let (mut id, mut arrived, mut flow) = (0u64, 0u64, 0u64);
        for row in rows {
            id = id.wrapping_add_signed(row.id);
            arrived = arrived.wrapping_add_signed(row.arrived);
            flow = flow.wrapping_add_signed(row.flow);
            let slot = Slot {
                id: BlobId(id),
                arrived: Time(arrived).into(),
                due: Time(arrived.wrapping_add_signed(row.due)).into(),
                bits: Slot::bits(row.size, row.priority, row.state),
            };
            let index = page.push_slot(row.offset.into(), slot, row.group, FlowId::new(flow));
            put(&mut page.extras, index, row.extra);
        }
        Some(page)
    }
}
