package web_test

import (
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

func TestASearchReadsBodiesOnlyToListCalls(t *testing.T) {
	s := newScene(t, gatetest.SQLite(t), desk)
	id := s.Send("POST /shop/payments", `{"n":1,"note":"vip"}`, "Gateway-Token", "acme-token").Want(200).CallID()
	for path, want := range map[string]string{
		"/calls?q=vip": "0", "/calls?q=vip&search_bodies=false": "0", "/calls?q=vip&search_bodies=true": "1", "/calls?q=pay": "1",
		"/rewinds/candidates?q=vip": "0", "/rewinds/candidates?q=pay": "1", "/rewinds/candidates?q=" + id: "1",
	} {
		if got := s.Admin("alice", "GET "+path, "").Want(200).Get("items.#"); got != want {
			t.Errorf("%s has %s calls, want %s", path, got, want)
		}
	}
	s.Admin("alice", "GET /calls?q=vip&search_bodies=yes", "").WantRefusal(400, refusal.InvalidRequest)
	s.Admin("alice", "GET /rewinds/candidates?q=vip&search_bodies=true", "").WantRefusal(400, refusal.InvalidRequest)

	const undo = "Undo the writes that match without searching bodies…"
	s.visit("alice", "/calls?tool=pay&q=vip").has(summaries, "Pay 1").follow(undo).says(200, "!Pay 1")
	s.visit("alice", "/calls?tool=pay&q=pay").follow(undo).says(200, "Pay 1")
}
