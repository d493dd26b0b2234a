package crashtest

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

// fleet is the gateways on one store, behind a load balancer of sorts.
type fleet struct {
	t      *testing.T
	dirs   []string
	client *http.Client
	// requests counts every try, and cut those that got no whole answer.
	requests, cut atomic.Int64

	mu sync.Mutex
	// running has nil for a gateway that is down.
	running []*process
	started chan struct{}
}

func newFleet(t *testing.T, size int, yaml string) *fleet {
	f := &fleet{
		t: t, running: make([]*process, size), started: make(chan struct{}),
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: maxJobs}, Timeout: gatetest.Patience},
	}
	for i := range size {
		f.dirs = append(f.dirs, t.TempDir())
		install(t, f.dirs[i], yaml)
		f.start(i)
	}
	return f
}

func (f *fleet) start(i int) {
	p := serve(f.t, f.dirs[i])
	f.mu.Lock()
	defer f.mu.Unlock()
	f.running[i] = p
	close(f.started)
	f.started = make(chan struct{})
}

func (f *fleet) kill(i int) {
	f.mu.Lock()
	p := f.running[i]
	f.running[i] = nil
	f.mu.Unlock()
	p.kill()
}

// pick returns any running gateway, waiting for one if need be; nil once ctx ends.
func (f *fleet) pick(ctx context.Context) *process {
	for ctx.Err() == nil {
		f.mu.Lock()
		up, started := slices.DeleteFunc(slices.Clone(f.running), func(p *process) bool { return p == nil }), f.started
		f.mu.Unlock()
		if len(up) > 0 {
			return up[rand.N(len(up))]
		}
		select {
		case <-started:
		case <-ctx.Done():
		}
	}
	return nil
}

// answer is what one try got. Its status is 0 if that was nothing.
type answer struct {
	status int
	code   refusal.Code
	call   string
	body   string
}

func (a answer) get(path string) string { return gjson.Get(a.body, path).String() }

// passing reports whether the answer says nothing but "try again".
func (a answer) passing() bool { return a.status == 0 || a.status == http.StatusServiceUnavailable }

// try is tryAt any gateway.
func (f *fleet) try(ctx context.Context, line, body string, headers ...string) answer {
	p := f.pick(ctx)
	if p == nil {
		return answer{}
	}
	return f.tryAt(ctx, p, line, body, headers...)
}

// tryAt sends a line such as "POST /bank/pay" once. Paths under /api go to the
// admin listener.
func (f *fleet) tryAt(ctx context.Context, p *process, line, body string, headers ...string) answer {
	base := p.url
	if strings.Contains(line, " /api/") {
		base = p.adminURL
	}
	f.requests.Add(1)
	response, err := f.client.Do(gatetest.NewRequest(f.t, strings.Replace(line, " ", " "+base, 1), body, headers...).WithContext(ctx))
	var text []byte
	if err == nil {
		defer response.Body.Close()
		text, err = io.ReadAll(response.Body)
	}
	if err != nil {
		f.cut.Add(1)
		return answer{}
	}
	return answer{response.StatusCode, refusal.Code(response.Header.Get(wire.ErrorHeader)), response.Header.Get(wire.CallHeader), string(text)}
}

// insist tries until a gateway answers, or ctx ends.
func (f *fleet) insist(ctx context.Context, line, body string, headers ...string) answer {
	for try := 0; ; try++ {
		if a := f.try(ctx, line, body, headers...); !a.passing() || !backOff(ctx, try) {
			return a
		}
	}
}

// backOff waits, and reports whether to go on. Like an SDK it goes up to seconds: on a loaded
// machine, hundreds of agents that ask more often leave a gateway no time for its probes.
func backOff(ctx context.Context, try int) bool {
	return sleep(ctx, rand.N(20*time.Millisecond<<min(try, 9)))
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
