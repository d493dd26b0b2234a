package redis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"toolgate/internal/store"
	"toolgate/internal/store/internal/group"
)

const (
	attempts    = 3
	retryPause  = 50 * time.Millisecond
	replicaWait = 2 * time.Second
)

// rejections start the errors with which Redis, or the script before its first
// write, turns a batch away. Any other error leaves the batch's fate open.
var rejections = []string{
	"ASK ", "BUSY ", "CLUSTERDOWN ", "LOADING ", "MASTERDOWN ", "MISCONF ", "MOVED ", "NOAUTH ",
	"NOPERM ", "NOREPLICAS ", "NOSCRIPT ", "OOM ", "READONLY ", "TRYAGAIN ", "WRONGTYPE ",
}

func (s *shared) Commit(change *store.Change) error { return s.queue.Commit(change) }

// commitBatch sends a batch until it has an answer. The script knows the IDs it
// has applied, so sending again after a lost reply is safe.
func (s *shared) commitBatch(batch []*group.Commit) {
	var (
		out outcome
		err error
		// doubt is the error of an attempt that may have been applied.
		doubt error
	)
	giveUp := time.Now().Add(timeout)
	for attempt := 1; ; attempt++ {
		if out, err = s.send(batch); err == nil {
			break
		}
		if !changedNothing(err) {
			doubt = err
		}
		if attempt == attempts || errors.Is(err, store.ErrBehind) || time.Now().After(giveUp) {
			break
		}
		if cluster, ok := s.client.(*redis.ClusterClient); ok {
			cluster.ReloadState(context.Background())
		}
		time.Sleep(retryPause)
	}
	for n, c := range batch {
		if c.Err = err; err == nil {
			c.Err = out.err(n)
		}
		// If an earlier attempt may have been applied, a later refusal must not be
		// reported as "nothing changed". A conflict can be trusted, since the script
		// checks for an applied ID before it checks versions.
		if doubt != nil && changedNothing(c.Err) {
			c.Err = doubt
		}
	}
}

func changedNothing(err error) bool {
	return errors.Is(err, store.ErrRefused) || errors.Is(err, store.ErrBehind)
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
	primary, err := s.primary(ctx)
	if err != nil {
		return outcome{}, fmt.Errorf("%w: %w", store.ErrRefused, err)
	}
	detector := &writeDetector{text: body}
	args := append(make([]any, 0, 3+len(in.keys)+len(in.args)), verb, detector, len(in.keys))
	for _, key := range in.keys {
		args = append(args, key)
	}
	eval := redis.NewCmd(ctx, append(args, in.args...)...)

	// WAIT counts only what its own connection wrote, hence the pipeline.
	pipe := primary.Pipeline()
	_ = pipe.Process(ctx, unrepeated{eval}) // It only queues.
	var acknowledged *redis.Cmd
	if s.replicas > 0 {
		acknowledged = pipe.Do(ctx, "WAIT", s.replicas, replicaWait.Milliseconds())
	}
	_, pipeErr := pipe.Exec(ctx)
	if !detector.written {
		return outcome{}, fmt.Errorf("%w: %w", store.ErrRefused, pipeErr)
	}
	out, err := decodeOutcome(eval)
	if slices.ContainsFunc(rejections, func(prefix string) bool { return redis.HasErrorPrefix(err, prefix) }) {
		return out, fmt.Errorf("%w: %w", store.ErrRefused, err)
	} else if err != nil {
		return out, fmt.Errorf("committing to Redis: %w", err)
	}
	if acknowledged != nil && out.results != "" {
		if n, err := acknowledged.Int(); err != nil {
			return out, fmt.Errorf("waiting for Redis replicas: %w", err)
		} else if n < s.replicas {
			return out, fmt.Errorf("%d of %d Redis replicas acknowledged the change", n, s.replicas)
		}
	}
	s.history.observe(out)
	return out, nil
}

// primary returns the client of the one server that holds the store's keys.
func (s *shared) primary(ctx context.Context) (redis.UniversalClient, error) {
	if cluster, ok := s.client.(*redis.ClusterClient); ok {
		return cluster.MasterForKey(ctx, s.keys.meta)
	}
	return s.client, nil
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
