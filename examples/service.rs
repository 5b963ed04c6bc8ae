//! An HTTP service that upserts batches of readings through a pool of its own.
//!
//! ```sh
//! cargo run --example service -- postgres://localhost/scratch
//! curl localhost:3000/readings --json '[{"sensor": 1, "minute": 0, "value": 20.5}]'
//! ```

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use pgwright::deadpool_postgres::{Manager, Pool};
use pgwright::tokio_postgres::NoTls;
use pgwright::{ErrorKind, Load, Mode, Schema, Target, Writer};
use serde_json::{Value, json};

type Failure = Box<dyn std::error::Error>;

#[derive(serde::Deserialize)]
struct Reading {
    sensor: i32,
    minute: i64,
    value: f64,
}
pgwright::record!(Reading {
    sensor,
    minute,
    value
});

struct Service {
    writer: Writer,
    upsert: Load,
}

/// Makes the table `readings` if it is missing, and returns the routes.
pub(crate) async fn app(url: &str) -> Result<Router, Failure> {
    let pool = Pool::builder(Manager::new(url.parse()?, NoTls))
        .max_size(8)
        .build()?;
    let writer = Writer::from(pool);
    let upsert = Load::new(Target::new("readings")?, Mode::upsert(["sensor", "minute"]));
    writer
        .ensure_table(&upsert, &Schema::of::<Reading>())
        .await?;
    // A client would rather try again than wait for the default minute.
    let upsert = upsert.min_rows(1).lock_timeout(Duration::from_secs(1));
    Ok(Router::new()
        .route("/readings", post(land))
        .with_state(Arc::new(Service { writer, upsert })))
}

/// If the client hangs up, axum drops this future, which cancels the write.
async fn land(
    State(service): State<Arc<Service>>,
    Json(readings): Json<Vec<Reading>>,
) -> (StatusCode, Json<Value>) {
    let error = match service.writer.write(&service.upsert, &readings).await {
        Ok(report) => {
            let rows = report.rows();
            return (
                StatusCode::OK,
                Json(json!({ "inserted": rows.inserted(), "updated": rows.updated() })),
            );
        }
        Err(error) => error,
    };
    let status = status(error.kind());
    if status.is_client_error() {
        return (
            status,
            Json(json!({ "error": error.kind().as_str(), "message": error.to_string() })),
        );
    }
    // These messages name sessions, roles and hosts, which are not the client's business.
    eprintln!("{error}");
    (status, Json(json!({ "error": error.kind().as_str() })))
}

fn status(kind: ErrorKind) -> StatusCode {
    match kind {
        ErrorKind::InvalidInput
        | ErrorKind::DuplicateKey
        | ErrorKind::NullKey
        | ErrorKind::Constraint
        | ErrorKind::Guard => StatusCode::UNPROCESSABLE_ENTITY,
        // An upsert can be repeated, so even a commit of unknown outcome is safe to send again.
        ErrorKind::Conflict | ErrorKind::Connection | ErrorKind::CommitUnknown => {
            StatusCode::SERVICE_UNAVAILABLE
        }
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let url = std::env::args()
        .nth(1)
        .ok_or("give the URL of a database to write readings in")?;
    let app = app(&url).await?;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    println!("listening on http://{}/readings", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}
