package web

import (
	"fmt"
	"net/http"
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
)

const (
	eventsPath = "/events"
	// eventPause keeps a flood of holds from redrawing a page without end.
	eventPause = 250 * time.Millisecond
	// eventPoll is how often a stream looks for itself, and checks its session.
	eventPoll = 5 * time.Second
)

func callVersion(rec *call.Call) string {
	votes, runAt := 0, time.Time{}
	if rec.Hold != nil {
		votes, runAt = len(rec.Hold.Approvals), rec.Hold.RunAt
	}
	return fmt.Sprint(rec.State, ".", votes, ".", runAt.UnixMilli(), rec.Dispute)
}

func sagaVersion(s *compensate.Saga) string {
	return fmt.Sprint(s.State, ".", s.UpdatedAt.UnixNano(), ".", s.DueAt.UnixNano())
}

// events streams the reviewer's count, and the version of the inbox or of the
// call or saga that the query names. It carries nobody's text.
func (c *Console) events(w http.ResponseWriter, r request) error {
	inboxWoken, stop := c.inbox.Watch()
	defer stop()
	var woken <-chan struct{}
	if id := r.query.Get("call"); id != "" {
		woken, stop = c.Queries.WatchCall(call.ID(id))
		defer stop()
	} else if id := r.query.Get("saga"); id != "" {
		woken, stop = c.Queries.WatchSaga(id)
		defer stop()
	}
	event, err := c.event(r)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	for control := http.NewResponseController(w); err == nil; {
		_ = control.SetWriteDeadline(time.Now().Add(4 * eventPoll))
		if fmt.Fprint(w, event); control.Flush() != nil {
			break
		}
		rested := time.After(eventPause)
		select {
		case <-inboxWoken:
		case <-woken:
		case <-time.After(eventPoll):
		case <-c.Draining:
			return nil
		case <-r.Context().Done():
			return nil
		}
		<-rested
		if r.reviewer, err = c.identify(r.Request); err == nil {
			event, err = c.event(r)
		}
	}
	return nil // the browser connects again, and is then told what is wrong
}

func (c *Console) event(r request) (string, error) {
	tally, err := c.inbox.Tally(r.Context(), r.reviewer)
	if err != nil {
		return "", err
	}
	if id := r.query.Get("call"); id != "" {
		rec, err := c.Queries.Call(r.Context(), r.reviewer, call.ID(id))
		if err != nil {
			return "", err
		}
		tally.Version = callVersion(rec)
	} else if id := r.query.Get("saga"); id != "" {
		s, err := c.Queries.Saga(r.Context(), r.reviewer, id)
		if err != nil {
			return "", err
		}
		tally.Version = sagaVersion(s)
	}
	return fmt.Sprintf("retry: 2000\ndata: {\"waiting\":%d,\"version\":%q}\n\n", tally.Total, tally.Version), nil
}
