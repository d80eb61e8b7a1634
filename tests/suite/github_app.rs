//! tercet as a GitHub App.

use crate::support::{
    assert_has, assert_lacks,
    fake::{APP, MAINTAINER, app_variables},
    local::borrowed,
    service::{run, variables},
    world::World,
};

async fn as_an_app(repositories: &str) -> World {
    World::new(
        &[borrowed(&app_variables()), vec![("TERCET_REPOSITORIES", repositories), ("TERCET_LOG", "debug")]].concat(),
    )
    .await
}

#[tokio::test]
async fn one_narrow_token_serves_until_it_is_refused() {
    let world = as_an_app("github:acme/*").await;
    let number = world.open_faulty().await;
    world.settle().await;
    assert!(world.command(number, MAINTAINER, "/review").await);
    assert_eq!((world.forge.calls("/access_tokens"), world.forge.threads(number)[0].author.as_str()), (1, APP));

    let revoked = world.forge.state().installation_tokens.remove(0);
    world.forge.state().is_limited = true;
    assert_has(&world.pushed(number, &[("orders.py", "fixed = 1\n")]).await, "**Fixed**");
    let thread = world.forge.threads(number).remove(0);
    assert!(thread.body.contains("**Fixed**") && thread.resolved_by.is_none(), "it may not resolve, so it marks");
    assert_lacks(&world.service.log(), &revoked);
}

#[tokio::test]
async fn a_stranger_who_installs_it_spends_nothing() {
    for repositories in ["", "ours/*", "gitea:acme/*"] {
        let world = as_an_app(repositories).await;
        assert_eq!(world.announce("opened", world.forge.open(&[("a.py", "a = 1\n")])).await, 200);
        assert_eq!(world.forge.calls(""), 0);
    }
}

#[tokio::test]
async fn a_workflows_token_knows_its_own_comments() {
    let world = World::new(&[]).await;
    let address = format!(
        "{}/acme/shop/pull/{}",
        world.forge.url(),
        world.forge.open(&[("orders.py", &crate::support::faulty())])
    );
    world.forge.state().installation_tokens.push("a-workflow-token".into());
    let settings = [world.variables.clone(), variables(&[("TERCET_GITHUB_TOKEN", "a-workflow-token")])].concat();
    for _ in 0..2 {
        assert_has(&run(world.forge.repo.path(), &["review", &address, "--post"], &settings).await.stderr, "Posted");
    }
    assert_eq!((world.forge.bot_comments(1).len(), world.forge.threads(1).len(), world.forge.writes()), (1, 1, 2));
}
