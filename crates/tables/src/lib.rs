//! Readers of the tables that people bring.
