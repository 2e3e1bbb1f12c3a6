//! Conversions between a type in memory and a stored one, for as long as they have the same shape.

/// Implements `From` both ways between two structs, or two enums, whose parts have the same names.
///
/// Each field is converted with `into`. A struct's field that is marked `?` is an `Option`, whose
/// content is converted. Every field and variant must be listed, so one that is added to either type
/// does not compile until it is stored. When the two shapes part, write the conversions out.
macro_rules! mirror {
    (struct $memory:ty = $stored:ty { $($fields:tt)+ }) => {
        mirror!(@struct $memory, $stored, [] $($fields)+,);
    };
    (enum $memory:ty = $stored:ty { $($variants:tt)+ }) => {
        mirror!(@enum $memory, $stored, $($variants)+);
        mirror!(@enum $stored, $memory, $($variants)+);
    };

    // These three pair each field with the function that converts it.
    (@struct $a:ty, $b:ty, [$($done:tt)*] $field:ident, $($rest:tt)*) => {
        mirror!(@struct $a, $b, [$($done)* $field: Into::into,] $($rest)*);
    };
    (@struct $a:ty, $b:ty, [$($done:tt)*] $field:ident?, $($rest:tt)*) => {
        mirror!(@struct $a, $b, [$($done)* $field: |some| Option::map(some, Into::into),] $($rest)*);
    };
    (@struct $a:ty, $b:ty, [$($done:tt)*]) => {
        mirror!(@fields $a, $b, $($done)*);
        mirror!(@fields $b, $a, $($done)*);
    };

    (@fields $from:ty, $to:ty, $($field:ident: $convert:expr,)+) => {
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                Self { $($field: $convert(value.$field),)+ }
            }
        }
    };
    (@enum $from:ty, $to:ty, $($variant:ident $(($item:ident))? $({ $($field:ident),+ })?),+) => {
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                type Source = $from;
                match value {
                    $(Source::$variant $(($item))? $({ $($field),+ })? => {
                        Self::$variant $(($item.into()))? $({ $($field: $field.into()),+ })?
                    })+
                }
            }
        }
    };
}

pub(crate) use mirror;
