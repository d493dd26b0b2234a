package guard

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"toolgate/internal/breaker"
	"toolgate/internal/change"
	"toolgate/internal/records"
	"toolgate/internal/schedule"
	"toolgate/internal/txn"
)

// outageWatch is the work that breakers need with no request waiting: making health
// reads, and bringing what this process has seen to the outages in the store.
type outageWatch struct {
	db   *change.DB
	life *schedule.Lifetime
}

// WatchOutages runs until the gateway begins to drain.
func (g *Guard) WatchOutages() {
	w, breakers := outageWatch{db: g.db, life: g.life}, g.db.Setup().Breakers
	for {
		g.life.LogFailure(w.shareNews(g.life.Serving(), breakers))
		due, next := breakers.DueChecks(txn.Now())
		for _, check := range due {
			g.life.Start(func() { w.checkHealth(breakers, check) })
		}
		wait := txn.Horizon
		if !next.IsZero() {
			wait = min(wait, time.Until(next))
		}
		select {
		case <-breakers.Changed:
		case <-time.After(wait):
		case <-g.life.Draining():
			return
		}
	}
}

func (w outageWatch) checkHealth(breakers *breaker.Set, check breaker.Check) {
	err := w.db.Setup().CheckHealth(w.life.Serving(), check.Upstream)
	if w.life.Serving().Err() != nil {
		return
	}
	if err != nil {
		w.life.Log.Warn().Str("upstream", check.Upstream.Name).Err(err).Msg("the health check failed, so no write is sent to this upstream")
	}
	breakers.Checked(check, err == nil, txn.Now())
}

// shareNews makes one read of the store, unless an upstream has a record there that the news may change.
func (w outageWatch) shareNews(ctx context.Context, breakers *breaker.Set) error {
	news := breakers.News()
	names := slices.Collect(maps.Keys(news))
	found, err := records.Outages.Read(ctx, w.db.Records, names...)
	for i, record := range found {
		name := names[i]
		if record.LacksOutageFor(news[name]) || record != nil && record.Advance(news[name], txn.Now()).Changed {
			if failed := w.advance(ctx, name, news[name]); failed != nil {
				err = errors.Join(err, failed)
				continue
			}
		}
		breakers.Forget(name, news[name])
		if record.IsUnhealthy() {
			breakers.Suspect(name)
		}
	}
	return err
}

func (w outageWatch) advance(ctx context.Context, upstream string, news breaker.News) error {
	return w.db.Update(ctx, func(tx *change.Tx) error {
		tx.AdvanceOutage(upstream, news)
		return nil
	})
}

// run is the job of a record that has come due.
func (w outageWatch) run(ctx context.Context, upstream string) error {
	return w.advance(ctx, upstream, breaker.News{})
}
