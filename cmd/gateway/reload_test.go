package main

import (
	"context"
	"os"
	"strings"
	"syscall"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/server"
	"toolgate/internal/store"
)

func TestAReloadThatTheStoreRefusedIsTriedAgain(t *testing.T) {
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), `upstreams: {bank: {url: "${UPSTREAM}"}}`)
	next := *g.Config()
	next.Environment = "next"
	ctx, stop := context.WithCancel(t.Context())
	hangups, done := make(chan os.Signal), make(chan struct{})
	go func() {
		defer close(done)
		reloadUntilDone(ctx, g.Server, watchFile(""), hangups, func() (server.Settings, error) { return server.Compile(&next, nil) })
	}()
	defer func() { stop(); <-done }()

	g.Store.Break(func(*store.Change) storetest.Fault { return storetest.Refused })
	hangups <- syscall.SIGHUP
	gatetest.Eventually(t, "the reload to fail", func() bool { return strings.Contains(g.Log(), "not reloaded") })
	g.Store.Break(nil)
	gatetest.Eventually(t, "the new config", func() bool { return g.Config().Environment == "next" })
}
