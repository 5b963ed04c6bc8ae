//! The order service of `service.rs`, on a sqlx pool. A transaction takes the place of each batch,
//! and there is no `Writer`.
//!
//! ```sh
//! cargo run --example service_sqlx --features sqlx -- postgres://localhost/scratch
//! ```

mod shop;

use axum::extract::{Path, State};
use axum::routing::put;
use axum::{Json, Router};
use pgwright::{Error, ErrorKind, Report};
use sqlx::{PgPool, PgTransaction};
use uuid::Uuid;

use shop::loads;
use shop::model::{Key, Order, OrderEvent, Patch, Stored};
use shop::refusal::Refusal;

type Failure = Box<dyn std::error::Error>;

/// Makes the tables if they are missing, and returns the routes.
pub(crate) async fn app(url: &str) -> Result<Router, Failure> {
    let pool = PgPool::connect(url).await?;
    sqlx::raw_sql(shop::SCHEMA).execute(&pool).await?;
    let order = put(put_order).patch(patch_order).delete(delete_order);
    let routes = Router::new().route("/orders/{reference}", order);
    Ok(routes.with_state(pool))
}

/// An early return drops the transaction, which rolls it back. So does a client that hangs up.
async fn put_order(
    State(pool): State<PgPool>,
    Path(reference): Path<Uuid>,
    Json(mut order): Json<Order>,
) -> Result<Json<Stored>, Refusal> {
    order.reference = reference;
    let mut tx = pool.begin().await?;
    let report = loads::put_order()?.write_in_sqlx(&mut tx, [&order]).await?;
    let stored = announce(&mut tx, &report).await?;
    for line in &mut order.lines {
        line.order_id = stored.id;
    }
    let replace = loads::replace_lines(stored.id)?;
    replace.write_in_sqlx(&mut tx, &order.lines).await?;
    tx.commit().await?;
    Ok(Json(stored))
}

async fn patch_order(
    State(pool): State<PgPool>,
    Path(reference): Path<Uuid>,
    Json(mut patch): Json<Patch>,
) -> Result<Json<Stored>, Refusal> {
    patch.reference = reference;
    let mut tx = pool.begin().await?;
    let update = loads::patch_order()?;
    let report = update.write_in_sqlx(&mut tx, [patch]).await?;
    let stored = announce(&mut tx, &report).await?;
    tx.commit().await?;
    Ok(Json(stored))
}

async fn delete_order(
    State(pool): State<PgPool>,
    Path(reference): Path<Uuid>,
) -> Result<Json<Stored>, Refusal> {
    let key = Key { reference };
    let mut tx = pool.begin().await?;
    let report = loads::delete_order()?.write_in_sqlx(&mut tx, [key]).await?;
    let stored = announce(&mut tx, &report).await?;
    tx.commit().await?;
    Ok(Json(stored))
}

/// Puts the change to an order in the outbox, and returns the order.
async fn announce(tx: &mut PgTransaction<'_>, report: &Report) -> Result<Stored, Refusal> {
    let change = report.changes().first().ok_or(Refusal::NoSuchOrder)?;
    let event = OrderEvent::of(change)?;
    loads::add_event()?.write_in_sqlx(tx, [event]).await?;
    Ok(Stored::of(change)?)
}

/// BEGIN and COMMIT are sqlx's, and so are their errors.
impl From<sqlx::Error> for Refusal {
    fn from(error: sqlx::Error) -> Self {
        let kind = match error {
            sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut => ErrorKind::Connection,
            _ => ErrorKind::Database,
        };
        Self::Write(Error::new(kind, error.to_string()))
    }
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
