package main

import (
	"errors"
	"fmt"
)

// speed compares the gateway, on each store, with plain proxies.
func (r *rig) speed() error {
	caddy, caddyErr := r.caddy()
	nginx, nginxErr := r.nginx()
	gateways, err := r.onEachStore("Toolgate", r.binary)
	if err := errors.Join(caddyErr, nginxErr, err); err != nil {
		return err
	}
	servers := append([]*server{caddy, nginx}, gateways...)
	if r.baseline != "" {
		baselines, err := r.onEachStore("Baseline", r.baseline)
		if err != nil {
			return err
		}
		servers = append(servers, baselines...)
	}
	for _, w := range []workload{reads, writes} {
		var all []contender
		for _, s := range servers {
			all = append(all, contender{s, w})
		}
		if err := r.warmUp(all); err != nil {
			return err
		}
		fmt.Printf("\n| %s | Connections | Per second | Against Caddy | p50, ms | p99, ms | CPU each, µs | Memory, MB |\n|---|--:|--:|--:|--:|--:|--:|--:|\n", w.name)
		for _, connections := range r.connections {
			samples, err := r.compete(w.name, all, connections)
			if err != nil {
				return err
			}
			for i, s := range servers {
				printRow(s.name, connections, samples[i], medianRate(samples[0]))
			}
		}
	}
	fmt.Println()
	return errors.Join(r.audit(gateways[0]), r.audit(gateways[1]))
}

func printRow(name string, connections int, samples []sample, caddyRate float64) {
	rate := medianRate(samples)
	fmt.Printf("| %s | %d | %.0f | %.2f× | %.2f | %.2f | %d | %.0f |\n", name, connections, rate, rate/caddyRate,
		median(samples, func(s sample) float64 { return s.p50.Seconds() * 1000 }),
		median(samples, func(s sample) float64 { return s.p99.Seconds() * 1000 }),
		median(samples, func(s sample) int64 { return s.cpu.Microseconds() }),
		median(samples, func(s sample) float64 { return megabytes(s.memory) }))
}
