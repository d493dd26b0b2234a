package web_test

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"toolgate/internal/dev/gatetest"
)

// scene is a gateway whose upstream keeps what is put there.
type scene struct {
	*gatetest.Gateway
	t    *testing.T
	up   *gatetest.Upstream
	kept *sync.Map
}

func newScene(t *testing.T, backend gatetest.Backend, config string) scene {
	kept := &sync.Map{}
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/lose" {
			gatetest.Drop()
		}
		if handler, ok := kept.Load(r.Method + " " + r.URL.Path); ok {
			handler.(http.HandlerFunc)(w, r)
			return
		}
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPut {
			kept.Store(r.URL.Path, string(body))
		}
		body, _ := kept.LoadOrStore(r.URL.Path, "{}")
		gatetest.JSON(w, http.StatusOK, body.(string))
	})
	return scene{gatetest.StartOn(t, backend, up, config), t, up, kept}
}

// answer has the upstream give this to each request with a line such as "GET /notes/1".
func (s scene) answer(line string, status int, body string) {
	s.kept.Store(line, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { gatetest.JSON(w, status, body) }))
}

func (s scene) write(tenant, path string, n int, headers ...string) gatetest.Answer {
	return s.Send("POST /shop"+path, fmt.Sprintf(`{"n":%d}`, n), append(headers, "Gateway-Token", tenant+"-token")...)
}

// shown is a page as a reviewer got it.
type shown struct {
	gatetest.Answer
	t *testing.T
	// visit gets another page as the same reviewer.
	visit func(path string, headers ...string) shown
}

// visit gets a page or, given names and values in turn, posts them to it.
func (s scene) visit(reviewer, path string, fields ...string) shown {
	method, form := "GET ", url.Values{}
	for i := 0; i < len(fields); i += 2 {
		method = "POST "
		form.Add(fields[i], fields[i+1])
	}
	return s.send(reviewer, method+path, form.Encode())
}

func (s scene) send(reviewer, line, body string, headers ...string) shown {
	r := gatetest.NewRequest(s.t, strings.Replace(line, " ", " "+s.AdminURL(), 1), body, append(headers, "Authorization", "Bearer "+reviewer+"-token")...)
	return shown{gatetest.Do(s.t, r), s.t, func(path string, headers ...string) shown { return s.send(reviewer, "GET "+path, "", headers...) }}
}

func (p shown) next() string { return p.Want(http.StatusSeeOther).Header.Get("Location") }

// then follows a form's redirect, with what the form has handed over.
func (p shown) then() shown {
	p.t.Helper()
	cookie, _, _ := strings.Cut(p.Header.Get("Set-Cookie"), ";")
	return p.visit(p.next(), "Cookie", cookie)
}

// follow gets the page behind the link with that text.
func (p shown) follow(text string) shown {
	p.t.Helper()
	return p.visit(p.find(`<a[^>]* href="([^"]*)"[^>]*>(?:<bdi>)?` + regexp.QuoteMeta(text) + `<`))
}

// says fails unless the page has the status, and reads as each text does. One that starts with "!" must be nowhere in it.
func (p shown) says(status int, texts ...string) shown {
	p.t.Helper()
	read := html.UnescapeString(tags.ReplaceAllString(inlineTags.ReplaceAllString(p.Body, ""), " "))
	if p.Status != status {
		p.t.Fatalf("got %d, want %d: %.4000s", p.Status, status, read)
	}
	for _, text := range texts {
		if absent, is := strings.CutPrefix(text, "!"); is && strings.Contains(p.Body+read, absent) || !is && !strings.Contains(read, text) {
			p.t.Errorf("want %q in: %.4000s", text, read)
		}
	}
	return p
}

var tags, inlineTags = regexp.MustCompile(`(?:<[^>]*>|\s)+`), regexp.MustCompile(`</?(bdi|strong|mark)>`)

// find returns what the pattern's group matches in the page's source.
func (p shown) find(pattern string) string {
	p.t.Helper()
	found := regexp.MustCompile(pattern).FindStringSubmatch(p.Body)
	if found == nil {
		p.t.Fatalf("the page has no %s", pattern)
	}
	return html.UnescapeString(found[1])
}

// submit posts a form of a page as it was drawn, with any further fields.
func (s scene) submit(p shown, action string, fields ...string) shown {
	form := p.find(`(?s)<form[^>]* action="` + regexp.QuoteMeta(html.EscapeString(action)) + `">(.*?)</form>`)
	for _, hidden := range regexp.MustCompile(`type="hidden" name="(\w+)" value="([^"]*)"`).FindAllStringSubmatch(form, -1) {
		fields = append(fields, hidden[1], hidden[2])
	}
	return s.visit("alice", action, fields...)
}

// plainText is some of a page's source without its tags.
func plainText(source string) string {
	return html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(source, ""))
}
