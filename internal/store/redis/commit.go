package redis

import (
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"toolgate/internal/store"
	"toolgate/internal/store/internal/group"
	"toolgate/internal/store/internal/resend"
)

// rejections start the errors with which Redis, or the script before its first
// write, turns a batch away. Any other error leaves the batch's fate open.
var rejections = []string{
	"ASK ", "BUSY ", "CLUSTERDOWN ", "LOADING ", "MASTERDOWN ", "MISCONF ", "MOVED ", "NOAUTH ",
	"NOPERM ", "NOREPLICAS ", "NOSCRIPT ", "READONLY ", "TRYAGAIN ", "WRONGTYPE ",
}

func (s *shared) Commit(change *store.Change) error { return s.queue.Commit(change) }

// commitBatch sends a batch until it has an answer.
func (s *shared) commitBatch(batch []*group.Commit) {
	var (
		attempts resend.Attempts
		out      outcome
	)
	err := attempts.Run(s.gate, func() (err error) {
		out, err = s.send(batch)
		return err
	}, nil)
	for n, c := range batch {
		last := err
		if last == nil {
			last = out.err(n)
		}
		c.Err = attempts.Result(last)
	}
}

// send runs the script on a batch, at most once.
func (s *shared) send(batch []*group.Commit) (outcome, error) {
	seen, behind := s.history.last()
	if behind {
		return outcome{}, store.ErrBehind
	}
	in := s.keys.invoke(seen, batch)
	out, err := s.evaluate("EVALSHA", script.Hash(), in)
	if redis.HasErrorPrefix(err, "NOSCRIPT ") {
		return s.evaluate("EVAL", scriptSource, in)
	}
	return out, err
}

func (s *shared) evaluate(verb, body string, in *invocation) (outcome, error) {
	ctx := context.Background()
	detector := &writeDetector{text: body}
	eval := in.command(ctx, verb, detector)
	err := s.exchange(ctx, unrepeated{eval})
	rejected := func(prefix string) bool { return redis.HasErrorPrefix(eval.Err(), prefix) }
	switch {
	case err == nil:
		return s.conclude(eval)
	case rejected("OOM "):
		return outcome{}, errFull
	case !detector.written, slices.ContainsFunc(rejections, rejected):
		return outcome{}, fmt.Errorf("%w: %w", store.ErrRefused, err)
	default:
		return outcome{}, fmt.Errorf("committing to Redis: %w", err)
	}
}

// conclude decodes a reply of the script that exchange has confirmed, and takes note of it.
func (s *shared) conclude(eval *redis.Cmd) (outcome, error) {
	out, err := decodeOutcome(eval)
	if err == nil {
		s.history.observe(out)
	}
	return out, err
}

// writeDetector is an argument that notices being written to a connection. Until it
// has been, the command cannot have arrived, whatever the error says.
type writeDetector struct {
	text    string
	written bool
}

func (w *writeDetector) MarshalBinary() ([]byte, error) {
	w.written = true
	return []byte(w.text), nil
}

// unrepeated is a command that go-redis does not send again by itself. If it
// did, a refused second attempt would hide a first one that was applied.
type unrepeated struct{ *redis.Cmd }

func (unrepeated) NoRetry() bool { return true }
