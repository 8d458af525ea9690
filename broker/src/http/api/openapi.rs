//! The parts of the OpenAPI description that are the same for every call.

use bytes::Bytes;
use utoipa::{
    OpenApi as _,
    openapi::{
        Content, OpenApi, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};

use super::{reply, values};

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "leaseq",
        description = "A durable work-queue broker. An unknown query parameter or field is an \
                       error. Replies may gain fields, and errors may gain codes."
    ),
    security((), ("token" = [])),
    // Those that a body has are found through its call.
    components(schemas(
        reply::ErrorReply,
        values::Arrivals,
        values::Count,
        values::Cutoff,
        values::Duration,
        values::Header,
        values::FlowId,
        values::Id,
        values::Joined,
        values::Rate,
        values::Share,
        values::State,
        values::Switch,
        values::Text,
        values::Time,
    ))
)]
struct Outline;

pub fn outline() -> OpenApi {
    Outline::openapi()
}

/// Adds the token and the errors, and gives the JSON.
pub fn finish(mut description: OpenApi) -> Bytes {
    let token = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    description.components.get_or_insert_default().add_security_scheme("token", token);
    let errors = [
        ("4XX", "The call was refused, and changed nothing."),
        ("5XX", "The broker could not answer. After a 504 the call may have happened."),
    ];
    for path in description.paths.paths.values_mut() {
        let calls = [&mut path.get, &mut path.post, &mut path.put, &mut path.patch];
        for call in calls.into_iter().chain([&mut path.delete]).flatten() {
            call.responses.responses.extend(errors.map(|(status, meaning)| {
                let body = Content::new(Some(Ref::from_schema_name("ErrorReply")));
                let error = ResponseBuilder::new().description(meaning).content(reply::JSON, body);
                (status.into(), error.build().into())
            }));
        }
    }
    description.to_json().expect("a description can be encoded").into()
}
