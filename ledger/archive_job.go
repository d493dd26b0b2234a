package ledger

import (
	"context"
	"time"

	"toolgate/config"
	"toolgate/internal/disk"
)

const (
	// The job looks for due entries eight times in each `after`, within these bounds.
	soonestLook, latestLook = 250 * time.Millisecond, time.Minute
	// longestGather makes a quiet gateway write one file a day.
	longestGather = 24 * time.Hour
	// fileTimeout is when a folder that does not answer counts as failed.
	fileTimeout = 10 * time.Minute
)

// ArchiveFailure is why a gateway's latest attempt at archiving failed.
type ArchiveFailure struct {
	// Since is when the first of its failures in a row came.
	Since time.Time
	Cause error
}

// ArchiveFailure is nil unless KeepArchiving is failing.
func (l *Ledger) ArchiveFailure() *ArchiveFailure { return l.archiveFailure.Load() }

// KeepArchiving archives entries as they come due, until ctx ends. It follows whatever settings returns
// at each turn, and rests while that is nil. Before each look for due entries, it asks whether another
// replica has a newer policy, which may keep them longer. No failure of it stops anything else.
func (l *Ledger) KeepArchiving(ctx context.Context, settings func() *config.Archive, superseded func(context.Context) (bool, error)) {
	trouble := outage{log: l.log, job: "archiving the ledger"}
	for next := (time.Time{}); ctx.Err() == nil; {
		switch s, now := settings(), time.Now(); {
		case s == nil:
			l.archiveFailure.Store(nil)
		case now.After(next) || next.Sub(now) > lookEvery(s): // a reload may have shortened the wait
			var more bool
			newer, err := superseded(ctx)
			if err == nil && !newer {
				more, err = l.archiveDue(ctx, s)
			}
			if ctx.Err() != nil {
				return
			}
			trouble.report(err)
			if l.noteArchiving(err); more {
				continue
			}
			next = time.Now().Add(lookEvery(s))
		}
		select {
		case <-time.After(soonestLook):
		case <-ctx.Done():
		}
	}
}

func lookEvery(s *config.Archive) time.Duration { return min(s.After/8, latestLook) }

// archiveDue writes at most one file, and reports whether it did.
func (l *Ledger) archiveDue(ctx context.Context, s *config.Archive) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, fileTimeout)
	defer cancel()
	// After an error the work may still be running, so this is read only if there is none.
	var wrote bool
	err := disk.Await(ctx, func() error {
		file, err := l.ArchiveNext(ctx, ArchiveOptions{Dir: s.Dir, Before: time.Now().Add(-s.After), Gather: min(s.After/2, longestGather)})
		if wrote = file != nil; wrote {
			l.log.Info().Str("file", file.Name).Int64("entries", file.Last-file.First+1).Msg("ledger entries were archived")
		}
		return err
	})
	return err == nil && wrote, err
}

func (l *Ledger) noteArchiving(err error) {
	if err == nil {
		l.archiveFailure.Store(nil)
		return
	}
	failure := &ArchiveFailure{Since: time.Now(), Cause: err}
	if earlier := l.archiveFailure.Load(); earlier != nil {
		failure.Since = earlier.Since
	}
	l.archiveFailure.Store(failure)
}
