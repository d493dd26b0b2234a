// Package holdoff keeps callers from queueing up behind a server that does not answer.
package holdoff

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"toolgate/internal/store"
)

const (
	// slowFailure tells a server that keeps callers waiting from one that turns them away.
	slowFailure = 2 * time.Second
	// checkEvery is the gap between the checks that reopen a gate.
	checkEvery = 100 * time.Millisecond
)

// Gate refuses everything at once from the time that one command has waited in
// vain, until a check finds that the server works again. Otherwise each step of a request,
// of a queue or of a shutdown would wait out its own deadline, one after another.
type Gate struct {
	server string
	log    zerolog.Logger
	// refusal is nil while the gate is open.
	refusal atomic.Pointer[error]
	shut    chan struct{}
	stop    context.CancelFunc
	watcher sync.WaitGroup
}

// New returns an open gate, which runs check while it is shut. The log calls the server by the given name.
func New(server string, log zerolog.Logger, check func(context.Context) error) *Gate {
	ctx, stop := context.WithCancel(context.Background())
	g := &Gate{server: server, log: log, shut: make(chan struct{}, 1), stop: stop}
	g.watcher.Go(func() {
		for {
			select {
			case <-g.shut:
				g.outlast(ctx, check)
			case <-ctx.Done():
				return
			}
		}
	})
	return g
}

// Do runs a command unless the gate is shut, and shuts it if the command is slow to fail.
func (g *Gate) Do(command func() error) error {
	if refusal := g.refusal.Load(); refusal != nil {
		return *refusal
	}
	began := time.Now()
	err := command()
	if err == nil || time.Since(began) < slowFailure {
		return err
	}
	if g.refusal.CompareAndSwap(nil, new(fmt.Errorf("%w: it is paused after: %s", store.ErrRefused, err.Error()))) {
		g.shut <- struct{}{}
	}
	return err
}

func (g *Gate) outlast(ctx context.Context, check func(context.Context) error) {
	g.log.Warn().Err(*g.refusal.Load()).Msg(g.server + " is not answering in time; what needs the store is refused until it does")
	for check(ctx) != nil {
		select {
		case <-time.After(checkEvery):
		case <-ctx.Done():
			return
		}
	}
	g.refusal.Store(nil)
	g.log.Info().Msg(g.server + " answers again")
}

// Close ends the checks, and waits for one that is under way.
func (g *Gate) Close() {
	g.stop()
	g.watcher.Wait()
}
