//! Keeps the data that points into function bodies true.
