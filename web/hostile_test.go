package web_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"toolgate/internal/dev/gatetest"
)

// hostile tries to leave an attribute, a text area, a title and a format string, and to reverse what follows it.
const hostile = `"'><x-evil onevil=1 '" onevil=1></textarea></title></bdi><x-evil>%s{{.}}` + "\u202e"

// staysText fails unless the page has the hostile text at least so many times, and only as text.
func (p shown) staysText(where string, times int) {
	p.t.Helper()
	page, err := html.Parse(strings.NewReader(p.Body))
	if err != nil {
		p.t.Fatal(err)
	}
	var text strings.Builder
	for n := range page.Descendants() {
		if n.Type == html.TextNode && n.Parent.Data != "textarea" {
			text.WriteString(n.Data)
		}
		if n.Data == "x-evil" || strings.Contains(fmt.Sprint(n.Attr), "{ onevil") {
			p.t.Errorf("%s has markup from the hostile text, in %s", where, n.Data)
		}
	}
	if got := strings.Count(text.String(), "<x-evil onevil"); got < times || strings.Contains(text.String(), "\u202e") || strings.Contains(text.String(), "%!") {
		p.t.Errorf("%s has the text %d times, want %d, or hides a character, or has formatted it: %.3000s", where, got, times, text.String())
	}
}

func TestHostileTextStaysTextInDifferencesEmailsUndosAndNotices(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), texts+`  pay: {match: POST /pay, summary: "Pay {{body.to}}", undo: {request: "POST /refunds?to={{body.to}}", body: {to: "{{body.to}}"}}}
  lose: {match: POST /lose, summary: "Lose {{body.to}}"}
`)
	quoted, escaped := fmt.Sprintf("%q", hostile), url.QueryEscape(hostile)
	s.answer("GET /files", 200, "old\n"+hostile+"\n")
	s.answer("GET /charges/1", 200, `{"note":"old",`+quoted+`:1}`)
	s.answer("POST /refunds", 400, `{"sent":"Bearer shop-secret",`+quoted+`:`+quoted+`}`)
	s.held("POST /files/write", `{"path":`+quoted+`,"content":`+fmt.Sprintf("%q", "new "+hostile)+`}`).staysText("a file", 4)
	s.held("POST /charges/1", `{"note":`+quoted+`,`+quoted+`:2}`).staysText("a field", 4)
	s.held("POST /mail", fmt.Sprintf(`{"to":%q,"subject":%s,"text":%q}`, hostile+"@a.example", quoted, "iban "+hostile)).staysText("an email", 5)
	s.held("POST /mail", fmt.Sprintf(`{"to":"a@a.example","subject":"Hi",%s:%q}`, quoted, hostile+"@a.example")).staysText("an address under another name", 4)
	s.held("POST /files/write", `{"path":"a","content":"new",`+quoted+`:`+quoted+`}`).staysText("a field that is not compared", 4)
	s.held("POST /sql", fmt.Sprintf(`{"sql":%q}`, "DELETE FROM orders WHERE a = 1 -- "+hostile)).staysText("a statement", 1)

	saga := "/sagas/" + url.PathEscape(strings.TrimSuffix(hostile, "\u202e"))
	s.Send("POST /shop/pay", `{"to":`+quoted+`}`, "Saga-Id", strings.TrimSuffix(hostile, "\u202e")).Want(200)
	s.visit("alice", saga+"/abort", "", "").then().staysText("an aborted saga", 2)
	s.AwaitState("alice", saga, "needs_attention")
	s.visit("alice", saga).says(200, "Bearer [redacted]", "!shop-secret")
	s.visit("alice", saga+"/resolve", "comment", hostile).then().staysText("a saga that is dealt with", 7)

	lost := s.Send("POST /shop/lose", `{"to":`+quoted+`}`).CallID()
	s.visit("alice", "/calls/"+lost+"/resolve", "outcome", "failed", "comment", hostile, "response", hostile).staysText("a refused form", 1)
	s.visit("alice", "/calls/"+lost+"/resolve", "outcome", "failed", "comment", hostile, "response", quoted).then().staysText("a settled call", 4)
	s.visit("alice", "/", "action", "approve", "call", lost+" "+hostile).then().says(200, "Not approved: 1 call").staysText("a bulk decision", 1)
	s.visit("alice", "/pauses", "all", "on", "comment", hostile).then().staysText("a pause", 1)
	s.visit("alice", "/policy", "request", "POST /shop/charges/1", "body", `{"note":`+quoted+`}`, "before", quoted, "headers", hostile).staysText("the box", 1)

	for _, path := range everyPage {
		s.visit("alice", path).staysText(path, 0)
	}
	for path, names := range map[string]string{
		"/": "q kind group", "/calls": "q state verdict decision agent tool reason day since", "/sagas": "state", "/agents": "q",
		"/ledger": "call event reviewer day", "/overview": "day", "/undo": "q day",
	} {
		for name := range strings.FieldsSeq(names) {
			s.visit("alice", path+"?"+name+"="+escaped).staysText(path+"?"+name, 0)
		}
	}
}
