//! An order service. Each request commits an order, its lines and a change event together.
//! `shop/` has the tables, the rows and the loads, and `service_sqlx.rs` is the same on sqlx.
//!
//! ```sh
//! cargo run --example service -- postgres://localhost/scratch
//! order=localhost:3000/orders/0b5f6c1e-7a52-4d0c-9c3e-2f1d8a6b4e90
//! curl -X PUT $order --json '{"customer": "Ada", "lines": [{"sku": "tea", "quantity": 2, "price": "4.50"}]}'
//! curl -X PATCH $order --json '{"status": "paid"}'
//! curl -X DELETE $order
//! ```

mod shop;

use axum::extract::{Path, State};
use axum::routing::put;
use axum::{Json, Router};
use pgwright::{Batch, Report, Writer};
use uuid::Uuid;

use shop::loads;
use shop::model::{Key, Order, OrderEvent, Patch, Stored};
use shop::refusal::Refusal;

type Failure = Box<dyn std::error::Error>;

/// Makes the tables if they are missing, and returns the routes.
pub(crate) async fn app(url: &str) -> Result<Router, Failure> {
    let writer = Writer::connect(url).await?;
    let client = writer.pool().get().await?;
    client.batch_execute(shop::SCHEMA).await?;
    let order = put(put_order).patch(patch_order).delete(delete_order);
    let routes = Router::new().route("/orders/{reference}", order);
    Ok(routes.with_state(writer))
}

/// An early return drops the batch, which rolls it back. So does a client that hangs up.
async fn put_order(
    State(writer): State<Writer>,
    Path(reference): Path<Uuid>,
    Json(mut order): Json<Order>,
) -> Result<Json<Stored>, Refusal> {
    order.reference = reference;
    let mut batch = writer.batch().await?;
    let report = batch.write(&loads::put_order()?, [&order]).await?;
    let stored = announce(&mut batch, &report).await?;
    for line in &mut order.lines {
        line.order_id = stored.id;
    }
    let replace = loads::replace_lines(stored.id)?;
    batch.write(&replace, &order.lines).await?;
    batch.commit().await?;
    Ok(Json(stored))
}

async fn patch_order(
    State(writer): State<Writer>,
    Path(reference): Path<Uuid>,
    Json(mut patch): Json<Patch>,
) -> Result<Json<Stored>, Refusal> {
    patch.reference = reference;
    let mut batch = writer.batch().await?;
    let report = batch.write(&loads::patch_order()?, [patch]).await?;
    let stored = announce(&mut batch, &report).await?;
    batch.commit().await?;
    Ok(Json(stored))
}

async fn delete_order(
    State(writer): State<Writer>,
    Path(reference): Path<Uuid>,
) -> Result<Json<Stored>, Refusal> {
    let key = Key { reference };
    let mut batch = writer.batch().await?;
    let report = batch.write(&loads::delete_order()?, [key]).await?;
    let stored = announce(&mut batch, &report).await?;
    batch.commit().await?;
    Ok(Json(stored))
}

/// Puts the change to an order in the outbox, and returns the order.
async fn announce(batch: &mut Batch, report: &Report) -> Result<Stored, Refusal> {
    let change = report.changes().first().ok_or(Refusal::NoSuchOrder)?;
    let event = OrderEvent::of(change)?;
    batch.write(&loads::add_event()?, [event]).await?;
    Ok(Stored::of(change)?)
}

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let url = std::env::args()
        .nth(1)
        .ok_or("give the URL of a database to keep orders in")?;
    let app = app(&url).await?;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    println!("listening on http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}
