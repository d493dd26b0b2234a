package move

import (
	"context"
	"errors"
	"fmt"

	"toolgate/internal/store"
	"toolgate/internal/txn"
	"toolgate/ledger"
)

// ErrTargetMayServe is Reopen's refusal of a store that was moved.
var ErrTargetMayServe = errors.New("that store may have served since, and if both serve a write can run twice")

// Reopen lets a source serve again, and returns the mark that it had, or nil if it had none.
//
// That is always safe for a Leaving store, whose copy can then never open its target.
// A Moved store is reopened only on the word of an operator, lostBy, that its target is lost for good.
func Reopen(ctx context.Context, s store.Store, lostBy string) (*Mark, error) {
	source := end{Store: store.Marked(s), name: "store"}
	var err error
	if source.mark, source.version, err = readMark(ctx, source); err != nil || source.mark == nil {
		return nil, err
	}
	change := &store.Change{Deletes: []store.Key{markKey}, UseReserve: true}
	switch {
	case source.is(Leaving):
	case !source.is(Moved):
		return nil, source.mark
	case lostBy == "":
		return nil, fmt.Errorf("%s; %w", source.mark.Summary(), ErrTargetMayServe)
	default:
		entry := ledger.Entry{Time: txn.Now(), Event: ledger.StoreReopened, Reviewer: lostBy, Since: source.mark.Since, Note: "the target of its move is lost"}
		change.Log = [][]byte{entry.Encode()}
	}
	return source.mark, source.commit(change)
}
