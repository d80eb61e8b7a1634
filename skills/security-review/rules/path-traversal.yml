id: path-traversal
language: [python, javascript, go, java, ruby, php, rust]
message: A file path comes from the request
note: With `..` or an absolute path, the sender can reach any file. Resolve it and check that it is inside the folder, or keep only its base name.
rule: { matches: call }
metadata:
  version: 1
  severity: high
  check: flow
  argument: 0
  callee:
    python: ^open send_file fileresponse os.{remove,unlink} shutil.{rmtree,copy*,move} read_{text,bytes} file.save
    javascript: "{read,write,append}file{,sync} create{read,write}stream unlink{,sync} fs.*{rm,rmsync,readdir} res.{sendfile,download}"
    go: os.{open,openfile,create,readfile,writefile,remove,removeall} ioutil.{readfile,writefile} c.file
    java: ^file file{input,output}stream file{reader,writer} files.{read*,write*,delete*,new*} paths.get path.of
    ruby: file.{read,open,write,delete,binread} send_file fileutils.rm*
    php: ^{fopen,readfile,unlink,file_put_contents,file_get_contents} response.{download,file}
    rust: fs.{read,read_to_string,write,remove_file,remove_dir_all} {file,namedfile}.{open,create}
  without: ["root:", "root}", "tmp_name", "file*.path", "tempfile"]
  file-without: { java: ["normalize()*startswith(", "getcanonical*startswith("] }
  sanitisers: basename base secure_filename safe_join *sanitize* file_name getfilename
---
id: path-traversal
language: go
rule: { matches: call }
metadata: { version: 1, check: flow, argument: 2, callee: http.servefile, sanitisers: base }
---
id: path-traversal
language: php
rule:
  any: [{ kind: include_expression }, { kind: include_once_expression }, { kind: require_expression }, { kind: require_once_expression }]
metadata: { version: 1, check: flow, sanitisers: basename }
---
id: path-traversal
language: python
rule: { matches: call }
metadata:
  version: 1
  check: flow
  argument: 0
  callee: save
  with: filename
  sanitisers: basename secure_filename safe_join
---
id: path-traversal
language: php
rule: { matches: call }
metadata:
  version: 1
  check: flow
  argument: 1
  callee: ^move_uploaded_file
  sanitisers: basename
---
id: path-traversal
invalid:
  python:
    - open(os.path.join(ROOT, request.args["name"]))
    - |
      @app.get("/files/<path:name>")
      def get(name):
          return send_file(ROOT + name)
  javascript: ["fs.readFile(path.join(root, req.params.name), done)"]
  go: ['func f(r *http.Request) { os.Open(filepath.Join(root, r.URL.Query().Get("n"))) }']
  java: ['class A { void f(@RequestParam String n) { new FileInputStream(new File(root, n)); } }']
  ruby: ['send_file Rails.root.join("files", params[:name])']
  php: ['<?php include $_GET["page"] . ".php";']
  rust: ['async fn f(Path(name): Path<String>) { fs::read(root.join(name)).await; }']
valid:
  python:
    - open(os.path.join(ROOT, secure_filename(request.args["name"])))
    - 'def load(path): return open(path)'
  javascript:
    - res.sendFile(req.params.name, { root })
    - |
      const full = path.resolve(root, req.params.name);
      if (!full.startsWith(root + path.sep)) throw new Error();
      fs.readFile(full);
  go: ['func f(r *http.Request) { os.Open(filepath.Join(root, filepath.Base(r.FormValue("n")))) }']
---
id: path-traversal
invalid:
  python:
    - "f = request.files[\"a\"]\nf.save(os.path.join(UP, f.filename))"
    - "@app.get(\"/p/{user_id}\")\ndef v(user_id: str):\n    open(\"/d/\" + user_id)"
valid:
  javascript:
    - "fs.unlinkSync(req.files[0].path)"
