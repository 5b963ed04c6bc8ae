//! Runs that have failed, and finding runs in the history.

use std::time::{Duration, SystemTime};

use futures_util::TryStreamExt;
use pgwright::{Job, JobRun, Mode, Report, RunFilter, Status, Watcher, Writer};

use crate::harness::{Db, load};

async fn find(writer: &Writer, filter: RunFilter) -> Vec<Report> {
    writer.find_runs(filter).try_collect().await.unwrap()
}

async fn ids(writer: &Writer, filter: RunFilter) -> Vec<String> {
    let runs = find(writer, filter).await;
    runs.iter()
        .map(|run| run.run_id().unwrap_or("-").to_owned())
        .collect()
}

#[tokio::test]
async fn a_recorded_run_that_fails_is_kept_apart_and_leaves_its_id_free() {
    let db = Db::with("CREATE TABLE t (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)").await;
    let writer = db.writer().await;
    writer.migrate().await.unwrap();
    let append = load(Mode::append());
    let night = append.clone().run_id("night");
    for load in [&append, &night, &night.clone().dry_run()] {
        db.try_write(load, "id\nx\n").await.unwrap_err();
    }
    let [failed] = &find(&writer, RunFilter::new().failed().table("t")).await[..] else {
        panic!("one failure");
    };
    let error = failed.error().unwrap();
    assert_eq!(
        (failed.status(), failed.table(), error.kind()),
        (Status::Failed, "public.t", "invalid_input")
    );
    assert!(error.message().contains("line 2"));
    assert_eq!(
        db.write(&night, "id\n1\n").await.status(),
        Status::Committed
    );

    let mut batch = writer.batch().await.unwrap();
    batch
        .write(&append.clone().run_id("early"), db.source("id\nx\n"))
        .await
        .unwrap_err();
    batch
        .write(&append.run_id("late"), db.source("id\n1\n"))
        .await
        .unwrap();
    batch.commit().await.unwrap_err();
    assert_eq!(
        ids(&writer, RunFilter::new().failed()).await,
        ["night", "early", "late"]
    );
    assert_eq!(ids(&writer, RunFilter::new()).await, ["night"]);
    assert_eq!(writer.prune_history(None, Duration::ZERO).await.unwrap(), 4);
}

#[tokio::test]
async fn a_filter_chooses_by_time_job_and_number() {
    let db = Db::new().await;
    let writer = db.writer().await;
    let job = Job::parse(
        "[[write]]\ntable = 't'\nquery = 'SELECT 6 / (4 - {{ run.n }}::int) AS n'",
        "jobs/six.toml",
    );
    let backfill = JobRun::new(job.unwrap())
        .each("run.n", 1..=4)
        .commit_each()
        .run_id("b");
    backfill.run(&writer).await.unwrap_err();
    db.write(&load(Mode::append()).record(), "n\n1\n").await;
    db.sql("UPDATE pgwright.runs SET finished_at = finished_at - interval '2 days' WHERE run_id = 'b/1'").await;

    let day = Duration::from_secs(86_400);
    let all = RunFilter::new;
    let cases: [(RunFilter, &[&str]); 7] = [
        (all().limit(2), &["b/3", "-"]),
        (all().limit(0), &[]),
        (all().limit(9).job("six.toml"), &["b/1", "b/2", "b/3"]),
        (all().within(day), &["b/2", "b/3", "-"]),
        (
            all()
                .since(SystemTime::now() - day)
                .job("six.toml")
                .limit(1),
            &["b/3"],
        ),
        (all().failed().job("six.toml"), &["b/4"]),
        (all().table("other"), &[]),
    ];
    for (filter, expected) in cases {
        assert_eq!(ids(&writer, filter.clone()).await, expected, "{filter:?}");
    }
}

#[tokio::test]
async fn each_triggered_run_is_recorded_with_its_event() {
    let db = Db::new().await;
    let writer = db.writer().await;
    let job = "name = 'mart'\non_update = 't'\n[[write]]\ntable = 'mart'\nquery = 'SELECT 1 / {{ run.day }}::int AS n'";
    let watcher = Watcher::new([Job::parse(job, "mart.toml").unwrap()])
        .unwrap()
        .once();
    watcher.run(&writer, |_| {}).await.unwrap();
    let by_day = pgwright::Load::new(crate::harness::t().partition_by(["day"]), Mode::append());
    db.write(&by_day, "day\n0\n1\n").await;
    watcher.run(&writer, |_| {}).await.unwrap();
    for (filter, day) in [(RunFilter::new().failed(), "0"), (RunFilter::new(), "1")] {
        let runs = find(&writer, filter.job("mart")).await;
        assert_eq!((runs.len(), runs[0].event_table()), (1, Some("public.t")));
        assert_eq!(Vec::from_iter(runs[0].event_values()), [("day", Some(day))]);
    }

    let printed =
        |args: &[&str]| String::from_utf8(db.command(args).output().unwrap().stdout).unwrap();
    let failed = printed(&[
        "history", "--failed", "--since", "1h", "--job", "mart", "--limit", "5",
    ]);
    for word in [
        "public.mart",
        "job mart",
        "day=0",
        " ms",
        "division by zero",
    ] {
        assert!(failed.contains(word), "{word} in {failed}");
    }
    let id = writer.events(None).await.unwrap()[0].id().to_string();
    assert!(printed(&["events"]).starts_with(&format!("#{id} ")));
    let drop = || {
        db.command(["events", "--drop", &id])
            .output()
            .unwrap()
            .status
            .code()
    };
    assert_eq!([drop(), drop()], [Some(0), Some(2)]);
    assert!(writer.events(None).await.unwrap().is_empty());
}
