//! Compares the client crate's public API in two folders of rustdoc JSON: the release's and today's.
//!
//! An API is a set of lines, one for each item with its signature. Lines may be added, and every
//! line of the release must still be there.

use std::{
    collections::{BTreeSet, HashMap},
    env, fs,
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use public_api::{PublicItem, tokens::Token};
use serde_json::Value;

fn main() -> Result<()> {
    let [_, released, present] = &Vec::from_iter(env::args())[..] else {
        bail!("give the folders of the released and the present rustdoc JSON");
    };
    let (released, present) = (client_api(released.as_ref())?, client_api(present.as_ref())?);
    let lost = Vec::from_iter(released.difference(&present).map(String::as_str));
    ensure!(lost.is_empty(), "removed or changed since the release:\n{}", lost.join("\n"));
    println!("all {} lines of the released API are unchanged", released.len());
    Ok(())
}

/// rustdoc only names what the client re-exports from `leaseq-proto`, so that crate is read too.
fn client_api(folder: &Path) -> Result<BTreeSet<String>> {
    let client = Crate::read(&folder.join("leaseq_client.json"))?;
    let proto = Crate::read(&folder.join("leaseq_proto.json"))?;
    let mut api = BTreeSet::from_iter(client.items.iter().flat_map(|item| client.lines(item)));

    let parents =
        HashMap::<_, _>::from_iter(proto.items.iter().map(|it| (it.id(), it.parent_id())));
    let is_reexported = |item: &&PublicItem| {
        let mut ancestors = std::iter::successors(Some(item.id()), |id| *parents.get(id)?);
        ancestors.any(|id| {
            let name = proto.json(id.0)["name"].as_str().unwrap_or_default();
            api.contains(&format!("pub use leaseq_client::{name}"))
        })
    };
    // The wire messages are no part of the client's API, and nor are conversions to and from them.
    let items = proto.items.iter().filter(|item| !item.to_string().contains("::wire::"));
    let reexported = Vec::from_iter(items.filter(is_reexported));
    ensure!(!reexported.is_empty(), "found nothing that the client re-exports");
    api.extend(reexported.into_iter().flat_map(|item| proto.lines(item)));
    Ok(api)
}

struct Crate {
    items: Vec<PublicItem>,
    rustdoc: Value,
}

impl Crate {
    fn read(path: &Path) -> Result<Self> {
        let api = public_api::Builder::from_rustdoc_json(path)
            .omit_blanket_impls(true)
            .include_function_parameter_names(false)
            .build()
            .with_context(|| format!("cannot read {}", path.display()))?;
        let rustdoc = serde_json::from_slice(&fs::read(path)?)?;
        Ok(Self { items: api.into_items().collect(), rustdoc })
    }

    fn json(&self, id: u32) -> &Value {
        &self.rustdoc["index"][id.to_string()]
    }

    fn lines(&self, item: &PublicItem) -> impl Iterator<Item = String> {
        let signature = signature(item);
        let members =
            self.exhaustive_members(item).map(|it| format!("{signature} has only {it:?}"));
        [signature].into_iter().chain(members)
    }

    /// The fields or variants of a type that programs may build or match in full. One more of
    /// them would break those programs.
    fn exhaustive_members(&self, item: &PublicItem) -> Option<BTreeSet<&str>> {
        if item.to_string().contains("#[non_exhaustive]") {
            return None;
        }
        let inner = &self.json(item.id().0)["inner"];
        let (kind, plain) = (&inner["struct"]["kind"], &inner["struct"]["kind"]["plain"]);
        let ids = if kind == "unit" {
            &[][..]
        } else if plain["has_stripped_fields"] == false {
            plain["fields"].as_array()?
        } else {
            inner["enum"]["variants"].as_array()?
        };
        ids.iter().map(|id| self.json(id.as_u64()? as u32)["name"].as_str()).collect()
    }
}

/// The item as text, without the private modules of `leaseq-proto`, which may be renamed.
fn signature(item: &PublicItem) -> String {
    let (mut text, mut tokens) = (String::new(), item.tokens());
    while let Some(token) = tokens.next() {
        if matches!(token, Token::Identifier(_)) && text.ends_with("leaseq_proto::") {
            tokens.next();
        } else {
            text.push_str(token.text());
        }
    }
    text
}
