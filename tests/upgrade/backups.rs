//! Backups that one release makes and the other restores.

use crate::{
    harness::*,
    release::{Release::*, *},
    state::State,
    view::View,
};

/// Restores the broker's file `backup` into a new folder, and makes that the broker's.
async fn restore(broker: &mut Broker, release: Release, backup: &str) {
    broker.data_dir = broker.path(&format!("{backup}-restored-by-{release:?}"));
    broker.install(release);
    run(broker.command("restore --data-dir").arg(&broker.data_dir).arg(backup)).await.ok();
}

/// A restore ends the leases, so the view to expect is that of a restore by the old release.
async fn view_after_old_restore(broker: &mut Broker, backup: &str) -> View {
    restore(broker, Old, backup).await;
    broker.start().await;
    let view = View::of(broker).await;
    broker.stop().await;
    view
}

/// A broker of the old release with every kind of state and the backup `old`, which has crashed.
async fn backed_up() -> (Broker, [State; 2]) {
    let mut broker = Old.broker();
    broker.start().await;
    let states = State::stored_and_journaled(&mut broker).await;
    broker.cli("backup old").await.ok();
    broker.kill().await;
    (broker, states)
}

#[tokio::test]
async fn an_old_backup_is_restored_whole_and_rises_only_when_it_is_served() -> Result {
    let (mut broker, states) = backed_up().await;
    let view = view_after_old_restore(&mut broker, "old").await;

    restore(&mut broker, New, "old").await;
    broker.cli("check --backup old").await.ok();
    assert_eq!(broker.format(), OLD_FORMAT);
    broker.start_as(Old).await;
    view.assert_shown_by(&broker).await;
    broker.stop().await;

    broker.start_as(New).await;
    view.assert_shown_by(&broker).await;
    for state in states {
        state.assert_works_without_receipts(&broker).await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_old_release_restores_what_the_new_one_backs_up_before_the_rise() -> Result {
    let (mut broker, states) = backed_up().await;
    broker.install(New);
    broker.cli("backup offline --from-data-dir data").await.ok();
    assert_eq!(broker.format(), OLD_FORMAT);
    broker.start_as(NewKeepingFormat).await;
    broker.cli("backup online").await.ok();
    broker.stop().await;
    let view = view_after_old_restore(&mut broker, "old").await;

    for backup in ["offline", "online"] {
        restore(&mut broker, Old, backup).await;
        broker.start().await;
        view.assert_shown_by(&broker).await;
        for state in &states {
            state.assert_works_without_receipts(&broker).await?;
        }
        broker.stop().await;
    }
    Ok(())
}

#[tokio::test]
async fn backups_after_the_rise_keep_a_retention_and_the_old_release_refuses_them() -> Result {
    let (mut broker, states) = backed_up().await;
    broker.start_as(New).await;
    let client = broker.client().await;
    client.update_queue("stored-jobs", [RETENTION]).await?;
    // The old command only saves what the broker sends it.
    broker.install(Old);
    broker.cli("backup online").await.ok();
    broker.kill().await;
    broker.install(New);
    broker.cli("backup offline --from-data-dir data").await.ok();
    let view = view_after_old_restore(&mut broker, "old").await;

    for backup in ["online", "offline"] {
        broker.install(Old);
        let refused = broker.cli(&format!("restore {backup} --data-dir refused")).await;
        refused.failed("the backup has format 2");
        assert!(!broker.path("refused").exists());

        restore(&mut broker, New, backup).await;
        assert_eq!(broker.format(), NEW_FORMAT);
        broker.start().await;
        assert_eq!(retention(&client, "stored-jobs").await, Some(HOUR));
        broker.cli("queue update stored-jobs --retention none").await.ok();
        view.assert_shown_by(&broker).await;
        for state in &states {
            state.assert_works_without_receipts(&broker).await?;
        }
        broker.stop().await;
    }
    Ok(())
}
