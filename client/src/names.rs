//! The text and wire forms of the client's enums.

/// Gives an enum its names. It has the variants that are listed, as the wire's enum of the same name
/// does, and `Other` for a value from a newer broker.
macro_rules! names {
    ($name:ident, $what:literal: $($variant:ident = $text:literal),+ $(,)?) => {
        impl $name {
            /// Its name, as the command line and JSON spell it.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                    Self::Other => "other",
                }
            }

            pub(crate) fn from_wire(value: leaseq_proto::wire::$name) -> Self {
                match value {
                    $(leaseq_proto::wire::$name::$variant => Self::$variant,)+
                    leaseq_proto::wire::$name::Unspecified => Self::Other,
                }
            }

            #[allow(dead_code, reason = "some enums are only ever received")]
            pub(crate) fn to_wire(self) -> i32 {
                match self {
                    $(Self::$variant => leaseq_proto::wire::$name::$variant.into(),)+
                    // Not 0, which the broker would take for the default, or for "any".
                    Self::Other => -1,
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                let known = [$(Self::$variant),+];
                known.into_iter().find(|it| it.as_str().eq_ignore_ascii_case(text)).ok_or_else(|| {
                    let names = known.map(Self::as_str).join(", ");
                    $crate::Error::invalid(format!("{} is one of {names}", $what))
                })
            }
        }
    };
}

pub(crate) use names;
