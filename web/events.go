package web

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/wire"
)

const (
	eventsPath = "/events"
	// eventPause keeps a flood of holds from redrawing a page without end.
	eventPause = 250 * time.Millisecond
	// eventPoll is how often a stream looks for itself, and checks its session.
	eventPoll = 5 * time.Second
)

// callVersion takes the saga that knows whether the call is undone, which may be nil.
func callVersion(rec *call.Call, saga *compensate.Saga) string {
	votes, runAt, undo := 0, time.Time{}, ""
	if rec.Hold != nil {
		votes, runAt = len(rec.Hold.Approvals), rec.Hold.RunAt
	}
	if saga != nil {
		undo = digest(saga.ID, string(saga.State), wire.DescribeUndo(saga, rec.ID))
	}
	return fmt.Sprint(rec.State, ".", votes, ".", runAt.UnixMilli(), rec.Dispute, ".", undo)
}

func sagaVersion(s *compensate.Saga) string {
	return fmt.Sprint(s.State, ".", s.UpdatedAt.UnixNano(), ".", s.DueAt.UnixNano())
}

func digest(parts ...string) string {
	return strconv.FormatUint(xxhash.Sum64String(fmt.Sprintf("%q", parts)), 36)
}

// event is what a stream tells its page. It carries nobody's text.
type event struct {
	waiting int
	// version is that of the page's subject, and pauses that of the pauses in force.
	version, pauses string
	// saga is the one whose changes can bring another version, if there is one.
	saga string
}

// events streams the reviewer's count, the version of the pauses, and the version of the
// inbox or of what the query names: a call, a saga or the agents.
func (c *Console) events(w http.ResponseWriter, r request) error {
	inboxWoken, stop := c.inbox.Watch()
	defer stop()
	var callWoken, sagaWoken <-chan struct{}
	if id := r.query.Get("call"); id != "" {
		callWoken, stop = c.Queries.WatchCall(call.ID(id))
		defer stop()
	}
	watchedSaga, stopSaga := "", func() {}
	defer func() { stopSaga() }()
	e, err := c.event(r)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	for control := http.NewResponseController(w); err == nil; {
		if e.saga != watchedSaga { // a call can come to be in a rewind while its page is open
			stopSaga()
			watchedSaga = e.saga
			sagaWoken, stopSaga = c.Queries.WatchSaga(e.saga)
			e, err = c.event(r) // it may have changed before the watch began
			continue
		}
		_ = control.SetWriteDeadline(time.Now().Add(4 * eventPoll))
		fmt.Fprintf(w, "retry: 2000\ndata: {\"waiting\":%d,\"version\":%q,\"pauses\":%q}\n\n", e.waiting, e.version, e.pauses)
		if control.Flush() != nil {
			break
		}
		rested := time.After(eventPause)
		select {
		case <-inboxWoken:
		case <-callWoken:
		case <-sagaWoken:
		case <-time.After(eventPoll):
		case <-c.Draining:
			return nil
		case <-r.Context().Done():
			return nil
		}
		<-rested
		if r.reviewer, err = c.identify(r.Request); err == nil {
			e, err = c.event(r)
		}
	}
	return nil // the browser connects again, and is then told what is wrong
}

func (c *Console) event(r request) (event, error) {
	tally, err := c.inbox.Tally(r.Context(), r.reviewer)
	if err != nil {
		return event{}, err
	}
	pauses := c.pauses(r)
	e := event{waiting: tally.Total, version: tally.Version, pauses: pausesVersion(pauses)}
	switch {
	case r.query.Get("call") != "":
		rec, err := c.Queries.Call(r.Context(), r.reviewer, call.ID(r.query.Get("call")))
		if err != nil {
			return e, err
		}
		saga, err := c.Queries.UndoSaga(r.Context(), rec)
		e.version, e.saga = callVersion(rec, saga)+pausesVersion(stopping(pauses, rec)), rec.UndoSaga()
		return e, err
	case r.query.Get("saga") != "":
		s, err := c.Queries.Saga(r.Context(), r.reviewer, r.query.Get("saga"))
		if err != nil {
			return e, err
		}
		e.version, e.saga = sagaVersion(s), s.ID
	case r.query.Has("agents"):
		e.version = agentsVersion(pauses)
	}
	return e, nil
}
