package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
	"toolgate/internal/store"
	"toolgate/internal/store/sqlite"
	"toolgate/ledger"
)

const (
	contentType = "Content-Type"
	form        = "application/x-www-form-urlencoded"
)

func TestNoSpellingOfABodyGetsPastARule(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, bank+`
  batch: {match: POST /batch, rules: [{if: {body.items.#.amount: {gt: 1000}}, risk: high}]}
  lines: {match: POST /lines, rules: [{if: {body.lines.#.amount: {gt: 1000}}, risk: high}]}
  push: {match: POST /push, rules: [{if: {body.force: {eq: true}}, risk: high}]}
`)
	const held, refused = refusal.ApprovalRequired, refusal.InvalidRequest
	const multipart = "--b\r\nContent-Disposition: form-data; name=\"amount\"\r\n\r\n5000\r\n--b--\r\n"
	for _, c := range []struct {
		line, body string
		headers    []string
		want       refusal.Code
	}{
		{pay, `{"amount":"5000"}`, nil, held},
		{pay, `{"amount":5e3}`, nil, held},
		{pay, `{"amount":"5,000"}`, nil, held},
		{pay, `{"amount":"NaN"}`, nil, held},
		{pay, `{"amount":[5000]}`, nil, held},
		{pay, `{"amount":null}`, nil, held},
		{pay, `{}`, nil, held},
		{pay, ``, nil, held},
		{pay, `{"amount":1e999999999}`, nil, held},
		{pay + "?amount=5", `{}`, nil, held},
		{pay, `<amount>5</amount>`, []string{contentType, "application/xml"}, held},
		{pay, `amount=5000`, []string{contentType, form}, held},
		{pay, `amount=5000`, []string{contentType, form + "; charset=UTF-8"}, held},
		{pay, "\uFEFF" + `{"amount":5000}`, nil, held},
		{pay, `{"amount":5000}`, []string{contentType, "application/json; charset=UTF-8"}, held},
		{pay, gzipped(`{"amount":5000}`), []string{"Content-Encoding", "gzip"}, held},
		{pay, multipart, []string{contentType, "multipart/form-data; boundary=b"}, held},
		{"POST /bank/batch", `{"items":[{"amount":1},{}]}`, nil, held},
		{"POST /bank/batch", `{"items":[]}`, nil, held},
		{"POST /bank/lines", `lines[0][amount]=1&lines[1][amount]=5000`, []string{contentType, form}, held},
		{"POST /bank/lines", `lines[1][amount]=5000`, []string{contentType, form}, held},
		{"POST /bank/push", `{"Force":true}`, nil, held},
		{"POST /bank/push", `force=1`, []string{contentType, form}, held},
		{pay, `{"amount":1,"Amount":5000}`, nil, refused},
		{pay, `{"amount":1,"\u0061mount":5000}`, nil, refused},
		{pay, `{"amount":1`, nil, refused},
		{pay, `amount=1&amount=5000`, []string{contentType, form}, refused},
		{pay, `{"amount":1}`, []string{contentType, form}, refused},
		{pay + "?amount=5000", small, nil, refused},
		{pay + "?_method=DELETE", small, nil, refused},
		{"GET /bank/pay", "", []string{"X-HTTP-Method-Override", "POST"}, refused},
		{"POST /bank/x/%2e%2e/pay", large, nil, refused},
		{pay, strings.Repeat("[", 101) + strings.Repeat("]", 101), nil, refused},
		{pay, gzipped(strings.Repeat(" ", 10<<20) + small), []string{"Content-Encoding", "gzip"}, refusal.BodyTooLarge},
	} {
		if answer := g.Send(c.line, c.body, c.headers...); answer.Code() != c.want {
			t.Errorf("%s %.60q %q: got %d %q, want %q", c.line, c.body, c.headers, answer.Status, answer.Code(), c.want)
		}
	}
	up.WantHits(t, "", 0)

	g.Send(pay, "\uFEFF"+small).Want(201)
	g.Send(pay, "amount=5", contentType, form+"; charset=UTF-8").Want(201)
	g.Send(pay, gzipped(small), "Content-Encoding", "gzip").Want(201)
	g.Send("POST /bank/push", `{"force":false}`).Want(201)
}

func TestBodiesAreBoundedInSizeTimeAndTotal(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, bank+"limits: {body: 32KiB, memory: 40KiB, body_timeout: 2s}\n")
	const head = "POST /bank/pay HTTP/1.1\r\nHost: localhost\r\n"
	full := small + strings.Repeat(" ", 32<<10-len(small))
	g.Send(pay, full).Want(201)
	equal(t, "announced as too large", rawStatus(t, g, head+"Content-Length: 99999999999\r\n\r\n"), 413)
	equal(t, "found too large", rawStatus(t, g, head+fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n8001\r\n%s \r\n0\r\n\r\n", full)), 413)
	equal(t, "too slow", rawStatus(t, g, head+"Content-Length: 20\r\n\r\n{"), 400)
	up.WantHits(t, "", 1)

	g.Edit("body_timeout: 2s", "body_timeout: 1m")
	var slow net.Conn
	var refused gatetest.Answer
	// The slow body may be the one that is refused, so each try has a new one.
	gatetest.Eventually(t, "the part that has come to be counted", func() bool {
		var err error
		if slow, err = net.Dial("tcp", strings.TrimPrefix(g.URL(), "http://")); err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(slow, head+"Content-Length: 30000\r\n\r\n"+full[:20000])
		if refused = g.Send(pay, full); refused.Status == 201 {
			slow.Close()
		}
		return refused.Status != 201
	})
	equal(t, "Retry-After", refused.WantRefusal(503, refusal.Overloaded).Header.Get("Retry-After"), "1")
	slow.Close()
	gatetest.Eventually(t, "the memory to be free", func() bool { return g.Send(pay, full).Status == 201 })
}

func TestBodiesAndCredentialsAreNowhereInTheClear(t *testing.T) {
	t.Parallel()
	const marker = "s3cr3tmarker"
	up := told(t, nil)
	dir := t.TempDir()
	g := gatetest.StartOn(t, func() (store.Store, error) { return sqlite.Open(filepath.Join(dir, "gateway.db")) }, up, bank)
	for _, amount := range []string{"5", "5000", `"` + marker + `"`, marker} {
		g.Send(pay+"?q="+marker, `{"id":"`+marker+`","amount":`+amount+`}`, "Authorization", "Bearer "+marker, key, marker+amount, saga, "s")
	}
	g.Send("GET /bank/"+marker+"?q="+marker, "").Want(200)
	g.Admin("alice", "POST /calls/"+g.AwaitCall("alice", call.Held)+"/reject", `{"comment":"`+marker+`"}`).Want(200)
	g.AwaitState("alice", "/sagas/s", "compensated")
	up.WantHits(t, "POST /refunds", 1)
	g.Stop()

	everything := g.Log()
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, file := range files {
		content, _ := os.ReadFile(file)
		everything += string(content)
	}
	equal(t, "the ledger is among what was searched", strings.Contains(everything, "call.rejected"), true)
	equal(t, "the marker is in the log or the store", strings.Contains(everything, marker), false)
}

func TestReadsAreRecordedUnlessTurnedOff(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), bank+"ledger: {reads: true}\n")
	g.Send("GET /bank/a", "").Want(201)
	g.Edit("reads: true", "reads: false")
	g.Send("GET /bank/b", "").Want(201)
	g.Restart()
	reads := 0
	for _, entry := range g.Ledger() {
		if entry.Event == ledger.CallRead {
			reads++
		}
	}
	equal(t, "recorded reads", reads, 1)
}
