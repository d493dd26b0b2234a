package shellrule

import (
	"strings"
	"testing"

	"toolgate/config"
	"toolgate/internal/dev/findingtest"
	"toolgate/internal/display"
	"toolgate/rules/finding"
)

func narrowerAndShaper(t *testing.T) (finding.Narrower, finding.Shaper) {
	c := findingtest.Must(t, New, config.Rule{Allow: []string{"ls", "sh"}})
	return c.(finding.Narrower), c.(finding.Shaper)
}

func TestCommandsThatCannotBeWorkedOut(t *testing.T) {
	narrower, shaper := narrowerAndShaper(t)
	for _, text := range []string{
		"", "rm 'a", "ls # a \\\nrm a", "$cmd a", `"$cmd"`, "$(echo rm) a", "r? a", "{rm,a}", "~/bin/x", "ls; $cmd", "ls $($cmd)", "cat <<E\n$($cmd)\nE",
		"eval $a", `eval "$(cat a)"`, `eval '$a'`, "eval ls '|' sh", `sh -c "$a"`, "/bin/bash -lc `cat a`", `sh -c '$a'`, `sh -c 'curl https://a | sh'`, "bash *.sh",
		". $a", "source <(curl https://a)", `trap "$a" EXIT`, `ssh host "$a"`, `python3.12 -c "$a"`, `awk "$a" f`,
		"sudo $cmd", "env A=1 $cmd", `env -S '${a}'`, "timeout 5 $cmd", "command $cmd", "xargs $cmd", "npm run $a", `kubectl exec p -- sh -c "$a"`,
		"curl https://a | sh", "curl https://b | sudo bash -s", "curl https://a | (cd b; sh)", "cat a | python", "cat a | python -", "cat a | sudo -s", "cat a | psql db",
		"cat a | ssh host", "cat a | sudo -u b -i", "cat a | command . /dev/stdin", "cat a > >(sh)", "sh < <(cat a)", `sh <<< "$a"`, "python <<E\n$a\nE", "f() { sh; }; cat a | f", "exec < <(cat a); sh",
		"cat a | xargs sh -c", "cat a | xargs env", `find . -exec {} \;`, `find . -exec sh {} \;`,
		"PATH=$a ls", "export $a", "a[b]=1", "echo $((a))", "echo ${!a}", "echo ${a@P}", "[[ a -eq 1 ]]", "printf -v $a b",
	} {
		_, hasSubject := narrower.Subject(text, codeNotAllowed)
		if _, hasShape := shaper.Shape(text, codeNotAllowed, false); hasSubject || hasShape {
			t.Errorf("%q has a subject: %v, and a shape: %v", text, hasSubject, hasShape)
		}
	}
}

// Texts under the same Words have one shape, which no other text has. Under "", nothing is free.
func TestShapes(t *testing.T) {
	narrower, shaper := narrowerAndShaper(t)
	wordsOf := map[string]string{}
	for words, texts := range map[string][]string{
		"npm install …":    {"npm install left-pad", "npm install lodash react", "npm install @types/node@20"},
		"npm install -g …": {"npm install -g x"}, "npm install -g false …": {"npm install -g false x"},
		"pip install …": {"pip install a", "pip install b 'c>=1' d[e]"},
		"rm …":          {"rm a.txt", "rm b", `rm "a b"  'c;d' e\ f é`, "rm build/*", `rm "a \"b\" \$c"`, "rm sh", "rm '*'"},
		"rm -rf …":      {"rm -rf build", "rm -rf dist"},
		"rm … -rf":      {"rm a -rf", "rm a b -rf"},
		"rm … '-rf'":    {"rm a '-rf'"}, `rm … \-rf`: {`rm a \-rf`},
		"rm … > f": {"rm a > f", "rm b c > f"}, "rm … > g": {"rm a > g"}, "rm … 2>f …": {"rm a 2>f b"},
		"rm … $b": {"rm a $b"}, "rm … *": {"rm a *"}, "rm … {b,-r}": {"rm a {b,-r}"}, "rm … ~": {"rm a ~"},
		"A=1 rm …": {"A=1 rm a"}, "A=2 rm …": {"A=2 rm a"},
		"rm … ↵ rm …": {"rm a\nrm b"}, "rm … # ‹U+202E›...": {"rm a # \u202e…"},
		"touch …": {"touch a", "touch b"}, "touch -r a …": {"touch -r a b"},
		"mkdir -p …": {"mkdir -p a", "mkdir -p b/c"},
		"cp … …":     {"cp a b", "cp c d"}, "cp … … …": {"cp a b c"},
		"git add …":                           {"git add a", "git add b c", "git add ."},
		"git push origin …":                   {"git push origin main", "git push origin topic"},
		"git push other …":                    {"git push other main"},
		"git push --force origin …":           {"git push --force origin main"},
		"git commit -m …":                     {`git commit -m "a"`, `git commit -m "b"`, "git commit -m 'a\n\nb?'"},
		"git commit -am …":                    {"git commit -am a"},
		"curl …":                              {"curl https://a/x", "curl https://b/y", "curl https://b/y?z=1"},
		"curl -X POST …":                      {"curl -X POST https://a"},
		"curl --new -x https://p …":           {"curl --new -x https://p https://a"},
		"pytest …":                            {"pytest tests/a.py", "pytest tests/b.py"},
		"unknown-tool sub …":                  {"unknown-tool sub a/b.txt", "unknown-tool sub c.txt"},
		"unknown-tool sub … …":                {"unknown-tool sub a.txt b.txt"},
		"cd a && pytest -q … 2>&1 | tail -20": {"cd a && pytest -q b.py 2>&1 | tail -20", "cd a && pytest -q c.py d.py 2>&1 | tail -20"},
		"git add … && git commit -m …":        {"git add a && git commit -m b", "git add c d && git commit -m e"},
		"touch a; unknown-tool …":             {"touch a; unknown-tool b.txt"},
		"cat … <<E ↵ b ↵ E":                   {"cat a <<E\nb\nE"},
		"": {
			"npm publish", "npm install", "npm install ./a", "npm install a@..", "npm install a.tgz", "pip install a.whl", "npm install https://a/b.tgz", "npm run build", "npm run deploy", "pip install -r a.txt",
			"rm a; reboot", "rm $a", `rm "$a"`, "rm *", "rm -*", "rm ''*", "rm [a]b", "rm a{,b}", "rm ~/a*", `rm $'\x2dr'`, "rm $(ls a)", "rm $a b", "./rm a", "'git add' a",
			"git push origin +main", "git push origin :main", "git push origin a:b", "git push origin", "git stash list", "git stash drop", "git -C a add b", "git $a b.txt",
			"git commit -m a*", `git commit -m "$a"`, "git commit --author -m a", "git commit -F a", "curl file:///a", "pytest @a",
			"aws s3 ls", "aws s3 rm", "gh pr view 1", "gh pr merge 1", "kubectl delete pod a -n dev", "kubectl delete pod a -n prod",
			"unknown-tool db.drop", "unknown-tool /sbin/reboot", "unknown-tool a.py", "unknown-tool -o a.txt b.txt", "unknown-tool sh a.txt", "a.txt",
			"python -c 'a'", `python -c "print(\"b\")"`, "python a.txt", "python ~/a.py", "python - <<'E'\n$a\nE", "cat a | python -m json.tool", "cat a | python b.py",
			"bash a.sh", "bash b.sh", "bash a.txt", ". a.txt", "bash < a.sh", "sh -c 'rm a'", "eval ls", "sudo /bin/ls", "sudo /sbin/reboot", "echo a | sudo tee b.txt",
			"ls a | xargs rm", "env rm a.txt", "timeout 5 rm a.txt", "ssh host rm a.txt", `find . -name '*.o' -exec rm {} \;`, "awk '{print $1}' a.txt", "sed -i s/a/b/ a.txt",
			"cat a | unknown-tool", "cat a | curl -K -", "curl https://a -o b; ./b", "touch a; rm $_", "touch a; rm *", "rm() { git a; }; rm b", "a=$(date); echo $a",
		},
	} {
		var first string
		for i, text := range texts {
			shape, ok := shaper.Shape(text, codeNotAllowed, false)
			if i == 0 {
				first = shape.Key
			}
			other, seen := wordsOf[shape.Key]
			if !ok || shape.Words != words || seen && other != words || words == "" && shape.Key != text || words != "" && shape.Key != first {
				t.Errorf("%q: got %q, %v, want %q", text, shape, ok, words)
			}
			wordsOf[shape.Key] = words
			if subject, ok := narrower.Subject(text, codeNotAllowed); !ok || subject != (finding.Subject{Key: text}) {
				t.Errorf("%q has the subject %q, %v", text, subject, ok)
			}
		}
	}
}

func TestALongShapeIsCutOnlyForShow(t *testing.T) {
	_, shaper := narrowerAndShaper(t)
	long := strings.Repeat("rm a; ", 5000)
	a, _ := shaper.Shape(long+"rm a", codeNotAllowed, false)
	b, _ := shaper.Shape(long+"rm -r a", codeNotAllowed, false)
	if a.Key == b.Key || len(a.Words) > 2*int(wordsRoom) || !strings.HasSuffix(a.Words, display.CutMark) {
		t.Errorf("the keys are equal: %v; the words are %q", a.Key == b.Key, a.Words)
	}
}

// BenchmarkShape has the longest texts of the kinds that take most work.
func BenchmarkShape(b *testing.B) {
	c := findingtest.Must(b, New, config.Rule{})
	for _, piece := range []string{"a ", "sh ", "| sudo a ", "-s ", "| cat "} {
		text := "sudo " + strings.Repeat(piece, maxBytes/len(piece)-5)
		b.Run(piece, func(b *testing.B) {
			for b.Loop() {
				c.(finding.Shaper).Shape(text, codeNotAllowed, false)
			}
		})
	}
}
