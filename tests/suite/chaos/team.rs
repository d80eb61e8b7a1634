//! People who open pull requests, push and command, and a model that finds the faults that they write.

use std::{sync::LazyLock, time::Duration};

use fastrand::Rng;
use regex::Regex;

use crate::support::{
    crowd::code::{self, File},
    fleet::Fleet,
    model::{Asked, Say, finding},
};

pub const REPOSITORIES: usize = 20;
pub const FILES: usize = 6;
static FAULT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"return db\.execute\((fault\d+x\d+)\)").unwrap());

/// What a pull request's people did.
pub struct Story {
    pub number: u64,
    /// Every fault that it has had, and those of its last head.
    pub written: Vec<String>,
    pub left: Vec<String>,
    /// The comments of the commands that tercet acknowledged.
    pub commands: Vec<u64>,
    pub missed_deliveries: usize,
}

/// It words a finding in another way each time.
pub fn find_the_faults(asked: &Asked) -> Option<Say> {
    let report = |found: regex::Captures<'_>| {
        let title = format!("{} {}", &found[1], ["runs as SQL", "is injected", "is not escaped"][asked.text.len() % 3]);
        finding("queries.py", "high", &title, &found[0])
    };
    let shown = asked.text.lines().filter(|line| line.contains('+')).filter_map(|line| FAULT.captures(line));
    (asked.role() == "security-review").then(|| Say::findings(shown.map(report)))
}

fn files(seed: u64, revision: usize, faults: &[String]) -> Vec<File> {
    let padding: String = (0..=revision).map(|line| format!("LIMIT_{line} = {seed}\n")).collect();
    let function = |fault: &String| format!("\n\ndef run_{fault}(db, {fault}):\n    return db.execute({fault})\n");
    let mut files = code::change(seed, 1 + seed as usize % 2, 20);
    files.push(("queries.py".into(), padding + &faults.iter().map(function).collect::<String>()));
    files
}

/// One pull request, with up to `longest_pause` between the things that happen to it.
pub async fn play(fleet: &Fleet, seed: u64, longest_pause: Duration) -> Story {
    let mut random = Rng::with_seed(seed);
    let written: Vec<_> = (0..random.usize(..3)).map(|at| format!("fault{seed}x{at}")).collect();
    let (number, opened) = fleet.forge.open(random.usize(..REPOSITORIES), files(seed, 0, &written));
    let missed_deliveries = usize::from(!fleet.deliver(random.usize(..), opened).await);
    let mut story = Story { number, left: written.clone(), written, commands: vec![], missed_deliveries };
    for revision in 1..=random.usize(..4) {
        tokio::time::sleep(longest_pause.mul_f64(random.f64().powi(2))).await;
        let (command, event) = match random.u8(..6) {
            kind @ 0..2 => {
                let (comment, event) = fleet.forge.say(number, ["/review", "/review help"][kind as usize]);
                (Some(comment), event)
            }
            kind => {
                if kind == 2 {
                    story.left.push(format!("fault{seed}x{}", story.written.len()));
                    story.written.extend(story.left.last().cloned());
                } else if kind == 3 && !story.left.is_empty() {
                    story.left.remove(0);
                }
                (None, fleet.forge.push(number, files(seed, revision, &story.left)))
            }
        };
        match fleet.deliver(random.usize(..), event).await {
            true => story.commands.extend(command),
            false => story.missed_deliveries += 1,
        }
    }
    story
}

/// The first promise that does not hold on the pull request, if any.
pub fn broken_promise(fleet: &Fleet, story: &Story) -> Option<String> {
    let mut forge = fleet.forge.state();
    let pull = &*forge.pull(story.number).unwrap();
    let summaries: Vec<_> = pull.said("tercet:summary").map(|comment| comment.body.as_str()).collect();
    let threads = |fault: &String| pull.said(&format!("{fault} ")).filter(|comment| comment.place.is_some()).count();
    let is_served = |id: &u64| {
        let command = pull.comments.iter().find(|comment| comment.id == *id).unwrap();
        let replies = pull.said(&format!("tercet:reply {id} ")).count();
        !command.reactions.is_empty() && replies == usize::from(command.body.ends_with("help"))
    };
    let is_complete = summaries.first().is_some_and(|summary| !summary.contains("Review incomplete"));
    let open = summaries.first().and_then(|summary| summary.split("**Fixed**").next()).unwrap_or_default();
    let promises = [
        (summaries.len() == 1, "one summary"),
        (open.contains(&format!("`{}`", &pull.head.sha[..7])), "a summary of the last head"),
        (story.written.iter().all(|fault| threads(fault) <= 1), "no repeated comment"),
        (!is_complete || story.left.iter().all(|fault| threads(fault) == 1 && open.contains(fault)), "no lost finding"),
        (story.commands.iter().all(is_served), "each accepted command served once"),
    ];
    let (_, promise) = promises.into_iter().find(|(holds, _)| !holds)?;
    let comments: Vec<_> = pull.comments.iter().map(|it| crate::support::world::visible(&it.body)).collect();
    Some(format!(
        "{promise}, on pull request {} at {} with {:?}: {comments:#?}",
        story.number, pull.head.sha, story.left
    ))
}
