// Package e2e tests whole gateways as agents and reviewers meet them. What
// happened is always counted at the upstream.
package e2e

import (
	"compress/gzip"
	"slices"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/ledger"
)

func TestMain(m *testing.M) { gatetest.RunCheckingLeaks(m) }

// bank holds POST /pay above 1000, and undoes it with a refund.
const bank = `
upstreams:
  bank: {url: "${UPSTREAM}", timeout: 30s}
reviewers:
  alice: {token: alice-token}
  carol: {token: carol-token}
approvals:
  high: {wait: 0s}
tools:
  pay:
    match: POST /pay
    rules:
      - {if: {body.amount: {gt: 1000}}, risk: high, reason: LARGE}
    undo: {request: "POST /refunds", body: {payment: "{{response.id}}"}}
`

const (
	pay   = "POST /bank/pay"
	small = `{"amount":5}`
	large = `{"amount":2000}`
	key   = "Idempotency-Key"
	saga  = "Saga-Id"
)

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// wantEvents checks the committed story of one call, leaving out replays and refusals.
func wantEvents(t *testing.T, g *gatetest.Gateway, id string, want ...ledger.Event) {
	t.Helper()
	var got []ledger.Event
	for _, entry := range g.Ledger() {
		if entry.Call == id && entry.Event != ledger.CallReplayed && entry.Event != ledger.CallRefused {
			got = append(got, entry.Event)
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the ledger has %v, want %v", got, want)
	}
}

// all starts n requests, and then waits for their answers.
func all(n int, start func(i int) func() gatetest.Answer) []gatetest.Answer {
	waits := make([]func() gatetest.Answer, n)
	for i := range waits {
		waits[i] = start(i)
	}
	answers := make([]gatetest.Answer, n)
	for i, wait := range waits {
		answers[i] = wait()
	}
	return answers
}

// refusing is an address at which no request can be delivered: the upstream
// does not speak TLS. A closed port would do, if no other test could take it.
func refusing(up *gatetest.Upstream) string { return strings.Replace(up.URL, "http:", "https:", 1) }

// edited is a config with each old text replaced by the new one after it.
func edited(yaml string, pairs ...string) string {
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(yaml, pairs[i]) {
			panic("the config has no " + pairs[i])
		}
		yaml = strings.Replace(yaml, pairs[i], pairs[i+1], 1)
	}
	return yaml
}

func gzipped(text string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	w.Close()
	return out.String()
}
