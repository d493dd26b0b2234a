package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/active"
	"toolgate/internal/change"
	"toolgate/internal/figures"
	"toolgate/internal/guard"
	"toolgate/internal/login"
	"toolgate/internal/notify"
	"toolgate/internal/reconcile"
	"toolgate/internal/records"
	"toolgate/internal/request"
	"toolgate/internal/retention"
	"toolgate/internal/review"
	"toolgate/internal/schedule"
	"toolgate/internal/store"
	"toolgate/internal/txn"
	"toolgate/internal/vault"
	"toolgate/ledger"
)

// Core is a running gateway without its listeners.
type Core struct {
	Life      *schedule.Lifetime
	DB        *change.DB
	Guard     *guard.Guard
	Decisions *review.Decisions
	Notifier  *notify.Notifier
	Logins    *login.Keeper
	prober    *reconcile.Prober
	jobs      *schedule.Scheduler
	// stopSealing returns once the last entries are sealed.
	stopSealing func()
}

// StartCore opens a store's keys and ledger, puts the settings in force,
// recovers what an earlier process left in flight, and begins running due work.
// ConsoleURL is where notifications link to, unless the config says.
func StartCore(ctx context.Context, settings Settings, s store.Store, consoleURL string, log zerolog.Logger) (*Core, error) {
	keys, err := adoptKeys(ctx, settings.Config, s)
	if err != nil {
		return nil, err
	}
	book, err := ledger.Open(ctx, LedgerOptions(settings.Config, s, keys, log))
	if err != nil {
		return nil, err
	}
	life := schedule.NewLifetime(log)
	db := change.NewDB(txn.New(s, keys), book, records.NewDigester(keys.Key(vault.Digests)), log)
	prober, fingerprintKey := reconcile.New(db, life), keys.Key(vault.Fingerprints)
	jobs := schedule.New(db.Records, life)
	g := guard.New(db, life, request.NewHasher(fingerprintKey[:]))
	c := &Core{
		Life: life, DB: db, Guard: g, Decisions: review.New(db, g, prober), Notifier: notify.New(db.Records, life, db.Config, consoleURL),
		Logins: login.New(db.Records, book, db.Setup, life), prober: prober, jobs: jobs, stopSealing: func() {},
	}

	// Every job that a gateway runs is registered here.
	c.Guard.Register(jobs, prober)
	c.Decisions.Register(jobs, life)
	c.Notifier.Register(jobs)
	retention.Register(jobs, db, log)
	figures.Register(jobs, db.Records)
	if !s.Exclusive() {
		db.ShareStore()
	}

	err = c.adopt(ctx, settings, ledger.Started, ledger.PolicyLoaded)
	if err == nil {
		err = db.ReadPauses(ctx)
	}
	if err == nil && s.Exclusive() {
		if err = jobs.Recover(ctx); errors.Is(err, store.ErrFull) {
			err = nil // those sends end at their deadlines, once there is room
		}
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	db.Space.Measure(ctx) // before the first request, or a flood that awaits the start could be promised any room
	jobs.Start()
	if !s.Exclusive() {
		life.Loop(c.followReplicas)
	}
	life.Loop(func() { db.FollowPauses(life.Alive()) })
	life.Loop(c.Guard.WatchOutages)
	life.Loop(c.Logins.Tend)
	life.Loop(func() { db.KeepFlushing(life.Alive()) })
	life.Loop(func() { schedule.Every(life.Serving(), time.Second, func() { db.Space.Measure(life.Serving()) }) })
	life.Loop(func() { book.KeepArchiving(life.Serving(), c.archiveSettings, db.Superseded) })
	c.stopSealing = run(book.Run)
	return c, nil
}

func (c *Core) archiveSettings() *config.Archive { return c.DB.Config().Ledger.Archive }

// Reload puts new settings in force, or leaves the old ones if it cannot.
func (c *Core) Reload(ctx context.Context, settings Settings) error {
	return c.adopt(ctx, settings, ledger.PolicyLoaded)
}

func (c *Core) adopt(ctx context.Context, settings Settings, events ...ledger.Event) error {
	setup, err := active.New(settings.Config, settings.Rules, c.Life.Log)
	if err != nil {
		return err
	}
	c.Logins.Supply(setup)
	if err := c.DB.Adopt(ctx, setup, events...); err != nil {
		return err
	}
	c.catchUp()
	return nil
}

// catchUp applies the policy in force to the calls that were made under others.
func (c *Core) catchUp() {
	c.jobs.Reconsider()
	c.Life.Start(func() {
		const retryAfter = 5 * time.Second
		ctx := c.Life.Serving()
		schedule.Until(ctx, retryAfter, func() bool {
			err := errors.Join(c.Guard.CancelOutdatedHolds(ctx), c.prober.ResumeProbes(ctx))
			c.Life.LogFailure(err)
			return !errors.Is(err, store.ErrUnavailable)
		})
	})
}

// followReplicas keeps this gateway on the list of replicas. When the last of them with
// some other policy has gone, it catches up with what those have left behind.
func (c *Core) followReplicas() {
	var before records.Replicas
	schedule.Every(c.Life.Serving(), records.RenewEvery, func() {
		now, err := c.DB.RenewMembership(c.Life.Serving())
		if c.Life.LogFailure(err); err != nil {
			return
		}
		if slices.ContainsFunc(before, func(r records.Replica) bool { return now.Since(r.Policy).IsZero() }) {
			c.catchUp()
		}
		before = now
	})
}

// Close cuts off whatever is still being sent, and writes and seals the last entries.
func (c *Core) Close() {
	c.Life.Close()
	c.Notifier.Close()
	c.DB.Close()
	c.stopSealing()
}

func adoptKeys(ctx context.Context, cfg *config.Config, s store.Store) (*vault.Vault, error) {
	if err := vault.Generate(cfg); err != nil {
		return nil, fmt.Errorf("generating a secret: %w", err)
	}
	secrets, err := vault.SecretsOf(cfg)
	if err != nil {
		return nil, err
	}
	changed := ledger.Entry{Time: txn.Now(), Event: ledger.SecretChanged}
	return vault.Adopt(ctx, s, secrets, changed.Encode())
}

// LedgerOptions are the parts with which a store's ledger is sealed and read.
func LedgerOptions(cfg *config.Config, s store.Store, keys *vault.Vault, log zerolog.Logger) ledger.Options {
	return ledger.Options{Store: s, Signer: ledger.NewSigner(keys.Key(vault.Signing)), Config: cfg.Ledger, Log: log}
}

// run starts a loop, and returns a function that ends it and waits.
func run(loop func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		loop(ctx)
	}()
	return func() {
		cancel()
		<-done
	}
}
