package shellrule

import (
	"strings"
	"testing"

	"toolgate/config"
	"toolgate/internal/dev/findingtest"
)

func TestScripts(t *testing.T) {
	c := findingtest.Must(t, New, config.Rule{Allow: []string{"ls", "git status", "cat", "echo", "printf", "["}})
	findingtest.Run(t, c, true, findingtest.Table{
		"": {
			"ls", "ls -la *.go ~", "git  status --short", `"git" 'status'`, `l\s`, "ls | cat && git status; ls &", "ls # ; touch x", "echo 'a; touch x'",
			`echo "$(ls)" $HOME ${a:-b} ${#a}`, "echo `ls`", "cat <(ls)", "cat < <(ls)", "ls 2>&1 >/dev/null", "cat < notes.txt", "cat <<< a", "ls \\\n -l",
			"cat <<'EOF'\n$(touch x)\nEOF", "echo \"$(cat <<EOF\nhello\nEOF\n)\"", "for f in *; do cat \"$f\"; done", "echo $((1 + 2))",
			"if [ -f a ]; then (ls); fi", `printf '%s' "$a"`, strings.Repeat("ls|", 10000) + "ls",
		},
		"SHELL_NOT_ALLOWED": {
			"touch x", "git", "git push", "git -c a=b status", "git statusx", "'git status'", "./ls", "/bin/ls", "LS", "lsof",
			"ls; touch x", "ls\ntouch x", "ls | sh", "ls || touch x", "ls $(touch x)", "ls \"`touch x`\"", "cat <(touch x)", "ls >(touch x)",
			"$cmd", "$(echo ls)", "l?", "[l]s", "{ls,x}", "git $a", "git stat*", `$'ls'`, "env ls", "sudo ls", "eval ls", "time touch x",
			"PATH=. ls", "a=1", "export A=1", "for PATH in .; do ls; done", "ls() { cat; }; ls", "coproc ls", "select a in b; do ls; done",
			"ls > x", "ls >> x", "> x", "ls >& x", "ls <> x", "ls >| x", "ls &>/dev/null touch x", "{ ls; } > x", "ls > $a", "ls {a}>/dev/null",
			"cat < /dev/tcp/host.invalid/1", "cat < $a", "cat <<EOF\n$(touch x)\nEOF", "cat <<< $(touch x)", "case $(touch x) in a) ls;; esac",
			"echo $((a))", "echo $[a]", "((a))", "let a", "[[ a -eq 1 ]]", "for ((;a;)); do ls; done", "echo ${a[b]}", "echo ${a:b}", "echo ${!a}", "echo ${a@P}",
			"echo ${a:=b}", `echo "${a:-'$(touch x)'}"`, "echo ${a:-<(touch x)}", "ls @($(touch x))", "printf -v a b", "printf $a", "[ -v a ]", "[ $a ]", "echo ${ ls; }",
		},
		"SHELL_INVALID": {
			"", " # nothing", "ls 'a", "ls |", "ls $(", "ls\r\nls", "ls\x00", "ls \xff", "ls # a \\\ntouch x", "echo \"$\\\n(touch x)\"",
			`echo $'\'; touch x #'`, "echo `echo \\`touch x\\``", "echo `echo '`; touch x; `'`", "cat <<EOF\nno end", "cat <<E'O'F\nEOF",
			"cat <<EOF\n$(echo '\nEOF\ntouch x\n')\nEOF", "echo $(cat <<EOF\nEOF)\ntouch x\nEOF\n)",
			strings.Repeat("(", 5000), strings.Repeat("{ ", 16000), "echo $((" + strings.Repeat("!", 32000), "ls " + strings.Repeat("a", maxBytes),
		},
	})
}

// A # that follows other text starts no comment, so the command after it runs.
func TestHashInsideAWordHidesNothing(t *testing.T) {
	c := findingtest.Must(t, New, config.Rule{Allow: []string{"ls"}})
	for _, word := range []string{"a", `""`, "''", "$(ls)", "`ls`", "${a}", "$a", "$((1))", "<(ls)", `\ `} {
		if text := "ls " + word + "#; touch x"; c.Check(text, true) == nil {
			t.Errorf("%q passed", text)
		}
	}
}

func TestBadAllowEntries(t *testing.T) {
	for _, entry := range []string{"", "git *", "ls | cat", "$EDITOR", "ls 'a"} {
		if _, err := New(config.Rule{Allow: []string{entry}}); err == nil {
			t.Errorf("%q was accepted", entry)
		}
	}
}
