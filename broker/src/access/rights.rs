//! What a token may do, and to which queues.

use std::fmt;

use leaseq_proto::limits;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Right {
    Send,
    Consume,
    Observe,
    /// Getting, cancelling and rescheduling one message.
    Follow,
    /// Includes the others.
    Admin,
}

impl Right {
    pub const ALL: [Self; 5] =
        [Self::Send, Self::Consume, Self::Observe, Self::Follow, Self::Admin];
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Send => "send",
            Self::Consume => "consume",
            Self::Observe => "observe",
            Self::Follow => "follow",
            Self::Admin => "admin",
        })
    }
}

/// The patterns that each right holds on.
#[derive(Debug, Default, PartialEq)]
pub struct Rights([Vec<Pattern>; Right::ALL.len()]);

impl Rights {
    pub fn grant(&mut self, right: Right, pattern: &Pattern) {
        for held in Right::ALL.into_iter().filter(|&it| it == right || right == Right::Admin) {
            self.0[held as usize].push(pattern.clone());
        }
    }

    pub fn patterns(&self, right: Right) -> &[Pattern] {
        &self.0[right as usize]
    }

    pub fn hold_on(&self, right: Right, queue: &str) -> bool {
        self.0[right as usize].iter().any(|pattern| pattern.matches(queue))
    }

    pub fn hold_somewhere(&self, right: Right) -> bool {
        !self.0[right as usize].is_empty()
    }

    pub fn hold_everywhere(&self, right: Right) -> bool {
        // No queue has the empty name, and only a pattern of stars alone matches it.
        self.hold_on(right, "")
    }
}

/// A queue's name, in which `*` stands for any run of characters.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    start: String,
    /// What follows each star.
    pieces: Vec<String>,
}

impl Pattern {
    /// `None` if no queue's name could match `text`.
    pub fn parse(text: &str) -> Option<Self> {
        limits::check_queue_name(&text.replace('*', "_")).ok()?;
        let mut pieces = text.split('*').map(String::from);
        Some(Self { start: pieces.next()?, pieces: pieces.collect() })
    }

    fn matches(&self, queue: &str) -> bool {
        let Some((end, middle)) = self.pieces.split_last() else { return queue == self.start };
        let between = queue.strip_prefix(&self.start).and_then(|rest| rest.strip_suffix(end));
        between.is_some_and(|between| {
            middle.iter().try_fold(between, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
        })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.start)?;
        self.pieces.iter().try_for_each(|piece| write!(f, "*{piece}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_names() {
        for (pattern, matching, others) in [
            ("emails", "emails", "email emails.dlq Emails my-emails"),
            ("emails*", "emails emails.dlq", "email my-emails"),
            ("shop.*", "shop. shop.a shop.a.dlq", "shop shopping"),
            ("*.dlq", "a.dlq", "a a.dlq.b"),
            ("a*a", "aa aba", "a ab"),
            ("a*b*b*c", "abbc a-b-b-b-c", "abc abcb"),
        ] {
            let matches = |queue| Pattern::parse(pattern).unwrap().matches(queue);
            assert!(matching.split(' ').all(matches), "{pattern}");
            assert!(!others.split(' ').any(matches), "{pattern}");
        }
    }

    #[test]
    fn only_a_star_alone_holds_everywhere() {
        for (pattern, everywhere) in [("*", true), ("**", true), ("*.*", false), ("a*", false)] {
            let mut rights = Rights::default();
            rights.grant(Right::Send, &Pattern::parse(pattern).unwrap());
            assert_eq!(rights.hold_everywhere(Right::Send), everywhere, "{pattern}");
        }
    }
}
