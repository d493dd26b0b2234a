package model

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

const mcpVersion = "2025-11-25"

// arguments are the body of any write, or its MCP arguments.
type arguments struct {
	Doc    string `json:"doc,omitempty"`
	Text   string `json:"text,omitempty"`
	Order  int    `json:"order,omitempty"`
	Amount int    `json:"amount,omitempty"`
	// Undoes is the receipt of the write that this one takes back.
	Undoes string `json:"undoes,omitempty"`
}

func (a arguments) String() string {
	text, _ := json.Marshal(a) // strings and ints always encode
	return string(text)
}

// moment is a point in a run: the number of writes that had reached the upstream by then.
type moment int

// arrival is a write that reached the upstream. If its fate applied it, it is an effect.
type arrival struct {
	arguments
	at      moment
	receipt string
	key     string
	fate    *fate
	// replaced is the text that the document had.
	replaced string
}

// upstream keeps documents and takes charges, over HTTP and at /mcp. It ignores
// idempotency keys, so whatever is sent twice happens twice. Its arrivals are the truth.
type upstream struct {
	log *trace

	mu       sync.Mutex
	fates    *dealer
	docs     map[string]string
	arrivals []*arrival
}

func (u *upstream) now() moment {
	u.mu.Lock()
	defer u.mu.Unlock()
	return moment(len(u.arrivals))
}

func (u *upstream) since(m moment) []*arrival {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.arrivals[m:])
}

// personsMark starts each text that a person wrote, and none of an agent's.
const personsMark = "a person's edit"

// edit is a person's change, which no gateway sees.
func (u *upstream) edit(doc string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.docs[doc] = fmt.Sprintf("%s after r%d", personsMark, len(u.arrivals))
}

func (u *upstream) text(doc string) string { return cmp.Or(u.docs[doc], "the first draft") }

func (u *upstream) serve(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body) // gatetest has it in memory
	r := responder{w: w, path: req.URL.Path}
	switch {
	case strings.HasPrefix(r.path, "/mcp"):
		u.serveMCP(r, req.Method, gjson.ParseBytes(body))
	case req.Method == http.MethodGet:
		u.read(r, req.URL.Query().Get("doc"))
	default:
		u.write(r, overHTTP, req.Header.Get("Idempotency-Key"), gjson.ParseBytes(body))
	}
}

func (u *upstream) serveMCP(r responder, httpMethod string, message gjson.Result) {
	params := message.Get("params")
	r.rpcID, r.tool = message.Get("id").Raw, params.Get("name").Str
	switch method := message.Get("method").Str; {
	case httpMethod != http.MethodPost:
		r.w.WriteHeader(http.StatusMethodNotAllowed)
	case r.rpcID == "":
		r.w.WriteHeader(http.StatusAccepted)
	case method == "initialize":
		r.w.Header().Set("Mcp-Session-Id", rand.Text())
		r.rpc("result", `{"protocolVersion":"`+mcpVersion+`","capabilities":{"tools":{}},"serverInfo":{"name":"model","version":"1"}}`)
	case method != "tools/call":
		r.rpcError(-32601, "Method not found")
	case r.tool == "read":
		u.read(r, params.Get("arguments.doc").Str)
	default:
		u.write(r, overMCP, params.Get("_meta.gateway/idempotency-key").Str, params.Get("arguments"))
	}
}

func (u *upstream) read(r responder, doc string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	r.value(fmt.Sprintf(`{"text":%q}`, u.text(doc)))
}

func (u *upstream) write(r responder, p protocol, key string, body gjson.Result) {
	u.mu.Lock()
	defer u.mu.Unlock()
	a := &arrival{at: moment(len(u.arrivals)), receipt: fmt.Sprint("r", len(u.arrivals)+1), key: key, fate: u.fates.draw(p)}
	if a.fate == trailingSlash && strings.HasSuffix(r.path, "/") {
		a.fate = success
	}
	if err := json.Unmarshal([]byte(body.Raw), &a.arguments); err != nil {
		u.log.fail(a.receipt, "the upstream cannot read what it was sent: %v", err)
	}
	if a.Doc != "" && a.fate.applied {
		a.replaced, u.docs[a.Doc] = u.text(a.Doc), a.Text
	}
	u.arrivals = append(u.arrivals, a)
	u.log.count(a.fate.event(p))
	u.log.note("upstream: %s is %s, and meets %s", a.receipt, a.arguments, a.fate.name)
	r.receipt = a.receipt
	a.fate.answer(r)
}
