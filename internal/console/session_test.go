package console_test

import (
	"slices"
	"testing"

	"github.com/rs/zerolog"

	"toolgate/approvals"
	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/server"
)

func TestEarlierCallsAreThoseOfTheSameCallerAndSession(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		g := gatetest.StartOn(t, backend, gatetest.NewUpstream(t, nil), `
upstreams: {shop: {url: "${UPSTREAM}"}}
agents: {one: {token: one-token, tenant: acme}, two: {token: two-token, tenant: acme}}
tools: {order: {match: POST /orders, idempotency: {dedupe: 0s}}}
`)
		order := func(agent, session string) call.ID {
			return call.ID(g.Send("POST /shop/orders", "{}", "Gateway-Token", agent+"-token", "Gateway-Session", session).Want(201).CallID())
		}
		first, _, _, _ := order("one", "run"), order("two", "run"), order("one", "run-2"), order("one", "")
		second, third, _, unnamed := order("one", "run"), order("one", "run"), order("one", "run"), order("one", "")
		g.Stop()

		settings, err := server.Compile(g.Config(), nil)
		must(t, err)
		s, err := backend()
		must(t, err)
		defer s.Close()
		core, err := server.StartCore(t.Context(), settings, s, "", zerolog.Nop())
		must(t, err)
		defer core.Close()
		queries, operator := console.New(core.DB, core.Life), approvals.Operator()

		for name, c := range map[string]struct {
			reviewer approvals.Reviewer
			of       call.ID
			limit    int
			want     []call.ID
		}{
			"all":            {operator, third, 10, []call.ID{second, first}},
			"the nearest":    {operator, third, 1, []call.ID{second}},
			"the first":      {operator, first, 10, nil},
			"no session":     {operator, unnamed, 10, nil},
			"another tenant": {approvals.Reviewer{Tenants: []string{"globex"}}, third, 10, nil},
		} {
			rec, err := queries.Call(t.Context(), operator, c.of)
			must(t, err)
			earlier, err := queries.EarlierInSession(t.Context(), c.reviewer, rec, c.limit)
			must(t, err)
			if !slices.EqualFunc(earlier, c.want, func(got *call.Call, want call.ID) bool { return got.ID == want }) {
				t.Errorf("%s: got %v, want %v", name, earlier, c.want)
			}
		}
	})
}
