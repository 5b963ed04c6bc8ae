//! Writes structs that derive `Record`.

use std::marker::PhantomData;
use std::time::Instant;

use pgwright::{Mode, Record};
use rust_decimal::Decimal;

use crate::harness::{Db, load};

#[derive(Record)]
struct Order<'a> {
    id: i64,
    r#type: &'a str,
    #[record(type = "numeric(12,2)")]
    amount: Decimal,
    #[record(rename = "Order Note", type = "varchar(10)")]
    note: Option<String>,
    #[record(skip)]
    #[expect(dead_code, reason = "it is skipped")]
    seen: Instant,
}

#[tokio::test]
async fn attributes_name_type_and_skip_columns() {
    let db = Db::new().await;
    let order = Order {
        id: 1,
        r#type: "web",
        amount: Decimal::new(15, 1),
        note: None,
        seen: Instant::now(),
    };
    let writer = db.writer().await;
    writer.write(&load(Mode::append()), [order]).await.unwrap();
    assert_eq!(
        db.columns("t").await,
        "id bigint, type text, amount numeric(12,2), Order Note character varying(10)"
    );
    assert_eq!(db.rows("t").await, ["(1,web,1.50,)"]);
}

#[derive(Record)]
struct Tagged<'a, T, Marker, const N: usize = 2>
where
    T: Clone,
{
    row: &'a T,
    values: Vec<Option<T>>,
    #[record(skip)]
    marker: PhantomData<[Marker; N]>,
}

#[tokio::test]
async fn only_the_written_fields_of_a_generic_struct_need_to_sql() {
    let db = Db::new().await;
    let tagged = Tagged {
        row: &7_i32,
        values: vec![Some(8), None],
        marker: PhantomData::<[Instant; 2]>,
    };
    let writer = db.writer().await;
    writer.write(&load(Mode::append()), [tagged]).await.unwrap();
    assert_eq!(db.rows("t").await, [r#"(7,"{8,NULL}")"#]);
}
