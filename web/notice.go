package web

import (
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolgate/internal/console"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

// tone is a notice's class.
type tone string

const (
	good tone = "good"
	warn tone = "warn"
	bad  tone = "bad"
)

// notice is something that a page has to say: what came of a form, or what is wrong with the gateway.
// The template "notice" draws it.
type notice struct {
	Tone        tone
	Title, Text string
	Links       []link
	// Lasting says that it tells only of what has happened. Other good news is hidden once the page's call or saga moves on.
	Lasting bool
	// Cause is an error's own words.
	Cause console.Listing `json:"-"`
}

type link struct{ To, Name string }

// forPeople replaces the texts that are worded for agents.
func forPeople(refused *refusal.Error) string {
	switch refused.Code {
	case refusal.StoreUnavailable:
		return "The gateway cannot use its store just now. Look again before you repeat anything."
	case refusal.Internal:
		return "The gateway met an internal error. Trying again will not help; the cause is in its log."
	default:
		return refused.Detail
	}
}

// refuse has the page say why a request was refused, with the status that goes with that.
func (p *page) refuse(refused *refusal.Error) {
	p.status, p.Notices = wire.NewProblem(refused, nil).Status, append(p.Notices, notice{Tone: bad, Text: forPeople(refused)})
}

// handover is what a form leaves for the page that it redirects to, so that a reload of
// that page posts nothing. It travels in a signed cookie, and so reaches any replica.
type handover struct {
	// Path is that of the one page which may take it.
	Path    string
	Notices []notice
	// Typed is what the reviewer had typed into a form that did nothing.
	Typed url.Values
}

const (
	// handoverLife leaves time to sign in on the way.
	handoverLife = 10 * time.Minute
	// maxHandover keeps the cookie within what browsers store, once it is in base64.
	maxHandover = 2900
	// redrawHeader marks the requests by which an open page redraws itself. They take no handover.
	redrawHeader = "Toolgate-Redraw"
)

// keptFields start the names of those of a form that are worth handing over, the longest first. Those with one start are kept or dropped together.
var keptFields = []string{valuePrefix, "response", "comment", grantWanted, "outcome"}

// handOver leaves notices, and what was typed, for the page at next. It drops what does not fit, the least useful first.
func (c *Console) handOver(w http.ResponseWriter, r *http.Request, next string, form url.Values, notices ...notice) {
	to, _ := url.Parse(localPath(next)) // which has been parsed before
	h := handover{Path: to.EscapedPath(), Notices: notices, Typed: url.Values{}}
	for name, texts := range form {
		typed := form.Get(name) != "" || strings.HasPrefix(name, valuePrefix) || name == grantFor // these start out filled in
		if typed && slices.ContainsFunc(keptFields, func(start string) bool { return strings.HasPrefix(name, start) }) {
			h.Typed[name] = texts
		}
	}
	var encoded []byte
	fits := func() bool {
		encoded, _ = json.Marshal(h, json.OmitZeroStructFields(true), jsontext.AllowInvalidUTF8(true)) // it has only strings
		return len(encoded) <= maxHandover
	}
	for i := len(notices) - 1; i >= 0 && !fits(); i-- {
		h.Notices[i].Links = nil
	}
	for i := 0; i < len(keptFields) && !fits(); i++ {
		maps.DeleteFunc(h.Typed, func(name string, _ []string) bool { return strings.HasPrefix(name, keptFields[i]) })
	}
	for limit := 400; limit > 0 && !fits(); limit /= 2 {
		for i := range notices {
			h.Notices[i].Text = console.Shorten(notices[i].Text, limit)
		}
	}
	if fits() && len(h.Notices)+len(h.Typed) > 0 {
		text := base64.RawURLEncoding.EncodeToString(encoded)
		c.setCookie(w, r, handoverCookie, text+"."+c.Sessions.Digest("handover", text).String(), handoverLife)
	}
}

// takeHandover returns what was left for this page, once. It is zero if nothing was.
func (c *Console) takeHandover(w http.ResponseWriter, r *http.Request) (h handover) {
	text, mark, _ := strings.Cut(c.cookie(r, handoverCookie), ".")
	if r.Method != http.MethodGet || r.Header.Get(redrawHeader) != "" || !isSecret(mark, c.Sessions.Digest("handover", text).String()) {
		return handover{}
	}
	encoded, _ := base64.RawURLEncoding.DecodeString(text) // the gateway wrote it
	if json.Unmarshal(encoded, &h) != nil || h.Path != r.URL.EscapedPath() {
		return handover{}
	}
	c.setCookie(w, r, handoverCookie, "", 0)
	return h
}
