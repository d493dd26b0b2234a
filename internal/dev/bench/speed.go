package main

import (
	"errors"
	"fmt"
	"time"
)

// speed compares the gateway, on each store, with plain proxies.
func (r *rig) speed() error {
	redis, err := r.redis()
	if err != nil {
		return err
	}
	caddy, caddyErr := r.caddy()
	nginx, nginxErr := r.nginx()
	onSQLite, sqliteErr := r.gateway("Toolgate, SQLite", nil)
	onRedis, redisErr := r.gateway("Toolgate, Redis", redis)
	if err := errors.Join(caddyErr, nginxErr, sqliteErr, redisErr); err != nil {
		return err
	}
	servers := []*server{caddy, nginx, onSQLite, onRedis}
	for _, w := range []workload{reads, writes} {
		for _, s := range servers {
			if _, err := r.load(s, w, 16, time.Second); err != nil { // to warm up
				return err
			}
		}
		fmt.Printf("\n| %s | Connections | Per second | Against Caddy | p50, ms | p99, ms | CPU each, µs | Memory, MB |\n|---|--:|--:|--:|--:|--:|--:|--:|\n", w.name)
		for _, connections := range r.connections {
			samples, err := r.compete(servers, w, connections)
			if err != nil {
				return err
			}
			for i, s := range servers {
				printRow(s.name, connections, samples[i], medianRate(samples[0]))
			}
		}
	}
	fmt.Println()
	return errors.Join(r.audit(onSQLite), r.audit(onRedis))
}

func printRow(name string, connections int, samples []sample, caddyRate float64) {
	rate := medianRate(samples)
	fmt.Printf("| %s | %d | %.0f | %.2f× | %.2f | %.2f | %d | %.0f |\n", name, connections, rate, rate/caddyRate,
		median(samples, func(s sample) float64 { return s.p50.Seconds() * 1000 }),
		median(samples, func(s sample) float64 { return s.p99.Seconds() * 1000 }),
		median(samples, func(s sample) int64 { return s.cpu.Microseconds() }),
		median(samples, func(s sample) float64 { return megabytes(s.memory) }))
}
