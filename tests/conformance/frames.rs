//! Frames as JSON, by the `.proto` files. Bytes are text, and enums are numbers.

use std::{path::Path, sync::LazyLock};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use protox::{
    Compiler,
    prost_reflect::{
        DescriptorPool, DynamicMessage, Kind, MessageDescriptor, ReflectMessage, Value as Field,
        prost::Message,
    },
};
use serde_json::Value;

use crate::REPOSITORY;

/// Field 2047, with the number 1.
pub const UNKNOWN_FIELD: &[u8] = &[0xf8, 0x7f, 1];

static PROTOCOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let mut compiler = Compiler::new([Path::new(REPOSITORY).join("proto")]).unwrap();
    compiler.open_file("leaseq/v1/leaseq.proto").unwrap().descriptor_pool()
});

pub fn decode_call(bytes: Bytes) -> Result<Value> {
    let kind = PROTOCOL.get_message_by_name("leaseq.v1.ClientFrame").unwrap();
    Ok(to_json(&Field::Message(DynamicMessage::decode(kind, bytes)?)))
}

pub fn encode_reply(frame: &Value) -> Result<Vec<u8>> {
    let kind = PROTOCOL.get_message_by_name("leaseq.v1.BrokerFrame").unwrap();
    Ok(message(kind, frame)?.encode_to_vec())
}

fn to_json(field: &Field) -> Value {
    match field {
        Field::Message(message) => message
            .fields()
            .map(|(field, value)| (field.name().to_owned(), to_json(value)))
            .collect(),
        Field::Map(map) => {
            map.iter().map(|(key, value)| (key.as_str().unwrap(), to_json(value))).collect()
        }
        Field::List(items) => items.iter().map(to_json).collect(),
        Field::Bytes(bytes) => match str::from_utf8(bytes) {
            Ok(text) => text.into(),
            Err(_) => hex::encode(bytes).into(),
        },
        Field::String(text) => text.as_str().into(),
        Field::Bool(value) => (*value).into(),
        Field::U32(number) => (*number).into(),
        Field::U64(number) => (*number).into(),
        Field::EnumNumber(number) => (*number).into(),
        other => unreachable!("no call has a field like {other:?}"),
    }
}

fn message(kind: MessageDescriptor, fields: &Value) -> Result<DynamicMessage> {
    let mut message = DynamicMessage::new(kind);
    for (name, value) in fields.as_object().context("expected a table")? {
        let field = message.descriptor().get_field_by_name(name);
        let field = field.with_context(|| format!("there is no field {name}"))?;
        message.try_set_field(&field, from_json(&field.kind(), value)?)?;
    }
    Ok(message)
}

fn from_json(kind: &Kind, value: &Value) -> Result<Field> {
    let number = || value.as_u64().with_context(|| format!("{value} is not a whole number"));
    Ok(match (kind, value) {
        (_, Value::Array(items)) => {
            Field::List(items.iter().map(|item| from_json(kind, item)).collect::<Result<_>>()?)
        }
        (Kind::Message(kind), _) => Field::Message(message(kind.clone(), value)?),
        (Kind::Bytes, Value::String(text)) => Field::Bytes(text.clone().into()),
        (Kind::String, Value::String(text)) => Field::String(text.clone()),
        (Kind::Bool, Value::Bool(value)) => Field::Bool(*value),
        (Kind::Uint32, _) => Field::U32(number()?.try_into()?),
        (Kind::Uint64 | Kind::Fixed64, _) => Field::U64(number()?),
        (Kind::Enum(_), _) => Field::EnumNumber(number()?.try_into()?),
        _ => bail!("{value} is not a {kind:?}"),
    })
}
