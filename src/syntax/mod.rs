//! SQL's lexical rules: where quotes and comments end, and how a name or a value is quoted.

pub(crate) mod lexer;
pub(crate) mod name;
pub(crate) mod simple;
pub(crate) mod visible;
