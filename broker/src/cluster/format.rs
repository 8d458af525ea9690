//! Keeping a data format away from the nodes that lack it.
//!
//! The leader raises the format only when every member has just said that it may. A node raises its
//! folder's format before it stores anything of a later one, and from then on makes no call to a
//! node that lacks it, and adds none to the cluster.

use std::io;

use futures_util::future::join_all;
use tokio::task::spawn_blocking;

use super::{Node, peer_error, status::MemberStatus};
use crate::core::Format;

impl Node {
    /// Raises the folder's format if every member allows that. Otherwise names those that do not.
    pub async fn allow_format(&self, format: Format) -> Result<(), String> {
        // No member is added between the answers and the raise.
        let _lock = self.changing.lock().await;
        let mut members = self.statuses();
        members.sort_by_key(|status| status.member.node);
        let answers = members.iter().map(async |status| {
            let allowed = self.check_member_allows(status, format).await;
            allowed.err().map(|why| format!("node {}: {why}", status.member.node))
        });
        let objections = Vec::from_iter(join_all(answers).await.into_iter().flatten());
        if !objections.is_empty() {
            return Err(objections.join(". "));
        }
        self.raise_folder_format(format).await.map_err(|error| error.to_string())
    }

    async fn check_member_allows(
        &self,
        member: &MemberStatus,
        format: Format,
    ) -> Result<(), String> {
        let info = self
            .ask(member)
            .await
            .map_err(|why| format!("it does not answer ({why}); start or remove it"))?;
        info.release.check_format(format)?;
        if info.release.keeps_format {
            return Err("it runs with --keep-format; restart it without".into());
        }
        self.check_member(member, &info)
    }

    pub(super) async fn raise_folder_format(&self, format: Format) -> io::Result<()> {
        if format > self.folder.format() {
            let folder = self.folder.clone();
            spawn_blocking(move || folder.raise_format(format)).await?.map_err(peer_error)?;
        }
        Ok(())
    }
}
