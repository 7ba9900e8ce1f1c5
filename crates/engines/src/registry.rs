//! The registry of controls.
