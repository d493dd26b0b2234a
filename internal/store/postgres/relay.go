package postgres

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/rs/zerolog"

	"toolgate/internal/store"
)

const (
	// quiet is how long the listener goes without a notification before it checks its connection.
	quiet = 10 * time.Second
	// reconnectEvery is the gap between its attempts to connect.
	reconnectEvery = 250 * time.Millisecond
	// probeWait is how long a notification may take to come through a pooler at start-up.
	probeWait = 2 * time.Second
)

// relay announces the topics that other processes commit. This one's own need no trip to the server.
type relay struct {
	server  *server
	channel string
	// sender starts the notifications of this process.
	sender   string
	announce func(...store.Topic)
	// broken is called when the connection is lost.
	broken    func()
	stop      context.CancelFunc
	listening sync.WaitGroup
}

func newRelay(server *server, name schema, announce func(...store.Topic), broken func()) *relay {
	// Channels belong to the database, and their names are no longer than a schema's.
	digest := sha256.Sum256([]byte(name))
	return &relay{
		server: server, channel: fmt.Sprintf("toolgate_%x", digest[:8]), sender: rand.Text(),
		announce: announce, broken: broken, stop: func() {},
	}
}

// start listens until close, unless notifications cannot reach this process.
func (r *relay) start(ctx context.Context, others pool, log zerolog.Logger) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	c, err := r.server.connect(ctx, r.notified)
	if err != nil {
		return err
	}
	hears, err := r.probe(ctx, c, others)
	if err == nil && hears {
		err = r.listen(ctx, c)
	}
	if err != nil {
		c.close()
		return fmt.Errorf("listening for notifications: %w", err)
	}
	if !hears {
		c.close()
		log.Warn().Msg("PostgreSQL's notifications do not arrive, as behind a pooler in transaction mode; " +
			"this gateway will learn of other gateways' changes later, by polling")
		return nil
	}
	var life context.Context
	life, r.stop = context.WithCancel(context.Background())
	r.listening.Go(func() {
		for ; c != nil; c = r.reconnect(life) {
			r.receive(life, c)
			c.close()
			if life.Err() == nil {
				r.broken()
			}
		}
	})
	return nil
}

// probe reports whether a connection hears notifications. One that a pooler shares between transactions does not.
func (r *relay) probe(ctx context.Context, c *conn, others pool) (bool, error) {
	results, err := c.run(ctx, statement{sql: "SELECT pg_backend_pid()::bigint"})
	if err != nil {
		return false, err
	}
	// A pooler makes up the process ID that it greets a client with.
	if toInt(results[0][0][0]) == int64(c.PID()) {
		return true, nil
	}
	// The channel is used only this once, since the LISTEN may stay behind on a shared connection.
	channel := "toolgate_" + r.sender
	if err := c.Exec(ctx, "LISTEN "+channel).Close(); err != nil {
		return false, err
	}
	if err := others.use(ctx, func(other *conn) error { return other.Exec(ctx, "NOTIFY "+channel).Close() }); err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, probeWait)
	defer cancel()
	return c.WaitForNotification(ctx) == nil, nil
}

// listen also has the server drop the connection if this process stops reading.
// The server would otherwise keep notifications for it until its queue is full and commits fail.
func (r *relay) listen(ctx context.Context, c *conn) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return c.Exec(ctx, "SET tcp_user_timeout = '30s'; LISTEN "+r.channel).Close()
}

// receive returns once the connection has failed or ctx has ended.
func (r *relay) receive(ctx context.Context, c *conn) {
	for ctx.Err() == nil {
		waiting, cancel := context.WithTimeout(ctx, quiet)
		err := c.WaitForNotification(waiting)
		cancel()
		// Listening again changes nothing, and shows whether the server is still there.
		if err != nil && r.listen(ctx, c) != nil {
			return
		}
	}
}

// reconnect returns a connection that listens, or nil once ctx has ended.
func (r *relay) reconnect(ctx context.Context) *conn {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(reconnectEvery):
		}
		if c, err := r.server.connect(ctx, r.notified); err == nil {
			if r.listen(ctx, c) == nil {
				return c
			}
			c.close()
		}
	}
}

func (r *relay) notified(_ *pgconn.PgConn, n *pgconn.Notification) {
	sender, words, found := strings.Cut(n.Payload, " ")
	if !found || sender == r.sender {
		return
	}
	for word := range strings.SplitSeq(words, " ") {
		if topic, err := hex.DecodeString(word); err == nil {
			r.announce(store.Topic(topic))
		}
	}
}

func (r *relay) close() {
	r.stop()
	r.listening.Wait()
}
