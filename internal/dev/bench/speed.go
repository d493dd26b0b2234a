package main

import (
	"errors"
	"fmt"
)

// speedCase is a row of the tables beside Caddy.
type speedCase struct {
	name  string
	start func() (*server, error)
	// reads and writes are what it is sent for each table. One with no request leaves it out of that table.
	reads, writes workload
	// check is run after the last turn.
	check func(*server) error
}

// speedCases begins with Caddy, which the others are compared with.
func (r *rig) speedCases() []speedCase {
	cases := []speedCase{
		{name: "Caddy", start: r.caddy, reads: reads, writes: writes},
		{name: "nginx", start: r.nginx, reads: reads, writes: writes},
	}
	cases = append(cases, r.gatewayCases("Toolgate", r.binary)...)
	if r.baseline != "" {
		cases = append(cases, r.gatewayCases("Baseline", r.baseline)...)
	}
	return cases
}

func (r *rig) gatewayCases(name, binary string) []speedCase {
	starter := func(store storeKind, configFile string) func() (*server, error) {
		return func() (*server, error) {
			gateway, _, err := r.newGateway(store, binary, configFile)
			return gateway, err
		}
	}
	plain := func(store storeKind) speedCase {
		return speedCase{name: fmt.Sprint(name, ", ", store), start: starter(store, "gateway.yaml"), reads: reads, writes: writes, check: r.audit}
	}
	budgeted := speedCase{
		name: name + ", SQLite, charged to one budget", start: starter(onSQLite, "hot.yaml"), writes: payouts,
		check: func(gateway *server) error { return errors.Join(wantAllCharged(gateway), r.audit(gateway)) },
	}
	return []speedCase{plain(onSQLite), budgeted, plain(onRedis), plain(onPostgreSQL)}
}

// speed compares the gateway, on each store, with plain proxies.
func (r *rig) speed() error {
	var (
		readTable, writeTable []contender
		checks                []func() error
	)
	for n, c := range r.speedCases() {
		wanted := func(table string, w workload) bool {
			return w.line != "" && (n == 0 || r.only.MatchString(table+": "+c.name))
		}
		reading, writing := wanted(reads.name, c.reads), wanted(writes.name, c.writes)
		if !reading && !writing {
			continue
		}
		s, err := c.start()
		if err != nil {
			return err
		}
		s.name = c.name
		if reading {
			readTable = append(readTable, contender{s, c.reads})
		}
		if writing {
			writeTable = append(writeTable, contender{s, c.writes})
		}
		if c.check != nil {
			checks = append(checks, func() error { return c.check(s) })
		}
	}
	if len(readTable) == 1 && len(writeTable) == 1 {
		return fmt.Errorf("-only matches no case; they have names like %q", "Writes: Toolgate, SQLite")
	}
	for _, all := range [][]contender{readTable, writeTable} {
		if len(all) == 1 {
			continue // only Caddy
		}
		if err := r.compareWithCaddy(all); err != nil {
			return err
		}
	}
	fmt.Println()
	var failed error
	for _, check := range checks {
		failed = errors.Join(failed, check())
	}
	return failed
}

// compareWithCaddy prints one table, as docs/performance.md has it. Caddy is the first contender.
func (r *rig) compareWithCaddy(all []contender) error {
	if err := r.warmUp(all); err != nil {
		return err
	}
	title := all[0].workload.name
	fmt.Printf("\n| %s | Connections | Per second | Against Caddy | p50, ms | p99, ms | CPU each, µs | Memory, MB |\n|---|--:|--:|--:|--:|--:|--:|--:|\n", title)
	for _, connections := range r.connections {
		samples, err := r.compete(title, all, connections)
		if err != nil {
			return err
		}
		for i, c := range all {
			printRow(c.server.name, connections, samples[i], medianRate(samples[0]))
		}
	}
	return nil
}

func printRow(name string, connections int, samples []sample, caddyRate float64) {
	rate := medianRate(samples)
	fmt.Printf("| %s | %d | %.0f | %.2f× | %.2f | %.2f | %d | %.0f |\n", name, connections, rate, rate/caddyRate,
		median(samples, func(s sample) float64 { return s.p50.Seconds() * 1000 }),
		median(samples, func(s sample) float64 { return s.p99.Seconds() * 1000 }),
		median(samples, func(s sample) int64 { return s.cpu.Microseconds() }),
		median(samples, func(s sample) float64 { return megabytes(s.memory) }))
}
