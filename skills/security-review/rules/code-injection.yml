id: code-injection
language: [python, javascript, java, ruby, php]
message: A request's data is run as code
note: Whoever sends the request can run anything. Parse the value as data, or look it up in a fixed table.
rule: { matches: call }
metadata:
  version: 1
  severity: critical
  check: flow
  argument: 0
  callee:
    any: ^eval
    python: ^exec import_module
    javascript: ^function vm.runin*
    java: parseexpression engine.eval
    ruby: "{instance,class}_eval constantize ^send public_send"
---
id: code-injection
invalid:
  python: ['eval(request.args["sum"])']
  javascript: ["eval(req.body.code)"]
  ruby: ["params[:type].constantize"]
  php: ['<?php eval($_GET["a"]);']
valid:
  python: ['ast.literal_eval(request.args["sum"])', "model.eval()"]
  ruby: ["TYPES.fetch(params[:type]).constantize"]
---
id: template-injection
language: [python, javascript, go, java, ruby, php, rust]
message: A request's data becomes the source of a template
note: A template can call code. Keep its text constant, and pass the value as a variable.
rule: { matches: call }
metadata:
  version: 1
  severity: critical
  check: flow
  argument: 0
  callee:
    python: render_template_string ^template jinja2.template from_string
    javascript: "{ejs,pug,handlebars}.{render,compile} nunjucks.renderstring _.template"
    go: template.new.parse
    java: engine.process
    ruby: erb.new
    rust: tera.one_off render_str
    php: createtemplate blade.render
---
id: template-injection
language: ruby
rule: { matches: call }
metadata:
  version: 1
  check: flow
  argument: 0
  callee: ^render
  with: "inline:"
---
id: template-injection
language: java
rule: { matches: call }
metadata:
  version: 1
  check: flow
  argument: 3
  callee: velocity*.evaluate
---
id: template-injection
invalid:
  python: ['render_template_string("Hi " + request.args["name"])']
  javascript: ["ejs.render(req.body.text, {})"]
  go: ['func f(r *http.Request) { template.New("a").Parse(r.FormValue("t")) }']
  ruby: ["ERB.new(params[:text]).result"]
valid:
  python: ['render_template_string("Hi {{ name }}", name=request.args["name"])']
  javascript: ["ejs.render(PAGE, req.body)"]
---
id: template-injection
invalid:
  ruby:
    - "render inline: params[:t]"
valid:
  ruby:
    - "render plain: params[:t]"
