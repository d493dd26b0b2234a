package redis

import (
	"context"
	"strconv"

	"github.com/redis/go-redis/v9"

	"toolgate/internal/store"
)

// Room is what Redis says of its own memory, which other keys in it share.
func (s *shared) Room(ctx context.Context) (store.Room, error) {
	info, err := s.info(ctx, "memory")
	if err != nil {
		return store.Room{}, err
	}
	bytes := func(name string) int64 {
		n, _ := strconv.ParseInt(info.Item("Memory", name), 10, 64) // 0 if it is missing
		return n
	}
	room := store.Room{Used: bytes("used_memory") - bytes("mem_not_counted_for_evict"), Free: store.Unbounded}
	if limit := bytes("maxmemory"); limit > 0 {
		room.Free = max(limit-room.Used, 0)
	}
	return room, nil
}

// info asks the primary for a section of INFO. If it blocks that command, every item is empty.
func (s *shared) info(ctx context.Context, section string) (*redis.InfoCmd, error) {
	info := redis.NewInfoCmd(ctx, "INFO", section)
	err := s.ask(ctx, func(ctx context.Context) error {
		primary, err := s.primary(ctx)
		if err != nil {
			return err
		}
		return primary.Process(ctx, info)
	})
	if blocked(info.Err()) {
		return info, nil
	}
	return info, err
}

func blocked(err error) bool {
	return redis.HasErrorPrefix(err, "NOPERM ") || redis.HasErrorPrefix(err, "unknown command")
}
