//! Seeded source code in three languages, on which no rule fires.

use fastrand::Rng;

const NOUNS: [&str; 12] = [
    "parcel", "route", "depot", "driver", "tariff", "permit", "vessel", "crate", "berth", "cargo", "manifest", "pallet",
];
const VERBS: [&str; 8] = ["weigh", "assign", "reserve", "inspect", "reroute", "release", "quote", "track"];

/// `VERB`, `ONE`, `TWO` and `NUMBER` are filled in afresh in each part.
struct Language {
    ending: &'static str,
    header: &'static str,
    function: [&'static str; 2],
    statements: [&'static str; 5],
}

const LANGUAGES: [Language; 3] = [
    Language {
        ending: "py",
        header: "import logging\n",
        function: ["def VERB_ONE_NUMBER(store, ONE_key, TWO):", "    return ONE\n"],
        statements: [
            "    ONE = store.VERB_TWO(ONE_key, attempts=NUMBER)",
            "    if ONE.weight > NUMBER:\n        raise OverflowError(\"the ONE is too heavy for its TWO\")",
            "    for ONE in TWO.waiting:\n        ONE.priority += NUMBER",
            "    logging.debug(\"about to VERB %s\", TWO.label)",
            "    names = sorted(each.label for each in ONE.TWO_list if each.is_open)",
        ],
    },
    Language {
        ending: "ts",
        header: "import { Store, logger } from \"../store\";\n",
        function: ["export async function VERB_ONE_NUMBER(store: Store, TWO: Item) {", "  return ONE;\n}\n"],
        statements: [
            "  const ONE_NUMBER = await store.VERB(TWO.key, { attempts: NUMBER });",
            "  if (ONE.weight > NUMBER) {\n    throw new RangeError(\"the ONE is too heavy for its TWO\");\n  }",
            "  for (const ONE of TWO.waiting) {\n    ONE.priority += NUMBER;\n  }",
            "  logger.debug(\"about to VERB\", { label: TWO.label });",
            "  const names_NUMBER = ONE.items.filter((each) => each.isOpen).map((each) => each.label);",
        ],
    },
    Language {
        ending: "go",
        header: "package freight\n",
        function: ["func VERB_ONE_NUMBER(store *Store, TWO *Item) (*Item, error) {", "\treturn ONE, nil\n}\n"],
        statements: [
            "\tONE, err := store.VERB(TWO.Key, NUMBER)\n\tif err != nil {\n\t\treturn nil, err\n\t}",
            "\tif ONE.Weight > NUMBER {\n\t\treturn nil, ErrTooHeavy\n\t}",
            "\tfor _, ONE := range TWO.Waiting {\n\t\tONE.Priority += NUMBER\n\t}",
            "\tlogger.Debug(\"about to VERB\", \"label\", TWO.Label, \"attempt\", NUMBER)",
            "\tnames = append(names, ONE.Label, TWO.Label)",
        ],
    },
];

pub type File = (String, String);

/// The file at this place in the tree, on the default branch.
pub fn base_file(at: usize) -> File {
    changed_file(at, 0, &mut Rng::with_seed(0))
}

/// The first `files` of the tree, with about `lines` added among them, in new functions between the old.
pub fn change(seed: u64, files: usize, lines: usize) -> Vec<File> {
    let mut random = Rng::with_seed(seed);
    (0..files).map(|at| changed_file(at, lines / files, &mut random)).collect()
}

fn changed_file(at: usize, mut lines: usize, random: &mut Rng) -> File {
    let (language, mut fixed) = (&LANGUAGES[at % LANGUAGES.len()], Rng::with_seed(u64::MAX - at as u64));
    let mut parts = vec![language.header.to_owned()];
    parts.extend((0..6).map(|_| function(language, 12, &mut fixed)));
    while lines > 0 {
        let new = function(language, lines.min(20), random);
        lines = lines.saturating_sub(new.lines().count() + 1);
        parts.insert(random.usize(1..=parts.len()), new);
    }
    (format!("src/{}/{}_{at}.{}", VERBS[at % 8], NOUNS[at % 12], language.ending), parts.join("\n"))
}

fn function(language: &Language, lines: usize, random: &mut Rng) -> String {
    let fill = |template: &str, random: &mut Rng| {
        let [verb, one, two] = [&VERBS[..], &NOUNS, &NOUNS].map(|words| words[random.usize(..words.len())]);
        let number = random.u32(2..100_000).to_string();
        template.replace("VERB", verb).replace("ONE", one).replace("TWO", two).replace("NUMBER", &number)
    };
    let mut text = fill(language.function[0], random) + "\n";
    while text.lines().count() + 4 < lines {
        text += &(fill(language.statements[random.usize(..5)], random) + "\n");
    }
    text + &fill(language.function[1], random)
}
