package web_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
)

const notes = `
upstreams: {shop: {url: "${UPSTREAM}"}}
reviewers: {alice: {token: alice-token}}
approvals: {high: {wait: 0s}}
tools:
  note: {match: "ANY /notes/{path...}", effect: write, risk: high}
  secret: {match: "PUT /secrets/{id}", risk: high, redact: [body.card], before: "GET /secrets/{{path.id}}"}
  list:
    match: POST /lists
    summary: "List {{body.items.#}}"
    rules: [{if: {body.items.#: {present: true}}, risk: high, reason: LISTED}]
  drop: {match: POST /drop, risk: deny}
  wipe: {match: POST /wipe, risk: deny, redact: [body.card]}
`

const (
	megabyte = 1 << 20
	card     = "4242424242424242"
)

func get(t *testing.T, g *gatetest.Gateway, path string) gatetest.Answer {
	t.Helper()
	return gatetest.Do(t, gatetest.NewRequest(t, "GET "+g.AdminURL()+path, "", "Authorization", "Bearer alice-token"))
}

// wantSmall fails unless an answer is bounded, shows no part of the card, and has these texts.
func wantSmall(t *testing.T, g *gatetest.Gateway, path string, texts ...string) gatetest.Answer {
	t.Helper()
	answer := get(t, g, path).Want(200)
	if len(answer.Body) > megabyte || strings.Contains(answer.Body, card[:8]) {
		t.Errorf("%s has %d bytes, or shows the card", path, len(answer.Body))
	}
	for _, text := range texts {
		if !strings.Contains(answer.Body, text) {
			t.Errorf("%s lacks %q", path, text)
		}
	}
	return answer
}

func gzipped(text string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}

func manyKeys(n int, value string) string {
	var out strings.Builder
	for i := range n {
		fmt.Fprintf(&out, `"k%d":%s,`, i, value)
	}
	return out.String()
}

func TestAnyBodyMakesASmallPageAndAWholeDownload(t *testing.T) {
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), notes)
	const text, json, form = "text/plain", "application/json", "application/x-www-form-urlencoded"
	for name, c := range map[string]struct{ label, body string }{
		"control bytes": {text, strings.Repeat("\x01", megabyte)},
		"not UTF-8":     {text, strings.Repeat("\xff", megabyte)},
		"escapes":       {"text/html", strings.Repeat(`<"&'>`, megabyte/5)},
		"false marks":   {text, strings.Repeat("‹0x1›", megabyte/9)},
		"empty lines":   {text, strings.Repeat("\n", megabyte)},
		"tabs":          {text, strings.Repeat(strings.Repeat("\t", 999)+"\n", 1000)},
		"keys":          {json, "{" + manyKeys(100_000, "0") + `"z":0}`},
		"a long key":    {json, `{"` + strings.Repeat("\x7f", megabyte) + `":0}`},
		"nesting":       {json, strings.Repeat("[", 99) + strings.Repeat("0,", megabyte/2) + "0" + strings.Repeat("]", 99)},
		"a form's name": {form, strings.Repeat("\x80", megabyte) + "=1"},
		"parts":         {"multipart/form-data; boundary=b", strings.Repeat("--b\r\nContent-Disposition: form-data; name=\"f[]\"; filename=f\r\n\r\n\x00\r\n", 10_000) + "--b--"},
	} {
		t.Run(name, func(t *testing.T) {
			id := g.Send("POST /shop/notes/1", gzipped(c.body), "Content-Type", c.label, "Content-Encoding", "gzip").WantHeld().CallID()
			link := "/api/v1/calls/" + id + "/download/body"
			wantSmall(t, g, "/calls/"+id, "You are not seeing all of this body", "An approval covers all of it", link)
			wantSmall(t, g, "/api/v1/calls/"+id, `"cut":true`, link)
			whole := get(t, g, link).Want(200)
			if whole.Body != c.body || whole.Header.Get("Content-Type") != "application/octet-stream" ||
				!strings.HasPrefix(whole.Header.Get("Content-Disposition"), "attachment") || whole.Header.Get("X-Content-Type-Options") != "nosniff" {
				t.Errorf("the download has %d of %d bytes, with %v", len(whole.Body), len(c.body), whole.Header)
			}
		})
	}

	id := g.Send("POST /shop/notes/1", "{"+manyKeys(3000, `"an ordinary value"`)+`"z":0}`).WantHeld().CallID()
	if ordinary := wantSmall(t, g, "/api/v1/calls/"+id, `"k2999\": `); ordinary.Get("request.cut") != "" {
		t.Error("an ordinary body is cut")
	}
}

func TestALongHeadIsCutAndCanBeDownloaded(t *testing.T) {
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), notes)
	long := strings.Repeat("\u200b", 30_000) + "end"
	for _, sent := range []gatetest.Answer{
		g.Send("POST /shop/notes/"+strings.Repeat("&", 100_000)+"end", ""),
		g.Send("POST /shop/notes/1?"+strings.Repeat("a[]=%01&", 12_000)+"end", ""),
		g.Send("POST /shop/notes/1", "", "X-Note", long, "X-Api-Key", card),
		g.Send(strings.Repeat("A", 100_000)+"end /shop/notes/1", ""),
	} {
		id := sent.WantHeld().CallID()
		link := "/api/v1/calls/" + id + "/download/head"
		wantSmall(t, g, "/calls/"+id, "You are not seeing all of the path", link)
		wantSmall(t, g, "/api/v1/calls/"+id, link)
		wantSmall(t, g, link, "end")
	}
	if list := get(t, g, "/api/v1/calls").Body; len(list) > 10_000 {
		t.Errorf("a list of four calls has %d bytes", len(list))
	}
}

func TestListsOfCallsWithHostileValuesAreSmall(t *testing.T) {
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), notes)
	for n := range 30 {
		var items []string
		for i := range 10 {
			items = append(items, fmt.Sprintf(`"%d.%d%s"`, n, i, strings.Repeat("\x7f", 200)))
		}
		g.Send("POST /shop/lists", `{"items":[`+strings.Join(items, ",")+"]}").WantHeld()
	}
	wantSmall(t, g, "/", "‹cut short›")
	wantSmall(t, g, "/calls", "‹cut short›")
}

func TestLargeSnapshotsAndAnswersAreCutAndStayMasked(t *testing.T) {
	pad := `"` + strings.Repeat("\x7f", 300) + `"`
	g := gatetest.Start(t, gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Pad", strings.Repeat("\xff", 50_000))
		if r.Method == http.MethodGet {
			gatetest.JSON(w, http.StatusOK, `{"name":"A",`+manyKeys(2000, pad)+`"card":"`+card+`","last":"end"}`)
			return
		}
		// The cut falls inside one of these.
		gatetest.JSON(w, http.StatusOK, `{"text":"`+strings.Repeat(`\u0034`+card[1:]+" ", 20_000)+`end"}`)
	}), notes)
	body := `{"name":"B","last":"end",` + manyKeys(2000, pad[:200]+`"`) + `"card":"` + card + `"}`
	id := g.Send("PUT /shop/secrets/1", body).WantHeld().CallID()
	g.Approve("alice", id).Want(200)
	g.Send("PUT /shop/secrets/1", body).Want(200)

	page := wantSmall(t, g, "/calls/"+id, "more differences not listed", `<ins>"<bdi>B<`, "/download/before", "/download/result")
	if strings.Contains(page.Body, "not there") || strings.Contains(page.Body, "left out") {
		t.Error("the diff takes a field that is not shown for one that is absent")
	}
	wantSmall(t, g, "/api/v1/calls/"+id)
	for _, part := range []string{"body", "before", "result"} {
		wantSmall(t, g, "/api/v1/calls/"+id+"/download/"+part, "[redacted]", `end"`)
	}
}

func TestADeniedCallSaysHowMuchOfItsBodyWasKept(t *testing.T) {
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), notes)
	want := func(sent gatetest.Answer, texts ...string) (download string) {
		t.Helper()
		for _, path := range []string{"/calls/", "/api/v1/calls/"} {
			wantSmall(t, g, path+sent.CallID(), append(texts, "only the first 4,096 of ")...)
		}
		return "/api/v1/calls/" + sent.CallID() + "/download/body"
	}
	accents := `{"note":"` + strings.Repeat("é", 50_000) + `"}`
	want(g.Send("POST /shop/drop", accents, "X-Why", "because"), "100,011 bytes were kept", "POST /drop", "X-Why: because", "ééé")
	want(g.Send("POST /shop/drop", gzipped("{"+manyKeys(100_000, "0")+`"z":0}`), "Content-Encoding", "gzip"), "k100")
	masked := want(g.Send("POST /shop/wipe", `{"c\u0061rd":"`+card+`",`+accents[1:]), "POST /wipe", "They are not shown")
	get(t, g, masked).WantRefusal(404, "not_found")
}
