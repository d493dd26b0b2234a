package ledger

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/store"
)

// HistoryError says that the ledger is shorter than, or different from, what
// was signed.
type HistoryError struct {
	Reason string
	// at is the first bad entry, where the evidence names one.
	at *int64
}

func (e *HistoryError) Error() string {
	return e.Reason + "; no write is safe to record. `gateway ledger verify` shows the damage. " +
		"Put the right store back or, to go on from this one, stop the gateway and run `gateway ledger accept`"
}

// Is makes a changed history a failure of the store, since no write may be recorded in it.
func (e *HistoryError) Is(target error) bool { return target == store.ErrUnavailable }

func broken(format string, args ...any) error {
	return &HistoryError{Reason: fmt.Sprintf(format, args...)}
}

func brokenAt(seq int64, format string, args ...any) error {
	return &HistoryError{Reason: fmt.Sprintf(format, args...), at: &seq}
}

// Options are the parts that a ledger works with.
type Options struct {
	Store  store.Store
	Signer *Signer
	// An empty Config.Checkpoints keeps no file.
	Config config.Ledger
	Log    zerolog.Logger
}

// Reader searches, exports and verifies a ledger in any state, even one that
// Open refuses. It is safe for concurrent use.
type Reader struct {
	store  store.Store
	signer *Signer
	file   checkpointFile
}

// NewReader returns a Reader. Its methods write nothing to the store.
func NewReader(opts Options) *Reader {
	return &Reader{store: store.Marked(opts.Store), signer: opts.Signer, file: checkpointFile(opts.Config.Checkpoints)}
}

// PublicKey returns the key that checks this ledger's signatures.
func (r *Reader) PublicKey() string { return r.signer.PublicKey() }

// Ledger seals a store's log. It is safe for concurrent use, and any number of
// replicas may each run one.
type Ledger struct {
	*Reader
	log     zerolog.Logger
	witness *witness
	// archive is the folder that the config named at the start, or "".
	archive string

	failure        atomic.Pointer[HistoryError]
	caughtUp       atomic.Pointer[time.Time]
	archiveFailure atomic.Pointer[ArchiveFailure]

	mu sync.Mutex
	// head is the newest checkpoint that this process has signed or checked.
	head checkpoint
	// tree is head's tree, and version its record's. Tree is nil when it has
	// to be read again.
	tree    *tree
	version store.Version
	// seen is the longest that the log has been.
	seen int64
	// filed is the newest checkpoint in the file.
	filed checkpoint
}

// startupRecheck is how many of the newest entries Open hashes again. Hashing
// them all is verification's job: start-up must not slow as the ledger grows.
const startupRecheck = 16384

// Open checks the store against the last checkpoint that was kept outside it.
// If history is shorter or different, the error is a *HistoryError.
func Open(ctx context.Context, opts Options) (*Ledger, error) {
	l := &Ledger{Reader: NewReader(opts), log: opts.Log, witness: newWitness(opts.Config.Witness, opts.Log), archive: opts.Config.ArchiveDir()}
	kept, err := l.file.recent(&l.signer.key)
	if err != nil {
		return nil, err
	}
	l.head = newest(kept)
	l.filed = l.head
	if _, err := l.follow(ctx, startupRecheck); err != nil {
		return nil, err
	}
	if err := l.file.prepare(); err != nil {
		return nil, err
	}
	l.caughtUp.Store(new(time.Now()))
	return l, nil
}

// Err returns a *HistoryError once history has been seen to be shorter or
// different. From then on nothing is signed, and writes must stop.
func (l *Ledger) Err() error {
	if failure := l.failure.Load(); failure != nil {
		return failure
	}
	return nil
}

func (l *Ledger) halt(failure *HistoryError) {
	if l.failure.CompareAndSwap(nil, failure) {
		l.log.Error().Err(failure).Msg("the ledger's history has changed")
	}
}

// Lag returns the time since every entry was last known to be sealed.
func (l *Ledger) Lag() time.Duration { return time.Since(*l.caughtUp.Load()) }

// Checkpoint seals what is waiting, and returns the newest signed checkpoint.
func (l *Ledger) Checkpoint(ctx context.Context) ([]byte, error) {
	err := l.Seal(ctx)
	head := l.newestHead()
	if !head.exists() {
		return nil, err
	}
	// A failure to seal is ignored here. The previous checkpoint is still valid, and
	// an auditor needs it most when sealing has stopped.
	return []byte(head.signed), nil
}

func (l *Ledger) newestHead() checkpoint {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.head
}

// SaveManifest keeps a manifest for exports, under the SHA-256 of its bytes, in
// hex, by which entries refer to it.
func (l *Ledger) SaveManifest(ctx context.Context, digest string, manifest []byte) error {
	if actual := manifestDigest(manifest); actual != digest {
		return fmt.Errorf("the manifest's SHA-256 is %s, not %s", actual, digest)
	}
	record := []store.Put{{Key: manifestKey(digest), Value: manifest}}
	if stored, err := l.hasRecords(ctx, record); stored || err != nil {
		return err
	}
	return l.store.Commit(&store.Change{ID: store.NewVersion(), Puts: record, UseReserve: true})
}

// Manifest returns the manifest that SaveManifest stored under a digest, or nil.
func (r *Reader) Manifest(ctx context.Context, digest string) ([]byte, error) {
	found, err := r.store.Get(ctx, manifestKey(digest))
	if err != nil {
		return nil, err
	}
	return found[0].Value, nil
}

func manifestDigest(manifest []byte) string { return fmt.Sprintf("%x", sha256.Sum256(manifest)) }

func asHistoryError(err error) (*HistoryError, bool) { return errors.AsType[*HistoryError](err) }
