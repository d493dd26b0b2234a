package redis

import (
	"context"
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

func (s *shared) Keys(ctx context.Context) iter.Seq2[store.Key, error] {
	return group.Pages(func(cursor uint64) (page []store.Key, next uint64, last bool, err error) {
		var pairs []string
		err = s.ask(ctx, func(ctx context.Context) error {
			pairs, next, err = s.client.HScan(ctx, s.keys.records, cursor, "", recordsPerPage).Result()
			return err
		})
		for i := 0; i < len(pairs); i += 2 {
			page = append(page, store.Key(pairs[i]))
		}
		return page, next, next == 0, err
	})
}

// Indexes scans the primary's keys, since in a cluster SCAN covers only the node that is asked.
func (s *shared) Indexes(ctx context.Context) iter.Seq2[store.Index, error] {
	// A glob's special characters are among a regular expression's, and are escaped in the same way.
	pattern := regexp.QuoteMeta(s.keys.indexPrefix) + "*"
	return group.Pages(func(cursor uint64) (page []store.Index, next uint64, last bool, err error) {
		var keys []string
		err = s.ask(ctx, func(ctx context.Context) error {
			primary, err := s.primary(ctx)
			if err == nil {
				keys, next, err = primary.Scan(ctx, cursor, pattern, keysPerPage).Result()
			}
			return err
		})
		for _, key := range keys {
			page = append(page, store.Index(strings.TrimPrefix(key, s.keys.indexPrefix)))
		}
		return page, next, next == 0, err
	})
}
