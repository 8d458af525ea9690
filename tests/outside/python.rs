//! The Python example, which knows only the `.proto` files and `docs/protocol.md`.

use std::{fs, path::Path, process::Command};

use crate::harness::*;

/// `python3` must have the packages of `examples/python/requirements.txt`.
#[tokio::test]
async fn the_python_example_takes_messages_through_their_life() -> Result {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let generated = tempfile::tempdir()?;
    let python = || {
        let mut python = Command::new("python3");
        python.current_dir(&repository).env("PYTHONPATH", generated.path());
        python
    };
    let protos = fs::read_dir(repository.join("proto/leaseq/v1"))?;
    let protos = protos.map(|file| Path::new("leaseq/v1").join(file.unwrap().file_name()));
    let out = format!("--python_out={}", generated.path().display());
    run(python().args(["-m", "grpc_tools.protoc", "-Iproto", &out]).args(protos)).await.ok();
    let broker = Broker::running().await;

    let said = run(python().arg("examples/python/tour.py").arg(broker.port.to_string())).await.ok();

    assert_eq!(
        said.lines().collect::<Vec<_>>(),
        [
            "mailed ada@example.com",
            "refused nobody",
            "mailed grace@example.com",
            "dead letter nobody: bad_address",
            "a used receipt is refused: stale_receipt",
        ]
    );
    let ledger = broker.client().await.stats("emails").await.ledger;
    assert_eq!((ledger.accepted, ledger.acked, ledger.moved_out), (3, 2, 1));
    Ok(())
}
