//! The service's writes. A `Load` is a plain value, and an equal one counts as a repeat of it.

use std::time::Duration;

use pgwright::{Load, Mode, Result, Target, col};

use super::model::Stored;

/// A client would rather try again than wait for the default minute.
const PATIENCE: Duration = Duration::from_secs(1);

/// A row that would stay the same is no change, and does not come back. With this it always does.
const NEXT_REVISION: &str = "target.revision + 1";

pub fn put_order() -> Result<Load> {
    let upsert = Mode::upsert(["reference"]).update_set("revision", NEXT_REVISION);
    let orders = Target::new("orders")?.allow_missing(["status", "revision"]);
    Ok(load(orders, upsert).returning(Stored::COLUMNS))
}

/// A PATCH must not make an order, as an upsert would. A merge queues for the table.
pub fn patch_order() -> Result<Load> {
    let update = Mode::merge(["reference"])
        .update_set("revision", NEXT_REVISION)
        .insert_if("false");
    let orders = Target::new("orders")?;
    Ok(load(orders, update).sparse().returning(Stored::COLUMNS))
}

pub fn delete_order() -> Result<Load> {
    let delete = Mode::delete(["reference"]);
    Ok(load(Target::new("orders")?, delete).returning(Stored::COLUMNS))
}

/// In a transaction with other writes, `is_in` locks just this order's lines. `eq` would queue for
/// the table.
pub fn replace_lines(order_id: i64) -> Result<Load> {
    let replace = Mode::overwrite_where(col("order_id").is_in([order_id]));
    Ok(load(Target::new("order_lines")?, replace))
}

pub fn add_event() -> Result<Load> {
    Ok(load(Target::new("order_events")?, Mode::append()))
}

fn load(table: Target, mode: Mode) -> Load {
    Load::new(table.no_create(), mode).lock_timeout(PATIENCE)
}
