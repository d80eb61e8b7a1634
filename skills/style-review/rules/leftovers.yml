id: conflict-marker
language: text
ignores: ["*.{md,rst,adoc,patch,diff}"]
message: A merge conflict was committed
note: Keep the right side, and remove the markers.
rule: { regex: "^<{7} " }
metadata: { version: 1, severity: high, in-tests: true, file-with: ["\n>>>>>>> "] }
---
id: conflict-marker
invalid:
  a.py: ["<<<<<<< HEAD\na = 1\n=======\na = 2\n>>>>>>> main\n"]
valid:
  a.py: ["Title\n=======\n", "a = b << 7"]
---
id: debugger-statement
language: [python, ruby, php, rust]
message: A debugger call was left in
note: It stops the program, or prints its internals, wherever this runs. Remove it.
rule: { matches: call }
metadata:
  version: 1
  severity: medium
  in-tests: true
  callee: { python: "^breakpoint {pdb,ipdb}.set_trace", ruby: "binding.{pry,irb,break}", php: "^dd ^xdebug_break", rust: ^dbg }
---
id: debugger-statement
language: javascript
rule: { kind: debugger_statement }
metadata: { version: 1, in-tests: true }
---
id: debugger-statement
invalid:
  python: ["import pdb; pdb.set_trace()"]
  javascript: ["function f() { debugger; }"]
  ruby: ["binding.pry"]
  rust: ["fn f() { dbg!(a); }"]
valid:
  python: ["editor.breakpoint(3)"]
  javascript: ["const debuggerUrl = 'debugger'"]
---
id: focused-test
language: [javascript, ruby]
message: A focused test switches the others off
note: The suite then passes without running them. Remove the focus.
rule: { matches: call }
metadata:
  version: 1
  severity: medium
  in-tests: true
  callee: ^{it,test,describe,context,suite}.only ^test.describe.only ^{fit,fdescribe,fcontext}
  with: ['f{it,describe,context}{(,}{",''}', ".only("]
---
id: focused-test
invalid:
  javascript: ["it.only('adds', () => {})"]
  ruby: ["fit 'adds' do\nend"]
valid:
  javascript: ["it('adds', () => {})", "fit(model, data)"]
