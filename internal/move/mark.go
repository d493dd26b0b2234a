package move

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"toolgate/internal/display"
	"toolgate/internal/store"
	"toolgate/internal/vault"
)

// These two records say where a store stands in a move, so they are not copied.
// No table's prefix is a NUL.
const (
	// markKey holds a Mark. A store serves only while it has none.
	markKey store.Key = "\x00move"
	// arrivedKey holds the ID of the copy that made this store, once that is finished.
	arrivedKey store.Key = "\x00arrived"
)

// State is why a store does not serve.
type State string

const (
	// Leaving is a source that is being copied. The copy makes it Moved, and Reopen removes the mark.
	Leaving State = "leaving"
	// Moved is a source whose copy was verified. Only Reopen, told that the target is lost, removes the mark.
	Moved State = "moved"
	// Arriving is a target. The copy removes the mark once the source is Moved.
	Arriving State = "arriving"
)

// Mark closes a store. As an error, it says why and what to do.
//
// It is JSON, and not encrypted, since a gateway must find it before it touches the store's keys.
type Mark struct {
	State State     `json:"state"`
	Since time.Time `json:"since"`
	// Other is the store at the other end, as a person knows it.
	Other string `json:"other"`
	// Copy is random, and names one target once it is verified. A Moved source can open only the target that has its Copy.
	Copy string `json:"copy"`
	// Ledger is the ledger's public key, by which a target knows whose copy it holds.
	Ledger string `json:"ledger"`
	// Proof shows that whoever made a Moved mark had the store's keys.
	Proof []byte `json:"proof,omitempty"`
}

func (m *Mark) Error() string {
	switch m.State {
	case Leaving:
		return m.Summary() + `, so it does not serve. Run "gateway store copy" again to finish the move, or "gateway store reopen" to give it up`
	case Moved:
		return m.Summary() + `, and no longer serves. Use that store's config. If that store is lost, see "gateway store reopen --help"`
	case Arriving:
		return m.Summary() + `, so it cannot be used. Run "gateway store copy" again with the source's config to finish the move`
	default:
		return m.Summary() + "; run a newer gateway"
	}
}

// Unwrap says that a commit which a mark has stopped changed nothing.
func (m *Mark) Unwrap() error { return store.ErrRefused }

// Summary is Error without the advice.
func (m *Mark) Summary() string {
	other, since := display.Visible(m.Other), m.Since.Format(time.RFC3339)
	switch m.State {
	case Leaving:
		return fmt.Sprintf("this store's move to %s began on %s and has not finished", other, since)
	case Moved:
		return fmt.Sprintf("this store was moved to %s on %s", other, since)
	case Arriving:
		return fmt.Sprintf("this store is an unfinished copy of %s", other)
	default:
		return fmt.Sprintf("this store is marked as %q", m.State)
	}
}

// ProvesMove reports whether the store was moved by someone who had its keys.
func (m *Mark) ProvesMove(keys *vault.Vault) bool {
	id, err := keys.Unseal(markKey, m.Proof)
	return m.State == Moved && err == nil && string(id) == m.Copy
}

// MarkOf returns a store's mark, or nil if the store may serve.
func MarkOf(ctx context.Context, s store.Store) (*Mark, error) {
	mark, _, err := readMark(ctx, s)
	return mark, err
}

func readMark(ctx context.Context, s store.Store) (*Mark, store.Version, error) {
	record, err := get(ctx, s, markKey)
	if err != nil || record.Version == store.Absent {
		return nil, store.Absent, err
	}
	mark := new(Mark)
	if err := json.Unmarshal(record.Value, mark); err != nil {
		return nil, store.Absent, fmt.Errorf("the record of this store's move is damaged: %w", err)
	}
	return mark, record.Version, nil
}

func (m *Mark) put() (store.Put, error) {
	value, err := json.Marshal(m)
	return store.Put{Key: markKey, Value: value}, err
}

func get(ctx context.Context, s store.Store, key store.Key) (store.Record, error) {
	found, err := s.Get(ctx, key)
	if err != nil {
		return store.Record{}, err
	}
	return found[0], nil
}
