package redis

import (
	"bytes"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"toolgate/internal/dev/redistest"
	"toolgate/internal/dev/storetest"
)

func TestRefusesSettingsThatLoseChanges(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	strict, lossy := at(server.URL()), at(server.URL())
	lossy.AllowLoss = true
	for _, policy := range []string{"allkeys-lru", "allkeys-lfu", "allkeys-random"} {
		do(t, server, "CONFIG", "SET", "maxmemory-policy", policy)
		wantRefusal(t, strict, `its maxmemory-policy is "`+policy+`"; set it to "noeviction"`)
		wantRefusal(t, lossy, "noeviction")
	}
	for _, policy := range []string{"volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl", "noeviction"} {
		do(t, server, "CONFIG", "SET", "maxmemory-policy", policy)
		mustOpen(t, strict)
	}
	for _, c := range []struct{ name, bad, good string }{
		{"appendfsync", "everysec", "always"},
		{"appendfsync", "no", "always"},
		{"no-appendfsync-on-rewrite", "yes", "no"},
		{"appendonly", "no", "yes"},
	} {
		do(t, server, "CONFIG", "SET", c.name, c.bad)
		wantRefusal(t, strict, "its "+c.name+` is "`+c.bad+`"; set it to "`+c.good+`", or set redis.allow_loss`)
		mustOpen(t, lossy)
		do(t, server, "CONFIG", "SET", c.name, c.good)
	}
}

// Not parallel: go-redis has one logger, which would be writing to this buffer.
func TestWarnsWhereConfigIsBlocked(t *testing.T) {
	for name, args := range map[string][]string{
		"not blocked": nil,
		"renamed":     {"--rename-command", "CONFIG", ""},
		"denied":      {"--user", "default", "on", "nopass", "~*", "&*", "+@all", "-config", "-info"},
	} {
		var log bytes.Buffer
		s, err := Open(t.Context(), at(redistest.Start(t, args...).URL()), zerolog.New(zerolog.SyncWriter(&log)))
		storetest.WantCommit(t, storetest.Opened(t, s, err), storetest.Claim("a", nil), nil)
		if warned := strings.Contains(log.String(), `"warn"`) && strings.Contains(log.String(), "appendfsync always"); warned != (args != nil) {
			t.Errorf("%s: the log has %q", name, log.String())
		}
	}
	evicting := redistest.Start(t, "--rename-command", "CONFIG", "", "--maxmemory-policy", "allkeys-lru")
	wantRefusal(t, at(evicting.URL()), "noeviction")
}

func TestRefusesAnotherFormat(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s := mustOpen(t, at(server.URL()))
	do(t, server, "HSET", "{toolgate}:meta", "format", "3")
	wantRefusal(t, at(server.URL()), `it has format "3", and this gateway reads format "2"`)
	storetest.WantCommit(t, s, storetest.Claim("a", nil), errFormat)
}

func TestTheFirstChangeRaisesTheOlderFormat(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	do(t, server, "HSET", "{toolgate}:meta", "format", "1")
	wantFormat := func(want string) {
		t.Helper()
		if got := server.Do("HGET", "{toolgate}:meta", "format").Val(); got != want {
			t.Fatalf("the format is %v, want %s", got, want)
		}
	}
	s := mustOpen(t, at(server.URL()))
	wantFormat("1") // a command that only reads leaves running gateways alone
	storetest.WantCommit(t, s, storetest.Claim("a", nil), nil)
	wantFormat("2")
}
