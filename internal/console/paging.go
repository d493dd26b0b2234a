package console

import (
	"cmp"
	"context"
	"encoding/base64"
	"iter"
	"net/url"
	"strconv"

	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

// maxExamined bounds the records that one page reads to find its items.
const maxExamined = 5000

// A cursor is the last index value that a page examined. It is sealed, since that
// may be the id of another tenant's call or saga.
var cursors = base64.RawURLEncoding

var errCursor = refusal.New(refusal.InvalidRequest, "The cursor is not one that this list gave out. Start again from the first page.")

// Paging selects part of a list, newest first.
type Paging struct {
	// Cursor is the Next of the page before; empty for the first.
	Cursor string
	Limit  int
}

const defaultPageLimit, maxPageLimit = 100, 1000

// ParsePaging reads a query's cursor and limit. The error is a *refusal.Error.
func ParsePaging(query url.Values) (Paging, error) {
	paging := Paging{Cursor: query.Get("cursor"), Limit: defaultPageLimit}
	if text := query.Get("limit"); text != "" {
		if paging.Limit, _ = strconv.Atoi(text); paging.Limit < 1 || paging.Limit > maxPageLimit {
			return paging, refusal.New(refusal.InvalidRequest, "The limit must be a whole number from 1 to %d.", maxPageLimit)
		}
	}
	return paging, nil
}

// Page is part of a list. It may be short, or empty, and still have a Next.
type Page[T any] struct {
	Items []*T
	// Next is empty on the last page.
	Next string
}

// walk is how to find a page of a list's records.
type walk[T any] struct {
	list records.List[T]
	// ranges yields the parts of the list to look in, newest first. Below is where the page before has stopped, if there was one.
	ranges func(below string) iter.Seq2[store.Range, error]
	// sift returns those of some records that belong on the page. It may have looked at only the first so many.
	sift func([]*T) (kept []*T, sifted int, _ error)
}

// oneRange is the ranges of a walk that looks at all the values in a range.
func oneRange(within store.Range) func(string) iter.Seq2[store.Range, error] {
	return func(below string) iter.Seq2[store.Range, error] {
		return func(yield func(store.Range, error) bool) {
			yield(store.Range{From: within.From, To: cmp.Or(below, within.To)}, nil)
		}
	}
}

// page walks the list from its newest record, until it has a page or has examined as many records as one page may.
func (w walk[T]) page(ctx context.Context, db *txn.DB, paging Paging) (result Page[T], _ error) {
	last, examined := "", 0 // last is the oldest value that has been dealt with
	if paging.Cursor != "" {
		sealed, err := cursors.DecodeString(paging.Cursor)
		if err == nil {
			last, err = db.UnsealCursor(w.list.Index, sealed)
		}
		if err != nil {
			return result, errCursor
		}
	}
	unfinished := func() Page[T] {
		result.Next = cursors.EncodeToString(db.SealCursor(w.list.Index, last))
		return result
	}
	for part, err := range w.ranges(last) {
		if err != nil {
			return result, err
		}
		for more := true; more; part.To = last {
			if examined >= maxExamined {
				return unfinished(), nil
			}
			part.Index, part.Reverse, part.Limit = w.list.Index, true, max(paging.Limit+1, min(examined, 500))
			values, err := db.Scan(ctx, part)
			if err != nil {
				return result, err
			}
			found, err := w.list.Read(ctx, db, values)
			if err != nil {
				return result, err
			}
			kept, sifted, err := w.sift(found)
			if err != nil {
				return result, err
			}
			for i, record := range found[:sifted] {
				if len(kept) > 0 && record == kept[0] {
					if len(result.Items) == paging.Limit {
						return unfinished(), nil
					}
					result.Items, kept = append(result.Items, record), kept[1:]
				}
				last = values[i]
			}
			if sifted < len(found) {
				return unfinished(), nil
			}
			examined, more = examined+len(values), len(values) == part.Limit
		}
	}
	return result, nil
}
