package redis

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"toolgate/internal/store"
)

// ask runs a command that changes nothing, within the store's deadline.
func (s *shared) ask(ctx context.Context, command func(context.Context) error) error {
	// The queue may give up on a commit before that fails and shuts the gate.
	if err := s.queue.Stalled(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, store.Patience)
	defer cancel()
	return s.gate.Do(func() error { return command(ctx) })
}

// read is ask for a reply that is acted on, and so must not be one that a failover can take back.
func (s *shared) read(ctx context.Context, cmd redis.Cmder) error {
	return s.ask(ctx, func(ctx context.Context) error {
		if s.replicas == 0 {
			return s.client.Process(ctx, cmd) // Unlike exchange, this follows a cluster's redirects.
		}
		return s.exchange(ctx, cmd)
	})
}

func (s *shared) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	args := append(make([]any, 0, 2+len(keys)), "hmget", s.keys.records)
	for _, key := range keys {
		args = append(args, string(key))
	}
	values := redis.NewSliceCmd(ctx, args...)
	if err := s.read(ctx, values); err != nil {
		return nil, err
	}
	records := make([]store.Record, len(keys))
	for i, value := range values.Val() {
		text, found := value.(string)
		if !found {
			continue
		}
		stored := []byte(text)
		if len(stored) < versionBytes {
			return nil, errors.New("a record in Redis is damaged")
		}
		records[i] = store.Record{Version: store.Version(binary.BigEndian.Uint64(stored)), Value: stored[versionBytes:]}
	}
	return records, nil
}

// bounds returns a range as ZRANGEBYLEX spells it.
func bounds(span store.Range) (from, to string) {
	if span.To == "" {
		return "[" + span.From, "+"
	}
	return "[" + span.From, "(" + span.To
}

func (s *shared) Scan(ctx context.Context, span store.Range) ([]string, error) {
	if span.Limit <= 0 {
		return nil, errors.New("a scan needs a positive limit")
	}
	verb := "zrangebylex"
	first, last := bounds(span)
	if span.Reverse {
		verb, first, last = "zrevrangebylex", last, first
	}
	cmd := redis.NewStringSliceCmd(ctx, verb, s.keys.index(span.Index), first, last, "limit", 0, span.Limit)
	var err error
	if span.Durable {
		err = s.read(ctx, cmd)
	} else {
		err = s.ask(ctx, func(ctx context.Context) error { return s.client.Process(ctx, cmd) })
	}
	if err != nil {
		return nil, err
	}
	return cmd.Val(), nil
}

func (s *shared) Count(ctx context.Context, span store.Range) (int, error) {
	from, to := bounds(span)
	var n int64
	err := s.ask(ctx, func(ctx context.Context) (err error) {
		n, err = s.client.ZLexCount(ctx, s.keys.index(span.Index), from, to).Result()
		return err
	})
	return int(n), err
}

func (s *shared) LogStart(ctx context.Context) (int64, error) {
	cmd := redis.NewXMessageSliceCmd(ctx, "xrange", s.keys.log, "-", "+", "count", 1)
	if err := s.read(ctx, cmd); err != nil || len(cmd.Val()) == 0 {
		return 0, err
	}
	id, err := strconv.ParseInt(strings.TrimSuffix(cmd.Val()[0].ID, "-0"), 10, 64)
	return id - 1, err
}

// LogSize reports the size that Redis has, even if that is behind.
func (s *shared) LogSize(ctx context.Context) (int64, error) {
	eval := s.headCommand(ctx)
	if err := s.read(ctx, eval); err != nil {
		return 0, err
	}
	out, err := s.conclude(eval)
	return out.head.size, err
}

// headCommand runs the script with no changes.
func (s *shared) headCommand(ctx context.Context) *redis.Cmd {
	seen, _ := s.history.last()
	return s.keys.invoke(seen, nil).command(ctx, "eval", scriptSource)
}

// entryID is the stream ID of the entry numbered seq. Redis has no ID 0-0.
func entryID(seq int64) string { return strconv.FormatInt(seq+1, 10) + "-0" }

// ReadLog stops short of a missing entry, and fails if that is the first one.
func (s *shared) ReadLog(ctx context.Context, from int64, limit int) ([][]byte, error) {
	if from < 0 || limit <= 0 {
		return nil, nil
	}
	cmd := redis.NewXMessageSliceCmd(ctx, "xrange", s.keys.log, entryID(from), "+", "count", limit)
	if err := s.read(ctx, cmd); err != nil {
		return nil, err
	}
	messages := cmd.Val()
	entries := make([][]byte, 0, len(messages))
	for i, message := range messages {
		entry, found := message.Values["e"].(string)
		if !found || message.ID != entryID(from+int64(i)) {
			break
		}
		entries = append(entries, []byte(entry))
	}
	if len(entries) == 0 && len(messages) > 0 {
		return nil, fmt.Errorf("log entry %d is %w", from, store.ErrLogGap)
	}
	return entries, nil
}
