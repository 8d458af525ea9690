//! Writes an action's result, or its fault, as the XML of the Query protocol.

use quick_xml::escape::partial_escape;
use serde_json::{Value, json};

use crate::http::sqs::{Fault, fault, message};

const NAMESPACE: &str = "http://queue.amazonaws.com/doc/2012-11-05/";

pub fn result(action: &str, result: Value, request_id: &str) -> Vec<u8> {
    let metadata = ("ResponseMetadata".into(), json!({ "RequestId": request_id }));
    document(action, &Value::from_iter([(format!("{action}Result"), result), metadata]))
}

pub fn fault(Fault { kind, message }: &Fault, request_id: &str) -> Vec<u8> {
    let message = match *kind {
        fault::NO_QUEUE => "The specified queue does not exist for this wsdl version.",
        _ => message,
    };
    let error = json!({ "Type": kind.culprit(), "Code": kind.code, "Message": message });
    document("Error", &json!({ "Error": error, "RequestId": request_id }))
}

fn document(action: &str, content: &Value) -> Vec<u8> {
    let xml = format!(r#"<?xml version="1.0"?><{action}Response xmlns="{NAMESPACE}">"#);
    let mut writer = Writer { action, xml };
    writer.content(content);
    writer.xml.extend(["</", action, "Response>"]);
    writer.xml.into()
}

/// Elements are named only by the actions' own members. What users wrote is always content.
struct Writer<'a> {
    action: &'a str,
    xml: String,
}

impl Writer<'_> {
    fn content(&mut self, value: &Value) {
        match value {
            Value::Object(members) => members.iter().for_each(|(name, it)| self.member(name, it)),
            Value::String(text) => self.text(text),
            scalar => self.xml.push_str(&scalar.to_string()),
        }
    }

    /// A list or a map has no element of its own. Its items follow each other, under another name.
    fn member(&mut self, name: &str, value: &Value) {
        match name {
            "QueueUrls" | "queueUrls" => self.list("QueueUrl", value),
            "Messages" => self.list("Message", value),
            "Successful" | "Results" => self.list(&format!("{}ResultEntry", self.action), value),
            "Failed" => self.list("BatchResultErrorEntry", value),
            "Attributes" => self.map("Attribute", "Name", value),
            "MessageAttributes" => self.map("MessageAttribute", "Name", value),
            "Tags" => self.map("Tag", "Key", value),
            _ => self.element(name, value),
        }
    }

    fn list(&mut self, name: &str, list: &Value) {
        list.as_array().into_iter().flatten().for_each(|item| self.element(name, item));
    }

    fn map(&mut self, name: &str, key_name: &str, map: &Value) {
        for (key, value) in map.as_object().into_iter().flatten() {
            self.element(name, &json!({ key_name: key, "Value": value }));
        }
    }

    fn element(&mut self, name: &str, value: &Value) {
        self.xml.extend(["<", name, ">"]);
        self.content(value);
        self.xml.extend(["</", name, ">"]);
    }

    /// XML cannot hold most control characters. A body never has one, but a tag or a group may.
    fn text(&mut self, text: &str) {
        let allowed = |it| if message::is_xml_char(it) { it } else { char::REPLACEMENT_CHARACTER };
        self.xml.extend(partial_escape(text).chars().map(allowed));
    }
}
