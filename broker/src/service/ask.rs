//! Calls with their replies' own types, for the fronts that do not just pass frames on.

use leaseq_proto::{
    Result,
    wire::{self, Call, Reply},
};

use super::{Caller, Service};

pub trait Question {
    type Answer;

    fn into_call(self) -> Call;
    fn answer_in(reply: Reply) -> Option<Self::Answer>;
}

macro_rules! questions {
    ($($call:ident => $reply:ident: $answer:ty,)*) => {$(
        impl Question for wire::$call {
            type Answer = $answer;

            fn into_call(self) -> Call {
                Call::$call(self)
            }

            fn answer_in(reply: Reply) -> Option<$answer> {
                if let Reply::$reply(answer) = reply { Some(answer) } else { None }
            }
        }
    )*};
}

questions! {
    Send => Results: wire::Results,
    Receive => Received: wire::Received,
    Ack => Results: wire::Results,
    Extend => Results: wire::Results,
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
    pub async fn ask<Q: Question>(&self, caller: &Caller, question: Q) -> Result<Q::Answer> {
        self.check_ready()?;
        let response = self.call(caller, question.into_call(), caller.ended()).await?;
        caller.answers.lock().extend(response.permits);
        Ok(Q::answer_in(response.reply).expect("each call has one kind of reply"))
    }
}
