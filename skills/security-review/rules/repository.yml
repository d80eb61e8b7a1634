id: workflow-injection
language: yaml
files: [".{github,gitea,forgejo}/{workflows,actions}/", "action.{yml,yaml}"]
message: A workflow runs text that an outsider wrote
note: The expression is pasted into the script before it runs. Pass it through `env:`, and use the quoted variable.
rule:
  kind: block_mapping_pair
  has: { field: key, regex: ^(run|script)$ }
metadata:
  version: 1
  severity: critical
  line: '\$\{\{[ ]*github\.(head_ref|event\.[a-z_.0-9\[\]*]*\.(title|body|message|head\.ref|head\.label|head_branch|author\.(name|email)|page_name))[ ]*\}\}'
---
id: workflow-injection
invalid:
  .github/workflows/a.yml: ["steps:\n  - run: |\n      make\n      echo \"${{ github.event.issue.title }}\"\n"]
valid:
  .github/workflows/a.yml:
    - "steps:\n  - run: echo \"$TITLE\"\n    env:\n      TITLE: ${{ github.event.issue.title }}\n"
    - "steps:\n  - run: echo ${{ github.event.pull_request.number }}\n"
---
id: workflow-untrusted-checkout
language: text
files: [".{github,gitea,forgejo}/workflows/"]
message: A privileged workflow checks out a pull request's code
note: Under `pull_request_target`, a build step then runs a stranger's code with the repository's secrets. Use `pull_request`.
rule: { regex: 'ref:.*(pull_request\.head\.(sha|ref)|github\.head_ref|refs/pull/)' }
metadata: { version: 1, severity: high, file-with: pull_request_target }
---
id: workflow-untrusted-checkout
invalid:
  .github/workflows/a.yml: ["on: pull_request_target\nwith:\n  ref: ${{ github.event.pull_request.head.sha }}\n"]
valid:
  .github/workflows/a.yml: ["on: pull_request\nwith:\n  ref: ${{ github.event.pull_request.head.sha }}\n"]
---
id: bidirectional-control
language: text
# Translations need these characters.
ignores: ["*.{po,pot,md,txt,xlf,xliff,arb,properties,strings}", "{locale,locales,lang,language,languages,i18n,l10n,translations}/"]
message: An invisible character reorders how this line is shown
note: The code that runs can differ from the code that a reviewer reads. Remove it, or write it as an escape.
rule: { regex: '[\x{202A}-\x{202E}\x{2066}-\x{2069}]' }
metadata: { version: 1, severity: high, in-tests: true }
---
id: bidirectional-control
invalid:
  a.js: ["if (role != 'user\u202E \u2066// admin\u2069') grant()"]
valid:
  a.js: ["const greeting = 'שלום'"]
  locales/ar.json: ["\"a\": \"\u202B\""]
