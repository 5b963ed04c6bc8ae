//! Errors as HTTP replies.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use pgwright::{Error, ErrorKind};
use serde_json::json;

pub enum Refusal {
    NoSuchOrder,
    Write(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Write(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self::Write(error) = self else {
            let body = json!({ "error": "not_found", "message": "there is no such order" });
            return (StatusCode::NOT_FOUND, Json(body)).into_response();
        };
        // The whole message can quote stored rows and name other sessions, so only the log gets it.
        eprintln!("{error}");
        let body = json!({
            "error": error.kind().as_str(),
            "message": error.public_message(),
            "row": error.row(),
            "column": error.column(),
            "constraint": error.constraint(),
        });
        (status(error.kind()), Json(body)).into_response()
    }
}

fn status(kind: ErrorKind) -> StatusCode {
    match kind {
        ErrorKind::InvalidInput | ErrorKind::Constraint => StatusCode::UNPROCESSABLE_ENTITY,
        // A repeated request makes no second order, so one of unknown outcome can be sent again.
        ErrorKind::Conflict | ErrorKind::Connection | ErrorKind::CommitUnknown => {
            StatusCode::SERVICE_UNAVAILABLE
        }
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
