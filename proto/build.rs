//! Compiles the `.proto` files with protox, so that building needs no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=leaseq");
    let files = protox::compile(["leaseq/v1/leaseq.proto"], ["."])?;
    prost_build::Config::new()
        .bytes(["."])
        .btree_map(["."])
        .boxed(".leaseq.v1.EntryResult.error")
        .boxed(".leaseq.v1.EntryResult.not_stored")
        .boxed(".leaseq.v1.NewMessage.unique")
        .boxed(".leaseq.v1.Message.details")
        .boxed(".leaseq.v1.BrokerFrame.reply.message")
        .boxed(".leaseq.v1.Peek.filter")
        .boxed(".leaseq.v1.Purge.filter")
        .boxed(".leaseq.v1.SummarizeFailures.filter")
        .boxed(".leaseq.v1.StartRedrive.filter")
        .boxed(".leaseq.v1.BrokerFrame.reply.queue")
        .boxed(".leaseq.v1.ClientFrame.call.take_ticket")
        .boxed(".leaseq.v1.CreateQueue.settings")
        .boxed(".leaseq.v1.UpdateQueue.settings")
        .boxed(".leaseq.v1.CreateSchedule.settings")
        .boxed(".leaseq.v1.UpdateSchedule.settings")
        .boxed(".leaseq.v1.CreateFlow.then")
        .boxed(".leaseq.v1.BrokerFrame.reply.schedule")
        .boxed(".leaseq.v1.BrokerFrame.reply.flow")
        .boxed(".leaseq.v1.BrokerFrame.reply.group")
        .boxed(".leaseq.v1.SetGroup.overrides")
        .skip_debug([".leaseq.v1.Hello"])
        .compile_fds(files)?;
    Ok(())
}
