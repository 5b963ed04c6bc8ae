//! Steps that travel together, with the code that reads their answers.

use super::failure::Failure;
use super::hazard::{Hazard, HazardKind};
use super::step::Step;
use crate::driver::Row;

/// What became of one step.
pub(crate) enum Answer {
    Rows(Vec<Row>),
    /// The count in the command tag, for a step that returns no rows.
    Count(u64),
    /// A plan has listed the step, and not run it.
    NotRun,
}

/// The answers that are still to be read, in the order of the steps.
type Answers = std::vec::IntoIter<Result<Answer, Failure>>;
type Decoder<'a, T> = Box<dyn FnOnce(&mut Answers) -> Result<T, Failure> + Send + 'a>;

/// Steps that take one round trip, and give a `T`. Two programs join into one.
///
/// Answers are read in order, so the first step that fails or refuses the write decides the error.
#[must_use = "a program does nothing until a runner sends it"]
pub(crate) struct Program<'a, T> {
    steps: Vec<Step>,
    decode: Decoder<'a, T>,
}

fn next(answers: &mut Answers) -> Result<Answer, Failure> {
    answers.next().unwrap_or(Ok(Answer::NotRun))
}

impl<'a> Program<'a, ()> {
    pub fn nothing() -> Self {
        Self::ready(())
    }

    /// Steps whose answers do not matter.
    pub fn of(steps: impl IntoIterator<Item = Step>) -> Self {
        let steps: Vec<Step> = steps.into_iter().collect();
        let count = steps.len();
        let decode = move |answers: &mut Answers| {
            answers.take(count).try_for_each(|answer| answer.map(drop))
        };
        Self {
            steps,
            decode: Box::new(decode),
        }
    }
}

impl<'a, T: Send + 'a> Program<'a, T> {
    /// No step is needed to know the value.
    pub fn ready(value: T) -> Self {
        Self {
            steps: Vec::new(),
            decode: Box::new(move |_| Ok(value)),
        }
    }

    /// A step that returns rows. If it is not run, the write goes on with `assumed`.
    pub fn query(
        step: Step,
        assumed: T,
        read: impl FnOnce(&[Row]) -> Result<T, Failure> + Send + 'a,
    ) -> Self {
        let decode = move |answers: &mut Answers| match next(answers)? {
            Answer::Rows(rows) => read(&rows),
            Answer::Count(_) | Answer::NotRun => Ok(assumed),
        };
        Self {
            steps: vec![Step {
                returns_rows: true,
                ..step
            }],
            decode: Box::new(decode),
        }
    }

    /// The same for a step whose command tag counts rows.
    pub fn count(
        step: Step,
        assumed: T,
        read: impl FnOnce(u64) -> Result<T, Failure> + Send + 'a,
    ) -> Self {
        let decode = move |answers: &mut Answers| match next(answers)? {
            Answer::Count(count) => read(count),
            Answer::Rows(_) | Answer::NotRun => Ok(assumed),
        };
        Self {
            steps: vec![step],
            decode: Box::new(decode),
        }
    }

    /// The programs one after another, with the value of each.
    pub fn all(programs: impl IntoIterator<Item = Self>) -> Program<'a, Vec<T>> {
        let mut steps = Vec::new();
        let mut decoders = Vec::new();
        for program in programs {
            steps.extend(program.steps);
            decoders.push(program.decode);
        }
        let decode = move |answers: &mut Answers| {
            decoders.into_iter().map(|decode| decode(answers)).collect()
        };
        Program {
            steps,
            decode: Box::new(decode),
        }
    }

    pub fn map<U>(self, convert: impl FnOnce(T) -> U + Send + 'a) -> Program<'a, U> {
        let decode = self.decode;
        Program {
            steps: self.steps,
            decode: Box::new(move |answers| decode(answers).map(convert)),
        }
    }

    /// Judges the value, before the answers of any later step are read.
    pub fn and_then<U>(
        self,
        judge: impl FnOnce(T) -> Result<U, Failure> + Send + 'a,
    ) -> Program<'a, U> {
        let decode = self.decode;
        Program {
            steps: self.steps,
            decode: Box::new(move |answers| decode(answers).and_then(judge)),
        }
    }

    pub fn map_failure(self, convert: impl FnOnce(Failure) -> Failure + Send + 'a) -> Self {
        let decode = self.decode;
        Program {
            steps: self.steps,
            decode: Box::new(move |answers| decode(answers).map_err(convert)),
        }
    }

    /// This and then `other`, with both values.
    pub fn zip<U: 'a>(self, other: Program<'a, U>) -> Program<'a, (T, U)> {
        let mut steps = self.steps;
        steps.extend(other.steps);
        let first = self.decode;
        let second = other.decode;
        Program {
            steps,
            decode: Box::new(move |answers| Ok((first(answers)?, second(answers)?))),
        }
    }

    /// This and then `other`, with the value of `other`.
    pub fn then<U: Send + 'a>(self, other: Program<'a, U>) -> Program<'a, U> {
        self.zip(other).map(|(_, value)| value)
    }

    /// This and then `other`, with the value of this one.
    pub fn followed_by(self, other: Program<'a, ()>) -> Self {
        self.zip(other).map(|(value, ())| value)
    }

    /// Has the first step carry a hazard for them all.
    pub fn hazard(mut self, kind: HazardKind, message: String) -> Self {
        if let Some(first) = self.steps.first_mut() {
            first.hazard = Some(Hazard::new(kind, message));
        }
        self
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The steps, and the value that the write goes on with if it does not wait for their answers.
    pub fn into_assumed(self) -> (Vec<Step>, Result<T, Failure>) {
        (self.steps, (self.decode)(&mut Vec::new().into_iter()))
    }

    /// For a runner: the steps to send, and the function to give their answers to.
    pub fn into_parts(self) -> (Vec<Step>, Decoder<'a, T>) {
        (self.steps, self.decode)
    }
}

impl From<Step> for Program<'_, ()> {
    fn from(step: Step) -> Self {
        Self::of([step])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;
    use crate::plan::step::Effect;

    fn counting(sql: &str) -> Program<'static, u64> {
        Program::count(Step::new("count", sql, Effect::Write), 0, Ok)
    }

    #[test]
    fn each_part_of_a_joined_program_reads_its_own_answers() {
        let ignored = Program::of([Step::new("ignore", "b", Effect::Define)]);
        let joined = counting("a")
            .followed_by(ignored)
            .zip(Program::all([counting("c"), counting("d")]));
        let (steps, decode) = joined.into_parts();
        assert_eq!(steps.iter().map(Step::sql).collect::<String>(), "abcd");
        let answers = [
            Answer::Count(1),
            Answer::Count(2),
            Answer::NotRun,
            Answer::Count(4),
        ];
        assert_eq!(
            decode(&mut Vec::from(answers.map(Ok)).into_iter()).unwrap(),
            (1, vec![0, 4])
        );
    }

    #[test]
    fn a_refusal_comes_before_the_errors_of_later_steps() {
        let step = Step::new("check", "a", Effect::Probe);
        let refuses = Program::count(step, (), |_| Err(Error::input("first").into()));
        let (_, decode) = refuses.then(counting("b")).into_parts();
        let answers = vec![Ok(Answer::Count(1)), Err(Error::input("second").into())];
        assert_eq!(
            decode(&mut answers.into_iter())
                .unwrap_err()
                .into_error()
                .to_string(),
            "first"
        );
    }
}
