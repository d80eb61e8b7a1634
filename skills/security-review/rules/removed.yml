id: escaping-removed
language: text
files: ["*.{py,js,jsx,mjs,ts,tsx,vue,go,java,rb,erb,php,rs}"]
message: This value was escaped before, and no longer is
note: If nothing else escapes it on its way, it can now inject markup or commands. Restore the call, or say where that is done.
rule: { regex: '(?-u:([A-Za-z]+\.)?([eE]scape(String|Html|HTML|shellarg|shellcmd)?|html_escape|[sS]anitize[A-Za-z_]*|htmlspecialchars|htmlentities|QuoteIdentifier|->e|shlex\.quote)\()' }
metadata: { version: 1, severity: medium, check: removed }
---
id: escaping-removed
invalid:
  a.js: ["-title: validator.escape(post.title),\n+title: post.title,"]
valid:
  a.js:
    - "-title: validator.escape(post.title),\n+title: escapeHtml(post.title),"
    - "-title: validator.escape(post.title),\n+count: 1,"
