// Package redis keeps the store in Redis, where many gateways share it.
package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/store"
	"toolgate/internal/store/internal/group"
	"toolgate/internal/store/internal/holdoff"
)

const defaultPrefix = "toolgate"

type shared struct {
	group.Subscribers
	client   redis.UniversalClient
	keys     keys
	replicas int
	history  history
	gate     *holdoff.Gate
	queue    *group.Queue
	topics   *redis.PubSub
	relaying sync.WaitGroup
	closing  sync.Once
}

// Open connects to Redis. It refuses a server that could drop what it has
// acknowledged, unless the config accepts that.
func Open(ctx context.Context, cfg *config.Redis, log zerolog.Logger) (store.Store, error) {
	options, err := clientOptions(cfg)
	if err != nil {
		return nil, err
	}
	mask := newMask(options)
	redis.SetLogger(libraryLog{log, mask})
	s := &shared{
		client:   redis.NewUniversalClient(options),
		keys:     newKeys(cmp.Or(cfg.Prefix, defaultPrefix)),
		replicas: cfg.Replicas,
		history:  history{log: log},
	}
	s.gate = holdoff.New("Redis", log, func(ctx context.Context) error { return s.exchange(ctx, s.headCommand(ctx)) })
	s.queue = group.NewQueue(s.commitBatch)
	if err := s.start(ctx, cfg, log); err != nil {
		s.queue.Close()
		s.client.Close()
		s.gate.Close()
		return nil, fmt.Errorf("opening the store in Redis at %s: %s", options.Addrs[0], mask.Replace(err.Error()))
	}
	return s, nil
}

func (s *shared) start(ctx context.Context, cfg *config.Redis, log zerolog.Logger) error {
	primary, err := s.primary(ctx)
	if err != nil {
		return err
	}
	if err := checkServer(ctx, primary, cfg, log); err != nil {
		return err
	}
	if err := s.checkFormat(ctx); err != nil {
		return err
	}
	if _, err := s.LogSize(ctx); err != nil {
		return err
	}
	s.topics = s.client.Subscribe(ctx, s.keys.channel)
	if _, err := s.topics.ReceiveTimeout(ctx, timeout); err != nil {
		return errors.Join(fmt.Errorf("subscribing to %s: %w", s.keys.channel, err), s.topics.Close())
	}
	messages := s.topics.Channel()
	s.relaying.Go(func() {
		for message := range messages {
			s.Announce(decodeTopics(message.Payload)...)
		}
	})
	return nil
}

// createScript gives a new store its format, even in a Redis that other keys have filled.
const createScript = `#!lua flags=allow-oom
return redis.call('HSETNX', KEYS[1], 'format', ARGV[1])`

func (s *shared) checkFormat(ctx context.Context) error {
	stored, err := s.client.HGet(ctx, s.keys.meta, "format").Result()
	if errors.Is(err, redis.Nil) {
		return s.client.Eval(ctx, createScript, []string{s.keys.meta}, format).Err()
	}
	if err == nil && stored != format && stored != olderFormat {
		return fmt.Errorf("it has format %q, and this gateway reads format %q; run a newer gateway", stored, format)
	}
	return err
}

func (s *shared) Exclusive() bool { return false }

func (s *shared) Close() (err error) {
	s.closing.Do(func() {
		s.queue.Close()
		// This fails if the connection is already broken, which is as good as closed.
		_ = s.topics.Close()
		err = s.client.Close()
		s.relaying.Wait()
		s.gate.Close() // after the client, whose closing ends a check that is waiting
	})
	return err
}
