//! The derive macro of pgwright.
