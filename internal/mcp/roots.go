package mcp

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A client's roots say where a server is to work, so the same call can do different
// things under different roots. This file reads them from what a client sends, and
// gives them to a server when the gateway stands in for that client.

const (
	rootsMethod = "roots/list"
	// rootsQuestion starts the id under which the gateway itself asks a client for its roots.
	rootsQuestion = "gateway-roots-"
)

// AskForRoots is the gateway's own request to a client.
func AskForRoots() JSON {
	return newRequest(rootsMethod, "{}").With(Encode(rootsQuestion+newID().Text()), "id")
}

// AnswersGateway reports whether the message is a client's response to AskForRoots.
func (j JSON) AnswersGateway() bool {
	return j.isResponse() && strings.HasPrefix(j.Get("id").Text(), rootsQuestion)
}

// GivenRoots returns the roots in a client's response, or in the last such of a batch.
// Equal lists have equal text, and an empty list is "".
func (j JSON) GivenRoots() (roots JSON, given bool) {
	for _, message := range j.messages() {
		list := message.Get("result", "roots")
		if !list.isArray() {
			continue
		}
		var kept []JSON
		for _, root := range list.Members() { // their order counts: servers resolve a relative path in the first
			one := JSON("{}").With(Encode(root.Get("uri").Text()), "uri")
			if name := root.Get("name").Text(); name != "" {
				one = one.With(Encode(name), "name")
			}
			kept = append(kept, one)
		}
		if roots, given = "", true; kept != nil {
			roots = array(kept)
		}
	}
	return roots, given
}

// ChangesRoots reports whether a client says, in the message or batch, that its roots have changed.
func (j JSON) ChangesRoots() bool {
	for _, message := range j.messages() {
		if message.method() == "notifications/roots/list_changed" {
			return true
		}
	}
	return false
}

// OffersRoots reports whether the request says that its client has roots. A session's
// client says so in its handshake, and a stateless one in each request.
func (r *Request) OffersRoots() bool {
	return r.Message.method() == "initialize" && r.Message.Get("params", "capabilities", "roots").Present() ||
		r.Meta.Get(capabilitiesMeta, "roots").Present()
}

// rootsHabit is what has been seen of how a server asks for roots.
type rootsHabit struct {
	// usesRoots says that it has asked some client, and asksAtStart that it has
	// done so as a session began. KeptQuiet says that it was waited for in vain.
	usesRoots, asksAtStart, keptQuiet atomic.Bool
}

// AsksForRootsAtStart reports whether the server has been seen to ask as a session begins.
func (s *Server) AsksForRootsAtStart() bool { return s.habit.asksAtStart.Load() }

const (
	// askWait is how long a new session waits for a server that may ask for roots,
	// and expectedAskWait for one that always has.
	askWait         = 2 * time.Second
	expectedAskWait = 10 * time.Second
	// TakeUpPause is how long a server gets to take roots up. It never says that it has.
	TakeUpPause = 300 * time.Millisecond
)

var (
	errRootsNotTaken = errors.New("the server did not ask for the call's roots, as it has before")
	errRootsUnknown  = errors.New("the server works in its clients' roots, and this call's client did not say what its own were")
)

// rootsGiver answers for a client in one session, or in one process of a stdio server.
type rootsGiver struct {
	roots JSON
	habit *rootsHabit
	// given is closed when the server has been sent the roots.
	given     chan struct{}
	noteGiven func()
	settled   bool
}

// newRootsGiver returns nil unless roots is a list.
func newRootsGiver(roots JSON, habit *rootsHabit) *rootsGiver {
	if !roots.isArray() {
		return nil
	}
	g := &rootsGiver{roots: roots, habit: habit, given: make(chan struct{})}
	g.noteGiven = sync.OnceFunc(func() { close(g.given) })
	return g
}

// respond answers a server's request where there is no client to ask. A nil giver
// has no roots. If the response is lost, whatever the server needed it for times out.
func (g *rootsGiver) respond(request JSON, send func(JSON) error) {
	switch method := request.method(); {
	case method == "ping":
		_ = send(NewResult(request.Get("id"), "{}"))
	case method != rootsMethod || g == nil:
		_ = send(NewError(request.Get("id"), methodNotFound, "No client is attached to this call."))
	case send(NewResult(request.Get("id"), `{"roots":`+g.roots+`}`)) == nil:
		g.habit.usesRoots.Store(true)
		g.noteGiven()
	}
}

// settle returns once a call may follow the handshake. Many servers ask for roots
// just after it, and until they have taken them up they work in a folder of their
// own. Others ask in the course of a call, or never. Each ping lets the server catch
// up with what it has been sent.
func (g *rootsGiver) settle(ctx context.Context, ping func() error) error {
	if g.settled {
		return nil
	}
	if err := ping(); err != nil {
		return err
	}
	expected := g.habit.asksAtStart.Load()
	switch {
	case g.awaitAsking(ctx, expected):
		g.habit.asksAtStart.Store(true)
		if err := ping(); err != nil {
			return err
		}
		sleep(ctx, TakeUpPause)
	case expected:
		return errRootsNotTaken
	default:
		g.habit.keptQuiet.Store(true)
	}
	g.settled = ctx.Err() == nil
	return ctx.Err()
}

func (g *rootsGiver) awaitAsking(ctx context.Context, expected bool) (asked bool) {
	wait := askWait
	if expected {
		wait = expectedAskWait
	} else if g.habit.keptQuiet.Load() && !g.habit.usesRoots.Load() {
		wait = 0
	}
	if deadline, bounded := ctx.Deadline(); bounded {
		wait = min(wait, time.Until(deadline)/2)
	}
	select {
	case <-g.given:
	case <-time.After(wait):
	case <-ctx.Done():
	}
	select {
	case <-g.given:
		return true
	default:
		return false
	}
}
