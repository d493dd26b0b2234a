package web

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/pause"
	"toolgate/internal/wire"
)

const eventsPath = "/events"

// callVersion takes the saga that knows whether the call is undone, and its grant. Either may be nil.
func callVersion(rec *call.Call, saga *compensate.Saga, g *console.GrantInUse, pauses []pause.Current) string {
	parts := []string{string(rec.State), string(rec.Dispute), pausesVersion(stopping(pauses, rec))}
	if hold := rec.Hold; hold != nil {
		parts = append(parts, fmt.Sprint(len(hold.Approvals), hold.RunAt.UnixMilli(), hold.Rejection != nil, hold.Proposed))
	}
	if offer := rec.Amended.Latest(); offer != nil {
		parts = append(parts, string(offer.ID))
	}
	if g != nil {
		parts = append(parts, whyGrantEnded(g), g.Lapsed)
	}
	if probe := rec.LastProbe; probe != nil {
		parts = append(parts, fmt.Sprint(probe.At.UnixMilli()))
	}
	if saga != nil {
		parts = append(parts, saga.ID, string(saga.State), wire.DescribeUndo(saga, rec.ID))
	}
	return digest(parts...)
}

func sagaVersion(s *compensate.Saga) string {
	return fmt.Sprint(s.State, ".", s.UpdatedAt.UnixNano(), ".", s.DueAt.UnixNano())
}

func digest(parts ...string) string {
	return strconv.FormatUint(xxhash.Sum64String(fmt.Sprintf("%q", parts)), 36)
}

// events tells an open page the reviewer's count, and the versions of its parts: the pauses, the warnings,
// and the inbox or what the query names, which is a call, a saga, grants or the agents. It carries nobody's text.
//
// It sends one event and ends, and the page asks again. A stream for each tab would
// use up the six connections that a browser allows itself to one host.
func (c *Console) events(w http.ResponseWriter, r request) error {
	tally, err := c.inbox.Tally(r.Context(), r.reviewer)
	if err != nil {
		return err
	}
	pauses, version := c.pauses(r), tally.Version
	switch {
	case r.query.Get("call") != "":
		rec, err := c.Queries.Call(r.Context(), r.reviewer, call.ID(r.query.Get("call")))
		if err != nil {
			return err
		}
		saga, err := c.Queries.UndoSaga(r.Context(), rec)
		if err != nil {
			return err
		}
		g, err := c.Queries.Grant(r.Context(), r.reviewer, rec.GrantID())
		if err != nil {
			return err
		}
		version = callVersion(rec, saga, g, pauses)
	case r.query.Has("grants"):
		grants, err := c.findGrants(r, r.query.Get("grants"))
		if err != nil {
			return err
		}
		version = grantsVersion(grants)
	case r.query.Get("saga") != "":
		s, err := c.Queries.Saga(r.Context(), r.reviewer, r.query.Get("saga"))
		if err != nil {
			return err
		}
		version = sagaVersion(s)
	case r.query.Has("agents"):
		version = agentsVersion(pauses)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "retry: 1000\ndata: {\"waiting\":%d,\"version\":%q,\"pauses\":%q,\"warnings\":%q}\n\n",
		tally.Total, version, pausesVersion(pauses), c.warnings(r).Version())
	return nil
}
