//! Turns the parameters of a Query request into the body of the same request in JSON.
//!
//! A parameter's name is a path. `Attribute.1.Name=DelaySeconds&Attribute.1.Value=5` is
//! `{"Attributes": {"DelaySeconds": "5"}}`.

use std::collections::BTreeMap;

use axum::http::Uri;
use percent_encoding::percent_decode;
use serde_json::{Map, Value};

use crate::http::sqs::{Result, fault};

/// A full batch, with every attribute on every message, has under 500.
const MOST_PARAMETERS: usize = 1_000;
/// The longest real path has seven parts. This bounds the recursion.
const MOST_PARTS: usize = 8;

/// How a parameter appears in JSON. Lists and maps have another name there.
enum Shape {
    Integer,
    List { member: &'static str },
    Map { member: &'static str, key: &'static str },
    TextOrStructure,
}

fn shape(action: &str, name: &str) -> Shape {
    let list = |member| Shape::List { member };
    match name {
        "DelaySeconds"
        | "MaxNumberOfMessages"
        | "MaxNumberOfMessagesPerSecond"
        | "MaxResults"
        | "VisibilityTimeout"
        | "WaitTimeSeconds" => Shape::Integer,
        // botocore sends an empty list under the plural name.
        "AttributeName" | "AttributeNames" => list("AttributeNames"),
        "MessageAttributeName" | "MessageAttributeNames" => list("MessageAttributeNames"),
        "MessageSystemAttributeName" | "MessageSystemAttributeNames" => {
            list("MessageSystemAttributeNames")
        }
        "TagKey" | "TagKeys" => list("TagKeys"),
        _ if name == "Entries" || name.strip_prefix(action) == Some("RequestEntry") => {
            list("Entries")
        }
        "Attribute" => Shape::Map { member: "Attributes", key: "Name" },
        "MessageAttribute" => Shape::Map { member: "MessageAttributes", key: "Name" },
        "MessageSystemAttribute" => Shape::Map { member: "MessageSystemAttributes", key: "Name" },
        "Tag" if action == "CreateQueue" => Shape::Map { member: "tags", key: "Key" },
        "Tag" => Shape::Map { member: "Tags", key: "Key" },
        _ => Shape::TextOrStructure,
    }
}

/// The action, and its request. The parameters may be in the URL too, and so may the queue.
pub fn to_json(uri: &Uri, body: &[u8]) -> Result<(String, Value)> {
    let mut form = Node::default();
    let pairs = [uri.query().unwrap_or_default().as_bytes(), body];
    let pairs = pairs.into_iter().flat_map(|pairs| pairs.split(|&byte| byte == b'&'));
    for (index, pair) in pairs.filter(|pair| !pair.is_empty()).enumerate() {
        if index == MOST_PARAMETERS {
            let message = format!("A request may have {MOST_PARAMETERS} parameters.");
            return Err(fault::BAD_FORM.because(message));
        }
        let mut halves = pair.splitn(2, |&byte| byte == b'=');
        let name = decode(halves.next().unwrap_or_default())?;
        form.insert(&name, decode(halves.next().unwrap_or_default())?)?;
    }
    let action = form.children.remove("Action").and_then(|action| action.text);
    let action = action.ok_or_else(|| fault::NO_ACTION.because("The request names no Action."))?;
    let mut request = form.into_structure(&action)?;
    if uri.path() != "/" {
        request.entry("QueueUrl").or_insert(uri.path().into());
    }
    Ok((action, request.into()))
}

/// Decoders of forms usually replace what is not UTF-8, which would alter a message unseen.
fn decode(encoded: &[u8]) -> Result<String> {
    let spaced = Vec::from_iter(encoded.iter().map(|&it| if it == b'+' { b' ' } else { it }));
    String::from_utf8(percent_decode(&spaced).collect())
        .map_err(|_| fault::BAD_FORM.because("A parameter is not UTF-8."))
}

/// The parameters whose names begin with the same path.
#[derive(Default)]
struct Node {
    text: Option<String>,
    children: BTreeMap<String, Node>,
}

impl Node {
    fn insert(&mut self, name: &str, text: String) -> Result<()> {
        let path = name.splitn(MOST_PARTS, '.');
        let node = path.fold(self, |node, part| node.children.entry(part.into()).or_default());
        match node.text.replace(text) {
            Some(_) => Err(fault::BAD_FORM.because(format!("The parameter {name} is repeated."))),
            None => Ok(()),
        }
    }

    fn into_value(self, action: &str) -> Result<Value> {
        if self.children.is_empty() {
            return Ok(self.text.into());
        }
        self.into_structure(action).map(Value::Object)
    }

    fn into_structure(self, action: &str) -> Result<Map<String, Value>> {
        let member = |(name, node): (String, Node)| {
            Ok(match shape(action, &name) {
                Shape::Integer => (name.clone(), node.into_integer(&name)?),
                Shape::List { member } => {
                    let items = node.into_items().into_iter().map(|item| item.into_value(action));
                    (member.into(), items.collect::<Result<_>>()?)
                }
                Shape::Map { member, key } => (member.into(), node.into_map(action, &name, key)?),
                Shape::TextOrStructure => (name, node.into_value(action)?),
            })
        };
        self.children.into_iter().map(member).collect()
    }

    fn into_integer(self, name: &str) -> Result<Value> {
        let text = self.text.unwrap_or_default();
        let number = text.parse::<i64>().map(Value::from);
        number.map_err(|_| fault::bad_value(name, text, "It must be an integer."))
    }

    fn into_map(self, action: &str, name: &str, key: &str) -> Result<Value> {
        let mut map = Map::new();
        for mut item in self.into_items() {
            let mut part = |part: &str| {
                item.children
                    .remove(part)
                    .ok_or_else(|| fault::missing(&format!("{name}.N.{part}")))
            };
            let (key, value) = (part(key)?.text.unwrap_or_default(), part("Value")?);
            if map.insert(key.clone(), value.into_value(action)?).is_some() {
                return Err(fault::bad_value(name, key, "It is repeated."));
            }
        }
        Ok(map.into())
    }

    /// A list's items in the order of their numbers. One item may come without a number.
    fn into_items(mut self) -> Vec<Node> {
        let numbered = self.children.extract_if(.., |part, _| part.parse::<u32>().is_ok());
        let mut numbered = Vec::from_iter(numbered);
        numbered.sort_by_key(|(part, _)| part.parse::<u32>().ok());
        let is_item = !self.children.is_empty() || self.text.iter().any(|text| !text.is_empty());
        is_item.then_some(self).into_iter().chain(numbered.into_iter().map(|it| it.1)).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn translate(uri: &'static str, body: &str) -> Value {
        to_json(&Uri::from_static(uri), body.as_bytes()).unwrap().1
    }

    #[test]
    fn items_go_by_their_numbers_and_a_single_one_needs_none() {
        let list = translate("/", "Action=UntagQueue&TagKey.10=c&TagKey.2=b&TagKey.1=a");
        assert_eq!(list, json!({ "TagKeys": ["a", "b", "c"] }));
        let map = translate("/", "Action=TagQueue&Tag.Key=a.b&Tag.Value=1+%2B+1=2");
        assert_eq!(map, json!({ "Tags": { "a.b": "1 + 1=2" } }));
        let one = translate("/", "Action=GetQueueAttributes&AttributeName=All");
        assert_eq!(one, json!({ "AttributeNames": ["All"] }));
    }

    #[test]
    fn the_url_names_the_queue_unless_a_parameter_does() {
        assert_eq!(translate("/1/a?Action=PurgeQueue", ""), json!({ "QueueUrl": "/1/a" }));
        assert_eq!(translate("/1/a", "Action=PurgeQueue&QueueUrl=b"), json!({ "QueueUrl": "b" }));
    }
}
