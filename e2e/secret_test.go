package e2e

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/server"
	"toolgate/internal/vault"
	"toolgate/ledger"
)

const (
	oldSecret   = "secret: the-old-secret-of-this-gateway-0123456789\n"
	newSecret   = "secret: the-new-secret-of-this-gateway-0123456789\n"
	bothSecrets = newSecret + "previous_" + oldSecret
)

// site starts gateways under the secrets that a test gives, which gatetest would replace.
type site struct {
	t       *testing.T
	backend gatetest.Backend
	up      *gatetest.Upstream
	dir     string
}

type siteGateway struct {
	*server.Server
	t    *testing.T
	stop func()
}

func (s site) try(secrets string) (*siteGateway, error) {
	text := bank + secrets + "listen: 127.0.0.1:0\nadmin: {listen: '127.0.0.1:0'}\ndata_dir: .\n"
	settings, err := server.Compile(config.Parse(filepath.Join(s.dir, "gateway.yaml"), []byte(text), config.Options{
		LookupEnv: func(string) (string, bool) { return s.up.URL, true },
	}))
	equal(s.t, "the config", err, nil)
	opened, err := s.backend()
	equal(s.t, "opening the store", err, nil)
	srv, err := server.Start(s.t.Context(), settings, opened, zerolog.Nop())
	if err != nil {
		opened.Close()
		return nil, err
	}
	g := &siteGateway{Server: srv, t: s.t, stop: sync.OnceFunc(func() {
		srv.Shutdown(context.Background())
		opened.Close()
	})}
	s.t.Cleanup(g.stop)
	return g, nil
}

func (s site) start(secrets string) *siteGateway {
	s.t.Helper()
	g, err := s.try(secrets)
	equal(s.t, "starting", err, nil)
	return g
}

func (s site) wantRefused(secrets string) {
	s.t.Helper()
	_, err := s.try(secrets)
	equal(s.t, fmt.Sprintf("%v is a wrong secret", err), errors.Is(err, vault.ErrWrongSecret), true)
}

func (g *siteGateway) post(path, body string, headers ...string) gatetest.Answer {
	return gatetest.Do(g.t, gatetest.NewRequest(g.t, "POST "+g.URL()+path, body, headers...))
}

func (g *siteGateway) approve(held gatetest.Answer) {
	line := "POST " + g.AdminURL() + "/api/v1/calls/" + held.CallID() + "/approve"
	body := fmt.Sprintf(`{"fingerprint":%q}`, held.Get("call.fingerprint"))
	gatetest.Do(g.t, gatetest.NewRequest(g.t, line, body, "Authorization", "Bearer alice-token")).Want(200)
}

func TestChangingTheSecretLosesNothing(t *testing.T) {
	t.Parallel()
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		s := site{t: t, backend: backend, up: gatetest.NewUpstream(t, nil), dir: t.TempDir()}
		g := s.start(oldSecret)
		first := g.post("/bank/pay", small, key, "k", saga, "s").Want(201)
		held := g.post("/bank/pay", large).WantHeld()
		g.stop()

		s.wantRefused(newSecret)
		s.start(bothSecrets).stop()
		s.start(bothSecrets).stop()
		s.wantRefused(oldSecret)

		// It starts only if its key is still the one that signed the kept checkpoints.
		g = s.start(newSecret)
		equal(t, "the replay", g.post("/bank/pay", small, key, "k", saga, "s").Want(201).Body, first.Body)
		g.approve(held)
		equal(t, "the call that ran", g.post("/bank/pay", large).Want(201).CallID(), held.CallID())
		equal(t, "the saga", g.post("/_gateway/sagas/s/abort?wait=20s", "").Want(200).Get("state"), "compensated")
		s.up.WantHits(t, "POST /pay", 2)
		equal(t, "the undo", s.up.WantHits(t, "POST /refunds", 1)[0].Body, `{"payment":"obj_1"}`)
		g.stop()

		opened, err := backend()
		changes := 0
		for seq, stored := range storetest.Log(t, storetest.Opened(t, opened, err)) {
			if entry, _ := ledger.Decode(int64(seq), []byte(stored)); entry.Event == ledger.SecretChanged {
				changes++
			}
		}
		equal(t, "changes in the ledger", changes, 1)
	})
}

func TestAConfiguredSecretTakesOverFromTheGeneratedOne(t *testing.T) {
	t.Parallel()
	s := site{t: t, backend: gatetest.SQLite(t), up: gatetest.NewUpstream(t, nil), dir: t.TempDir()}
	for _, secrets := range []string{"", newSecret} {
		g := s.start(secrets)
		g.post("/bank/pay", small, key, "k").Want(201)
		g.stop()
	}
	s.up.WantHits(t, "POST /pay", 1)
	s.wantRefused("")
}

func TestReplicasChangeTheSecretOneAtATime(t *testing.T) {
	t.Parallel()
	a := site{t: t, backend: gatetest.Redis(t), up: gatetest.NewUpstream(t, nil), dir: t.TempDir()}
	b := a
	b.dir = t.TempDir()
	behind := a.start(oldSecret)
	ahead := b.start(bothSecrets)

	held := behind.post("/bank/pay", large).WantHeld()
	ahead.approve(held)
	ahead.post("/bank/pay", large).Want(201)
	equal(t, "the old replica replays it", behind.post("/bank/pay", large).Want(201).Replayed(), true)

	behind.stop()
	a.wantRefused(oldSecret)
	equal(t, "it still does once changed", a.start(bothSecrets).post("/bank/pay", large).Want(201).Replayed(), true)
	a.up.WantHits(t, "POST /pay", 1)
}
