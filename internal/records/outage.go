package records

import (
	"context"
	"maps"
	"slices"
	"time"

	"toolgate/config"
	"toolgate/internal/breaker"
	"toolgate/internal/txn"
)

func outageDue(r *breaker.Record) (txn.Lane, time.Time) { return txn.Timers, r.DueAt() }

// LatestOutages returns the latest outage of each configured upstream that has had one lately.
func LatestOutages(ctx context.Context, db *txn.DB, cfg *config.Config) (map[string]*breaker.Outage, error) {
	names := slices.Collect(maps.Keys(cfg.Upstreams))
	found, err := Outages.Read(ctx, db, names...)
	outages := map[string]*breaker.Outage{}
	for i, record := range found {
		if record != nil && record.Outage != nil {
			outages[names[i]] = record.Outage
		}
	}
	return outages, err
}
