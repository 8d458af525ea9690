//! What the caller may do.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{Routes, input::Input, reply::Answer};
use crate::access::Right;

pub fn routes() -> Routes {
    Routes::default().routes(routes!(get_token))
}

#[derive(Serialize, ToSchema)]
struct Token {
    /// Null on a broker without tokens.
    name: Option<String>,
    /// For each right, the queues on which it holds, by itself or through `admin`. `*` stands for
    /// any run of characters.
    rights: BTreeMap<String, Vec<String>>,
}

/// Get the caller's name and rights
#[utoipa::path(
    get, path = "/v1/token", tag = "broker",
    responses((status = OK, description = "The caller's token, without its secret.", body = Token)),
)]
async fn get_token(Input { context, .. }: Input) -> Answer<Token> {
    let token = context.caller.token();
    let patterns = |right| match token {
        Some(token) => token.rights.patterns(right).iter().map(ToString::to_string).collect(),
        None => vec!["*".into()],
    };
    let token = Token {
        name: token.map(|token| token.name.clone()),
        rights: Right::ALL.map(|right| (right.to_string(), patterns(right))).into(),
    };
    context.reply(token)
}
