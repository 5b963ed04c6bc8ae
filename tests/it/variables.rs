//! A template's value is always data.

use pgwright::{ErrorKind, Variables};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::harness::{Db, assert_error};

fn with(value: Option<&str>) -> Variables {
    let mut variables = Variables::new();
    variables.set("run.x", value).unwrap();
    variables
}

#[tokio::test]
async fn any_string_arrives_as_itself_from_any_position() {
    let db = Db::new().await;
    let mut runner = TestRunner::deterministic();
    let client = db.client().await;
    let strings = r#"(['"\\$;%\n\r {}/.]|--|/\*|\*/|\$\$|E'|\{\{ run\.x \}\}|[^\x00]){1,4}"#;
    for _ in 0..400 {
        let value = strings.new_tree(&mut runner).unwrap().current();
        let variables = with(Some(&value));
        let sql = r#"SELECT {{ run.x }}::text, '{{ run.x }}', '''{{run.x}}''',
                     E'\\{{ run.x }}', /* ' */ {{ run.x }}||'', 1 AS "{{ run.x }}""#;
        let row = client
            .query_one(&variables.sql(sql).unwrap(), &[])
            .await
            .unwrap();
        let found: Vec<String> = (0..5)
            .map(|at| row.get(at))
            .chain([row.columns()[5].name().to_owned()])
            .collect();
        assert_eq!(
            found,
            [
                &value,
                &value,
                &format!("'{value}'"),
                &format!("\\{value}"),
                &value,
                &value
            ]
            .map(String::clone)
        );
        match variables.path("in/{{ run.x }}") {
            Ok(path) => assert_eq!(
                std::path::Path::new(&path).iter().collect::<Vec<_>>(),
                ["in", &value]
            ),
            Err(_) => assert!(
                value.contains(['/', '\\']) || [".", "..", "-"].contains(&&*value),
                "{value}"
            ),
        }
    }
}

#[test]
fn a_place_where_a_value_could_not_be_data_is_refused() {
    let places = [
        "-- {{ run.x }}",
        "/* {{ run.x }} */",
        "$a$ {{ run.x }} $a$",
        r"E'\{{ run.x }}'",
        r"E'\x4{{ run.x }}'",
        "U&'{{ run.x }}'",
    ];
    for sql in places {
        assert_error(
            with(Some("a")).sql(sql),
            ErrorKind::InvalidOptions,
            &["run.x"],
        );
    }
    assert_error(
        with(None).sql("'{{ run.x }}'"),
        ErrorKind::InvalidOptions,
        &["NULL"],
    );
    assert_error(
        with(None).sql("{{ run.y }}"),
        ErrorKind::InvalidOptions,
        &["run.y", "run.x"],
    );
    assert_error(
        with(None).sql("{{ run.x"),
        ErrorKind::InvalidOptions,
        &["never closed"],
    );
    assert_error(
        with(Some("a.b")).name("{{ run.x }}"),
        ErrorKind::InvalidOptions,
        &["quotes"],
    );
    assert_eq!(
        with(Some("\\")).sql("E''\n'{{ run.x }}'").unwrap(),
        "E''\n'\\\\'"
    );
    assert_eq!(
        with(None).sql("'{{1,2}}',{{ run.x }}").unwrap(),
        "'{{1,2}}', NULL "
    );
}
