//! Small writes that repeat an earlier one, as a service makes them.

mod altered;
mod round_trips;
mod side_by_side;
mod span;

use std::time::Duration;

use pgwright::Load;

#[derive(Clone)]
struct Line {
    order_id: i64,
    line: i32,
    quantity: i32,
}
pgwright::record!(Line {
    order_id,
    line,
    quantity
});

const LINES: &str =
    "CREATE TABLE t (order_id bigint, line int, quantity int, PRIMARY KEY (order_id, line))";

fn lines(rows: &[(i64, i32, i32)]) -> Vec<Line> {
    let line = |&(order_id, line, quantity)| Line {
        order_id,
        line,
        quantity,
    };
    rows.iter().map(line).collect()
}

/// The same load, unlike any before it, so that its rows are staged.
fn unrepeated(load: &Load) -> Load {
    let timeout = Duration::from_secs(20) + Duration::from_nanos(fastrand::u64(..1 << 30));
    load.clone().lock_timeout(timeout)
}
