//! One repository on the real Gitea, owned by `owner`.

use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{
    SECRET, assert_has, eventually, http,
    model::{Model, finds_the_injection},
    repo::Repo,
    servers::{Database, GITEA, GITEA_PASSWORD, unique},
    service::{Service, Variables, run, variables},
};

const ACCOUNTS: [&str; 3] = ["owner", "bot", "outsider"];
static TOKENS: OnceCell<Vec<String>> = OnceCell::const_new();

pub fn site() -> String {
    format!("http://127.0.0.1:{}", GITEA.port)
}

async fn send(request: reqwest::RequestBuilder, body: Value) -> Value {
    let response = request.json(&body).send().await.unwrap();
    let (status, url, text) = (response.status(), response.url().clone(), response.text().await.unwrap());
    assert!(status.is_success(), "{url}: {status} {text}");
    serde_json::from_str(&text).unwrap_or_default()
}

pub async fn token(account: &str) -> &'static str {
    let create = async || {
        let as_user = |user: &str, path: &str| {
            http().post(format!("{}/api/v1/{path}", site())).basic_auth(user, Some(GITEA_PASSWORD))
        };
        let mut tokens = Vec::new();
        for name in ACCOUNTS {
            if name != "owner" {
                let email = format!("{name}@example.invalid");
                let user = json!({"username": name, "email": email, "password": GITEA_PASSWORD, "must_change_password": false});
                send(as_user("owner", "admin/users"), user).await;
            }
            // The bot has only the scopes that the docs ask for.
            let scopes =
                if name == "bot" { json!(["write:repository", "write:issue", "read:user"]) } else { json!(["all"]) };
            let made =
                send(as_user(name, &format!("users/{name}/tokens")), json!({"name": "tests", "scopes": scopes})).await;
            tokens.push(made["sha1"].as_str().unwrap().to_owned());
        }
        tokens
    };
    &TOKENS.get_or_init(create).await[ACCOUNTS.iter().position(|name| *name == account).unwrap()]
}

pub async fn api(account: &str, method: Method, path: &str, body: Value) -> Value {
    send(http().request(method, format!("{}/api/v1{path}", site())).bearer_auth(token(account).await), body).await
}

pub struct Gitea {
    pub repo: Repo,
    /// `owner/NAME`.
    pub name: String,
}

impl Gitea {
    /// It is private; the bot and the outsider can read it.
    pub async fn new(files: &[(&str, &str)]) -> Self {
        let name = unique("shop");
        api("owner", Method::POST, "/user/repos", json!({"name": name, "private": true, "default_branch": "main"}))
            .await;
        let gitea = Self { repo: Repo::new(files), name: format!("owner/{name}") };
        for reader in ["bot", "outsider"] {
            gitea.api("owner", Method::PUT, &format!("/collaborators/{reader}"), json!({"permission": "read"})).await;
        }
        gitea.upload("main").await;
        gitea
    }

    pub async fn api(&self, account: &str, method: Method, path: &str, body: Value) -> Value {
        api(account, method, &format!("/repos/{}{path}", self.name), body).await
    }

    pub async fn variables(&self, account: &str) -> Variables {
        let token = token(account).await;
        variables(&[
            ("TERCET_GITEA_URL", &site()),
            ("TERCET_GITEA_TOKEN", token),
            ("TERCET_GITEA_WEBHOOK_SECRET", SECRET),
        ])
    }

    pub async fn upload(&self, branch: &str) {
        self.upload_as("owner", &self.name, branch).await;
    }

    pub async fn upload_as(&self, account: &str, repository: &str, branch: &str) {
        let remote = format!("http://{account}:{}@127.0.0.1:{}/{repository}.git", token(account).await, GITEA.port);
        self.repo.git(&["push", "--quiet", "--force", &remote, branch]);
    }

    /// Commits on the branch `change`, and returns the commit.
    pub async fn push(&self, files: &[(&str, &str)]) -> String {
        let commit = self.repo.commit("change", files);
        self.upload("change").await;
        commit
    }

    /// Opens pull request 1, from `change`.
    pub async fn open(&self, title: &str) {
        self.api("owner", Method::POST, "/pulls", json!({"title": title, "head": "change", "base": "main"})).await;
    }

    pub async fn edit_pull(&self, change: Value) {
        self.api("owner", Method::PATCH, "/pulls/1", change).await;
    }

    pub async fn comment(&self, account: &str, body: &str) -> u64 {
        self.api(account, Method::POST, "/issues/1/comments", json!({"body": body})).await["id"].as_u64().unwrap()
    }

    pub async fn reactions(&self, comment: u64) -> usize {
        let path = format!("/issues/comments/{comment}/reactions");
        self.api("owner", Method::GET, &path, Value::Null).await.as_array().map_or(0, Vec::len)
    }

    /// The bot's one comment, once it holds `words`: its id and body.
    pub async fn summary_with(&self, words: &str) -> (u64, String) {
        eventually(words, async || {
            let all = self.api("owner", Method::GET, "/issues/1/comments", Value::Null).await;
            let ours: Vec<_> =
                all.as_array().unwrap().iter().filter(|comment| comment["user"]["login"] == "bot").collect();
            assert!(ours.len() <= 1, "{ours:?}");
            let (id, body) = (ours.first()?["id"].as_u64()?, ours.first()?["body"].as_str()?);
            body.contains(words).then(|| (id, body.to_owned()))
        })
        .await
    }
}

/// The service, with a webhook to it on a repository of the real Gitea.
pub struct Installed {
    pub gitea: Gitea,
    pub service: Service,
    pub database: Database,
    pub model: Model,
}

impl Installed {
    pub async fn new(files: &[(&str, &str)]) -> Self {
        let (gitea, database, model) =
            (Gitea::new(files).await, Database::new().await, Model::new(finds_the_injection).await);
        let settings = [gitea.variables("bot").await, model.variables(), variables(&[("DATABASE_URL", &database.url)])];
        let service = Service::start(&[], &settings.concat()).await;
        let arguments = ["install", &format!("gitea:{}", gitea.name), "--url", &service.url];
        let output = run(gitea.repo.path(), &arguments, &gitea.variables("owner").await).await;
        assert_has(&output.stdout, "Created the webhook");
        assert_has(&output.stderr, "ALLOWED_HOST_LIST");
        Self { gitea, service, database, model }
    }
}
