package health

import (
	"context"
	"time"

	"toolgate/internal/schedule"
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

// lookEvery is the time between a Monitor's own uses of the store.
const lookEvery = 2 * time.Second

// watchSpace logs when the store becomes nearly full, and when it no longer is.
func (m *Monitor) watchSpace(ctx context.Context) {
	was := false
	schedule.Every(ctx, lookEvery, func() {
		space, err := m.Space(ctx)
		if err != nil || space.NearlyFull == was {
			return // a store that cannot be measured is logged by whatever needs it
		}
		log := m.life.Log.With().Int64("used", space.Used).Int64("free", space.Free).Logger()
		if was = space.NearlyFull; was {
			log.Warn().Msg("the store is nearly full; give it more space, or lower retention")
		} else {
			log.Info().Msg("the store is no longer nearly full")
		}
	})
}
