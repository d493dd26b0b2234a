package web_test

import (
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

func TestABodyThatCannotBeMaskedIsWithheld(t *testing.T) {
	g := gatetest.Start(t, gatetest.NewUpstream(t, nil), notes)
	const why, json = "cannot find redacted fields in it", `{"card":"` + card + `"}`
	for name, c := range map[string]struct{ label, coding, body string }{
		"deflate":  {"application/json", "deflate", "\x01\x1b\x00\xe4\xff" + json},
		"UTF-16":   {"application/json; charset=utf-16le", "identity", strings.Join(strings.Split(json, ""), "\x00") + "\x00"},
		"msgpack":  {"application/msgpack", "identity", "\x81\xa4card\xb0" + card},
		"protobuf": {"application/x-protobuf", "identity", "\n\x10" + card},
	} {
		t.Run(name, func(t *testing.T) {
			headers := []string{"Content-Type", c.label, "Content-Encoding", c.coding}
			id := g.Send("PUT /shop/secrets/1", c.body, headers...).WantHeld().CallID()
			wantSmall(t, g, "/calls/"+id, why, "An approval covers all of it")
			if body := wantSmall(t, g, "/api/v1/calls/"+id, why).Get("request.body"); body != "" {
				t.Errorf("the API shows %s", body)
			}
			if refused := get(t, g, "/api/v1/calls/"+id+"/download/body").WantRefusal(404, refusal.NotFound); !strings.Contains(refused.Body, why) {
				t.Errorf("the download says %s", refused.Body)
			}

			id = g.Send("POST /shop/notes/1", c.body, headers...).WantHeld().CallID()
			if get(t, g, "/api/v1/calls/"+id+"/download/body").Body != c.body {
				t.Error("a tool that redacts nothing does not give the body as sent")
			}
		})
	}

	id := g.Send("PUT /shop/secrets/1", "<a>\r\n\t<card>"+card+"</card>shown</a>", "Content-Type", "text/xml").WantHeld().CallID()
	wantSmall(t, g, "/calls/"+id, "shown&lt;")
	wantSmall(t, g, "/api/v1/calls/"+id+"/download/body", "shown<")
}
