package health

import (
	"context"
	"time"

	"toolgate/internal/store"
)

// Space is how full the store is.
type Space struct {
	store.Room
	// NearlyFull says that under a fifth of it is free, or too little for the largest body.
	NearlyFull bool
}

// Space measures the store.
func (m *Monitor) Space(ctx context.Context) (Space, error) {
	room, err := m.db.Records.Room(ctx)
	if err != nil {
		return Space{}, err
	}
	return Space{Room: room, NearlyFull: room.Free < max(room.Used/4, int64(m.db.Config().Limits.Body))}, nil
}

// watchSpace logs when the store becomes nearly full, and when it no longer is.
func (m *Monitor) watchSpace(ctx context.Context) {
	for was := false; ; {
		// A store that cannot be measured is logged by whatever needs it.
		if space, err := m.Space(ctx); err == nil && space.NearlyFull != was {
			log := m.life.Log.With().Int64("used", space.Used).Int64("free", space.Free).Logger()
			if was = space.NearlyFull; was {
				log.Warn().Msg("the store is nearly full; give it more space, or lower retention")
			} else {
				log.Info().Msg("the store is no longer nearly full")
			}
		}
		if !pause(ctx) {
			return
		}
	}
}

// lookEvery is the pause between a Monitor's own uses of the store.
const lookEvery = 2 * time.Second

// pause reports false if ctx ends first.
func pause(ctx context.Context) bool {
	select {
	case <-time.After(lookEvery):
		return true
	case <-ctx.Done():
		return false
	}
}
