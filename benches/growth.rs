//! How a review's cost grows with the change, the skills and the replicas.

use std::fmt::Write;

use crate::{
    SECOND, SIZES,
    subject::{Kind, Subject},
    support::{model::Say, process::peak_memory},
};

const NO_BUDGETS: [(&str, &str); 3] =
    [("TERCET_BUDGET_REVIEW", "off"), ("TERCET_BUDGET_REPOSITORY", "off"), ("TERCET_BUDGET_TOTAL", "off")];

/// Reviews `runs` changes in turn, after one small one that is not counted.
async fn report(label: &str, subject: &Subject, runs: usize, size: (usize, usize)) {
    subject.open(1, SIZES[0]).await;
    let (mut seconds, mut cpu, calls) = (0.0, 0.0, subject.forge.state().calls);
    for _ in 0..runs {
        let (timings, spent) = subject.with_cpu(subject.open(1, size)).await;
        (seconds, cpu) = (seconds + timings.all_reviewed / runs as f64, cpu + (spent[0] + spent[1]) / runs as f64);
    }
    let (calls, memory) = ((subject.forge.state().calls - calls) / runs, subject.usage(peak_memory)[0]);
    println!("{label}: {seconds:.2} s, {cpu:.0} ms of CPU, {memory:.0} MB, {calls} forge calls");
}

pub async fn size() {
    for files in [125, 250, 500, 1000] {
        let mut subject = Subject::new(Kind::Tercet, files).await;
        subject.start(&NO_BUDGETS).await;
        report(&format!("{files} files, {} lines", files * 50), &subject, 3, (files, files * 50)).await;
    }
}

/// Each skill has ten rules, and covers every file.
pub async fn skills() {
    for count in [0, 25, 50, 100] {
        let (mut subject, folder) = (Subject::new(Kind::Tercet, 120).await, tempfile::tempdir().unwrap());
        for skill in 0..count {
            let (home, mut rules) = (folder.path().join(format!("house-{skill}")), String::new());
            for (rule, language) in (0..10).zip(["python", "typescript", "go"].iter().cycle()) {
                let pattern = format!("legacy_{skill}_{rule}($$$ARGUMENTS)");
                writeln!(rules, "---\nid: old-{skill}-{rule}\nlanguage: {language}\nmessage: It is gone\nrule: {{ pattern: {pattern} }}").unwrap();
            }
            let header =
                format!("name: house-{skill}\ndescription: House rules, part {skill}.\nmetadata:\n  paths: 'src/**'");
            std::fs::create_dir_all(home.join("rules")).unwrap();
            std::fs::write(home.join("SKILL.md"), format!("---\n{header}\n---\nCheck the house rules.\n")).unwrap();
            std::fs::write(home.join("rules/old.yml"), rules).unwrap();
        }
        let settings = [&NO_BUDGETS[..], &[("TERCET_SKILLS_DIR", folder.path().to_str().unwrap())]].concat();
        let ready = subject.start(&settings).await;
        report(
            &format!("{count} more skills, {} more rules, ready in {ready:.2} s", count * 10),
            &subject,
            5,
            SIZES[1],
        )
        .await;
    }
}

pub async fn replicas() {
    const EACH: usize = 64;
    let mut subject = Subject::new(Kind::Tercet, 120).await;
    subject.model.rescript(|asked| Some(Say::Slowly([2 * SECOND, SECOND], Say::usual(asked).into())));
    for replicas in 1..=4 {
        subject.start(&[("TERCET_WORKERS", "16")]).await;
        let seconds = subject.open(EACH * replicas, SIZES[0]).await.all_reviewed;
        println!(
            "{replicas} of 16 workers, with a model that takes 3 s: {:.1} reviews a second",
            (EACH * replicas) as f64 / seconds
        );
    }
}
