//go:build unix

package mcp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/upstream"
)

func TestMain(m *testing.M) {
	lateLimit = 200 * time.Millisecond
	os.Exit(m.Run())
}

// shellServer is a stdio server that runs a script, as one caller reaches it.
func shellServer(t *testing.T, script string) stdioAs {
	pool := newStdio(&config.Upstream{Command: []string{"sh", "-c", script}, Timeout: 200 * time.Millisecond}, zerolog.Nop())
	t.Cleanup(pool.close)
	return stdioAs{pool, "ann"}
}

func postTo(ctx context.Context, s stdioAs, message JSON) (*http.Response, error) {
	return s.Send(ctx, &upstream.Request{Method: http.MethodPost, Header: http.Header{}, Body: []byte(message)})
}

func TestAHungProcessIsEndedThoughItsClientStays(t *testing.T) {
	for name, size := range map[string]int{"no answer": 1, "a full pipe": 1 << 20} {
		t.Run(name, func(t *testing.T) {
			s := shellServer(t, "trap '' TERM; exec sleep 60")
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			response, err := postTo(ctx, s, newRequest(listMethod, JSON("{}").With(Encode(strings.Repeat("x", size)), "cursor")))
			if err == nil {
				_, err = io.ReadAll(response.Body)
				response.Body.Close()
			}
			if err == nil || ctx.Err() != nil || errors.Is(err, upstream.ErrNotSent) {
				t.Fatalf("got %v", err)
			}
		})
	}
}

func TestAServersFloodIsNotKept(t *testing.T) {
	for name, flood := range map[string]string{
		"of large notifications": `big=$(head -c 2000000 /dev/zero | tr '\0' x)
			for i in $(seq 40); do printf '{"method":"notifications/message","params":"%s"}\n' "$big"; done`,
		"of requests, with its input unread": `yes '{"id":1,"method":"ping"}' | head -n 20000`,
	} {
		t.Run(name, func(t *testing.T) {
			done := t.TempDir() + "/done"
			s := shellServer(t, `read line; echo '{"id":1,"result":{}}'; `+flood+"; touch '"+done+"'; exec sleep 60")
			s.config.Timeout = time.Minute
			// The one session has no listener, and the other no client to pass requests to.
			method := "initialize"
			if strings.Contains(name, "requests") {
				method = listMethod
			}
			response, err := postTo(t.Context(), s, newRequest(method, "{}").With("1", "id"))
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			for end := time.Now().Add(50 * time.Second); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
				if _, err = os.Stat(done); err == nil {
					break
				}
			}
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			if err != nil || memory.HeapAlloc > 32<<20 || runtime.NumGoroutine() > 1000 {
				t.Fatalf("%d bytes and %d goroutines: %v", memory.HeapAlloc, runtime.NumGoroutine(), err)
			}
		})
	}
}

func TestAnAgentsManySessionsEndOnlyItsOwn(t *testing.T) {
	ann := shellServer(t, "")
	bobs := sessionKey{"bob", "1"}
	if _, err := ann.session(bobs, true); err != nil {
		t.Fatal(err)
	}
	for range 2 * maxSessions {
		if _, err := ann.session(sessionKey{"ann", newID().Text()}, true); err != nil {
			t.Fatal(err)
		}
	}
	if len(ann.sessions) > maxSessions || ann.sessions[bobs] == nil {
		t.Fatalf("%d sessions, and bob's is %v", len(ann.sessions), ann.sessions[bobs])
	}
}
