package redis

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

// replicaWait is shorter than store.Patience, so that the error names the replicas.
const replicaWait = 3 * time.Second

// markScript sends the replicas a write that changes no data. WAIT covers what came
// before its own connection's last write, so after this it covers all that was read.
// The mark stays out of the primary's file, and so costs no sync there.
const markScript = `#!lua flags=allow-oom
redis.set_repl(redis.REPL_REPLICA)
return redis.call('HSET', KEYS[1], 'mark', '')`

// exchange sends a command to the primary. With `replicas`, it returns nil only once
// that many have received everything that the command wrote or read. Until then a
// failover could take it back, so nothing may be concluded from the command's reply.
func (s *shared) exchange(ctx context.Context, cmd redis.Cmder) (err error) {
	defer func() {
		if cluster, ok := s.client.(*redis.ClusterClient); ok && err != nil {
			cluster.ReloadState(context.Background()) // Another node may have the keys by now.
		}
	}()
	primary, err := s.primary(ctx)
	if err != nil {
		return err
	}
	if s.replicas == 0 {
		return primary.Process(ctx, cmd)
	}
	pipe := primary.Pipeline()
	_ = pipe.Process(ctx, cmd) // It only queues.
	pipe.Eval(ctx, markScript, []string{s.keys.meta})
	wait := pipe.Do(ctx, "WAIT", s.replicas, replicaWait.Milliseconds())
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	if n, _ := wait.Int(); n < s.replicas {
		return fmt.Errorf("%d of %d Redis replicas have acknowledged the newest changes", n, s.replicas)
	}
	return nil
}

// primary returns the client of the one server that holds the store's keys.
func (s *shared) primary(ctx context.Context) (redis.UniversalClient, error) {
	if cluster, ok := s.client.(*redis.ClusterClient); ok {
		return cluster.MasterForKey(ctx, s.keys.meta)
	}
	return s.client, nil
}
