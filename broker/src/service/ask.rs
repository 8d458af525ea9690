//! Calls with their replies' own types, for the fronts that do not just pass frames on.

use leaseq_proto::{
    Result,
    wire::{self, Call, Reply},
};

use super::{Caller, Service};

pub trait TypedCall {
    type Output;

    fn into_call(self) -> Call;
    fn from_reply(reply: Reply) -> Option<Self::Output>;
}

macro_rules! typed_calls {
    ($($call:ident => $reply:ident: $output:ty,)*) => {$(
        impl TypedCall for wire::$call {
            type Output = $output;

            fn into_call(self) -> Call {
                Call::$call(self)
            }

            fn from_reply(reply: Reply) -> Option<$output> {
                if let Reply::$reply(output) = reply { Some(output) } else { None }
            }
        }
    )*};
}

typed_calls! {
    Send => Results: wire::Results,
    Receive => Received: wire::Received,
    Extend => Results: wire::Results,
    Ack => Results: wire::Results,
    Nack => Results: wire::Results,
    Release => Results: wire::Results,
    AckAndSend => Results: wire::Results,
    WatchLeases => Results: wire::Results,
    GetMessage => Message: Box<wire::Message>,
    CancelMessage => MessageCancelled: wire::MessageCancelled,
    RescheduleMessage => MessageRescheduled: wire::MessageRescheduled,
    DeleteQueue => Done: wire::Done,
    PauseQueue => Queue: Box<wire::Queue>,
    Purge => Purged: wire::Purged,
    Peek => Peeked: wire::Peeked,
    SummarizeFailures => FailureSummary: wire::FailureSummary,
    StartRedrive => Redrive: wire::Redrive,
    ListRedrives => Redrives: wire::Redrives,
    CancelRedrive => Redrive: wire::Redrive,
}

impl Service {
    /// [`Service::call`], which ends any wait when the broker stops. The answer counts against the
    /// budget for replies until the caller is dropped.
    pub async fn ask<C: TypedCall>(&self, caller: &Caller, call: C) -> Result<C::Output> {
        self.check_ready()?;
        let response = self.call(caller, call.into_call(), Vec::new(), caller.ended()).await?;
        caller.reply_permits.lock().extend(response.permits);
        Ok(C::from_reply(response.reply).expect("each call has one kind of reply"))
    }
}
