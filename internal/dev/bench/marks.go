package main

import (
	"errors"
	"fmt"
	"net/http"
)

// markCase is a gateway, and the session that its requests name.
type markCase struct{ name, binary, config, session string }

// marks compares a policy whose reads leave a mark, and whose writes test for it, with one that has no marks.
func (r *rig) marks() error {
	cases := []markCase{
		{"No marks", r.binary, "gateway.yaml", "one"},
		{"Marks, one session", r.binary, "marks.yaml", "one"},
		{"Marks, a new session each", r.binary, "marks.yaml", fresh},
	}
	if r.baseline != "" {
		cases = append(cases, markCase{"No marks, baseline", r.baseline, "gateway.yaml", "one"})
	}
	fmt.Print("\n| Store | Calls | Policy | Connections | Per second | Against no marks | Lowest and highest round | p99, ms | CPU each, µs |\n|---|---|---|--:|--:|--:|--:|--:|--:|\n")
	return r.forEachStore(func(store storeKind) error {
		var gateways []*server
		for _, c := range cases {
			gateway, discard, err := r.newGateway(store, c.binary, c.config)
			if err != nil {
				return err
			}
			defer discard()
			gateways = append(gateways, gateway)
		}
		for _, w := range []workload{reads, writes} {
			if err := r.compareMarks(string(store)+" | "+w.name, cases, gateways, w); err != nil {
				return err
			}
		}
		for _, marked := range gateways[1:3] {
			if status, _, err := send(http.DefaultTransport, marked, usualAgent, workload{line: "POST /stopped", body: writes.body}); status != http.StatusForbidden {
				return errors.Join(fmt.Errorf("the reads left no mark: a write that it stops got %d", status), err)
			}
		}
		return nil
	})
}

func (r *rig) compareMarks(title string, cases []markCase, gateways []*server, w workload) error {
	var all []contender
	for i, c := range cases {
		w.session = c.session
		all = append(all, contender{gateways[i], w})
	}
	if err := r.warmUp(all); err != nil {
		return err
	}
	for _, connections := range r.connections {
		samples, err := r.compete(title, all, connections)
		if err != nil {
			return err
		}
		for i, c := range cases {
			printShare(title+" | "+c.name, connections, samples[i], samples[0])
		}
	}
	return nil
}
