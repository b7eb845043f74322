//! A statement's parameters, which both databases take.

use sqlx::{Arguments, Encode, Type};

#[derive(Debug, Clone, Copy)]
pub enum Value<'a> {
    Truth(bool),
    Integer(Option<i64>),
    Text(Option<&'a str>),
    Bytes(Option<&'a [u8]>),
}

/// `$1`, `$2`...
macro_rules! values {
    ($($value:expr),* $(,)?) => {
        &[$($crate::database::Value::from($value)),*]
    };
}
pub(crate) use values;

macro_rules! convert {
    ($($from:ty => |$value:ident| $into:expr,)*) => {
        $(impl<'a> From<$from> for Value<'a> {
            fn from($value: $from) -> Self {
                $into
            }
        })*
    };
}

convert! {
    bool => |truth| Self::Truth(truth),
    i64 => |number| Self::Integer(Some(number)),
    u32 => |number| Self::Integer(Some(number.into())),
    usize => |number| Self::Integer(Some(number as i64)),
    model::Slots => |slots| Self::Integer(Some(slots.0 as i64)),
    Option<i64> => |number| Self::Integer(number),
    &'a str => |text| Self::Text(Some(text)),
    &'a String => |text| Self::Text(Some(text)),
    Option<&'a str> => |text| Self::Text(text),
    &'a [u8] => |bytes| Self::Bytes(Some(bytes)),
    Option<&'a [u8]> => |bytes| Self::Bytes(bytes),
}

fn arguments<'a, A: Arguments + Default>(values: &[Value<'a>]) -> A
where
    bool: Encode<'a, A::Database> + Type<A::Database>,
    Option<i64>: Encode<'a, A::Database> + Type<A::Database>,
    Option<&'a str>: Encode<'a, A::Database> + Type<A::Database>,
    Option<&'a [u8]>: Encode<'a, A::Database> + Type<A::Database>,
{
    let mut arguments = A::default();
    for value in values {
        let added = match *value {
            Value::Truth(truth) => arguments.add(truth),
            Value::Integer(number) => arguments.add(number),
            Value::Text(text) => arguments.add(text),
            Value::Bytes(bytes) => arguments.add(bytes),
        };
        added.expect("no value comes near the databases' limits");
    }
    arguments
}

pub fn for_sqlite(values: &[Value]) -> sqlx::sqlite::SqliteArguments {
    arguments(values)
}

pub fn for_postgres(values: &[Value]) -> sqlx::postgres::PgArguments {
    arguments(values)
}
