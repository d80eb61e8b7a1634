//! Three replicas under load. `make chaos` and `make soak` run these at full size.

mod faults;
mod soak;
mod team;
