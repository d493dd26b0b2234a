package dispatch_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"toolgate/internal/dispatch"
	"toolgate/internal/schedule"
	"toolgate/internal/store"
)

var errStore = errors.New("the store is down")

// attempt notes what is done with it. Recording fails until storeBackAt.
type attempt struct {
	began       time.Time
	storeBackAt time.Duration
	story       []string
}

func (a *attempt) Send(context.Context) string {
	a.story = append(a.story, "send")
	return "sent"
}

func (a *attempt) Unsent() string { return "unsent" }

func (a *attempt) Record(result string) error {
	if time.Since(a.began) < a.storeBackAt {
		return errStore
	}
	a.story = append(a.story, fmt.Sprint("record ", result, " at ", time.Since(a.began)))
	return nil
}

func TestOnlyACommittedClaimIsSent(t *testing.T) {
	for name, c := range map[string]struct {
		claims      bool
		commitErr   error
		storeBackAt time.Duration
		want        string
	}{
		"a claim":                       {true, nil, 0, "send, record sent at 0s"},
		"nothing to claim":              {false, nil, 0, ""},
		"a claim that is refused":       {true, errStore, 0, ""},
		"a claim in doubt":              {true, store.ErrInDoubt, 0, "record unsent at 0s"},
		"an outage after the send":      {true, nil, 3 * time.Second, "send, record sent at 3.55s"},
		"an outage that outlasts a run": {true, nil, time.Hour, "send"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				life, a := schedule.NewLifetime(zerolog.Nop()), &attempt{began: time.Now(), storeBackAt: c.storeBackAt}
				// The transaction runs twice, as after a conflict. Only its last run counts.
				update := func(_ context.Context, fn func(lastRun bool) error) error {
					return errors.Join(fn(false), fn(true), c.commitErr)
				}
				ctx, leave := context.WithCancel(t.Context())
				_, err := dispatch.Run(ctx, life, update, func(lastRun bool) (*attempt, error) {
					if lastRun && !c.claims {
						return nil, nil
					}
					return a, nil
				})
				leave()
				time.Sleep(time.Minute)
				life.Close()
				if got := strings.Join(a.story, ", "); got != c.want || !errors.Is(err, c.commitErr) {
					t.Errorf("got %q and the error %v, want %q and %v", got, err, c.want, c.commitErr)
				}
			})
		})
	}
}
