// Package apitest holds the listeners to docs/openapi.yaml.
package apitest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-chi/chi/v5"

	"toolgate/internal/dev/gatetest"
)

// Document is the description of both APIs.
type Document struct{ paths *openapi3.Paths }

// Load reads and validates the description, from a package at the top of the repository.
func Load(t *testing.T) Document {
	t.Helper()
	doc, err := openapi3.NewLoader().LoadFromFile("../docs/openapi.yaml")
	if err == nil {
		err = doc.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return Document{doc.Paths}
}

// Routes lists a router's routes, as in "GET /calls/{id}".
func Routes(router chi.Routes) (routes []string) {
	_ = chi.Walk(router, func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		routes = append(routes, method+" "+route)
		return nil
	})
	slices.Sort(routes)
	return routes
}

// WantRoutes fails unless the routes under a prefix are exactly those described.
func (d Document) WantRoutes(t *testing.T, prefix string, routes []string) {
	t.Helper()
	var described []string
	for path, item := range d.paths.Map() {
		for method := range item.Operations() {
			described = append(described, method+" "+path)
		}
	}
	slices.Sort(described)
	outside := func(route string) bool { return !strings.Contains(route, " "+prefix) }
	if described, routes = slices.DeleteFunc(described, outside), slices.DeleteFunc(slices.Clone(routes), outside); !slices.Equal(described, routes) {
		t.Errorf("described: %q\nserved:    %q", described, routes)
	}
}

// WantAnswer fails unless an answer is as its route describes it. A route that is not described passes.
func (d Document) WantAnswer(t *testing.T, route string, answer gatetest.Answer) {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	if d.paths.Value(path) == nil {
		return
	}
	responses := d.paths.Value(path).GetOperation(method).Responses
	response := responses.Status(answer.Status)
	if response == nil {
		response = responses.Default()
	}
	if len(response.Value.Content) == 0 {
		return
	}
	media := response.Value.Content.Get(answer.Header.Get("Content-Type"))
	if media == nil {
		t.Errorf("%s: %s is not described", route, answer.Header.Get("Content-Type"))
		return
	}
	if media.Schema == nil {
		return
	}
	var value any
	err := json.Unmarshal([]byte(answer.Body), &value)
	if err == nil {
		err = media.Schema.Value.VisitJSON(value)
	}
	if err != nil {
		t.Errorf("%s: %v", route, err)
	}
}
