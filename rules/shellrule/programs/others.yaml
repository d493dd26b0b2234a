# Programs that are in no preset. Once `allow` or a reviewer lets one run, these say which of its words are paths,
# which options mean the same to `deny`, and which operands a grant may free. program.go explains the keys.

git commit:
  flags: -a,--all -q -s --amend -n,--no-verify
  values: {message: -m, text: --message --author, read: "-F,--file"}
  operands: pathspec
  open: true
  free: nothing
git push:
  flags: -u,--set-upstream -f,--force -q --force-with-lease -d,--delete
  operands: text
  open: true
  free: branches
  kept: 1
git checkout, git restore:
  flags: -f,--force -q --staged --worktree
  values: {text: -b -B --source}
  operands: replace
  open: true
  free: files
  many: true
git rm: {flags: "-r -f,--force -q --cached", operands: replace, open: true}
git mv: {flags: "-f,--force -k -n -v", operands: replace, last: target, open: true}
npm install, npm i:
  flags: -D,--save-dev -E,--save-exact -g,--global --save
  operands: mention
  open: true
  free: packages
  many: true
pip install, pip3 install:
  flags: -U,--upgrade -q,--quiet --user
  operands: mention
  open: true
  free: packages
  many: true
curl:
  flags: -s,--silent -S -f,--fail -L,--location -i -I -v
  values: {read: "-T,--upload-file -K,--config", write: "-o,--output"}
  operands: mention
  open: true
  free: urls
pytest: {flags: -q -v -x -s, operands: mention, open: true, free: files, many: true}
sphinx-build:
  flags: -a -E -n -q -Q -v -C -N -T -W --keep-going
  values: {text: -b -M -D -A -j -t, read: -c, write: -d -w}
  first: read
  operands: write
  open: true
  free: files
pylint, pyreverse, flake8, pyflakes, pycodestyle, mypy, ruff check, eslint, shellcheck: {operands: mention, open: true, free: files, many: true}
black, isort, ruff format, prettier, gofmt: {flags: --check --diff, operands: mention, open: true, free: files, many: true}
git apply: {flags: -v --check -R, operands: read, open: true, free: files, many: true}
sudo: {flags: -E -H -n, values: {text: -u -g}, ordered: true, operands: environment}
nohup, exec, builtin: {ordered: true, operands: command}
