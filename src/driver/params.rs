//! The values that go with a statement.

use bytes::{BufMut, BytesMut};
use postgres_types::{IsNull, ToSql, Type};

/// The server holds a whole message before it reads any of it, so COPY data goes in pieces of this
/// size.
pub(super) const COPY_MESSAGE_BYTES: usize = 1 << 16;

/// A statement's parameters, each with its type.
pub(crate) type Params<'a> = [(&'a (dyn ToSql + Sync), Type)];

/// A parameter that is in the binary format already.
#[derive(Debug)]
pub(crate) struct Encoded<'a>(pub &'a [u8]);

impl ToSql for Encoded<'_> {
    fn to_sql(
        &self,
        _: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Send + Sync>> {
        out.put_slice(self.0);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    postgres_types::to_sql_checked!();
}
