//! What rules out the bulk methods.

use std::fmt;

use crate::report::Method;

/// Why a method is passed over, as a clause that can follow "because". It goes into reports, so
/// like a warning it spells an option as its flag.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Reason(String);

impl Reason {
    pub fn new(clause: impl Into<String>) -> Self {
        Self(clause.into())
    }

    /// A unique index finds this when it is built. Only the staging table can then say which row
    /// wins.
    pub fn repeated_key() -> Self {
        Self::new("the input repeats a key")
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// For each bulk method, the first reason that was found against it.
#[derive(Clone, Debug)]
pub(crate) struct Obstacles {
    /// Against copying rows into a partition that exists, with no look at them.
    pub copy: Option<Reason>,
    /// Against storing the rows of a new partition as they are, without the mode's statements.
    pub attach: Option<Reason>,
    /// Against replacing a partition with a table that holds just its input rows.
    pub swap: Option<Reason>,
}

impl Obstacles {
    pub const NONE: Self = Self {
        copy: None,
        attach: None,
        swap: None,
    };

    /// One reason against them all.
    pub fn all(reason: Reason) -> Self {
        Self {
            copy: Some(reason.clone()),
            attach: Some(reason.clone()),
            swap: Some(reason),
        }
    }

    pub fn against(method: Method, reason: Reason) -> Self {
        match method {
            Method::Dml => Self::NONE,
            Method::Copy => Self {
                copy: Some(reason),
                ..Self::NONE
            },
            Method::Attach => Self {
                attach: Some(reason),
                ..Self::NONE
            },
            Method::Swap => Self {
                swap: Some(reason),
                ..Self::NONE
            },
        }
    }

    /// Takes the reasons of `other` for the methods that have none yet.
    pub fn add(&mut self, other: Self) {
        self.copy = self.copy.take().or(other.copy);
        self.attach = self.attach.take().or(other.attach);
        self.swap = self.swap.take().or(other.swap);
    }

    /// Whether any bulk method is left.
    pub fn leave_any(&self) -> bool {
        self.copy.is_none() || self.attach.is_none() || self.swap.is_none()
    }
}
