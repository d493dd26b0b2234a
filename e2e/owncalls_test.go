package e2e

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
)

const twoBots = bank + `
agents: {bot: {token: bot-token}, other: {token: other-token}}
`

func listAs(g *gatetest.Gateway, agent, query string) gatetest.Answer {
	return g.Send("GET /_gateway/calls?"+query, "", "Gateway-Token", agent+"-token")
}

func TestAnAgentListsItsOwnCalls(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		g := gatetest.StartOn(t, backend, gatetest.NewUpstream(t, nil), twoBots)
		const session = "chat/1 & é"
		send := func(agent, session string, amount int) string {
			return payAs(g, agent, fmt.Sprintf(`{"amount":%d}`, amount), "Gateway-Session", url.PathEscape(session), "Gateway-User", "zoe").CallID()
		}
		ran, held, theirs := send("bot", session, 1), send("bot", session, 2000), send("other", session, 2000)
		elsewhere, unnamed, last := send("bot", session+"2", 3000), send("bot", "", 2), send("bot", session, 3)

		inSession := "session=" + url.QueryEscape(session)
		for _, c := range []struct {
			agent, query string
			want         []string
		}{
			{"bot", inSession, []string{last, held, ran}},
			{"bot", inSession + "&state=held", []string{held}},
			{"bot", inSession + "&state=succeeded", []string{last, ran}},
			{"bot", "state=held", []string{elsewhere, held}},
			{"bot", "state=succeeded", []string{last, unnamed, ran}},
			{"bot", "", []string{last, unnamed, elsewhere, held, ran}},
			{"bot", "session=chat", nil},
			{"other", inSession, []string{theirs}},
			{"other", "", []string{theirs}},
		} {
			for _, limit := range []int{1, 2, 100} {
				var got []string
				pages := 0
				for cursor := ""; pages == 0 || cursor != ""; pages++ {
					page := listAs(g, c.agent, fmt.Sprintf("%s&limit=%d&cursor=%s", c.query, limit, cursor)).Want(200)
					got, cursor = append(got, textsAt(page, "items.#.id")...), page.Get("next")
				}
				if !slices.Equal(got, c.want) || pages != max((len(c.want)+limit-1)/limit, 1) {
					t.Errorf("%s asks %q, %d at a time: got %v in %d pages, want %v", c.agent, c.query, limit, got, pages, c.want)
				}
			}
		}
		item := listAs(g, "bot", inSession+"&state=held")
		equal(t, "an item", item.Get("items.0.[state,tool,reasons,session,user]"), `["held","pay",["LARGE"],"`+session+`","zoe"]`)
		equal(t, "its time", item.Get("items.0.created_at"), g.Admin("alice", "GET /calls/"+held, "").Get("created_at"))
		equal(t, "an empty list", strings.TrimSpace(listAs(g, "bot", "state=denied").Body), `{"items":[],"next":""}`)

		cursor := "&cursor=" + listAs(g, "bot", inSession+"&limit=1").Get("next")
		wantInvalid(t, listAs(g, "other", inSession+cursor), "cursor is not one that this list gave out")
		wantInvalid(t, listAs(g, "bot", inSession+"2"+cursor), "cursor is not one that this list gave out")
		wantInvalid(t, listAs(g, "bot", "cursor="+held), "cursor is not one that this list gave out")
		wantInvalid(t, listAs(g, "bot", "state=waiting"), `no such state as "waiting"`)
		for _, query := range []string{"session", "session=", "session=%20%09&state=held"} {
			wantInvalid(t, listAs(g, "bot", query), "session is empty")
		}
		wantInvalid(t, listAs(g, "bot", "limit=1001"), "from 1 to 1000")
		wantInvalid(t, listAs(g, "bot", "agent=other"), `no query parameter "agent"`)
	})
}

func TestCallersWithNoNameListOnlyTheirOwnCalls(t *testing.T) {
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), bank)
	own := g.Send(pay, small, "Authorization", "Bearer one", "Gateway-Session", "s").Want(201).CallID()
	g.Send(pay, small, "Authorization", "Bearer two", "Gateway-Session", "s").Want(201)
	for _, query := range []string{"", "session=s"} {
		equal(t, query, g.Send("GET /_gateway/calls?"+query, "", "Authorization", "Bearer one").Get("items.#.id"), `["`+own+`"]`)
	}
}

func TestListingACallDoesNotCollectItsResult(t *testing.T) {
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, edited(twoBots, "{wait: 0s}", "{wait: 0s, run: on_approval}", "match: POST /pay\n", "match: POST /pay\n    idempotency: {dedupe: 0s}\n"))
	held := payAs(g, "bot", large, "Gateway-Session", "s").WantHeld().CallID()
	g.Approve("alice", held).Want(200)
	g.AwaitState("alice", "/calls/"+held, "succeeded")
	equal(t, "the list", listAs(g, "bot", "session=s").Get("items.#.[state,result]"), `[["succeeded"]]`)

	equal(t, "the first retry is replayed", payAs(g, "bot", large).Want(201).Replayed(), true)
	payAs(g, "bot", large).WantHeld() // that one did collect it
	up.WantHits(t, "", 1)
}
