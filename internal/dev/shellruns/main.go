// Command shellruns counts how often a shell rule would stop the commands of recorded agent runs. It runs none of them.
//
//	go run ./internal/dev/shellruns [-list] RUNS.jsonl
//
// Each line of the file is one run: {"commands": ["ls", …]}.
package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"slices"

	"toolgate/config"
	"toolgate/internal/grant"
	"toolgate/internal/request"
	"toolgate/rules"
)

//go:embed gateway.yaml
var configText []byte

func main() {
	list := flag.Bool("list", false, "list each command that is stopped, with its reasons")
	if flag.Parse(); flag.NArg() != 1 {
		log.Fatal("usage: shellruns [-list] RUNS.jsonl")
	}
	file, err := os.Open(flag.Arg(0))
	if err != nil {
		log.Fatal(err)
	}
	listing := io.Discard
	if *list {
		listing = os.Stdout
	}
	t, err := measure(file, listing)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d commands in %d runs: %d held and %d denied, or %.2f%% stopped; %d prompts with grants, or %.2f a run\n",
		t.commands, t.runs, t.held, t.denied, 100*float64(t.held+t.denied)/float64(t.commands), t.prompts, float64(t.prompts)/float64(t.runs))
}

type tally struct {
	runs, commands, held, denied int
	// prompts counts the holds that are left if a reviewer grants each for its run, with its operands free.
	prompts int
}

func measure(runs io.Reader, listing io.Writer) (t tally, err error) {
	cfg, problems := config.Parse("gateway.yaml", configText, config.Options{})
	policy, more := rules.Compile(cfg)
	if problems = append(problems, more...); len(problems) > 0 {
		return t, fmt.Errorf("the config has problems: %w", problems)
	}
	for decoder := json.NewDecoder(runs); ; t.runs++ {
		var run struct{ Commands []string }
		if err := decoder.Decode(&run); errors.Is(err, io.EOF) {
			return t, nil
		} else if err != nil {
			return t, fmt.Errorf("run %d: %w", t.runs+1, err)
		}
		if err := t.addRun(policy, run.Commands, listing); err != nil {
			return t, err
		}
	}
}

func (t *tally) addRun(policy *rules.Policy, commands []string, listing io.Writer) error {
	vary, err := grant.ParseVary([]string{"body.command"})
	if err != nil {
		return err
	}
	var grants []grant.Grounds
	for _, command := range commands {
		t.commands++
		body, _ := json.Marshal(map[string]string{"command": command}) // a string always encodes
		req := &request.Request{Upstream: "box", Method: http.MethodPost, Path: "/run", Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
		tool, scope, err := policy.Read(req, request.Caller{})
		if err != nil {
			return err
		}
		verdict, err := tool.Judge(&scope)
		if err != nil {
			return err
		}
		switch _, held := tool.Approval(verdict.Risk); {
		case verdict.Risk == config.Deny:
			t.denied++
		case !held:
			continue
		default:
			t.held++
			basis := tool.Basis(&scope, verdict, vary)
			if basis.Obstacle != "" {
				t.prompts++
			} else if !slices.ContainsFunc(grants, func(g grant.Grounds) bool { return g.Include(basis.Grounds) }) {
				t.prompts++
				grants = append(grants, basis.Grounds)
			}
		}
		for _, reason := range verdict.Reasons {
			_, _ = fmt.Fprintf(listing, "prompt %d\t%s\t%s\t%q\n", t.prompts, reason.Code, reason.Message, command)
		}
	}
	return nil
}
