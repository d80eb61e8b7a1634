- id: tercet
  name: tercet
  description: Reviews what is staged, and fails on a high or critical finding.
  entry: tercet review --staged
  args: [--fail-on, high]
  language: system
  pass_filenames: false
  stages: [pre-commit]
