//! The bodies of requests and replies, and the rows that they become.

use pgwright::{Change, Maybe, Record, ReturnedRow};
use postgres_types::{FromSql, ToSql};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

#[derive(Debug, Deserialize, Serialize, FromSql, ToSql)]
#[serde(rename_all = "snake_case")]
#[postgres(name = "order_status", rename_all = "snake_case")]
pub enum Status {
    Placed,
    Paid,
    Shipped,
}

/// The body of a PUT.
#[derive(Deserialize, Record)]
pub struct Order {
    /// Comes from the path.
    #[serde(skip)]
    pub reference: Uuid,
    pub customer: String,
    pub note: Option<String>,
    /// They have a table of their own.
    #[record(skip)]
    pub lines: Vec<Line>,
}

#[derive(Deserialize, Record)]
pub struct Line {
    /// Comes back from the write of the order.
    #[serde(skip)]
    pub order_id: i64,
    pub sku: String,
    pub quantity: i32,
    pub price: Decimal,
}

/// The body of a PATCH. A key that it lacks is left alone, and `"note": null` erases the note.
#[derive(Deserialize, Record)]
pub struct Patch {
    /// Comes from the path.
    #[serde(skip)]
    pub reference: Uuid,
    #[serde(default)]
    pub status: Maybe<Status>,
    #[serde(default)]
    pub note: Maybe<Option<String>>,
}

/// All that a delete needs.
#[derive(Record)]
pub struct Key {
    pub reference: Uuid,
}

/// The reply: the order as the table has it, or had it before a delete.
#[derive(Serialize)]
pub struct Stored {
    pub id: i64,
    pub status: Status,
    pub note: Option<String>,
    pub revision: i32,
}

impl Stored {
    pub const COLUMNS: [&str; 4] = ["id", "status", "note", "revision"];

    pub fn of(change: &Change) -> pgwright::Result<Self> {
        Ok(Self {
            id: change.get("id")?,
            status: change.get("status")?,
            note: change.get("note")?,
            revision: change.get("revision")?,
        })
    }
}

/// A row of the outbox.
#[derive(Record)]
pub struct OrderEvent {
    pub order_id: i64,
    pub old_status: Option<Status>,
    pub new_status: Option<Status>,
}

impl OrderEvent {
    pub fn of(change: &Change) -> pgwright::Result<Self> {
        let status = |row: Option<&ReturnedRow>| row.map(|row| row.get("status")).transpose();
        Ok(Self {
            order_id: change.get("id")?,
            old_status: status(change.old_row())?,
            new_status: status(change.new_row())?,
        })
    }
}
