package redis

import (
	"context"
	"strconv"

	"github.com/redis/go-redis/v9"

	"toolgate/internal/store"
)

// Room is what Redis says of its own memory, which other keys in it share.
func (s *shared) Room(ctx context.Context) (store.Room, error) {
	primary, err := s.primary(ctx)
	if err != nil {
		return store.Room{}, err
	}
	info := redis.NewInfoCmd(ctx, "INFO", "memory")
	if err := primary.Process(ctx, info); !answered(err) {
		return store.Room{}, err
	}
	bytes := func(name string) int64 {
		n, _ := strconv.ParseInt(info.Item("Memory", name), 10, 64) // 0 where INFO is blocked
		return n
	}
	room := store.Room{Used: bytes("used_memory") - bytes("mem_not_counted_for_evict"), Free: store.Unbounded}
	if limit := bytes("maxmemory"); limit > 0 {
		room.Free = max(limit-room.Used, 0)
	}
	return room, nil
}
