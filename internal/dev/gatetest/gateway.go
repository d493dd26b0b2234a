// Package gatetest runs whole gateways for tests, on loopback listeners and
// real stores.
package gatetest

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/server"
	"toolgate/internal/store"
	"toolgate/internal/store/sqlite"
	"toolgate/ledger"
)

// Backend opens the same store each time that it is called.
type Backend func() (store.Store, error)

// SQLite returns a backend in a new folder.
func SQLite(t testing.TB) Backend {
	path := filepath.Join(t.TempDir(), "gateway.db")
	return func() (store.Store, error) { return sqlite.Open(path) }
}

// Gateway is a running gateway.
type Gateway struct {
	*server.Server
	// Store is the gateway's own, and can be made to fail.
	Store *storetest.Faulty
	// Dir is the config's folder.
	Dir string

	t       testing.TB
	yaml    string
	backend Backend
	log     lockedBuffer
	running bool
}

// Start runs a gateway on SQLite until the test ends. The config needs no
// listeners and no secret. In it, ${UPSTREAM} is the upstream's URL; by
// convention each agent's and reviewer's token is NAME-token.
func Start(t testing.TB, up *Upstream, yaml string) *Gateway {
	t.Helper()
	return StartOn(t, SQLite(t), up, yaml)
}

// StartOn is Start on a given store. Gateways on one shared store are replicas.
func StartOn(t testing.TB, backend Backend, up *Upstream, yaml string) *Gateway {
	t.Helper()
	if up != nil {
		yaml = strings.ReplaceAll(yaml, "${UPSTREAM}", up.URL)
	}
	g := &Gateway{t: t, Dir: t.TempDir(), yaml: yaml, backend: backend}
	t.Cleanup(func() {
		// Nothing waits for sends that the test has left hanging.
		g.Kill()
		if t.Failed() {
			t.Logf("the gateway's log:\n%.8000s", g.Log())
		}
	})
	g.Restart()
	return g
}

func (g *Gateway) settings() server.Settings {
	g.t.Helper()
	settings, err := server.Compile(config.Parse(filepath.Join(g.Dir, "gateway.yaml"), []byte(g.yaml), config.Options{}))
	if err != nil {
		g.t.Fatalf("the config is wrong:\n%v", err)
	}
	cfg := settings.Config
	cfg.Listen, cfg.Admin.Listen, cfg.Secret = "127.0.0.1:0", "127.0.0.1:0", config.NewSecret("the secret of every test gateway")
	if !strings.Contains(g.yaml, "admin:") {
		cfg.Admin.URL = config.URL{}
	}
	cfg.MoveData(g.Dir)
	return settings
}

// Restart drains the gateway if it is running, and starts it on new ports.
func (g *Gateway) Restart() {
	g.t.Helper()
	g.Stop()
	settings := g.settings()
	s, err := g.backend()
	if err != nil {
		g.t.Fatal(err)
	}
	g.Store = &storetest.Faulty{Store: s}
	if g.Server, err = server.Start(g.t.Context(), settings, g.Store, zerolog.New(&g.log)); err != nil {
		s.Close()
		g.t.Fatal(err)
	}
	g.running = true
}

// Stop drains the gateway.
func (g *Gateway) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	g.stop(ctx)
}

// Kill stops the gateway as a crash would: nothing more reaches its store.
func (g *Gateway) Kill() {
	if g.running {
		g.Store.Break(func(*store.Change) storetest.Fault { return storetest.Refused })
	}
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	g.stop(ctx)
}

func (g *Gateway) stop(ctx context.Context) {
	if g.running {
		g.running = false
		g.Shutdown(ctx)
		g.Store.Close()
	}
}

// Edit replaces text in the config, and reloads it if the gateway is running.
func (g *Gateway) Edit(old, replacement string) {
	g.t.Helper()
	if !strings.Contains(g.yaml, old) {
		g.t.Fatalf("the config has no %q", old)
	}
	g.yaml = strings.Replace(g.yaml, old, replacement, 1)
	if g.running {
		if err := g.Reload(g.t.Context(), g.settings()); err != nil {
			g.t.Fatal(err)
		}
	}
}

// Request builds an agent's request from a line such as "POST /shop/pay".
func (g *Gateway) Request(line, body string, headers ...string) *http.Request {
	return NewRequest(g.t, strings.Replace(line, " ", " "+g.URL(), 1), body, headers...)
}

// Send sends an agent's request.
func (g *Gateway) Send(line, body string, headers ...string) Answer {
	return Do(g.t, g.Request(line, body, headers...))
}

// Go is Send in the background. The function it returns waits for the answer.
func (g *Gateway) Go(line, body string, headers ...string) func() Answer {
	r, answer := g.Request(line, body, headers...), make(chan Answer, 1)
	go func() { answer <- Do(g.t, r) }()
	return sync.OnceValue(func() Answer { return <-answer })
}

// Admin calls the admin API as a reviewer, with a line such as "GET /calls".
func (g *Gateway) Admin(reviewer, line, body string) Answer {
	line = strings.Replace(line, " ", " "+g.AdminURL()+"/api/v1", 1)
	return Do(g.t, NewRequest(g.t, line, body, "Authorization", "Bearer "+reviewer+"-token"))
}

// Approve approves a call as a reviewer who has read it.
func (g *Gateway) Approve(reviewer, id string) Answer {
	fingerprint := g.Admin(reviewer, "GET /calls/"+id, "").Get("fingerprint")
	return g.Admin(reviewer, "POST /calls/"+id+"/approve", fmt.Sprintf(`{"fingerprint":%q}`, fingerprint))
}

// AwaitCall returns the id of the newest call in a state, once there is one.
func (g *Gateway) AwaitCall(reviewer string, state call.State) (id string) {
	g.t.Helper()
	Eventually(g.t, "a call that is "+string(state), func() bool {
		id = g.Admin(reviewer, "GET /calls?state="+string(state), "").Get("items.0.id")
		return id != ""
	})
	return id
}

// AwaitState waits until the call or saga at a path such as "/sagas/s1" is in a state.
func (g *Gateway) AwaitState(reviewer, path, state string) (answer Answer) {
	g.t.Helper()
	defer func() {
		if answer.Get("state") != state {
			g.t.Logf("last seen: %.2000s", answer.Body)
		}
	}()
	Eventually(g.t, path+" to be "+state, func() bool {
		answer = g.Admin(reviewer, "GET "+path, "")
		return answer.Get("state") == state
	})
	return answer
}

// Ledger returns every entry that has been committed.
func (g *Gateway) Ledger() (entries []ledger.Entry) {
	g.t.Helper()
	for seq, stored := range storetest.Log(g.t, g.Store) {
		entry, err := ledger.Decode(int64(seq), []byte(stored))
		if err != nil {
			g.t.Fatal(err)
		}
		entries = append(entries, entry)
	}
	return entries
}

// Log returns what the gateway has logged.
func (g *Gateway) Log() string {
	g.log.mu.Lock()
	defer g.log.mu.Unlock()
	return g.log.buffer.String()
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}
