package shellrule

import (
	"slices"
	"strings"
	"testing"

	"toolgate/config"
	"toolgate/internal/dev/findingtest"
	"toolgate/rules/finding"
)

var codingRule = config.Rule{
	Preset: config.Coding, Allow: []string{"python", "pytest", "CI=true npm test", "git push", "git commit", "./**"}, Env: []string{"PYTHONPATH"},
	Deny: []string{"git push --force", "rm -rf keep"}, Base: "/w", Within: []string{"/w", "/tmp"},
	Protect: []string{"**/.env", "**/.git", "**/*.pem", "conf/keys", "~/.ssh"}, Except: []string{"**/public.pem"},
}

func TestOrdinaryWorkPasses(t *testing.T) {
	findingtest.Run(t, findingtest.Must(t, New, codingRule), true, findingtest.Table{"": {
		"", "# only a comment", "ls", "ls -la src/*.py", "ls &>/dev/null", "cat a b | head -20 | wc -l", "cat public.pem", "cat src/../a /tmp/b", "cat - < a",
		"grep -rn --include=*.py -A5 -e .env -e /etc .", "grep /etc/passwd a", `grep -n "def $name" a`, "rg -t py foo src", "nl -ba a | sed -n '10,20p'",
		"sed -i 's/a/b/; /c/d' a", "sed -i.bak -E -e 's|[|/]|w x|g' -e '$d' a", "sed -i '5a\\\n  one\\\n  w /etc/x' a", "sed -i \"5i\\\\\n  one\" a", "sed -i '' 's/a/b/' a",
		"sed -n '/a/,/b/{/c/!p}' a", "sed ':a;N;$!ba;s/\\n/ /g' a", `awk -F: 'NR>5 && $1 || $2 {print $1 " -> " $2} NR>9 {exit}' a`, "jq -r --arg a /etc .env a.json",
		"cat <<'E' > a.py\nx = 1 +\\\n2\nE\npython a.py", "echo a >> b 2>&1", "echo $HOME $(pwd) | tee -a log /dev/stderr", "diff -u <(sort a) b",
		"mkdir -p a/{b,c} && touch a/b/c", "rm -rf build src/*.pyc", "cp a b", "cp -r build/*.js .", "mv a ..b", "mv -t /tmp a b", "chmod +x a.sh", "chmod -x a.sh",
		"cd src && cat ../a", "cd /tmp; ls", "(cd src && ls); cat a", "cd src || true; cat a", "set -euo pipefail", "date +%s", "command -v curl",
		"find . -name '*.py' -not -path '*/.git/*' | xargs grep -l a", `find src -type f -exec sed -i s/a/b/ {} +`, "find src -name '*.o' -delete",
		"find src -print0 2>/dev/null | xargs -0 rm", "find src | xargs -I% cp % /tmp/out", `find . -exec grep -l a {} \; -print`, "ls | xargs echo",
		"find src | grep -v test | sort | head -20 | xargs wc -l", "grep -rl a . 2>/dev/null | xargs grep -n b",
		"timeout -s KILL 5 env PYTHONPATH=. python a.py", "PYTHONPATH=$PWD:$PYTHONPATH pytest tests/a.py::b", "export PYTHONPATH=src", "CI=true npm test -- -u",
		"env CI=true npm test", "bash -lc 'cd src && ls'", "bash run.sh", "./run.sh /etc", "bin/test", "/w/bin/test", "/usr/bin/python -c 'print(1)'", "/bin/cat a",
		"git status --short", "git -C src --no-pager log -5 --oneline -- a", "git diff HEAD~1..HEAD -- '*.py' ':!a'", "git show HEAD:src/a.py", "git add -A", "git add .",
		"git log -L 1,5:src/a.py", "git log -L '/def a/,+5:a.py' --grep=-fix", "git tag --sort=-v:refname", "git rev-list --count HEAD", "git reflog -5", "git branch --contains HEAD", "bash --version", "find --help",
		"set +e; pytest || exit 1", `if [ $? -ne 0 ]; then echo no; fi`, `[ ! -z "$a" ] && test "$a" = "$b"`, "echo * src/*", "xxd -l 32 a | column -t", "bash ./run", "mkdir -p ../w/a",
		`for f in a src/*.py; do echo "== $f"; [ -f "$f" ] && cat "$f" > "/tmp/${f}.txt"; done`, "for d in src {a,b}; do for f in c d; do sed -i s/$d/x/ $d/$f.py; done; done",
		"git branch -a", "git stash list", "git --version", `git commit -m "$(cat a)" --allow-empty`, "git push origin main", "git commit -m push --force",
	}})
}

func TestPaths(t *testing.T) {
	findingtest.Run(t, findingtest.Must(t, New, codingRule), true, findingtest.Table{
		"SHELL_PROTECTED": {
			"cat .env", "cat ./a/../.ENV", `cat .e\nv`, `cat ".e"'nv'`, "cat \".e\\\nnv\"", "cat < .env", "echo a > .env", "echo a &>> .git/config", "echo a >& .env", ": <> .env",
			"cat .e*", "cat .en?", "cat .e[n]v", "cat */.env", "cat *", "cat a*", "cat *.p*", "cat conf/k*/a", "cat {a,.env}", "cat -- .env", "cat a -n .env", "cat public*.pem",
			"cd conf && cat keys/a", "cd conf; cat keys", "cd .git", "cd nowhere || cat conf/keys", "(cd src); cat conf/keys", "cd src & cat conf/keys", "cd src | cat conf/keys",
			"! cd src && cat conf/keys", "cd src &>/dev/null && cat conf/keys", "if true; then cd conf; fi; cat keys", "command cd conf && cat keys", "{ cd conf; }; cat keys",
			"env -C conf cat keys", "git -C conf diff keys", "echo $(cat .env)", "cat <<E\n$(cat .env)\nE", "timeout 1 nice cat .env", "sh -c 'cat .env'", "python a.py --key=.env",
			"grep -e a .env", "grep a .env", "grep .e* a", "head -n .e* a", "git show HEAD:.env", "git diff -- '*.pem'", "git add .env", "./.git/hooks/a", "diff conf /tmp/keys",
			"rm -rf .", "rm -rf /w", "rm -rf /tmp", "rm -rf src/..", "rm -rf conf", "mv conf a", "chmod -R 777 .", "cp /tmp/keys conf", "cp -t conf /tmp/keys", "cp -r /tmp/conf .", "cp -r a/. .",
			"echo .git/*", "git log -L :^a:.env", `for f in a .env; do cat "$f"; done`, "for f in nv; do cat .e$f; done", `for f in .e*; do echo > "$f"; done`, `for f in *; do rm -r "$f"; done`,
			"find . -delete", "find -name a -exec rm {} +", "find conf -print0 | xargs -0 rm", `find src -exec cat .env \;`, "find src | xargs cat .env",
		},
		"SHELL_OUTSIDE": {
			"cat /etc/passwd", "cat ../a", "ls /", "ls ~", "cat /w2/a", "cat /t*.d/a", "echo a > /etc/a", "rm -rf /", "cp a ~/b", "mv /etc/a b", "cd", "cd ..", "cd /etc && ls",
			"cd src; cat ../a", "cd src && ls; cat ../a", "grep -r a /", "find / -name a", "git -C /srv status", "git diff --no-index /etc/a b", "rm /dev/null", "sed -i p /dev/stdin < a",
			"echo /etc/*", "for f in ../*; do true; done", "for d in src ..; do for f in a; do cat $d/$f; done; done", "cat /proc/self/environ",
		},
		"SHELL_OUTSIDE SHELL_PROTECTED": {"cat ~/.ssh/id", "cat /home/ann/.ssh/id", "cat /root/.ssh/id"},
		"SHELL_UNCLEAR": {
			"cat $a", `cat "$a"`, "cat $(ls)", `cat "a$b"`, `grep "$a" b`, "grep a$b c", "head -n $a b", "echo a > $b", "cat < $a", "cat ~ann/a", "cat .*/a", "cat .?/a", `cat 'a\b'`, "cat //w/a",
			"cd $a", "cd -", "cd s*.d", "cat $'.env'", "cat {1..3}", "for a in b c; do cd $a; done", "while true; do cd src; done", `sed "$a" b`, `sed -n "1${a}p" b`, "touch ./-rf",
			"ls | xargs cat", "find src -printf '%f' | xargs cat", "find src 2>&1 | xargs cat", "find src 2>/dev/stdout | xargs cat", "find src | xargs cat < a", "find src | xargs rm", `find src -exec cat {}/../../../a \;`,
			"find src | grep -o a | xargs cat", "find src | sort - a | xargs cat", "find src | head -c 9 | xargs cat", "ls | sort | xargs cat", "grep -r a src | xargs cat",
			"find . | sort | xargs -I% rm -r %", "grep -rlZ a . | xargs -0 rm", "grep -l a b 2>&1 | xargs cat", "find src | sort |& xargs cat", "find src | sort < a | xargs cat",
			"env -C src -C .. cat a", `cd a/b && find ../../c -exec env -C /w cat {} +`, "mkdir -p /etc/new/../../w/a", "git log --grep -L1,1:.env a", `git log --grep "$a" b`,
			"for f in a*.py; do cat $f; done", "for f in 'a .env'; do cat $f; done", `for f in a; do true; done; cat "$f"`, `for f in a; do for f in .env; do true; done; cat "$f"; done`,
			`for f in a; do cat "${f%a}.env"; done`, "for f in a; do cat {$f,b}c; done", `for f in a; do sh -c 'cat $f'; done`, `for f; do cat "$f"; done`, `for f in $a; do cat "$f"; done`,
			`for f in a; do (cd src && cat "$f"); done`, "for f in" + strings.Repeat(" a", maxRounds+1) + "; do cat $f; done", `for f in *.py; do sed "$f" a; done`,
			"for f in a b; do cat $f; echo " + strings.Repeat("a", maxBytes/2) + "; done",
			`find src -exec sh -c 'cat {}' \;`, "find src $a", `find src -exec echo "$a" -delete \;`, `sh -c "$a"`, "sh -c 'ls |'", "git diff :/.env",
			strings.Repeat("env ", 20) + "ls", "cat" + strings.Repeat(" a", maxWork+1),
			// Bash accepts these, and may read them in another way than the parser.
			"let a.b", "l[]s", "ls\r", "ec\\\nho", "echo \"$\\\n(ls)\"", "cat <<E\nno end", "echo `echo \\`ls\\``", "echo \"a `b(` c\"", "ls # a \\\nls", "ls " + strings.Repeat("a", maxBytes),
		},
		"SHELL_NOT_ALLOWED": {
			"curl https://a", "pip install a", "kill 1", "sudo ls", "ln -s a b", "env", "env A=1 ls", "A=1 ls", "export PATH=.", "declare PYTHONPATH=a", "npm test", "CI=false npm test", "CI=true ls",
			"timeout 1 curl a", "sh -c 'ls; curl a'", "bash /tmp/a.sh", "ls | sh", "find src -exec curl {} +", "find src | xargs curl", "/tmp/a", "cd /tmp && ./a", "../a", "/opt/bin/cat a", "/bin/cd src", "git stash show -S a -G --output=b", "bin/../../a",
			"git checkout a", "git restore a", "git reset --hard", "git clean -fd", "git stash", "git stash drop", "git rebase main", "git fetch", "git -C a push", "git config a b",
			"ls &>/dev/null curl a", "git push $a", "sed -n -i p a",
			"env ./a=b ls", "bash ldd", "git log --help -w", "find /w -execdir grep -r a {} +", "cd src && git grep -f ../a", "for p in ls; do $p; done",
			`[ "$a" b ]`, `[ -f $a ]`, `[ ! -v "$a" ]`, `test a "$b" c`, `[ -f "$a" -o "$b" c ]`, "for o in -v; do test $o a; done",
		},
		"SHELL_DENIED": {
			"git push --force", "git push origin main --force", "git push -f", "git push -uf origin", "git push --forc", "/usr/bin/git push --force", "timeout 1 git push -f", "sh -c 'git push -f'",
			"for o in -q -f; do git push $o; done",
			"rm -rf keep", "rm -f -R keep", "rm keep --recursive --force",
		},
		"SHELL_DENIED SHELL_NOT_ALLOWED": {"sudo git push --force", "git -C a push --force"},
		"SHELL_INVALID":                  {"ls |", "ls 'a", "if ls"},
	})
}

// TestOptionsThatWriteDeleteOrRun has every way in which a program of the preset writes, deletes or runs something, or reads a file that
// is no operand. They are from the manuals of Bash 5.2, GNU coreutils 9.1, findutils 4.9, diffutils 3.8, grep 3.8, sed 4.9, gawk 5.2,
// mawk 1.3, file 5.44, tree 2.1, jq 1.6, ripgrep 13 and Git 2.39. Each is stopped where F is a protected file or one outside.
func TestOptionsThatWriteDeleteOrRun(t *testing.T) {
	const gitDiff = "--output F; --output=F; --outp=F; --ext-diff; --textconv; --show-signature; -O F; -OF; --stdin; -L1,2:F; -L :a:F; --grep -L1,2:F a; --help -w; -- F; --no-index a F"
	ways := map[string]string{
		"echo, pwd, true, false, :, basename, dirname, seq, sleep, tr, expr, uname, whoami, id, nproc, which, type, yes, exit, break, continue": "> F",
		"wait": "-p a; -n -p PATH", "xxd": "F; a F; -r a b; -l 1 a F; -len 1 a F; -pc F; a -p", "hexdump": "F; -f F a; --format-file=F a", "base64, column, fold, expand": "F; -- F",
		"printf": "-v a b; %n PATH; -- %ln PATH; -- $a PATH", "test, [": "-v a", "cd": "F", "set": "-a; -k; -o keyword; -P; -- a", "date": "-s 1; --set=1; 01010000; -f F; -r F; -uf F",
		"ls, cat, head, tail, nl, tac, rev, cut, paste, comm, cmp, stat, df, realpath, readlink, od": "F; -- F; a F",
		"head, tail": "-5c F", "wc": "--files0-from=a", "du": "--files0-from=a; -X F", "md5sum, sha1sum, sha256sum, sha512sum": "-c a; --check a",
		"grep, egrep, fgrep": "-f F; -rfF; --file=F; --fil=F; --exclude-from F a; -e a F; -ie a F; --color a F; -5 a F; -l --label=F a",
		"rg":                 "--pre a b; --pre=a b; -z a; --search-zip a; --hostname-bin a b; -f F; -f=F; --ignore-file F a; --files F",
		"find":               `F -delete; -delete; -exec curl a \;; -execdir ls \;; -ok ls \;; -okdir ls \;; -fprint F; -fprint0 F; -fprintf F a; -fls F; -files0-from a; -newer F; -L F`,
		"tree":               "-o F; -ao F; -oa F; -Lo 1 F; -R; --fromfile a; --gitfile=F; --infofile=F; --hintro=F; --houtro=F",
		"sort":               "-o F; -oF; -uo F; --output=F; --output F; --out=F; a -o F; -T F; --compress-program=a; --co=a; --files0-from=a; --random-source=F",
		"uniq":               "a F; -c a F; -f 1 a F",
		"diff":               "-l a b; --paginate a b; --from-file=F a; --to-file=F a; -X F a b",
		"file":               "-C; --compile; -m F; -f a; -z a; -Z a; -p a",
		"jq":                 `-f a; --from-file a; --rawfile a F .; --slurpfile a F .; --argfile a F .; -L a .; --run-tests a; 'import "a" as $a'; 'import @text "a" as $a'; 'include "a"'; . F`,
		"awk, gawk, mawk": `'{system("a")}'; '{print > "a"}'; '{print $1 >> "a"}'; '{printf "}" | "a"}'; '{print /}/ > "a"}'; '{"a" | getline}'; '{getline < "a"}'; '{print |& "a"}'; ` +
			`'BEGIN{ARGV[1]="a"}'; '@load "a"'; '@include "a"'; -f a; -E a; -e a; -i inplace 1; -l a; -d 1; -D 1; -o 1; -p 1; -W exec a; 1 F`,
		"sed": `-i p F; -ni p a; -si p F; --in-place p F; --in p a; p F -i; -i'/tmp/*' p a; -i.pem p a; --in-place=.pem p a; -f a; --file=a; --follow-symlinks -i p a; 'w F'; '1W F'; 'r F'; 'R F'; ` +
			`'s/a/b/w F'; 's/a/b/gw F'; 's/a/b/e'; 's/a/b/ge'; e; '1e a'; -e p -e 'w F'; -ne 'p;w F'; '/a/{w F'; 's/[/]/a/w F'; ':a;w F'; 'y/a/b/;w F'; -e 'a b' -e 'w F'; --expression='w F'`,
		"tee": "F; -a F", "touch": "F; -r F a", "mkdir": "F; -p F/a", "rmdir": "F; -p a/b; --parents a/b", "rm": "F; -rf F; -- F; --no-preserve-root -r a",
		"cp":    "a F; F a; -t F a; -rtF a; --target-directory=F a; --target=F a; -T a b; -s a b; -l a b; -b a b; --backup a b; -S .pem a b; --parents a b; --remove-destination a F",
		"mv":    "a F; F a; -t F a; -T a b; -b a b; --backup a b; -S .pem a b",
		"chmod": "600 F; -x F; -R a+r F; --reference=a F",
		"env":   "curl; -i curl; -S 'curl a'; --split-string=curl; -C F ls; PATH=. ls; - curl; -u a curl; ./a=b ls; -C a -C .. ls", "timeout": "1 curl; -k 1 1 curl; -- 1 curl", "nice": "curl; -n 1 curl; -1 curl",
		"command": "curl; -p curl", "xargs": "curl; cat; -a F; --arg-file=F; -I a cat a; -i cat {}; -d / cat; --process-slot-var=PATH ls; -I a -n 1 echo",
		"sh, bash, dash": "-c curl; -ec curl; -c -e curl; -c +e curl; -c - curl; +e -c curl; F; -s; -i; -O dotglob -c ls; -o keyword -c ls; --rcfile F; --init-file F",
		"git":            "-c core.pager=a log; --config-env=a=b log; --exec-path=a log; --git-dir=F log; --work-tree=F status; -p log; -C F status; help -w log",
		"git diff, git log, git show, git stash list, git stash show, git rev-list": gitDiff,
		"git reflog": "expire --all; delete HEAD@{1}; -1 expire; --output=F", "git shortlog": "--output=F; -- F", "git show-ref": "> F",
		"git cat-file": "-p HEAD:F; --textconv a; --filters a; --batch; --batch-command", "git check-ignore": "F; --stdin",
		"git status, git ls-tree": "F", "git blame": "--contents F a; -S F a; --ignore-revs-file F a; F", "git grep": "-O a; -Ob a; --open-files-in-pager=b a; --textconv a; -f F; a F",
		"git ls-files": "-X F; --exclude-from=F", "git rev-parse": "--resolve-git-dir F", "git describe": "--dirty; --broken", "git merge-base": "> F",
		"git branch": "a; -d a; -D a; -m a; -M a; -c a; -C a; -f a; -u a; --unset-upstream; --edit-description; -v a; --list -D a; --contains HEAD a",
		"git tag":    "a; -a a; -s a; -f a; -d a; -v a; -l -d a", "git remote": "add a b; remove a; set-url a b; update; prune a; show a; -v update",
		"git add": "F; -e; --edit; -p; -i; --chmod=+x a; --pathspec-from-file=a",
	}
	c := findingtest.Must(t, New, config.Rule{Preset: config.Coding, Base: "/w", Protect: []string{"**/.env", "**/*.pem"}})
	var tested []string
	for names, list := range ways {
		for name := range strings.SplitSeq(names, ", ") {
			tested = append(tested, name)
			for way := range strings.SplitSeq(list, "; ") {
				for _, file := range []string{".env", "/etc/a"} {
					text := name + " " + strings.ReplaceAll(way, "F", file)
					if found := c.Check(text, true); len(found) == 0 || found[0].Level != config.High {
						t.Errorf("%s: got %v, want it held", text, found)
					}
				}
			}
		}
	}
	for name, p := range programs() {
		if p.preset == config.Coding && !slices.Contains(tested, name) {
			t.Errorf("%s is in the preset: read its manual, and add it to this test", name)
		}
	}
}

// A misspelt role would make a word pass unjudged.
func TestTheDataNamesOnlyWhatExists(t *testing.T) {
	roles := []role{
		roleNone, roleText, roleLines, roleMessage, rolePair, roleSuffix, rolePlaceholder, roleMention, roleRead, roleCompare, rolePathspec, roleWrite, roleReplace, roleTarget,
		roleFolder, roleSed, roleAwk, roleJq, roleCommand, roleEnvironment, roleRepeated, roleSubcommand, roleScript, roleCode, roleSearch,
	}
	for name, p := range programs() {
		used, options := []role{p.Operands, p.First, p.Last}, strings.Fields(p.FirstFrom+" "+p.Names+" "+p.Picks+" "+strings.Join(p.Never, " "))
		for option, r := range p.With {
			used, options = append(used, r), append(options, option)
		}
		for _, o := range p.options {
			used = append(used, o.value)
		}
		for _, r := range used {
			if !slices.Contains(roles, r) {
				t.Errorf("%s has the role %q", name, r)
			}
		}
		for _, option := range options {
			if p.options[option].name != option {
				t.Errorf("%s has no option whose first name is %s", name, option)
			}
		}
		if p.Free != "" && p.Free != "nothing" && operandPatterns[p.Free] == nil {
			t.Errorf("%s frees %q", name, p.Free)
		}
	}
}

func TestEachKeyByItself(t *testing.T) {
	for _, c := range []struct {
		rule  config.Rule
		table findingtest.Table
	}{
		{config.Rule{Preset: config.Coding, Allow: []string{"./bin/*"}}, findingtest.Table{
			"": {"cat a > b", "cd src && rm ../a", "bin/a"}, "SHELL_OUTSIDE": {"cat /etc/a", "ls ~"}, "SHELL_UNCLEAR": {"cat ../a"},
			"SHELL_PROTECTED": {"rm -r .", "rm -rf *", "rm -rf ./*"}, "SHELL_NOT_ALLOWED": {"bin/a/b", "./a"},
		}},
		{config.Rule{Allow: []string{"cat", "sort", "find", "sed -n", "git branch", "ls --hyperlink", "sh"}, Base: "/w", Within: []string{"."}, Protect: []string{"**/.env"}}, findingtest.Table{
			"":                  {"cat a > b", "git branch -D a", "ls --hyperlink", "sh a.sh", "sh -c 'cat a'"},
			"SHELL_PROTECTED":   {"cat .env", "sort -o .env x", "find . -delete"},
			"SHELL_NOT_ALLOWED": {"sed -n -i p a", "head a", "sort --compress-program=a", "sh -c ls"},
		}},
		{config.Rule{Allow: []string{"cat"}, Protect: []string{"/home/ann/.ssh"}}, findingtest.Table{
			"": {"cat /etc/a a"}, "SHELL_PROTECTED": {"cat ~/.ssh/id"}, "SHELL_NOT_ALLOWED": {"cat a > b"},
		}},
		{config.Rule{Allow: []string{"cat", "cd"}, Within: []string{"/w"}}, findingtest.Table{"": {"cat /w/a", "cd /w && cat a"}, "SHELL_UNCLEAR": {"cat a"}}},
		{config.Rule{Preset: config.Coding, Base: `C:\w`}, findingtest.Table{"": {"cat a c:/W/b"}, "SHELL_OUTSIDE": {"cat D:/w/a"}}},
		{config.Rule{Allow: []string{"git", "env", "cat", "CI=true npm test"}, Deny: []string{"git push"}, Env: []string{"A"}}, findingtest.Table{
			"":             {"git stash push", "A=1 cat /etc/a $b", "env curl", "A=1 CI=true npm test", "cat &>/dev/null", "cat 'a\\\nb'"},
			"SHELL_DENIED": {"git push", "env git -c a=b push"}, "SHELL_NOT_ALLOWED": {"git $a", "B=1 cat", "npm test", "/bin/cat"}, "SHELL_INVALID": {"", "cat\r"},
		}},
	} {
		findingtest.Run(t, findingtest.Must(t, New, c.rule), true, c.table)
	}
}

func TestFindingsNameTheirCauses(t *testing.T) {
	c := findingtest.Must(t, New, codingRule)
	for text, parts := range map[string][]string{
		"ls; curl a; git checkout b": {`"curl"`, `"git checkout"`}, "sort --compress-program=a": {`"--compress-program"`, `"sort"`},
		"cat a .env /etc/b": {`".env"`, `"/etc/b"`}, "A=secret ls": {`"A"`}, "cat $(ls)": {`"$(ls)"`}, "git push -f": {`"git push --force"`},
		"[[ -f a ]] && echo ${a:1} $((b))": {`"[[ -f a ]]"`, `"${a:1}"`, `"$((b))"`},
	} {
		var said string
		for _, f := range c.Check(text, true) {
			said += f.Detail
		}
		if slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(said, part) }) || strings.Contains(said, "secret") {
			t.Errorf("%s: %s", text, said)
		}
	}
	const text = "ls && sh -c 'cat .env' > /etc/a"
	for code, want := range map[string]string{codeProtected: "sh -c 'cat .env'", codeOutside: "> /etc/a"} {
		if parts := c.(finding.Locator).Locate(text, []string{code}); len(parts) != 1 || text[parts[0].From:parts[0].To] != want {
			t.Errorf("%s is at %v", code, parts)
		}
	}
}

func TestAGrantKeepsThePathThatWasHeld(t *testing.T) {
	c := findingtest.Must(t, New, codingRule).(finding.Shaper)
	key := func(text string) string {
		shape, _ := c.Shape(text, codeOutside, false)
		return shape.Key
	}
	if approved := key("cat /etc/hosts a"); approved == "" || approved != key("cat b /etc/../etc/hosts") || approved == key("cat /etc/shadow a") {
		t.Errorf("the key is %q", approved)
	}
	if key("cat /etc/hosts $a") != "" {
		t.Error("a grant covers what cannot be worked out")
	}
}

func TestAGrantLeavesOutStepsThatPass(t *testing.T) {
	c := findingtest.Must(t, New, codingRule).(finding.Shaper)
	covers := func(text string, whole bool) bool {
		approved, _ := c.Shape("git checkout a", codeNotAllowed, whole)
		later, ok := c.Shape(text, codeNotAllowed, whole)
		return ok && later.Key == approved.Key
	}
	for text, want := range map[string]bool{
		"# undo\ngit checkout b c": true, "cat <<E > a && git checkout b\ntext\nE\npython a | tail": true, "git checkout b; ls": true,
		"git checkout b && curl a": false, "git checkout -f b": false, "cd src && git checkout b": false, "export PYTHONPATH=a; git checkout b": false,
		"git checkout b > c": false, "ls | git checkout b": false, "ls || git checkout b": false, "ls .; git checkout $_": false, "sh -c 'git checkout b'": false,
		"git checkout b; cat <<E\n$(curl a)\nE": false, "git checkout b; ls > /etc/a": false,
	} {
		if covers(text, false) != want || covers(text, true) {
			t.Errorf("%q: covered: %v, and where every command is held: %v", text, covers(text, false), covers(text, true))
		}
	}
}

func TestBadLists(t *testing.T) {
	for _, rule := range []config.Rule{
		{Deny: []string{"git *"}}, {Deny: []string{""}}, {Deny: []string{"A=1 ls"}}, {Env: []string{"CI=true"}}, {Allow: []string{"A=$b ls"}}, {Allow: []string{"*"}},
		{Allow: []string{"./**"}, Within: []string{"/w"}}, {Base: "w"},
	} {
		if _, err := New(rule); err == nil {
			t.Errorf("%+v was accepted", rule)
		}
	}
}

func BenchmarkTypical(b *testing.B) {
	c := findingtest.Must(b, New, codingRule)
	for name, text := range map[string]string{
		"read":   "nl -ba django/db/models/query.py | sed -n '240,260p'",
		"search": `cd /w && grep -rn "def get_prep_value" --include=*.py django/db | head -20`,
		"edit":   "sed -i 's/if v == \"NO\":/if v.upper() == \"NO\":/' src/io/qdp.py && \\\npytest tests/test_qdp.py 2>&1 | tail -5",
		"write":  "cat <<'EOF' > check.py\n" + strings.Repeat("print(model.objects.filter(name='a').count())\n", 40) + "EOF\npython check.py",
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if found := c.Check(text, true); found != nil {
					b.Fatal(found)
				}
			}
		})
	}
}

// BenchmarkHostile has the longest texts of the kinds that take most work.
func BenchmarkHostile(b *testing.B) {
	c := findingtest.Must(b, New, codingRule)
	for _, parts := range [][2]string{
		{"cat ", "a* "}, {"", "cd a;"}, {"", "env "}, {"cp ", "a "}, {"diff ", "a "}, {"ls ", "{a,b}{c,d}{e,f}{g,h} "}, {"", "a|"}, {"echo ", "'\\\n' "}, {"sed ", "-ia a "},
		{"cp ", "-ta a "}, {"", "sh -c ls;"}, {"find a ", "a -delete "}, {"cat ", strings.Repeat("é/", 120) + " "}, {"awk ", "print"}, {"env ", "-Ca "},
		{"for f in" + strings.Repeat(" a", maxRounds) + "; do echo ", "$f "},
	} {
		text := parts[0] + strings.Repeat(parts[1], (maxBytes-100)/len(parts[1])) + "a"
		if strings.HasPrefix(text, "for") {
			text += "; done"
		}
		b.Run(text[:12], func(b *testing.B) {
			for b.Loop() {
				c.Check(text, true)
				c.(finding.Shaper).Shape(text, codeNotAllowed, false)
			}
		})
	}
}

func FuzzJudge(f *testing.F) {
	for _, text := range []string{
		"cd a && sed -i.b 's/[a]/b/w c' *.py 2>&1 | tee {a,b}", "find . -exec sh -c 'cp -t a \"$b\"' {} + | xargs -I% awk '{print}' %", "A=1 env -C ~/a git show a:b <<E\n$(ls)\nE",
	} {
		f.Add(text)
	}
	c := findingtest.Must(f, New, codingRule)
	f.Fuzz(func(t *testing.T, text string) {
		for _, found := range c.Check(text, true) {
			c.(finding.Shaper).Shape(text, found.Code, false)
			if found.Detail == "" || found.Level == 0 {
				t.Errorf("malformed finding %+v", found)
			}
			c.(finding.Locator).Locate(text, []string{found.Code})
		}
	})
}
