package server

import (
	"context"

	"github.com/rs/zerolog"

	"toolgate/internal/active"
	"toolgate/internal/login"
	"toolgate/internal/schedule"
	"toolgate/internal/store"
	"toolgate/internal/txn"
	"toolgate/ledger"
)

// OpenLogins is for logging in while no gateway runs. It opens a store's keys and ledger as a
// first start does, but puts no policy in force and runs no due work. Done seals its entries.
func OpenLogins(ctx context.Context, settings Settings, s store.Store) (logins *login.Keeper, done func(), err error) {
	log := zerolog.Nop()
	keys, err := adoptKeys(ctx, settings.Config, s)
	if err != nil {
		return nil, nil, err
	}
	book, err := ledger.Open(ctx, LedgerOptions(settings.Config, s, keys, log))
	if err != nil {
		return nil, nil, err
	}
	setup, err := active.New(settings.Config, settings.Rules, log)
	if err != nil {
		return nil, nil, err
	}
	// It has opened no connection, and never will, so it needs no closing.
	if err := book.SaveManifest(ctx, setup.ManifestSum, setup.Manifest.JSON()); err != nil {
		return nil, nil, err
	}
	return login.New(txn.New(s, keys), book, func() *active.Setup { return setup }, schedule.NewLifetime(log)), run(book.Run), nil
}
