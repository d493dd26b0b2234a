package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/login"
	"toolgate/internal/server"
	"toolgate/internal/store/sqlite"
	"toolgate/internal/txn"
	"toolgate/internal/upstream"
	"toolgate/internal/wire"
)

// loginKeeper is a running gateway's admin API or, while none runs, its store.
type loginKeeper interface {
	Logins(ctx context.Context) (wire.List[wire.Login], error)
	BeginLogin(ctx context.Context, upstream, callback string) (address string, err error)
	FinishLogin(ctx context.Context, upstream, query string) (wire.Login, error)
	LogOut(ctx context.Context, upstream string) (wire.Logout, error)
}

// findLogins asks a gateway as every reviewer's command does, if one is named or listens where the config says.
func findLogins(ctx context.Context, cmd *cobra.Command, address *adminFlags) (logins loginKeeper, done func(), err error) {
	if cmp.Or(address.url, os.Getenv(adminURLVar)) != "" || gatewayListens(cmd) {
		admin, err := address.connect(cmd)
		return admin, func() {}, err
	}
	if address.token != "" || address.reviewer != "" {
		return nil, nil, usageError("no gateway is running to check who you are; give its --url, or leave out --token and --as to write to its store")
	}
	settings, err := loadSettings(cmd, config.Options{})
	if err != nil {
		return nil, nil, err
	}
	if dataDir := cmd.Flag("data-dir").Value.String(); dataDir != "" {
		settings.Config.MoveData(dataDir)
	}
	s, err := openStore(ctx, settings.Config, zerolog.Nop())
	if errors.Is(err, sqlite.ErrLocked) {
		return nil, nil, errors.New("a gateway or another login is using the store; if it is a gateway, give its admin address as --url")
	} else if err != nil {
		return nil, nil, err
	}
	keeper, seal, err := server.OpenLogins(ctx, settings, s)
	if err != nil {
		return nil, nil, errors.Join(err, s.Close())
	}
	place := sqlitePath(settings.Config)
	if kind := settings.Config.StoreKind(); kind != config.SQLiteStore {
		place = "the config's " + string(kind)
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "No gateway listens at %s, so this uses the store in %s. If one runs elsewhere, give its --url.\n", settings.Config.Admin.Listen, place)
	return storedLogins{keeper}, func() { seal(); s.Close() }, nil
}

func gatewayListens(cmd *cobra.Command) bool {
	base, err := gatewayURL("", func() (*config.Config, error) { return clientConfig(cmd) },
		func(cfg *config.Config) (string, bool) { return cfg.Admin.Listen, false })
	if err != nil {
		return false
	}
	address, _ := url.Parse(base) // gatewayURL has built it
	conn, err := net.DialTimeout("tcp", address.Host, 2*time.Second)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// storedLogins acts for whoever has the store and its secret. They have every right, and no name that could be checked.
type storedLogins struct{ keeper *login.Keeper }

var storeOwner = approvals.Reviewer{Origin: approvals.FromLink}

func (s storedLogins) Logins(ctx context.Context) (wire.List[wire.Login], error) {
	found, err := s.keeper.Statuses(ctx, storeOwner)
	return wire.NewLogins(found), err
}

func (s storedLogins) BeginLogin(ctx context.Context, upstream, callback string) (string, error) {
	return s.keeper.Begin(ctx, storeOwner, upstream, callback)
}

func (s storedLogins) FinishLogin(ctx context.Context, upstream, query string) (wire.Login, error) {
	status, err := s.keeper.Finish(ctx, storeOwner, upstream, query)
	return wire.NewLogin(status), err
}

func (s storedLogins) LogOut(ctx context.Context, upstream string) (wire.Logout, error) {
	done, err := s.keeper.LogOut(ctx, storeOwner, upstream)
	return wire.Logout(done), err
}

// loggedInClient returns a client that sends an upstream's stored access token.
// It only reads the store, and so works beside a running gateway.
func loggedInClient(ctx context.Context, cfg *config.Config, up *config.Upstream) (*upstream.Client, error) {
	if lacksSQLiteFile(cfg) {
		return nil, fmt.Errorf(`nobody is logged in; run "gateway login %s"`, up.Name)
	}
	s, keys, err := inspectStore(ctx, cfg)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	token, err := login.StoredToken(ctx, txn.New(s, keys), up)
	if err != nil {
		return nil, err
	}
	client, err := upstream.New(up)
	if err == nil {
		client.UseTokens(fixedToken(token))
	}
	return client, err
}

type fixedToken string

func (t fixedToken) Token(context.Context) (string, error) { return string(t), nil }
func (fixedToken) Refused(string)                          {}
