//! A real git repository in a temporary folder.

use std::{path::Path, process::Command};

pub struct Repo(tempfile::TempDir);

impl Repo {
    /// With `files` committed on `main`.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let repo = Self(tempfile::tempdir().unwrap());
        repo.git(&["init", "--quiet", "--initial-branch=main"]);
        repo.commit("main", files);
        repo
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn try_git(&self, arguments: &[&str]) -> Result<Vec<u8>, String> {
        let mut git = Command::new("git");
        git.args([
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.invalid",
            "-c",
            "http.proxy=",
            "-c",
            "core.quotepath=false",
        ])
        .args(arguments);
        let output = git.current_dir(self.path()).env("GIT_CONFIG_GLOBAL", "/dev/null").output().unwrap();
        if output.status.success() { Ok(output.stdout) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
    }

    pub fn bytes(&self, arguments: &[&str]) -> Vec<u8> {
        self.try_git(arguments).unwrap_or_else(|error| panic!("git {arguments:?}: {error}"))
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        String::from_utf8_lossy(&self.bytes(arguments)).trim_end().to_owned()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// A new branch starts from `main`.
    pub fn switch(&self, branch: &str) {
        if self.git(&["branch", "--show-current"]) != branch && self.try_git(&["switch", "--quiet", branch]).is_err() {
            self.git(&["switch", "--quiet", "--create", branch, "main"]);
        }
    }

    /// Commits `files`, and whatever else has changed, on `branch`. Returns the commit.
    pub fn commit(&self, branch: &str, files: &[(&str, &str)]) -> String {
        self.switch(branch);
        files.iter().for_each(|(path, content)| self.write(path, content));
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", "Change"]);
        self.git(&["rev-parse", "HEAD"])
    }
}
