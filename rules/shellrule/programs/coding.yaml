# The preset "coding": programs that a rule with that preset allows. program.go explains the keys.
#
# Only the options that are listed here pass. Before you add one, read in the program's manual whether it takes a value,
# and whether it writes, deletes or runs anything. Add each that does to TestOptionsThatWriteDeleteOrRun.

# The shell's own commands, and programs that touch no file.

echo: &inert {inert: true, free: nothing}
pwd: *inert
"true": *inert
"false, :, printf, test, [, basename, dirname, seq, sleep, tr, expr, uname, whoami, id, nproc, which, type, yes, exit, break, continue": {inert: true}
wait: {}
cd: {flags: -L -P, operands: folder, free: nothing}
set: {flags: -e -u -x -o, only: '^(pipefail|errexit|nounset|xtrace|\+[eux]+)$'}
date:
  flags: -u,--utc -R --iso-8601 --rfc-3339
  values: {text: "-d,--date", read: "-f,--file -r,--reference"}
  attached: {text: -I}
  only: ^\+

# Reading and searching.

ls:
  flags: >-
    -1 -a,--all -A,--almost-all -b -B -c -C -d,--directory -f -F,--classify -g -G -h,--human-readable -H -i -k -l -L -m -n -N -o -p -q -Q
    -r,--reverse -R,--recursive -s -S -t -u -U -v -x -X --color --full-time --group-directories-first --si
  values: {text: "-I,--ignore -w,--width --hide --sort --time --time-style --format --block-size"}
  operands: read
  free: files
  many: true
cat: &filter
  flags: -A,--show-all -b -e -E -n,--number -s -t -T -u -v
  operands: read
  free: files
  many: true
  filter: true
head:
  <<: *filter
  flags: -NUM -q -v -z
  values: {text: "-c,--bytes -n,--lines"}
  picks: -0 -n
tail:
  <<: *filter
  flags: -NUM -q -v -z -f,--follow -F
  values: {text: "-c,--bytes -n,--lines"}
  picks: -0 -n
wc:
  <<: *filter
  flags: -c,--bytes -m,--chars -l,--lines -L -w,--words
grep, egrep, fgrep:
  <<: *filter
  flags: >-
    -NUM -E,--extended-regexp -F,--fixed-strings -G -P,--perl-regexp -i,--ignore-case -w,--word-regexp -x,--line-regexp -z -s,--no-messages
    -v,--invert-match -b -n,--line-number -H,--with-filename -h,--no-filename -o,--only-matching -q,--quiet -a,--text -I -r,--recursive -R
    -L,--files-without-match -l,--files-with-matches -c,--count -T -Z,--null -U --color --colour --line-buffered --no-group-separator
    --silent --byte-offset --null-data
  values:
    text: >-
      -e,--regexp -m,--max-count -A,--after-context -B,--before-context -C,--context -d --include --exclude --exclude-dir --binary-files
      --group-separator
    read: -f,--file --exclude-from
  first: text
  firstFrom: -e -f
  picks: -e -E -F -i -v -w
  names: -l
rg:
  flags: >-
    -a,--text -b -c,--count -F,--fixed-strings -H,--with-filename -I,--no-filename -i,--ignore-case -l,--files-with-matches -n,--line-number
    -N,--no-line-number -o,--only-matching -p,--pretty -P,--pcre2 -q,--quiet -s,--case-sensitive -S,--smart-case -u,--unrestricted
    -U,--multiline -v,--invert-match -w,--word-regexp -x,--line-regexp -0,--null --column --count-matches --files --files-without-match
    --heading --no-heading --hidden --json --multiline-dotall --no-ignore --no-ignore-vcs --no-messages --stats --trim --type-list --vimgrep
  values:
    text: >-
      -e,--regexp -A,--after-context -B,--before-context -C,--context -g,--glob --iglob -m,--max-count -M,--max-columns --max-depth
      --max-filesize -r,--replace -t,--type -T,--type-not -j,--threads --color --sort --sortr
    read: -f,--file --ignore-file
  first: text
  firstFrom: -e -f --files
  operands: read
find:
  flags: >-
    ( ) ! -not -a -and -o -or -depth -xdev -mount -daystart -empty -executable -readable -writable -true -false -nouser -nogroup
    -print -print0 -ls -prune -quit -delete
  values:
    text: >-
      -name -iname -path -ipath -wholename -iwholename -regex -iregex -regextype -lname -type -xtype -maxdepth -mindepth -size -perm -user
      -group -uid -gid -links -inum -amin -atime -cmin -ctime -mmin -mtime -newermt -printf
    read: -newer -anewer -cnewer -samefile
    write: -fprint -fprint0 -fls
    command: -exec # not -execdir, which runs in the folder above the one that is named
  operands: search
tree:
  flags: -a -d -f -i -p -s -h -u -g -D -F -t -r -C -n -J --dirsfirst --gitignore --noreport --prune --du
  # tree takes each value from the next word, even in a cluster, so a value may not be joined to its option.
  values: {text: -L -P -I --charset --filelimit, write: -o}
  apart: true
  operands: read
nl:
  flags: -p
  values: {text: "-b,--body-numbering -d -f -h -i -l -n,--number-format -s,--number-separator -v,--starting-line-number -w,--number-width"}
  operands: read
tac: {flags: -b -r, values: {text: -s}, operands: read}
rev: {operands: read}
cut:
  flags: -n -s -z --complement
  values: {text: "-b,--bytes -c,--characters -d,--delimiter -f,--fields --output-delimiter"}
  operands: read
paste: {flags: -s -z, values: {text: -d}, operands: read}
comm: {flags: -1 -2 -3 -z, operands: read}
sort:
  flags: -b -c -C -d -f -g -h -i -m -M -n,--numeric-sort -r,--reverse -R -s,--stable -u,--unique -V,--version-sort -z
  values: {text: "-k,--key -t,--field-separator -S", read: --random-source, write: "-o,--output -T,--temporary-directory"}
  operands: read
  picks: -n -r -u -V
uniq:
  flags: -c,--count -d,--repeated -D -i,--ignore-case -u,--unique -z
  values: {text: -f -s -w}
  first: read
  operands: write
diff:
  flags: >-
    -a,--text -b,--ignore-space-change -B,--ignore-blank-lines -c,--context -d -E -i -N,--new-file -p -q,--brief -r,--recursive -s -t -T
    -u,--unified -w,--ignore-all-space -y,--side-by-side -Z --color --strip-trailing-cr --suppress-common-lines
  values: {text: "-C -U -W,--width -F -I -x,--exclude --label", read: "-X,--exclude-from"}
  operands: compare
cmp: {flags: -b -l -s, values: {text: -i -n}, operands: read}
stat: {flags: -L -f -t, values: {text: "-c,--format --printf"}, operands: read}
file: {flags: "-b,--brief -i,--mime -k -L -h --mime-type --mime-encoding", operands: read}
du:
  flags: -a -b -c -h,--human-readable -k -m -s,--summarize -S -x --apparent-size
  values: {text: "-d,--max-depth -t --exclude", read: "-X,--exclude-from"}
  operands: read
df: {flags: -h -H -i -k -P -T, operands: read}
realpath: {flags: -e -m -q -s, values: {read: --relative-to}, operands: read}
readlink: {flags: -f -e -m -n, operands: read}
od: {flags: -a -b -c -d -o -v -x, values: {text: -A -j -N -t}, operands: read}
hexdump: {flags: -b -c -C -d -o -v -x, values: {text: -n -s}, operands: read}
# xxd reads only the first letter of a cluster, so no flag may come before one of these options.
xxd: {values: {text: -c -g -l -s}, apart: true, ordered: true, first: read, operands: write}
base64: {flags: "-d,--decode", values: {text: "-w,--wrap"}, operands: read}
column: {flags: -t -x, values: {text: -c -o -s}, operands: read}
fold: {flags: -b -s, values: {text: "-w,--width"}, operands: read}
expand: {flags: -i, values: {text: "-t,--tabs"}, operands: read}
md5sum, sha1sum, sha256sum, sha512sum: {flags: -b -t --tag, operands: read}
jq:
  flags: >-
    -a -c,--compact-output -C -e,--exit-status -j -M -n,--null-input -r,--raw-output -R,--raw-input -s,--slurp -S,--sort-keys --tab
  values: {text: --indent, pair: --arg --argjson}
  first: jq
  operands: read
awk, gawk, mawk:
  values: {text: -F -v}
  ordered: true
  first: awk
  operands: read

# Editing.

sed:
  flags: -n,--quiet,--silent -E,-r,--regexp-extended -s,--separate -u -z,--null-data
  values: {sed: "-e,--expression"}
  attached: {suffix: "-i,--in-place"}
  first: sed
  firstFrom: -e
  operands: read
  with: {-i: replace}
  never: [-n -i] # keeps only the lines that are printed
tee: {flags: "-a,--append -i", operands: write}
touch:
  flags: -a -c -m
  values: {text: "-d,--date -t", read: "-r,--reference"}
  operands: write
  free: files
  many: true
mkdir:
  flags: -p,--parents -v
  values: {text: "-m,--mode"}
  operands: write
  free: files
  many: true
rmdir: {flags: -v --ignore-fail-on-non-empty, operands: replace, free: files, many: true}
rm: {flags: "-r,-R,--recursive -f,--force -i -d,--dir -v,--verbose", operands: replace, free: files, many: true}
cp:
  flags: -r,-R,--recursive -a,--archive -p -f,--force -i -n,--no-clobber -u -v,--verbose
  values: {target: "-t,--target-directory"}
  operands: read
  last: target
  free: files
mv:
  flags: -f,--force -i -n,--no-clobber -u -v,--verbose
  values: {target: "-t,--target-directory"}
  operands: replace
  last: target
  free: files
chmod:
  flags: -c -f -v -R,--recursive -x -w
  first: text
  firstFrom: -x -w
  operands: replace

# Programs that run another, which is judged in its turn.

env:
  flags: -i,--ignore-environment
  values: {text: "-u,--unset", folder: "-C,--chdir"}
  ordered: true
  operands: environment
timeout:
  flags: --preserve-status --foreground -v
  values: {text: "-k,--kill-after -s,--signal"}
  ordered: true
  first: text
  operands: command
nice: {values: {text: -n}, ordered: true, operands: command}
command: {flags: -v -V, ordered: true, operands: command, with: {-v: text, -V: text}}
xargs:
  flags: -0,--null -r,--no-run-if-empty -t
  values: {text: "-n,--max-args -L -P,--max-procs", placeholder: -I}
  ordered: true
  operands: repeated
  never: [-I -n, -I -L] # the later cancels the earlier
sh, bash, dash: {flags: -c -e -l -n -u -x, ordered: true, operands: script, with: {-c: code}}

# Git: looking, and staging.

git:
  flags: -P,--no-pager --no-optional-locks
  values: {folder: -C}
  ordered: true
  operands: subcommand
git status:
  flags: -s,--short -b,--branch -v -z --porcelain --long --ignored --untracked-files
  attached: {text: -u}
  operands: pathspec
  free: nothing
git diff, git log: &history
  flags: >-
    -NUM -a -b -E -F -i -m -p,--patch -R -s,--no-patch -u -w,--ignore-all-space -W,--function-context -z --abbrev --abbrev-commit --all
    --binary --branches --cached --staged --check --color --no-color --color-words --compact-summary --decorate --no-decorate --exit-code
    --find-renames --no-renames --first-parent --follow --format --full-history --graph --histogram --ignore-blank-lines
    --ignore-space-change --ignore-space-at-eol --left-right --merge-base --merges --no-merges --name-only --name-status --no-ext-diff
    --no-index --no-prefix --count --minimal --full-index --no-walk --parents --numstat --oneline --patience --pretty --quiet --raw
    --relative --reverse --shortstat --stat --summary --tags --topo-order --unified --word-diff
  values:
    text: -n,--max-count -S -G --skip --since --after --until --before --author --committer --grep --date --diff-filter
    lines: -L
  attached: {text: -U -M -C}
  looksAhead: true
  operands: pathspec
  free: nothing
git show, git stash list, git rev-list: {<<: *history, free: ""}
git stash show: {<<: *history, free: "", values: {}} # it parts an option from the next word
git reflog: {flags: -NUM --all --oneline --date}
git shortlog: {flags: "-NUM -e,--email -n,--numbered -s,--summary --all --no-merges", operands: pathspec}
git cat-file: {flags: -e -p -s -t, operands: pathspec}
git check-ignore: {flags: "-q -v,--verbose", operands: pathspec}
git show-ref: {flags: --head --heads --tags, operands: text}
# blame --contents and grep -f are left out, since they look for their file from the repository's top.
git blame:
  flags: -b -c -e -f -l -n -p,--porcelain --line-porcelain -s -t -w
  values: {text: -L --date}
  operands: pathspec
git grep:
  flags: >-
    -NUM -a -c -E -F -h -H -i,--ignore-case -I -l -L -n,--line-number -o -p -P -q -v -w -W --break --cached --heading --untracked
    --name-only --color --no-color
  values: {text: -e -A -B -C -m}
  first: text
  firstFrom: -e
  operands: pathspec
git ls-files:
  flags: -c,--cached -d,--deleted -m,--modified -o,--others -i,--ignored -s,--stage -u -z --exclude-standard --error-unmatch --full-name
  operands: pathspec
git ls-tree: {flags: -d -r -t -l -z --name-only, operands: pathspec}
git rev-parse: {flags: -q --verify --short --abbrev-ref --show-toplevel --show-prefix --git-dir --is-inside-work-tree, operands: text}
git describe: {flags: --all --tags --long --always --abbrev --contains --exact-match, operands: text}
git merge-base: {flags: -a --is-ancestor --fork-point, operands: text}
git branch: {flags: "-a,--all -r,--remotes -v --list --show-current", values: {text: --contains}, with: {--list: text}, open: true}
git tag: {flags: "-l,--list", values: {text: --contains --sort}, with: {-l: text}, open: true}
git remote: {flags: -v, open: true}
git add:
  flags: -A,--all -u,--update -f,--force -N,--intent-to-add -n,--dry-run -v
  operands: pathspec
  free: files
  many: true
