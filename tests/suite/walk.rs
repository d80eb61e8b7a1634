//! A seeded walk through pushes, commands, failures and lost replies. Nothing is said twice, or falsely called fixed.

use std::collections::HashMap;

use crate::support::{
    fake::{Fault, ForgeKind, MAINTAINER},
    model::{Say, finding},
    world::{World, ids},
};

const STEPS: usize = 30;
/// Each function's faulty line. Two of each kind read alike; a rule finds the first kind, and a model the rest.
const FAULTS: [&str; 5] =
    [BY_RULE, "return run(unchecked(name))", BY_RULE, "return run(unchecked(name))", "return send(raw(name))"];
const BY_RULE: &str = "return db.execute(f\"SELECT * FROM t WHERE a = {request.args['a']}\")";

struct Code {
    path: String,
    padding: usize,
    is_faulty: [bool; 5],
}

impl Code {
    fn text(&self) -> String {
        let body =
            |at: usize| if self.is_faulty[at] { FAULTS[at].to_owned() } else { format!("return safe_{at}(name)") };
        let functions = (0..5).map(|at| format!("\n\ndef handler_{at}(db, name):\n    {}\n", body(at)));
        (0..self.padding).map(|n| format!("import module_{n}\n")).chain(functions).collect()
    }

    fn line_of(&self, function: usize) -> usize {
        self.padding + 4 * function + 4
    }
}

#[tokio::test]
async fn on_github() {
    for seed in seeds(1) {
        walk(ForgeKind::GitHub, seed).await;
    }
}

#[tokio::test]
async fn on_gitlab() {
    for seed in seeds(2) {
        walk(ForgeKind::GitLab, seed).await;
    }
}

/// One each, or as many as `WALKS` says.
fn seeds(first: u64) -> impl Iterator<Item = u64> {
    (first..).step_by(2).take(std::env::var("WALKS").map_or(1, |count| count.parse().unwrap()))
}

async fn walk(kind: ForgeKind, seed: u64) {
    let (world, mut random) = (World::on(kind, &[("a.py", "a = 1\n")], &[]).await, fastrand::Rng::with_seed(seed));
    let mut code = Code { path: "shop_0.py".into(), padding: 1, is_faulty: [true; 5] };
    script(&world, &code, 0);
    let number = world.open(&[(&code.path, &code.text())]).await;
    // The function that each thread was opened on, and the id that it gave.
    let mut threads = HashMap::<u64, (usize, String)>::new();
    let mut story = Vec::new();
    for step in 0..STEPS {
        let summary = world.summary(number).await;
        let (now, context) = (world.forge.threads(number), format!("seed {seed}, after {story:?}:\n{summary}"));
        for thread in &now {
            let line = thread.place.as_ref().unwrap().1 as usize;
            let opened_on = || ((0..5).find(|at| code.line_of(*at) == line).unwrap(), ids(&thread.body).remove(0));
            let (function, id) = threads.entry(thread.id).or_insert_with(opened_on);
            let (is_called_fixed, is_open) = (thread.body.contains("**Fixed**"), ids(&summary).contains(id));
            if code.is_faulty[*function] && FAULTS[*function] == BY_RULE {
                assert!(is_open || thread.body.contains("**Dismissed**"), "{function} is lost; {context}");
            }
            assert!(!(is_called_fixed && is_open), "{function} is both; {context}");
            if is_called_fixed && code.is_faulty[*function] {
                // It has come back, and the model has not seen it since.
                assert!(
                    story.iter().any(|what| *what == format!("fix {function}")),
                    "{function} is not fixed; {context}"
                );
            }
        }
        let functions = std::collections::HashSet::<_>::from_iter(threads.values().map(|(function, _)| function));
        assert_eq!((functions.len(), now.len()), (threads.len(), threads.len()), "a repeat; {context}");
        let fixed = summary.split_once("**Fixed**").map_or(0, |(_, list)| list.matches("\n- ~~").count());
        assert_eq!(fixed, now.iter().filter(|thread| thread.body.contains("**Fixed**")).count(), "{context}");
        let was_fixed: Vec<_> = now.iter().map(|thread| thread.body.contains("**Fixed**")).collect();

        match random.usize(..4) {
            0 => world.forge.fail(["POST", "PATCH", "PUT"][random.usize(..3)], 1, Fault::LoseReply),
            1 => world.forge.fail(["POST", "GET"][random.usize(..2)], 1, Fault::Refuse(503, vec![], "Unavailable")),
            _ => {}
        }
        let (mood, some_id) = (
            random.usize(..6),
            random.choice(threads.values().map(|it| &it.1).collect::<std::collections::BTreeSet<_>>()),
        );
        let command = match random.usize(..12) {
            0 => Some("/review".to_owned()),
            1 => ids(&summary).first().map(|id| format!("/review dismiss {id}")),
            2 => some_id
                .filter(|id| now.iter().any(|it| it.body.contains(*id) && it.body.contains("**Dismissed**")))
                .map(|id| format!("/review restore {id}")),
            other => {
                story.push(change(&world, &mut code, other, (step, &mut random)).await);
                None
            }
        };
        script(&world, &code, mood);
        story.push(format!("mood {mood} {}", command.as_deref().unwrap_or("push")));
        match command {
            Some(command) => drop(world.command(number, MAINTAINER, &command).await),
            None => drop(world.push(number, &[(&code.path, &code.text())]).await),
        }
        world.settle().await;
        for (thread, was_fixed) in world.forge.threads(number).iter().zip(was_fixed) {
            let is_false = !was_fixed && thread.body.contains("**Fixed**") && code.is_faulty[threads[&thread.id].0];
            assert!(!is_false, "a false Fixed: {}; seed {seed}, after {story:?}", thread.body);
        }
    }
}

async fn change(world: &World, code: &mut Code, choice: usize, (step, random): (usize, &mut fastrand::Rng)) -> String {
    let repo = &world.forge.repo;
    match choice {
        3 => {
            repo.git(&["rm", "--quiet", &code.path]);
            code.path = format!("shop_{}.py", step + 1);
            "rename".into()
        }
        4 => {
            repo.commit("main", &[("a.py", &format!("a = {step}\n"))]);
            repo.git(&["rebase", "--quiet", "main", "change-1"]);
            "rebase".into()
        }
        5 => {
            world.forge.state().comments.retain(|comment| !comment.body.contains("tercet:summary"));
            "delete the summary".into()
        }
        6 => {
            world.database.wipe().await;
            "lose the database".into()
        }
        7 => {
            code.padding = random.usize(1..12);
            "shift".into()
        }
        _ => {
            let function = random.usize(..5);
            code.is_faulty[function] ^= true;
            format!("{} {function}", if code.is_faulty[function] { "break" } else { "fix" })
        }
    }
}

/// In mood 4 the model finds nothing, in mood 5 it fails, and in the others it words things differently.
fn script(world: &World, code: &Code, mood: usize) {
    let claim = |function: usize| {
        let title =
            ["Unchecked input", "The name is trusted", "Nothing validates this", "Caller controls it"][mood % 4];
        let mut claim = finding(&code.path, "high", title, FAULTS[function]);
        claim["line"] = code.line_of(function).into();
        claim
    };
    let claims: Vec<_> = (0..5).filter(|at| code.is_faulty[*at] && FAULTS[*at] != BY_RULE).map(claim).collect();
    world.model.rescript(move |asked| match (asked.role(), mood) {
        ("security-review", 5) => Some(Say::Error(400, "Bad request")),
        ("security-review", 0..=3) => Some(Say::findings(claims.clone())),
        _ => None,
    });
}
