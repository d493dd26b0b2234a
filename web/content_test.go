package web_test

import (
	"encoding/base64"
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
upstreams: {shop: {url: "${UPSTREAM}"}}
reviewers: {alice: {token: alice-token}}
approvals: {high: {wait: 0s}, critical: {wait: 0s, quorum: 1}}
tools:
  query: {match: POST /sql, rules: [{sql: body.sql, dialect: sqlite, tables: [orders], levels: {SQL_TABLE_NOT_ALLOWED: high}}]}
  run: {match: POST /shell, rules: [{shell: body.command, allow: [cd, ls]}]}
  mail:
    match: POST /mail
    risk: high
    redact: [body.key]
    rules: [{any: [{body.text: {contains: iban}}, {body.text: {regex: 'FR\d+'}}], risk: high, reason: BANK}]
  file: {match: ["POST /files/write", "POST /files/edit", "POST /files/append"], risk: high, before: "GET /files?path={{body.path}}"}
  put: {match: "PUT /raw/{name}", risk: high, before: "GET /raw/{{path.name}}"}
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
		`"subject":"Hi","content":[{"type":"text/plain","value":"Hello there"}],"attachments":[{"content":"AAAA"}]}`).
		says(200, "The email From me@acme.example To a@acme.example Cc c@acme.example Subject Hi Hello there The request has 2 other fields")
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
