package crashtest

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"toolgate/internal/dev/gatetest"
)

// fate is what the bank does with a write.
type fate int

const (
	answered fate = iota
	droppedAfter
	erredAfter
	// The rest have no effect.
	droppedBefore
	throttled
	declined
)

// arrival is one write that reached the bank.
type arrival struct {
	at time.Time

	key  string
	body string
	fate fate
}

func effects(arrivals []arrival) []arrival {
	return slices.DeleteFunc(slices.Clone(arrivals), func(a arrival) bool { return a.fate >= droppedBefore })
}

// bank is an unreliable upstream. It ignores idempotency keys, so whatever
// reaches it twice is done twice.
type bank struct {
	url string
	// arrived counts writes, undos included.
	arrived atomic.Int64

	mu   sync.Mutex
	rand *rand.Rand
	// By the name of an op.
	writes, undos map[string][]arrival
}

func newBank(t *testing.T) *bank {
	b := &bank{rand: rand.New(rand.NewPCG(*seed, 1)), writes: map[string][]arrival{}, undos: map[string][]arrival{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{tool}", func(w http.ResponseWriter, r *http.Request) { b.receive(w, r, b.writes) })
	mux.HandleFunc("POST /refunds/{op}", func(w http.ResponseWriter, r *http.Request) { b.receive(w, r, b.undos) })
	mux.HandleFunc("DELETE /reserve/{op}", func(w http.ResponseWriter, r *http.Request) { b.receive(w, r, b.undos) })
	mux.HandleFunc("GET /ops/{op}", func(w http.ResponseWriter, r *http.Request) {
		op := r.PathValue("op")
		gatetest.JSON(w, http.StatusOK, fmt.Sprintf(`{"done":%t,"receipt":%s}`, b.did(op), receipt(op)))
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	b.url = server.URL
	return b
}

func receipt(op string) string { return fmt.Sprintf(`{"id":%q}`, op) }

func (b *bank) receive(w http.ResponseWriter, r *http.Request, record map[string][]arrival) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		gatetest.Drop() // its sender died half-way through it
	}
	op := r.PathValue("op")
	if op == "" {
		op = gjson.GetBytes(body, "op").Str
	}
	a := arrival{at: time.Now(), key: r.Header.Get("Idempotency-Key"), body: string(body)}
	b.mu.Lock()
	if roll := fate(b.rand.IntN(100)); r.PathValue("tool") == string(decline) {
		a.fate = declined
	} else if roll <= throttled {
		a.fate = roll
	}
	work := time.Duration(b.rand.IntN(10)) * time.Millisecond
	record[op] = append(record[op], a)
	b.mu.Unlock()
	b.arrived.Add(1)

	time.Sleep(work)
	switch a.fate {
	case answered:
		gatetest.JSON(w, http.StatusCreated, receipt(op))
	case droppedAfter, droppedBefore:
		gatetest.Drop()
	case erredAfter:
		w.WriteHeader(http.StatusInternalServerError)
	case throttled:
		w.WriteHeader(http.StatusTooManyRequests)
	case declined:
		w.WriteHeader(http.StatusPaymentRequired)
	}
}

func (b *bank) record(op string) (writes, undos []arrival) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.writes[op], b.undos[op]
}

func (b *bank) did(op string) bool {
	writes, _ := b.record(op)
	return len(effects(writes)) > 0
}
