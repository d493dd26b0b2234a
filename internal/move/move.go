// Package move moves a stopped gateway's whole store into a new one of any kind,
// so that at no moment can both serve.
//
// This file has the protocol. A store serves only while it has no Mark, and each step
// is one commit that expects the mark which the step before it left:
//
//	step       source   target    a crash after it leaves
//	1. claim            Arriving  a source that still serves
//	2. close   Leaving            neither serving; Reopen is safe
//	   copy, then verify          the same
//	3. name             Arriving  the same; the target has an ID that no duplicate of it has
//	4. leave   Moved              neither serving; only the target with that ID can be opened
//	5. open             no mark   the target serving
//
// Every run takes every step that is left, and compares everything again. So it keeps
// no record of progress, and is exact even if the source has served since the last run.
package move

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"toolgate/config"
	"toolgate/internal/store"
	"toolgate/internal/txn"
	"toolgate/internal/vault"
	"toolgate/ledger"
)

// Side is the source or the target of a move.
type Side struct {
	Store store.Store
	// Config gives the store's kind, its secret and its checkpoints file.
	Config *config.Config
	// Name tells a person which store it is, and holds no secret.
	Name string
}

// Move is a source and its target.
type Move struct {
	From, To Side
	// Silence is how long a shared source must go unchanged for its gateways to count as stopped.
	Silence time.Duration
	// Progress is told, often, what is being done. It must not be nil.
	Progress func(doing string)
}

// Report is what a move did.
type Report struct {
	// AlreadyMoved says that an earlier run finished the move, and this one did nothing.
	AlreadyMoved bool `json:"already_moved"`
	// Records, Members and Entries count what was compared, which is everything.
	Records int64 `json:"records"`
	Members int64 `json:"index_members"`
	Entries int64 `json:"ledger_entries"`
	// Archived is how many earlier entries are in the archive's files, and in neither store.
	Archived int64 `json:"archived_entries"`
	// SecretChanged says that the target's secret is not the source's.
	SecretChanged bool `json:"secret_changed"`
}

// ErrInvalidLedger is Check's refusal of a source whose ledger does not verify.
var ErrInvalidLedger = errors.New(`so nothing was copied. Put the right store back or, to move this one as it is, first run "gateway ledger accept"`)

// errOvertaken is the conflict of any step.
var errOvertaken = errors.New(`another process has changed one of the stores: a gateway, another copy, or "gateway store reopen"`)

// Check refuses a move that cannot succeed, and changes nothing. The stores may be open for reading only.
func (m Move) Check(ctx context.Context) error {
	r, err := m.inspect(ctx)
	if err != nil || r.finished {
		return err
	}
	found, err := r.verifyLedger(ctx, m.From, "Checking the source's ledger")
	switch {
	case err != nil:
		return explain(err, "Nothing was changed.")
	case found.Valid:
		return nil
	case found.Entries > 0 && found.Unsealed == found.Entries:
		return errors.New("no gateway has sealed the source's ledger yet, so it cannot be verified; start and stop the gateway once, then run this again")
	default:
		return fmt.Errorf("the source's ledger is %s\n%w", found.Message, ErrInvalidLedger)
	}
}

// Run moves the store, or finishes a move that was cut short.
func (m Move) Run(ctx context.Context) (Report, error) {
	r, err := m.inspect(ctx)
	if err != nil {
		return Report{}, err
	} else if r.finished {
		return Report{AlreadyMoved: true}, nil
	}
	var stopped []store.Expectation
	if r.source.mark == nil {
		if stopped, err = r.awaitStop(ctx); err != nil {
			return Report{}, err
		}
	}
	report, err := r.takeSteps(ctx, stopped)
	if err != nil {
		return Report{}, explain(err, r.standing(err))
	}
	return report, nil
}

// run is one try at a Move.
type run struct {
	Move
	source, target end
	keys           *vault.Vault
	// newSecret is the target's.
	newSecret string
	// copy is the Copy of the target's mark.
	copy     string
	finished bool
}

// end is a store, and its mark as this run last read or wrote it.
type end struct {
	store.Store
	// name is "source" or "target".
	name    string
	mark    *Mark
	version store.Version
}

func (e *end) is(state State) bool { return e.mark != nil && e.mark.State == state }

// commit applies a change unless the mark has changed. That stops a run which another has
// overtaken, and a change of a killed run that is still on its way to the store.
func (e *end) commit(change *store.Change) error {
	change.ID = store.NewVersion()
	change.Expect = append(change.Expect, store.Expectation{Key: markKey, Version: e.version})
	switch err := e.Commit(change); {
	case errors.Is(err, store.ErrConflict):
		return errOvertaken
	case errors.Is(err, store.ErrFull):
		return fmt.Errorf("the %s is full, so give it more room: %w", e.name, err)
	case err != nil:
		return fmt.Errorf("writing to the %s: %w", e.name, err)
	}
	return nil
}

// setMark commits a change together with a new mark.
func (e *end) setMark(mark *Mark, change *store.Change) error {
	put, err := mark.put()
	if err != nil {
		return err
	}
	change.Puts = append(change.Puts, put)
	if err := e.commit(change); err != nil {
		return err
	}
	e.mark, e.version = mark, change.ID
	return nil
}

func (r *run) newMark(state State, other Side) *Mark {
	return &Mark{State: state, Since: txn.Now(), Other: other.Name, Copy: r.copy, Ledger: r.signer().PublicKey()}
}

func (r *run) signer() *ledger.Signer { return ledger.NewSigner(r.keys.Key(vault.Signing)) }

// takeSteps takes the steps that are left. Stopped is what showed that no gateway runs.
func (r *run) takeSteps(ctx context.Context, stopped []store.Expectation) (Report, error) {
	if err := r.claimTarget(); err != nil {
		return Report{}, err
	}
	if !r.source.is(Moved) {
		// A full store is a good reason to move, so its marks use the reserve.
		if err := r.source.setMark(r.newMark(Leaving, r.To), &store.Change{Expect: stopped, UseReserve: true}); err != nil {
			return Report{}, err
		}
	}
	if _, err := r.compare(ctx, "Copying", r.target.commit); err != nil {
		return Report{}, err
	}
	report, err := r.verify(ctx)
	if err == nil && !r.source.is(Moved) {
		err = r.leaveSource()
	}
	if err != nil {
		return Report{}, err
	}
	return report, r.openTarget(report.SecretChanged)
}

// standing says where a step that failed with err has left the stores, and what to do.
func (r *run) standing(err error) string {
	switch {
	case errors.Is(err, errOvertaken):
		return "Nothing is lost. Once that process has ended, run the same command again: it finishes the move, or says that it is finished."
	case r.source.is(Moved):
		return "Nothing is lost, and the source is marked as moved. Run the same command again to open the target."
	case r.source.mark == nil && r.target.mark == nil:
		return "Nothing was copied. The source can still serve."
	default:
		return `Nothing is lost, and the target does not serve. Run the same command again to go on, or "gateway store reopen" to give up and serve from the source.`
	}
}

// claimTarget is step 1. It also gives the target the source's root key, under the target's own secret.
func (r *run) claimTarget() error {
	if err := vault.Generate(r.To.Config); err != nil {
		return fmt.Errorf("generating the target's secret: %w", err)
	}
	secrets, err := vault.SecretsOf(r.To.Config)
	if err != nil {
		return err
	}
	r.newSecret = secrets.Current
	// An unfinished target that is full may need nothing more, or have records to delete.
	change := &store.Change{Puts: []store.Put{r.keys.Wrapped(r.newSecret)}, UseReserve: r.target.is(Arriving)}
	if r.target.mark == nil {
		// A gateway that has started on the target since it was inspected has stored a root key.
		change.Expect = []store.Expectation{{Key: vault.RootKey, Version: store.Absent}}
	}
	return r.target.setMark(r.newMark(Arriving, r.From), change)
}

// leaveSource is steps 3 and 4. The target is named this late because an unfinished one may have
// been duplicated, as onto a larger disk, and only one of the two may ever be opened.
func (r *run) leaveSource() error {
	r.copy = rand.Text()
	if err := r.target.setMark(r.newMark(Arriving, r.From), &store.Change{UseReserve: true}); err != nil {
		return err
	}
	moved := r.newMark(Moved, r.To)
	moved.Proof = r.keys.Seal(markKey, []byte(r.copy))
	return r.source.setMark(moved, &store.Change{UseReserve: true})
}

// openTarget is step 5.
func (r *run) openTarget(secretChanged bool) error {
	now := txn.Now()
	moved := ledger.Entry{Time: now, Event: ledger.StoreMoved, Note: fmt.Sprintf("from %s to %s", r.From.Config.StoreKind(), r.To.Config.StoreKind())}
	change := &store.Change{
		Deletes: []store.Key{markKey}, Puts: []store.Put{{Key: arrivedKey, Value: []byte(r.copy)}},
		Log: [][]byte{moved.Encode()}, UseReserve: true,
	}
	if secretChanged {
		changed := ledger.Entry{Time: now, Event: ledger.SecretChanged}
		change.Log = append(change.Log, changed.Encode())
	}
	return r.target.commit(change)
}

// explain adds, to why a run stopped, where that leaves the stores.
func explain(err error, state string) error {
	if errors.Is(err, context.Canceled) {
		err = errors.New("the copy was interrupted")
	}
	return fmt.Errorf("%w\n%s", err, state)
}
