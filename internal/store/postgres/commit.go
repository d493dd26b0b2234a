package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"toolgate/internal/store"
	"toolgate/internal/store/internal/group"
	"toolgate/internal/store/internal/resend"
)

// timePerMiB is what an attempt may take for its size, on top of timeout.
const timePerMiB = time.Second

const commitSQL = `.commit_batch($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15,
	$16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26, $27, $28, $29, $30, NULL, NULL)`

// The letters in which commit_batch gives its verdicts. A third is for a change that it had already.
const (
	applied  = 'a'
	conflict = 'c'
)

// rejections start the codes of errors that can arise only before commit_batch commits: bad data, a
// read-only server, a missing schema, a deadlock, a missing right or table, a limit, or a lock or setting.
// Any other error, such as a cancellation, may come after it and leaves the batch's fate open.
// So may one that ends the session, whatever its code: transaction_timeout's starts with 25.
var rejections = []string{"22", "23", "25", "3F", "40P01", "42", "54", "55"}

var errReadOnly = fmt.Errorf("%w: it was opened only for reading", store.ErrRefused)

func (s *shared) Commit(change *store.Change) error {
	if s.readOnly {
		return errReadOnly
	}
	return s.queue.Commit(change)
}

func (s *shared) commitBatch(commits []*group.Commit) { s.commitAfter(resend.Attempts{}, commits) }

// commitAfter sends a batch until it has an answer, given the attempts that its changes have had so far.
// An attempt that is still running holds the lock, so the next one cannot overtake it.
func (s *shared) commitAfter(attempts resend.Attempts, commits []*group.Commit) {
	b := newBatch(commits)
	var verdicts []byte
	err := attempts.Run(s.gate, func() (err error) {
		verdicts, err = s.send(b)
		return err
	}, func(err error) bool { return doesNotFit(err) || sqlState(err) == lockTimedOut })
	// A change that does not fit must not take others with it, such as those that would free space.
	if half := len(commits) / 2; half > 0 && doesNotFit(err) {
		s.commitAfter(attempts, commits[:half])
		s.commitAfter(attempts, commits[half:])
		return
	}
	for _, c := range commits {
		if c.Err = attempts.Result(err); err != nil {
			continue
		}
		switch verdict := verdicts[b.numbers[c.ID]-1]; {
		case verdict == conflict:
			c.Err = store.ErrConflict
		case verdict == applied || attempts.InDoubt():
			s.Announce(c.Wake...)
		}
	}
}

func doesNotFit(err error) bool { return sqlState(err) == diskFull || sqlState(err) == limitExceeded }

// send calls commit_batch at most once, and returns its verdicts.
func (s *shared) send(b *batch) ([]byte, error) {
	seen, behind := s.history.last()
	if behind {
		return nil, store.ErrBehind
	}
	seenWriters, seenSerials := seen.encode()
	call := statement{"CALL " + s.schema.quoted() + commitSQL, append([][]byte{
		bytea(s.schema), boolean(s.allowLoss), bigint(int64(len(migrations))), bigint(format),
		seenWriters, seenSerials, bigint(s.own.writer), bigint(s.own.serial),
		bytea(s.relay.channel), bytea(s.relay.sender),
	}, b.encode()...)}
	size := 0
	for _, arg := range call.args {
		size += len(arg)
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout+time.Duration(size>>20)*timePerMiB)
	defer cancel()

	var results [][]row
	sent := false
	err := s.writing.use(ctx, func(c *conn) (err error) {
		sent = true
		if results, err = c.run(ctx, call); c.IsClosed() {
			s.dropConnections()
		}
		return err
	})
	rejected := func(prefix string) bool { return strings.HasPrefix(sqlState(err), prefix) && !endedSession(err) }
	switch {
	case err == nil:
		return s.conclude(seen, results[0][0])
	case rejected(diskFull):
		return nil, fmt.Errorf("%w: %w", store.ErrFull, err)
	case !sent, slices.ContainsFunc(rejections, rejected):
		return nil, fmt.Errorf("%w: %w", store.ErrRefused, err)
	default:
		// This attempt may yet be applied, even after the next commit, so that one needs another writer's name.
		s.own = newWriter()
		return nil, fmt.Errorf("committing to PostgreSQL: %w", err)
	}
}

// conclude takes note of the reply to a commit that checked the given history.
func (s *shared) conclude(checked positions, reply row) ([]byte, error) {
	serial, verdicts := reply[0], reply[1]
	if serial == nil {
		s.history.lost()
		return nil, store.ErrBehind
	}
	s.own.serial = toInt(serial)
	s.history.advance(checked, s.own)
	return verdicts, nil
}
