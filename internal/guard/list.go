package guard

import (
	"context"
	"encoding/base64"
	"iter"
	"slices"
	"strings"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
	"toolgate/internal/txn"
	"toolgate/internal/vault"
)

// maxExamined bounds the records that one page reads to find its items.
const maxExamined = 5000

// A cursor is the last index value that a page examined.
var cursors = base64.RawURLEncoding

var errCursor = refusal.New(refusal.InvalidRequest, "The cursor is not one that this list gave out. Start again from the first page.")

// Paging selects part of a list, newest first.
type Paging struct {
	// Cursor is the Next of the page before; empty for the first.
	Cursor string
	Limit  int
}

// Page is part of a list. It may be short, or empty, and still have a Next.
type Page[T any] struct {
	Items []*T
	// Next is empty on the last page.
	Next string
}

// page walks an index whose values end in a record's ID, after skip bytes.
func page[T any](ctx context.Context, db *txn.DB, table *txn.Table[T], index store.Index, skip int, paging Paging, keep func(*T) bool) (Page[T], error) {
	from, err := cursors.DecodeString(paging.Cursor)
	if err != nil {
		return Page[T]{}, errCursor
	}
	var result Page[T]
	last := string(from)
	for examined := 0; examined < maxExamined; {
		limit := max(paging.Limit+1, min(examined, 500))
		values, err := db.Scan(ctx, store.Range{Index: index, To: last, Reverse: true, Limit: limit})
		if err != nil {
			return Page[T]{}, err
		}
		records, err := readListed(ctx, db, table, values, skip)
		if err != nil {
			return Page[T]{}, err
		}
		for i, record := range records {
			if record != nil && keep(record) {
				if len(result.Items) == paging.Limit {
					result.Next = cursors.EncodeToString([]byte(last))
					return result, nil
				}
				result.Items = append(result.Items, record)
			}
			last = values[i]
		}
		if examined += len(values); len(values) < limit {
			return result, nil
		}
	}
	result.Next = cursors.EncodeToString([]byte(last))
	return result, nil
}

// readListed reads the records whose IDs end index values, after skip bytes.
func readListed[T any](ctx context.Context, db *txn.DB, table *txn.Table[T], values []string, skip int) ([]*T, error) {
	ids := make([]string, len(values))
	for i, value := range values {
		ids[i] = value[skip:]
	}
	return table.Read(ctx, db, ids...)
}

// CallFilter selects calls. An empty field selects all.
type CallFilter struct {
	State call.State
	Saga  string
	// Search is words that must all occur in a call's summary, names or reasons.
	Search string
}

// searchText is what a search looks through.
func searchText(rec *call.Call) string {
	names := []string{rec.Summary, rec.Tool, rec.Upstream, rec.Caller.Name(), rec.Caller.Tenant, rec.Saga}
	return strings.ToLower(strings.Join(append(names, call.ReasonCodes(rec.Reasons)...), " "))
}

// matches takes an id only whole, since any short number is in some.
func matches(id, text string, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return word != id && !strings.Contains(text, word) })
}

// Calls lists the calls that a reviewer may see.
func (g *Guard) Calls(ctx context.Context, r approvals.Reviewer, filter CallFilter, paging Paging) (Page[call.Call], error) {
	if filter.State != "" && !slices.Contains(call.States, filter.State) {
		return Page[call.Call]{}, refusal.New(refusal.InvalidRequest, "A call has no such state. Its states are %v.", call.States)
	}
	words := strings.Fields(strings.ToLower(filter.Search))
	keep := func(rec *call.Call) bool {
		return rec != nil && r.Sees(rec.Caller.Tenant) && (filter.State == "" || rec.State == filter.State) &&
			(len(words) == 0 || matches(string(rec.ID), searchText(rec), words))
	}
	if filter.Saga == "" {
		return page(ctx, g.db, &calls, callList(filter.State), 0, paging, keep)
	}
	return g.steps(ctx, filter.Saga, paging, keep)
}

// steps pages through a saga's calls. Its cursor is the last one's ID.
func (g *Guard) steps(ctx context.Context, saga string, paging Paging, keep func(*call.Call) bool) (found Page[call.Call], _ error) {
	s, err := sagas.ReadOne(ctx, g.db, saga)
	if s == nil {
		return found, err
	}
	var ids []string
	for _, step := range slices.Backward(s.Steps) {
		ids = append(ids, string(step.Call))
	}
	after := slices.Index(ids, paging.Cursor)
	if after < 0 && paging.Cursor != "" {
		return found, errCursor
	}
	steps, err := calls.Read(ctx, g.db, ids[after+1:]...)
	if found.Items = slices.DeleteFunc(steps, func(rec *call.Call) bool { return !keep(rec) }); len(found.Items) > paging.Limit {
		found.Items = found.Items[:paging.Limit]
		found.Next = string(found.Items[paging.Limit-1].ID)
	}
	return found, err
}

// Sagas lists the sagas that a reviewer may see; an empty state selects all.
func (g *Guard) Sagas(ctx context.Context, r approvals.Reviewer, state compensate.State, paging Paging) (Page[compensate.Saga], error) {
	if state != "" && !slices.Contains(compensate.States, state) {
		return Page[compensate.Saga]{}, refusal.New(refusal.InvalidRequest, "A saga has no such state. Its states are %v.", compensate.States)
	}
	return page(ctx, g.db, &sagas, sagaList(state), len(sagaOrder), paging, func(s *compensate.Saga) bool {
		return r.Sees(s.Caller.Tenant) && (state == "" || s.State == state)
	})
}

// Call returns a call that a reviewer may see.
func (g *Guard) Call(ctx context.Context, r approvals.Reviewer, id call.ID) (*call.Call, error) {
	rec, err := calls.ReadOne(ctx, g.db, string(id))
	if err == nil && (rec == nil || !r.Sees(rec.Caller.Tenant)) {
		return nil, errNoCall
	}
	return rec, err
}

// Saga returns a saga that a reviewer may see.
func (g *Guard) Saga(ctx context.Context, r approvals.Reviewer, id string) (*compensate.Saga, error) {
	s, err := sagas.ReadOne(ctx, g.db, id)
	if err == nil && (s == nil || !r.Sees(s.Caller.Tenant)) {
		return nil, errNoSaga
	}
	return s, err
}

// eachCall yields the calls in a state, or all for the empty one, newest first.
func eachCall(ctx context.Context, db *txn.DB, state call.State) iter.Seq2[*call.Call, error] {
	return func(yield func(*call.Call, error) bool) {
		for paging := (Paging{Limit: 200}); ; {
			found, err := page(ctx, db, &calls, callList(state), 0, paging, func(rec *call.Call) bool { return state == "" || rec.State == state })
			if err != nil {
				yield(nil, err)
				return
			}
			for _, rec := range found.Items {
				if !yield(rec, nil) {
					return
				}
			}
			if paging.Cursor = found.Next; found.Next == "" {
				return
			}
		}
	}
}

// Recorded visits a store's calls, newest first, until visit returns false. The
// body is nil for a call that retention has taken it from.
func Recorded(ctx context.Context, s store.Store, v *vault.Vault, visit func(*call.Call, *Body) bool) error {
	db := txn.New(s, v)
	for rec, err := range eachCall(ctx, db, "") {
		if err != nil {
			return err
		}
		body, err := bodies.ReadOne(ctx, db, string(rec.ID))
		if err != nil || !visit(rec, body) {
			return err
		}
	}
	return nil
}
