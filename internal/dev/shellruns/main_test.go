package main

import (
	"io"
	"strings"
	"testing"
)

func TestAGrantLastsForItsRun(t *testing.T) {
	const runs = `{"commands": ["ls", "git checkout a.py", "git checkout b.py c.py", "git checkout .", "cat $a", "cat $a", "ls |"]}
{"commands": ["git checkout a.py"]}`
	got, err := measure(strings.NewReader(runs), io.Discard)
	if want := (tally{runs: 2, commands: 8, held: 6, denied: 1, prompts: 5}); got != want || err != nil {
		t.Errorf("got %+v, %v, want %+v", got, err, want)
	}
}
