//! Queue settings in a request. Their names and their schema come from the one table of settings.

use leaseq_proto::{Error, Result, Setting, SettingInfo, wire};
use serde_json::{Map, Value};
use utoipa::openapi::{
    ObjectBuilder, RefOr, Schema, Type,
    schema::{AdditionalProperties, SchemaType},
};

/// The largest body that holds settings.
pub const MOST_BYTES: usize = 16 << 10;

/// What a setting may be in JSON. Text is read as its flag's is, and null is "none" or "unlimited".
fn types(setting: &SettingInfo) -> &'static [Type] {
    match setting.value_name {
        "BOOL" => &[Type::Boolean],
        "COUNT" | "SIZE" => &[Type::Integer, Type::String, Type::Null],
        _ => &[Type::String, Type::Null],
    }
}

pub fn parse(fields: Map<String, Value>) -> Result<wire::QueueSettings> {
    fields.into_iter().map(parse_one).collect()
}

fn parse_one((name, value): (String, Value)) -> Result<Setting> {
    let (kind, text) = match value {
        Value::Null => (Type::Null, "none".into()),
        Value::String(text) => (Type::String, text),
        Value::Bool(_) => (Type::Boolean, value.to_string()),
        Value::Number(_) => (Type::Integer, value.to_string()),
        Value::Array(_) | Value::Object(_) => (Type::Object, value.to_string()),
    };
    let setting = Setting::parse(&name, &text)?;
    if !Setting::ALL.iter().any(|it| it.name == name && types(it).contains(&kind)) {
        return Err(Error::invalid(format!("{name} cannot have a value of that JSON type")));
    }
    Ok(setting)
}

/// Describes an object that may have these settings.
pub fn schema(settings: impl IntoIterator<Item = &'static SettingInfo>) -> RefOr<Schema> {
    let object = ObjectBuilder::new()
        .description(Some("Text is spelled as for the flags. Null is none, or unlimited."))
        .additional_properties(Some(AdditionalProperties::FreeForm(false)));
    let add = |object: ObjectBuilder, setting: &SettingInfo| {
        let kind = SchemaType::from_iter(types(setting).iter().cloned());
        let value = ObjectBuilder::new().schema_type(kind).description(Some(setting.help));
        object.property(setting.name, value)
    };
    settings.into_iter().fold(object, add).into()
}
