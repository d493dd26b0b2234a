package mcp

import (
	"context"
	"net/http"
	"slices"

	"toolgate/internal/upstream"
)

// The uses of one of the gateway's own processes take turns. The next begins only when the
// call of the last has been piped, so its ping comes after that call. No calls then wait in the
// pipe of a server that does one thing at a time, where they would all be unknown if it hung.

// party is those uses that are served in the order they came: one caller's reads, or its
// writes. Parties are served in rotation, so an undo need not wait for anyone's many reads.
type party struct {
	caller string
	writes bool
}

// turn is one use of the process, and that use's transport.
type turn struct {
	party party
	place *place
	// come is closed once it is first in its place's line.
	come         chan struct{}
	releasePlace func()
}

func (pl *place) joinLine(user party, releasePlace func()) *turn {
	t := &turn{party: user, place: pl, come: make(chan struct{}), releasePlace: releasePlace}
	pl.session.pool.mu.Lock()
	defer pl.session.pool.mu.Unlock()
	if pl.line = append(pl.line, t); len(pl.line) == 1 {
		close(t.come)
	}
	return t
}

func (t *turn) Send(ctx context.Context, req *upstream.Request) (*http.Response, error) {
	if JSON(req.Body).method() == callMethod {
		defer t.leaveLine()
	}
	return t.place.Send(ctx, req)
}

// leave ends the use.
func (t *turn) leave() {
	t.leaveLine()
	t.releasePlace()
}

// leaveLine does nothing the second time. If t was first, the rest of its party go to the back.
func (t *turn) leaveLine() {
	pl := t.place
	pl.session.pool.mu.Lock()
	defer pl.session.pool.mu.Unlock()
	if wasFirst := len(pl.line) > 0 && pl.line[0] == t; !wasFirst {
		pl.line = slices.DeleteFunc(pl.line, func(other *turn) bool { return other == t })
		return
	}
	var others, sameParty []*turn
	for _, waiting := range pl.line[1:] {
		if waiting.party == t.party {
			sameParty = append(sameParty, waiting)
		} else {
			others = append(others, waiting)
		}
	}
	if pl.line = slices.Concat(others, sameParty); len(pl.line) > 0 {
		close(pl.line[0].come)
	}
}
