package redis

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
	// slowFailure tells a Redis that keeps callers waiting from one that turns them away.
	slowFailure = 2 * time.Second
	// checkEvery is the gap between the checks that end a pause.
	checkEvery = 100 * time.Millisecond
)

// pause refuses everything at once from the time that one command has waited in
// vain, until a check finds that Redis works again. Otherwise each step of a request,
// of a queue or of a shutdown would wait out its own deadline, one after another.
type pause struct {
	log zerolog.Logger
	// refusal is nil unless the store is paused.
	refusal atomic.Pointer[error]
	begun   chan struct{}
	stop    context.CancelFunc
	watcher sync.WaitGroup
}

func newPause(log zerolog.Logger) *pause { return &pause{log: log, begun: make(chan struct{}, 1)} }

// unlessPaused runs a command, and begins a pause if it is slow to fail.
func (p *pause) unlessPaused(command func() error) error {
	if refusal := p.refusal.Load(); refusal != nil {
		return *refusal
	}
	began := time.Now()
	err := command()
	if err == nil || time.Since(began) < slowFailure {
		return err
	}
	if p.refusal.CompareAndSwap(nil, new(fmt.Errorf("%w: it is paused after: %s", store.ErrRefused, err.Error()))) {
		p.begun <- struct{}{}
	}
	return err
}

// watch ends each pause once check succeeds, until stop is called.
func (p *pause) watch(check func(context.Context) error) {
	var ctx context.Context
	ctx, p.stop = context.WithCancel(context.Background())
	p.watcher.Go(func() {
		for {
			select {
			case <-p.begun:
				p.outlast(ctx, check)
			case <-ctx.Done():
				return
			}
		}
	})
}

func (p *pause) outlast(ctx context.Context, check func(context.Context) error) {
	p.log.Warn().Err(*p.refusal.Load()).Msg("Redis is not answering in time; what needs the store is refused until it does")
	for check(ctx) != nil {
		select {
		case <-time.After(checkEvery):
		case <-ctx.Done():
			return
		}
	}
	p.refusal.Store(nil)
	p.log.Info().Msg("Redis answers again")
}
