//! Drives the binary against real Postgres, git and Gitea, a fake GitHub and a scripted model. `make test` gets them.

mod agents;
mod cli;
mod commands;
mod contract;
mod cost;
mod diffs;
mod eval;
mod forge_faults;
mod gitea;
mod operating;
mod providers;
mod queue;
mod receiver;
mod rules;
mod scripts;
mod second_opinion;
mod service;
mod skills;
mod summary;
mod support;
mod tools;
