package web_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
)

const texts = `
upstreams: {shop: {url: "${UPSTREAM}", headers: {Authorization: Bearer shop-secret}}}
reviewers: {alice: {token: alice-token}}
approvals: {high: {wait: 0s}, critical: {wait: 0s, quorum: 1}}
tools:
  query: {match: POST /sql, rules: [{sql: body.sql, dialect: sqlite, tables: [orders], levels: {SQL_TABLE_NOT_ALLOWED: high, SQL_MULTIPLE_STATEMENTS: high, SQL_UNBOUNDED_DELETE: high, SQL_UNBOUNDED_UPDATE: high}}]}
  run: {match: POST /shell, rules: [{shell: body.command, allow: [cd, ls]}]}
  mail:
    match: POST /mail
    risk: high
    redact: [body.key]
    rules: [{any: [{body.text: {contains: iban}}, {body.text: {regex: 'FR\d+'}}], risk: high, reason: BANK}]
  file: {match: ["POST /files/write", "POST /files/edit", "POST /files/append"], risk: high, before: "GET /files?path={{body.path}}"}
  put: {match: "PUT /raw/{name}", risk: high, before: "GET /raw/{{path.name}}"}
  doc: {match: ["PUT /docs/{id}", "PATCH /docs/{id}", "DELETE /docs/{id}", "PUT /docs/{id}/title"], risk: high, before: "GET /docs/{{path.id}}", redact: [body.password, before.ssn]}
  refund: {match: ["POST /charges/{id}/refunds", "POST /charges/{id}"], risk: high, before: "GET /charges/{{path.id}}"}
  comment: {match: POST /comments, risk: high, before: GET /comments}
`

// held has a request held, and returns its page.
func (s scene) held(line, body string, headers ...string) shown {
	s.t.Helper()
	return s.visit("alice", "/calls/"+s.Send(strings.Replace(line, " ", " /shop", 1), body, headers...).WantHeld().CallID())
}

// has fails unless what the pattern's group matches in the page's source, without its tags, is these texts in turn.
func (p shown) has(pattern string, want ...string) shown {
	p.t.Helper()
	var got []string
	for _, found := range regexp.MustCompile(pattern).FindAllStringSubmatch(p.Body, -1) {
		got = append(got, plainText(found[1]))
	}
	if !slices.Equal(got, want) {
		p.t.Errorf("%s: got %q, want %q", pattern, got, want)
	}
	return p
}

const (
	blocks  = `(?s)<div class="block[^>]*>(.*?)</div>`
	marked  = `<mark>([^<]*)</mark>`
	odd     = `<span class="odd">(.*?)</span>`
	changed = `<(?:ins|del) data-n="\d+">(.*?)</(?:ins|del)>`
)

func TestATextKeepsItsLinesAndWhatMatchedIsPickedOutInPlace(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), texts)
	sql := "DELETE FROM orders -- not this WHERE\n" + strings.Repeat("/* a line of comment that is long enough */\n", 8) + "\tWHERE note = 'delete' AND id IN (SELECT id FROM users)"
	page := s.held("POST /sql", fmt.Sprintf(`{"sql":%q}`, sql)).says(200, "10 lines", "body.sql, shown below").
		has(blocks, sql).has(marked, "DELETE", "WHERE", "users").has(odd)
	if exact := page.follow("Exact bytes").Body; exact != fmt.Sprintf(`{"sql":%q}`, sql) {
		t.Errorf("the exact bytes are %s", exact)
	}
	s.held("POST /sql", `{"sql":"UPDATE orders SET x=(SELECT y FROM orders WHERE id=1)"}`).has(marked, "UPDATE")
	s.held("POST /sql", `{"sql":"`+strings.Repeat("SELECT 1 WHERE true;", 120)+`DELETE FROM orders"}`).has(marked, ";", "DELETE")
	s.held("POST /shell", `{"command":"cd /tmp\nls > out\nrm -rf x && ls"}`).has(marked, "> out", "rm -rf x")
	s.held("POST /other", "first\r\n\tsecond\r\n", "Content-Type", "text/plain").has(blocks, "first\n\tsecond\n").has(odd)
	s.held("POST /other", "note=one%0Atwo&n=1", "Content-Type", "application/x-www-form-urlencoded").has(blocks, "one\ntwo").says(200, `n = "1"`)

	// Nothing can be pushed out of sight, overwritten, or made to pass for another field.
	s.held("POST /other", fmt.Sprintf(`{"a":%q,"b":"x\rover","c":"1\", \"amount\": \"5"}`, "ls"+strings.Repeat("\n", 500)+"rm")).
		has(blocks, "ls\n‹499 blank lines›\nrm", `1", "amount": "5`).has(odd, "‹499 blank lines›", "‹U+000D›")
}

func TestAReviewersCommentKeepsItsLinesAndItsEmoji(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), texts)
	id := s.Send("POST /shop/other", "{}").WantHeld().CallID()
	s.visit("alice", "/calls/"+id+"/reject", "comment", "No ❤️\r\nAsk 👩‍💻 first").then().has(`(?s)<q>(.*?)</q>`, "No ❤️\nAsk 👩‍💻 first").has(odd)
}

func TestAnEmailReadsLikeOne(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), texts)
	const text = "Dear Sam ❤️\n\nPay to IBAN FR76.\n<b>Bye</b>"
	s.held("POST /mail", fmt.Sprintf(`{"text":%q,"subject":"Hello","bcc":["x@else.example"],"to":["a@acme.example","b@acme.example"],"key":"k-123"}`, text)).
		says(200, "The email To a@acme.example b@acme.example Bcc x@else.example Subject Hello Dear Sam", "1 other field", `"text": shown above`, "!k-123").
		has(blocks, text).has(marked, "IBAN", "FR76").has(odd)
	s.held("POST /mail", `{"personalizations":[{"to":[{"email":"a@acme.example"}],"cc":[{"email":"c@acme.example"}]}],"from":{"email":"me@acme.example"},`+
		`"subject":"Hi","content":[{"type":"text/plain","value":"Hello there"}],"attachments":[{"content":"AAAA","filename":"a.pdf"}]}`).
		says(200, "The email From me@acme.example To a@acme.example Cc c@acme.example Subject Hi attachments.0.filename a.pdf Hello there The request has 2 other fields")

	// No address is left off the card, wherever the service takes it from.
	s.held("POST /mail?bcc=q@else.example", `{"to":[{"email":"a@acme.example","name":"ceo@acme.example"}],"subject":"Hi","h:Bcc":"h@else.example",`+
		`"Headers":[{"Name":"Bcc","Value":"p@else.example"}],"text":"Hello"}`).
		says(200, "The email To a@acme.example Bcc q@else.example Subject Hi to.0.name ceo@acme.example", "h@else.example Headers.0.Value p@else.example Hello The request")
	s.held("POST /mail", `{"to":"a@acme.example","bcc":{"spy@else.example":"Bob"},"subject":"S","text":"hi"}`).says(200, "Subject S bcc.", "spy@else.example", "!Bcc Bob")
	s.held("POST /mail", `[{"to":"a@acme.example","subject":"One"},{"to":"b@acme.example","subject":"Two"}]`).says(200, "!The email")
	s.held("POST /mail", `{"to":"FR76","subject":"rent","amount":5}`).says(200, "!The email")
}

func TestAWriteOrAnEditIsADifferenceAgainstItsSnapshot(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), texts)
	var file string
	for n := 1; n <= 30; n++ {
		file += "line " + strconv.Itoa(n) + "\n"
	}
	edited := strings.Replace(file, "line 15\n", "fifteen\n<i>more</i>\n", 1)
	want := []string{"line 15", "fifteen", "<i>more</i>"}
	for _, snapshot := range []string{file, fmt.Sprintf(`{"content":%q}`, file)} {
		s.answer("GET /files", 200, snapshot)
		s.held("POST /files/write", fmt.Sprintf(`{"path":"a%d","content":%q}`, len(snapshot), edited)).
			says(200, "2 lines added, 1 removed", "11 unchanged lines", "12 unchanged lines").has(changed, want...)
		s.held("POST /files/edit", fmt.Sprintf(`{"path":"a%d","edits":[{"oldText":"line 15","newText":"fifteen\n<i>more</i>"}]}`, len(snapshot))).has(changed, want...)
	}
	s.held("POST /files/edit", `{"path":"a","old_string":"line 1","new_string":"x"}`).says(200, "not in the snapshot exactly once").has(changed, "line 1", "x")
	s.held("POST /files/edit", `{"path":"a","old_string":"line 3","new_string":"x","replace_all":true}`).has(changed, "line 3", "x", "line 30", "x0")
	s.held("POST /files/write", fmt.Sprintf(`{"path":"b","content":%q}`, file)).says(200, "The text is the same as in the snapshot")
	s.held("POST /files/write", fmt.Sprintf(`{"path":"c","content":%q}`, strings.Replace(file, "line 2\n", "line 2\r\n", 1))).has(changed, "line 2", "line 2‹U+000D›")

	s.answer("GET /raw/a", 200, file)
	s.held("PUT /raw/a", edited, "Content-Type", "text/plain").has(changed, want...)
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	s.answer("GET /raw/b", 200, fmt.Sprintf(`{"encoding":"base64","content":%q}`, encode(file)))
	s.held("PUT /raw/b", fmt.Sprintf(`{"content":%q}`, encode(edited))).has(changed, want...)
}

func TestOnlyACallThatReplacesItsSnapshotIsDrawnAsADifference(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), texts)
	s.answer("GET /charges/1", 200, `{"amount":5000,"note":"old"}`)
	s.answer("GET /comments", 200, `{"data":[{"text":"first"}]}`)
	s.answer("GET /files", http.StatusOK, "first line\n")
	s.held("POST /charges/1", `{"note":"new"}`).says(200, `What it changes Field Before In this call note "old" "new"`)
	for line, body := range map[string]string{
		"POST /charges/1/refunds": `{"amount":1200}`, "POST /comments": `{"text":"second"}`,
		"POST /files/append": `{"path":"a","content":"x"}`, "POST /files/write": `{"path":"a","content":"x","mode":"append"}`,
	} {
		s.held(line, body).says(200, "Read just before", "!What it changes", "!<del")
	}
}

func TestADifferenceAccountsForAllOfACallOrIsNotDrawn(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), texts)
	s.answer("GET /files", 200, "alpha\nbeta\nbeta\n")
	s.answer("GET /raw/a", 200, "alpha\n")
	s.answer("GET /docs/1", 200, `{"state":"open","tags":["a"]}`)
	s.answer("GET /docs/2", 200, `{"data":{"state":"open"}}`)
	for _, c := range [][2]string{
		{"POST /files/write", `{"path":"a","content":"WIPED","oldText":"alpha","newText":"Alpha"}`},
		{"POST /files/write", `{"path":"a","content":"x","mode":"append","Mode":"write"}`},
		{"POST /files/write", `{"path":"a","content":"x","Append":false,"append":true}`},
		{"POST /files/write", `{"path":"a","text":"alpha\nbeta\nbeta\n","content":"WIPED"}`},
		{"POST /files/edit", `{"path":"a","edits":[{"oldText":"alpha","newText":"WIPED"}],"old_string":"WIPED","new_string":"alpha"}`},
		{"POST /files/edit", `{"path":"a","edits":[{"oldText":"alpha","newText":"WIPED","1":{"oldText":"WIPED","newText":"Alpha"}}]}`},
		{"POST /files/edit", `{"path":"a","edits":[{"oldText":"alpha","newText":"WIPED"}],"edits.1":{"oldText":"WIPED","newText":"Alpha"}}`},
		{"POST /files/edit", `{"path":"a","edits":[{"oldText":"alpha","newText":"WIPED"}],"edits.1.oldText":"WIPED","edits.1.newText":"Alpha"}`},
		{"POST /other", `{"old_text":"a","new_text":"b"}`}, {"DELETE /docs/1", `{"old_text":"a","new_text":"b"}`},
		{"PUT /raw/a", "\x89PNG\x00\xff"}, {"PUT /raw/a", ""}, {"PUT /docs/1/title", "New title"}, {"PUT /docs/2", `{"state":"closed"}`},
		{"PATCH /docs/1?state=closed", ""}, {"DELETE /docs/1?tag=a", ""}, {"PATCH /docs/1", `[{"op":"remove","path":"/tags"}]`},
	} {
		contentType := "application/octet-stream"
		if json.Valid([]byte(c[1])) {
			contentType = "application/json"
		}
		s.held(c[0], c[1], "Content-Type", contentType).says(200, "!What it changes")
	}
	s.held("POST /files/edit", `{"path":"a","edits":[{"oldText":"beta","newText":"x"}],"replace_all":true,"dryRun":true}`).
		says(200, "not in the snapshot exactly once", `Also sent, and not compared path "a" replace_all true dryRun true`)
	s.held("POST /files/write", `{"path":"a","content":"alpha\nbeta\nbeta\n","public":true}`).says(200, `same as in the snapshot. Also sent, and not compared path "a" public true`)
	s.held("PATCH /docs/1?state=closed", `{"state":"open"}`).says(200, `body differs from the snapshot. Also sent, and not compared query.state "closed"`)

	s.answer("GET /raw/c", 200, `{"path":"a","content":"hello\n","owner":"al"}`)
	s.held("PUT /raw/c", `{"path":"a","content":"hello\n"}`).says(200, `owner "al" left out`)
	s.answer("GET /docs/3", 200, "user=al\npassword=OLDPW111\n")
	s.held("PUT /docs/3", "user=al\npassword=NEWPW222\n", "Content-Type", "text/plain").says(200, "may differ too", "!is the same", "!PW111", "!PW222")
	s.answer("GET /raw/b", 200, strings.Repeat("old\n", 1200))
	s.held("PUT /raw/b", "brand new\n", "Content-Type", "text/plain").says(200, "not seeing all of this change", "more lines are removed here brand new")
}

func TestWhatAnAnswerQuotesOfASecretIsNeitherShownNorFound(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), texts)
	s.answer("GET /docs/1", 200, `{"ssn":"123-45-6789","caller":"Bearer shop-secret"}`)
	s.answer("PATCH /docs/1", 200, `{"note":"tax id 123-45-6789 unaltered by shop-secret"}`)
	id := s.Send("PATCH /shop/docs/1", `{"n":1}`).WantHeld().CallID()
	s.visit("alice", "/", s.selecting("approve", id)...)
	s.Send("PATCH /shop/docs/1", `{"n":1}`).Want(200)
	s.visit("alice", "/calls/"+id).says(200, "unaltered", "!123-45", "!shop-secret")
	for snapshot, want := range map[string]string{`{ "n": 1.0 }`: `{ "n": 1.0 }`, `{"n":"shop\u002dsecret"}`: `{"n":"[redacted]"}`} {
		s.answer("GET /raw/a", 200, snapshot)
		held := s.Send("PUT /shop/raw/a", snapshot).WantHeld().CallID()
		if got := s.Admin("alice", "GET /calls/"+held+"/download/before", "").Body; got != want {
			t.Errorf("the snapshot %s is downloaded as %s", snapshot, got)
		}
	}
	for word, want := range map[string]bool{"unaltered": true, "123-45-6": false, "shop-sec": false} {
		if found := strings.Contains(s.visit("alice", "/calls?q="+word).Body, id); found != want {
			t.Errorf("a search for %s finds the call: %v, want %v", word, found, want)
		}
	}
}

func TestARowShowsTheAmountWhateverComesBeforeIt(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), texts)
	s.Send("POST /shop/a", `{"items":[`+strings.Repeat(`{"name":"n","amount":1},`, 300)+`{}],"amount":999999}`).WantHeld()
	s.Send("POST /shop/b", `{"pad":"`+strings.Repeat("x", 300_000)+`","amount":5}`).WantHeld()
	s.visit("alice", "/").says(200, "POST /a amount 999999", "POST /b body too large for a list")
}

func TestRowsWithNoSummaryShowTheirTellingFieldsAndKeepPathsApart(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), texts)
	for line, body := range map[string]string{
		"/charges": `{"a":1,"b":2,"c":3,"d":4,"amount":5}`, "/charges?x=1": `{"amount":999999}`, "/refunds": `{"amount":7}`,
		"/v1/orders/1/ship": `{}`, "/v1/orders/ord_22/ship": `{}`, "/v2/orders/1/ship": `{}`, "/mail": `{"key":"k-123","to":"a@acme.example"}`,
	} {
		s.Send("POST /shop"+line, body).WantHeld()
	}
	for _, path := range []string{"/", "/calls"} {
		s.visit("alice", path).says(200, "POST /charges amount 5 a 1", "POST /charges amount 999999 x 1", "POST /mail to a@acme.example", "!k-123")
	}
	inbox := s.visit("alice", "/").has(`· (\d+ calls)`, "2 calls", "2 calls")
	if groups := strings.Count(inbox.Body, "data-group="); groups != 5 {
		t.Errorf("the inbox has %d groups, want 5", groups)
	}
	s.visit("alice", "/?q=999999").says(200, "The filters leave 1 of 7", "amount 999999")
}
