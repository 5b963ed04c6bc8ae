ALTER TABLE {{ table }} DROP CONSTRAINT IF EXISTS {{ crate::table::layout::RecordedLayout::CONSTRAINT }}
