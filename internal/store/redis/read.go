package redis

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"toolgate/internal/store"
)

func (s *shared) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	fields := make([]string, len(keys))
	for i, key := range keys {
		fields[i] = string(key)
	}
	values, err := s.client.HMGet(ctx, s.keys.records, fields...).Result()
	if err != nil {
		return nil, err
	}
	records := make([]store.Record, len(keys))
	for i, value := range values {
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
	by := &redis.ZRangeBy{Count: int64(span.Limit)}
	by.Min, by.Max = bounds(span)
	if span.Reverse {
		return s.client.ZRevRangeByLex(ctx, s.keys.index(span.Index), by).Result()
	}
	return s.client.ZRangeByLex(ctx, s.keys.index(span.Index), by).Result()
}

func (s *shared) Count(ctx context.Context, span store.Range) (int, error) {
	from, to := bounds(span)
	n, err := s.client.ZLexCount(ctx, s.keys.index(span.Index), from, to).Result()
	return int(n), err
}

// LogSize reports the size that Redis has, even if that is behind.
func (s *shared) LogSize(ctx context.Context) (int64, error) {
	seen, _ := s.history.last()
	in := s.keys.invoke(seen, nil)
	out, err := decodeOutcome(script.Run(ctx, s.client, in.keys, in.args...))
	if err != nil {
		return 0, err
	}
	s.history.observe(out)
	return out.head.size, nil
}

// entryID is the stream ID of the entry numbered seq. Redis has no ID 0-0.
func entryID(seq int64) string { return strconv.FormatInt(seq+1, 10) + "-0" }

// ReadLog stops short of a missing entry, and fails if that is the first one.
func (s *shared) ReadLog(ctx context.Context, from int64, limit int) ([][]byte, error) {
	if from < 0 || limit <= 0 {
		return nil, nil
	}
	messages, err := s.client.XRangeN(ctx, s.keys.log, entryID(from), "+", int64(limit)).Result()
	if err != nil {
		return nil, err
	}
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
