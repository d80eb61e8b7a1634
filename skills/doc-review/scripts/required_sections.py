#!/usr/bin/env python3
"""Reports each required section that a pull request's description lacks or leaves empty."""

import json
import re
import sys

REQUIRED_FILE = ".tercet/required-sections.txt"
USUAL = ["Background", "Risks"]
# `## Risks`, `**Risks**` or `Risks:`, with any words after it on the line.
HEADING = re.compile(r"\s*(?:#+\s*([^:]+):?|\*\*([^*]+)\*\*:?|(\w[\w ]{0,40}):)(.*)")


def plain(title: str) -> str:
    return " ".join(re.findall(r"\w+", title.casefold()))


def sections(description: str, required: set[str]) -> dict[str, str]:
    """The text under each required heading, without comments."""
    found: dict[str, str] = {}
    current, depth = None, 0
    for line in re.sub(r"<!--.*?-->", "", description, flags=re.DOTALL).splitlines():
        heading = HEADING.fullmatch(line)
        title = plain(heading[1] or heading[2] or heading[3]) if heading else ""
        level = len(line) - len(line.lstrip("#"))
        if heading and title in required:
            current, depth = title, level or sys.maxsize
            found[current] = heading[4]
        elif 0 < level <= depth:
            current = None
        elif current:
            found[current] += line
    return found


def main() -> int:
    change = json.load(sys.stdin)
    if change["description"] is None:
        sys.exit("there is no description to check; review a pull request, or pass --description")
    listed = change["repository_files"].get(REQUIRED_FILE)
    required = [name.strip("# \t") for name in listed.splitlines() if plain(name)] if listed is not None else USUAL
    found = sections(change["description"], {plain(name) for name in required})
    findings = [
        {
            "path": "(description)",
            "severity": "medium",
            "title": f"The description has {'an empty' if plain(name) in found else 'no'} {name} section",
            "detail": f"This repository asks every pull request for: {', '.join(required)}.",
            "evidence": name,
        }
        for name in required
        if not found.get(plain(name), "").strip()
    ]
    json.dump({"findings": findings}, sys.stdout)
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
