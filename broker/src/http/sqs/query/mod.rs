//! SQS's older Query protocol, as a translation: a form becomes the JSON that the actions take, and
//! the JSON that they give becomes XML. No action knows which protocol called it.

pub mod form;
pub mod xml;
