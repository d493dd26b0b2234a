package web_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
)

const awkward = `{"n":12345678901234567890.10,"ok":false,"id":"007","lead":"\nline","crlf":"a\r\nb","mixed":"a\r\nb\nc","odd":"a\u0000b\rc\u202e",` +
	`"items":[{"a.b":1}],"none":null,"secret":"hunter22"}`

func (s scene) wantChanges(id, want string) {
	s.t.Helper()
	if got := s.Admin("alice", "GET /calls/"+id, "").Get("amended.changes|@ugly"); got != want {
		s.t.Errorf("the changes are %s, want %s", got, want)
	}
}

func TestOnlyChangedValuesAreOfferedAndEachKeepsItsType(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), grantDesk)
	for i, c := range []struct{ field, typed, want string }{
		{"body.n", " 12345678901234567890.20 ", `{"body.n":12345678901234567890.20}`},
		{"body.ok", "true", `{"body.ok":true}`},
		{"body.id", "8", `{"body.id":"8"}`},
		{"body.id", "", `{"body.id":""}`},
		{"body.lead", "\nline\nmore", `{"body.lead":"\nline\nmore"}`},
		{"body.crlf", "a\nb\nc", `{"body.crlf":"a\r\nb\r\nc"}`},
		{"body.mixed", `"a\r\nB\nc"`, `{"body.mixed":"a\r\nB\nc"}`},
		{"body.odd", `"A\u0000b\rc"`, `{"body.odd":"A\u0000b\rc"}`},
		{`body.items.0.a\.b`, "2", `{"body.items.0.a\\.b":2}`},
		{"query.case", "50", `{"query.case":"50"}`},
	} {
		id := s.ask(fmt.Sprint("/notes?case=", i), awkward)
		s.open("alice", id).press("amend").says(400, "changes no value", "!hunter22")
		s.open("alice", id).edit(c.field, c.typed).press("amend").then().says(200, "You rejected this call, and offered a changed one. Nothing runs until the agent sends that.")
		s.wantChanges(id, c.want)
	}
	s.open("alice", s.ask("/notes", awkward)).press("approve").then().says(200, "You approved this call.")
	s.up.WantHits(t, "", 0)
}

func TestARefusedCounterOfferKeepsWhatWasTyped(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), grantDesk)
	s.ask("/pay", `{"n":400,"why":"\nless"}`)
	id := s.ask("/pay", `{"n":500,"why":"a\nb"}`)
	for _, c := range []struct {
		typed, button string
		status        int
		says          string
	}{
		{"4OO", "amend", 400, `body.n must be a number, such as 1500 or 12.50, and "4OO" is not`},
		{`"400"`, "amend", 400, "must be a number"},
		{"", "amend", 400, "must be a number"},
		{"1 2", "amend", 400, "must be a number"},
		{"60000", "amend", 403, "the policy would deny the changed call"},
		{"400", "amend", 409, "The changed call is the same as"},
		{"300", "approve", 400, "You changed body.n, and an approval is of the call as its agent sent it"},
	} {
		typed := s.open("alice", id).edit("body.n", c.typed).edit("body.why", "\nless").with("comment", "too much")
		back := s.formOf("alice", typed.press(c.button).says(c.status, c.says, "Changed from 500"))
		if back.values.Encode() != typed.values.Encode() {
			t.Errorf("typed %v, and got back %v", typed.values, back.values)
		}
	}
	s.open("alice", id).with("value."+key("body.gone"), "1").press("approve").says(400, "can no longer be changed")
	s.wantState(id, "held")
	s.open("alice", id).edit("body.n", "300").press("reject").then().says(200, "You rejected this call.", "No counter-offer was made.")
}

func TestTheValuesToEditAreBounded(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), grantDesk)
	page := s.visit("alice", "/calls/"+s.ask("/pay?twice=1&twice=2", `{"long":"`+strings.Repeat("x", 20_000)+`","lines":[`+strings.Repeat("1,", 5000)+`1],"n":500}`))
	values := s.formOf("alice", page.says(200, "The other values stay as they are.")).edit("body.n", "400").values
	if inputs := strings.Count(page.Body, `name="value.`); inputs > 101 || inputs < 90 {
		t.Errorf("the page has %d inputs", inputs)
	}
	others := s.open("alice", s.ask("/notes", awkward)).values
	if slices.ContainsFunc([]string{"body.long", "query.twice", "body.secret", "body.none"}, func(field string) bool {
		return values.Has("value."+key(field)) || others.Has("value."+key(field))
	}) {
		t.Errorf("a value that cannot be changed has an input: %v, %v", values, others)
	}
}

func TestPagesTellWhatCameOfACounterOffer(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), grantDesk)
	amend := func(from int, to string) shown {
		return s.open("alice", s.hold("/pay", from)).edit("body.n", to).press("amend").then()
	}
	offered := amend(500, "50").says(200, "Rejected with a counter-offer", "body.n 500 50").follow("See the changed call")
	offered.says(200, "Its agent has not sent it, and nothing runs until it does.", "!Run it now").follow("See the call that it was offered for").says(200, "Pay 500")
	s.visit("alice", "/").says(200, "Nothing waits for you")
	s.visit("alice", "/calls").says(200, "answered with a counter-offer", "a counter-offer, not sent by its agent")
	s.visit("alice", "/overview").says(200, "Held 2 Approved 1 Rejected 1 Undecided 0")

	s.visit("alice", "/calls/"+s.write("acme", "/pay", 50).Want(200).CallID()).says(200, "Its agent has sent it.")
	s.visit("alice", "/ledger?event=call.taken_up").says(200, "The agent sent the counter-offer to an earlier call")

	amend(9000, "6000").says(200, "It also still needs 1 approval.")
	s.visit("carol", "/").says(200, "counter-offer", "1 of 2 approvals").follow("Pay 6000").says(200, "Approving sends nothing.")
	s.open("carol", s.AwaitCall("carol", "held")).press("approve").then().says(200, "A counter-offer runs only if its agent sends it.", "!Run it now")
	s.up.WantHits(t, "", 1)
}

func TestAnApprovedCounterOfferIsChangedAgainAndPagesTellTheLatest(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), grantDesk)
	latestOf := func(id string) string { return s.Admin("alice", "GET /calls/"+id, "").Get("amended.id") }
	original := s.hold("/pay", 900)
	s.open("alice", original).edit("body.n", "800").press("amend").then().says(200, "body.n 900 800", "!latest offer")
	middle, before := latestOf(original), s.visit("alice", "/events?call="+original).Body
	s.wantState(middle, "approved")
	s.visit("auditor", "/calls/"+middle).says(200, "!Make a counter-offer")

	refused := s.open("alice", middle).edit("body.n", "2OO").with("comment", "less still").press("amend").says(400, "must be a number")
	s.formOf("alice", refused).edit("body.n", "200").press("amend").then().says(200, "You rejected this call, and offered a changed one.",
		"body.n 800 200", "less still", "A reviewer replaced it with another", "!since your page was drawn")
	if s.visit("alice", "/events?call="+original).Body == before {
		t.Error("an open page of the original is not told of the new offer")
	}
	last := s.open("alice", latestOf(original)).edit("body.n", "150")

	s.write("acme", "/pay", 200).Want(200)
	last.press("amend").then().says(200, "no counter-offer can be made")
	page := s.visit("alice", "/calls/"+original).says(200, "body.n 900 200", "This is the latest offer.", "!900 800")
	page.follow("See the changed call").says(200, "Pay 200", "Its agent has sent it.", "!Make a counter-offer")
	page.follow("the first").says(200, "Pay 800", "A reviewer replaced it with another", "!did not take")
	s.up.WantHits(t, "", 1)

	withdrawn := s.hold("/pay", 700)
	s.open("alice", withdrawn).edit("body.n", "600").press("amend")
	s.Admin("alice", "POST /calls/"+latestOf(withdrawn)+"/reject", "{}").Want(200)
	s.visit("alice", "/calls/"+latestOf(withdrawn)).says(200, "A reviewer withdrew it", "!Its agent did not take it up", "!Make a counter-offer")
}

func TestChangingAnApprovedCounterOfferTellsThatItsGrantEnds(t *testing.T) {
	// Alice cannot approve her own offer, so Carol's approval is its whole quorum.
	s := newScene(t, gatetest.SQLite(t), strings.NewReplacer("high: {wait: 0s,", "high: {wait: 0s, roles: [finance],",
		"carol-token}", "carol-token, roles: [finance]}").Replace(grantDesk))
	offer := s.Amend("alice", s.hold("/pay", 9000), `{"body.n":800}`).Want(200).Get("amended.id")
	s.Grant("carol", offer, "{}").Want(200)
	s.visit("carol", "/calls/"+offer).says(200, "This also revokes the grant")
	s.open("carol", offer).edit("body.n", "200").press("amend").then().says(200, "The grant that came with its approval is revoked too.")
	if id := s.liveGrant(); id != "" {
		t.Errorf("the grant %s is still live", id)
	}
}
