package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"toolgate/internal/store"
	"toolgate/internal/vault"
)

// chooseNew ends the refusal of a target.
const chooseNew = "Name a new store: another data_dir for SQLite, another prefix for Redis, or another schema for PostgreSQL"

// inspect finds how far the move has come, and refuses a source or a target that has no place in it.
func (m Move) inspect(ctx context.Context) (*run, error) {
	r := &run{Move: m, source: end{Store: store.Marked(m.From.Store), name: "source"}, target: end{Store: store.Marked(m.To.Store), name: "target"}}
	if err := r.inspectSource(ctx); err != nil {
		return nil, fmt.Errorf("the source, %s: %w", m.From.Name, err)
	}
	if err := r.inspectTarget(ctx); err != nil {
		return nil, fmt.Errorf("the target, %s: %w", m.To.Name, err)
	}
	return r, nil
}

func (r *run) inspectSource(ctx context.Context) (err error) {
	if r.source.mark, r.source.version, err = readMark(ctx, r.source); err != nil {
		return err
	}
	if r.source.mark != nil && !r.source.is(Leaving) && !r.source.is(Moved) {
		return r.source.mark
	}
	secrets, err := vault.SecretsOf(r.From.Config)
	if err != nil {
		return err
	}
	r.keys, err = vault.Open(ctx, r.source, secrets)
	return err
}

func (r *run) inspectTarget(ctx context.Context) (err error) {
	if err := r.refuseSameStore(ctx); err != nil {
		return err
	}
	if r.target.mark, r.target.version, err = readMark(ctx, r.target); err != nil {
		return err
	}
	if r.target.is(Arriving) {
		r.copy = r.target.mark.Copy
	}
	switch {
	case r.source.is(Moved):
		return r.requireChosenTarget(ctx)
	case r.target.mark == nil:
		return r.requireEmptyTarget(ctx)
	case !r.target.is(Arriving):
		return fmt.Errorf("it is not new: %s. %s", r.target.mark.Summary(), chooseNew)
	case r.target.mark.Ledger != r.signer().PublicKey():
		return fmt.Errorf("it holds another gateway's data: %s. %s", r.target.mark.Summary(), chooseNew)
	}
	return nil
}

// refuseSameStore relies on versions being random, and on a copy making new ones.
func (r *run) refuseSameStore(ctx context.Context) error {
	ours, err := get(ctx, r.source, vault.RootKey)
	if err != nil {
		return err
	}
	theirs, err := get(ctx, r.target, vault.RootKey)
	if err == nil && ours.Version == theirs.Version {
		return errors.New("it is the source itself, or a backup of it. " + chooseNew)
	}
	return err
}

// requireChosenTarget accepts only the target that the source was moved to.
func (r *run) requireChosenTarget(ctx context.Context) error {
	if r.target.is(Arriving) && r.copy == r.source.mark.Copy {
		return nil
	}
	arrived, err := get(ctx, r.target, arrivedKey)
	switch {
	case err != nil:
		return err
	case string(arrived.Value) != r.source.mark.Copy:
		return fmt.Errorf("it is not where the source went, and the source cannot be moved twice. The source says: %w", r.source.mark)
	case r.target.mark != nil:
		return fmt.Errorf("the source was moved to it, but since then %w", r.target.mark)
	}
	r.finished = true
	return nil
}

var errNotEmpty = errors.New("it is not new: a gateway has used it. " + chooseNew)

func (r *run) requireEmptyTarget(ctx context.Context) error {
	for _, err := range r.target.Keys(ctx) {
		return cmp.Or(err, errNotEmpty)
	}
	for _, err := range r.target.Indexes(ctx) {
		return cmp.Or(err, errNotEmpty)
	}
	size, err := r.target.LogSize(ctx)
	if err == nil && size > 0 {
		return errNotEmpty
	}
	return err
}
