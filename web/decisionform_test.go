package web_test

import (
	"encoding/base64"
	"net/url"
	"strings"

	"golang.org/x/net/html"
)

// key is how a form names a field of the request.
func key(field string) string { return base64.RawURLEncoding.EncodeToString([]byte(field)) }

// decisionForm is the form of a held call's page, as a browser would send it.
type decisionForm struct {
	s        scene
	reviewer string
	values   url.Values
	buttons  map[string]map[string]string
}

var toCRLF = strings.NewReplacer("\r\n", "\r\n", "\r", "\r\n", "\n", "\r\n")

func (s scene) formOf(reviewer string, p shown) decisionForm {
	s.t.Helper()
	page, err := html.Parse(strings.NewReader(p.Body))
	if err != nil {
		s.t.Fatal(err)
	}
	f := decisionForm{s, reviewer, url.Values{}, map[string]map[string]string{}}
	for n := range page.Descendants() {
		attrs, inForm := attributes(n), false
		for outer := range n.Ancestors() {
			inForm = inForm || attributes(outer)["id"] == "decision"
		}
		_, checked := attrs["checked"]
		switch {
		case !inForm && attrs["form"] != "decision":
		case n.Data == "button":
			f.buttons[attrs["id"]] = attrs
		case n.Data == "input" && (checked || attrs["type"] != "checkbox"):
			f.values.Add(attrs["name"], attrs["value"])
		case n.Data == "textarea" && n.FirstChild != nil:
			f.values.Add(attrs["name"], toCRLF.Replace(n.FirstChild.Data))
		case n.Data == "select":
			for option := range n.ChildNodes() {
				if _, selected := attributes(option)["selected"]; selected || option == n.FirstChild {
					f.values.Set(attrs["name"], option.FirstChild.Data)
				}
			}
		}
	}
	return f
}

func attributes(n *html.Node) map[string]string {
	attrs := map[string]string{}
	for _, a := range n.Attr {
		attrs[a.Key] = a.Val
	}
	return attrs
}

// open returns the form of a call's page.
func (s scene) open(reviewer, id string) decisionForm {
	s.t.Helper()
	return s.formOf(reviewer, s.visit(reviewer, "/calls/"+id))
}

// with takes the names of inputs and what to type, in turn.
func (f decisionForm) with(pairs ...string) decisionForm {
	for i := 0; i < len(pairs); i += 2 {
		f.values.Set(pairs[i], toCRLF.Replace(pairs[i+1]))
	}
	return f
}

// edit is with for a value of the request, which must have an input.
func (f decisionForm) edit(field, typed string) decisionForm {
	f.s.t.Helper()
	if !f.values.Has("value." + key(field)) {
		f.s.t.Fatalf("the page has no input for %q", field)
	}
	return f.with("value."+key(field), typed)
}

// preview ticks the grant, and returns the form of the page that says what it covers.
func (f decisionForm) preview(texts ...string) decisionForm {
	f.s.t.Helper()
	return f.s.formOf(f.reviewer, f.with("grant", "on").press("preview").says(200, texts...))
}

func (f decisionForm) press(id string) shown {
	f.s.t.Helper()
	button := f.buttons[id]
	if button == nil {
		f.s.t.Fatalf("the form has no button %q", id)
	}
	action, _, _ := strings.Cut(button["formaction"], "#")
	if action == "" {
		action = "/calls/" + f.values.Get("held") + "/reject"
	}
	return f.s.send(f.reviewer, "POST "+action, f.values.Encode()+"&"+url.Values{button["name"]: {button["value"]}}.Encode())
}
