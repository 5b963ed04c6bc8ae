//! The `write` span says how the write has ended.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex, OnceLock};

use pgwright::Mode;
use tracing::field::Field;
use tracing::instrument::WithSubscriber;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};
use tracing_core::span::Current;

use super::{LINES, lines};
use crate::harness::{Db, load};

/// Keeps the fields of the one span that it lets through.
#[derive(Clone, Default)]
struct Fields(
    Arc<Mutex<BTreeMap<&'static str, String>>>,
    Arc<OnceLock<&'static Metadata<'static>>>,
);

impl Subscriber for Fields {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.name() == "write"
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        self.1.get_or_init(|| span.metadata());
        self.record(&Id::from_u64(1), &Record::new(span.values()));
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, values: &Record<'_>) {
        let mut fields = self.0.lock().unwrap();
        values.record(&mut |field: &Field, value: &dyn Debug| {
            fields.insert(field.name(), format!("{value:?}"));
        });
    }

    fn current_span(&self) -> Current {
        let span = |metadata| Current::new(Id::from_u64(1), metadata);
        self.1.get().copied().map_or_else(Current::none, span)
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[tokio::test]
async fn the_span_has_counts_methods_tries_and_the_error() {
    let db = Db::with(LINES).await;
    let writer = db.writer().await;
    let append = load(Mode::append());
    let fields_of = async |order, names: &[&str]| {
        let fields = Fields::default();
        let writing = writer.write(&append, lines(&[(order, 1, 1)]));
        drop(writing.with_subscriber(fields.clone()).await);
        let fields = fields.0.lock().unwrap();
        Vec::from_iter(names.iter().map(|name| fields[name].clone())).join(" ")
    };
    let names = ["mode", "inserted", "methods", "tries", "staged"];
    assert_eq!(fields_of(1, &names).await, r#""append" 1 "dml" 1 true"#);
    assert_eq!(fields_of(2, &names).await, r#""append" 1 "dml" 1 false"#);
    assert_eq!(
        fields_of(2, &["error_kind", "tries"]).await,
        r#""constraint" 1"#
    );
}
