//! COPY through sqlx.
//!
//! sqlx does not note that a COPY still owes an answer. After one that is dropped half way, it
//! would take each answer for that of the next statement, and report a COMMIT that failed as done.
//! So such a COPY ends the session.

use std::mem::ManuallyDrop;

use bytes::{BufMut, Bytes, BytesMut};
use futures_util::{FutureExt, TryStreamExt};
use sqlx::{Executor, PgConnection};

use crate::driver::params::COPY_MESSAGE_BYTES;
use crate::sql::fixed;

pub(super) async fn copy_in(
    connection: &mut PgConnection,
    sql: &str,
    data: &[u8],
) -> sqlx::Result<u64> {
    let mut guard = EndIfDropped::new(connection);
    let sending = async {
        // Dropping the sink would take the server out of COPY. Left in it, the server ends the
        // session at the next statement, even if the socket is too full to take the guard's.
        let mut sink = ManuallyDrop::new(guard.connection.copy_in_raw(sql).await?);
        for piece in data.chunks(COPY_MESSAGE_BYTES) {
            sink.send(piece).await?;
        }
        ManuallyDrop::into_inner(sink).finish().await
    };
    let stored = sending.await;
    guard.is_armed = false;
    stored
}

pub(super) async fn copy_out(connection: &mut PgConnection, sql: &str) -> sqlx::Result<Bytes> {
    let mut guard = EndIfDropped::new(connection);
    // A refusal leaves an answer unread too.
    let rows = guard.connection.copy_out_raw(sql).await?;
    let append = |mut data: BytesMut, row| async move {
        data.put(row);
        Ok(data)
    };
    let data = rows.try_fold(BytesMut::new(), append).await;
    guard.is_armed = false;
    Ok(data?.freeze())
}

struct EndIfDropped<'a> {
    connection: &'a mut PgConnection,
    is_armed: bool,
}

impl<'a> EndIfDropped<'a> {
    fn new(connection: &'a mut PgConnection) -> Self {
        Self {
            connection,
            is_armed: true,
        }
    }
}

impl Drop for EndIfDropped<'_> {
    fn drop(&mut self) {
        if self.is_armed {
            // The first poll puts the statement in the connection's buffer.
            let ending = self.connection.execute(fixed!("session/end_own.sql"));
            drop(tokio::task::unconstrained(ending).now_or_never());
        }
    }
}
