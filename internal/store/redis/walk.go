package redis

import (
	"context"
	"errors"
	"iter"
	"regexp"
	"strings"

	"toolgate/internal/store"
	"toolgate/internal/store/internal/group"
)

// recordsPerPage is small because HSCAN sends each record's value too.
const (
	recordsPerPage = 64
	keysPerPage    = 1000
)

var errOtherServer = errors.New("the listing may have gaps, since Redis restarted or failed over during it")

func (s *shared) Keys(ctx context.Context) iter.Seq2[store.Key, error] {
	return walk(ctx, s, func(ctx context.Context, cursor uint64) (page []store.Key, next uint64, err error) {
		pairs, next, err := s.client.HScan(ctx, s.keys.records, cursor, "", recordsPerPage).Result()
		for i := 0; i < len(pairs); i += 2 {
			page = append(page, store.Key(pairs[i]))
		}
		return page, next, err
	})
}

// Indexes scans the primary's keys, since in a cluster SCAN covers only the node that is asked.
func (s *shared) Indexes(ctx context.Context) iter.Seq2[store.Index, error] {
	// A glob's special characters are among a regular expression's, and are escaped in the same way.
	pattern := regexp.QuoteMeta(s.keys.indexPrefix) + "*"
	return walk(ctx, s, func(ctx context.Context, cursor uint64) (page []store.Index, next uint64, err error) {
		primary, err := s.primary(ctx)
		if err != nil {
			return nil, 0, err
		}
		keys, next, err := primary.Scan(ctx, cursor, pattern, keysPerPage).Result()
		for _, key := range keys {
			page = append(page, store.Index(strings.TrimPrefix(key, s.keys.indexPrefix)))
		}
		return page, next, err
	})
}

// walkPosition is a scan's cursor, and the run_id of the Redis process with which the scan began.
type walkPosition struct {
	cursor uint64
	runID  string
}

// walk repeats a scan until its cursor is 0 again. Each Redis process orders names in its own way, and
// would take another's cursor without complaint and skip some. So a walk must end where it began.
func walk[Name any](ctx context.Context, s *shared, scan func(context.Context, uint64) ([]Name, uint64, error)) iter.Seq2[Name, error] {
	return group.Pages(func(at walkPosition) (page []Name, _ walkPosition, last bool, err error) {
		if at.cursor == 0 {
			if at.runID, err = s.runID(ctx); err != nil {
				return nil, at, false, err
			}
		}
		err = s.ask(ctx, func(ctx context.Context) (err error) {
			page, at.cursor, err = scan(ctx, at.cursor)
			return err
		})
		if err != nil || at.cursor != 0 {
			return page, at, false, err
		}
		runID, err := s.runID(ctx)
		if err == nil && runID != at.runID {
			err = errOtherServer
		}
		return page, at, true, err
	})
}

func (s *shared) runID(ctx context.Context) (string, error) {
	info, err := s.info(ctx, "server")
	return info.Item("Server", "run_id"), err
}
