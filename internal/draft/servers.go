package draft

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"toolgate/config"
)

// apiServer is where an operation is served. One of its fields is set, or neither.
type apiServer struct {
	// URL is an address that an upstream may have.
	URL string
	// Unusable is what the description gives in its place, such as a path alone.
	Unusable string
}

// servers finds each operation's server.
type servers struct {
	// main serves the operations that name none of their own.
	main apiServer
	// location is the description's own URL, or nil.
	location *url.URL
}

func newServers(listed openapi3.Servers, location *url.URL) servers {
	s := servers{location: location}
	s.main = s.resolve(&openapi3.Server{})
	if len(listed) > 0 && listed[0] != nil {
		s.main = s.resolve(listed[0])
	}
	return s
}

func (s servers) of(op *openapi3.Operation, item *openapi3.PathItem) apiServer {
	listed := item.Servers
	if op.Servers != nil && len(*op.Servers) > 0 {
		listed = *op.Servers
	}
	var own []apiServer
	for _, server := range listed {
		if server != nil {
			own = append(own, s.resolve(server))
		}
	}
	if len(own) == 0 || slices.Contains(own, s.main) {
		return s.main
	}
	return own[0]
}

func (s servers) resolve(server *openapi3.Server) apiServer {
	var defaults []string
	for name, variable := range server.Variables {
		defaults = append(defaults, "{"+name+"}", cmp.Or(variable, &openapi3.ServerVariable{}).Default)
	}
	text := strings.NewReplacer(defaults...).Replace(cmp.Or(server.URL, "/"))
	parsed, err := url.Parse(text)
	if err != nil || strings.ContainsAny(text, "{}") {
		return apiServer{Unusable: server.URL}
	}
	if s.location != nil {
		parsed = s.location.ResolveReference(parsed)
	}
	parsed.User = nil
	address := strings.TrimSuffix(parsed.String(), "/")
	if _, problems := config.ForUpstream(address); len(problems) > 0 {
		return apiServer{Unusable: address}
	}
	return apiServer{URL: address}
}

// addUpstreams adds one for each server of the operations, and returns their names. The
// first has the service's name, and the others add to that the start of their host's.
func (d *Draft) addUpstreams(service string, main apiServer, operations []*operation) map[apiServer]string {
	var used []apiServer
	for _, op := range operations {
		switch {
		case slices.Contains(used, op.server):
		case op.server == main:
			used = slices.Insert(used, 0, main)
		default:
			used = append(used, op.server)
		}
	}
	taken, byServer := names{}, map[apiServer]string{}
	for i, server := range used {
		name := service
		if _, host, _ := strings.Cut(server.URL, "://"); i > 0 && firstName(host) != "" {
			name += "_" + firstName(host)
		}
		byServer[server] = taken.claim(name)
		d.Upstreams = append(d.Upstreams, Upstream{byServer[server], server})
	}
	return byServer
}

func upstreamName(title string) string { return cmp.Or(firstName(title), "api") }

// firstName is the first word of a text that could name an upstream, if there is one.
func firstName(text string) string {
	for _, word := range words(strings.ToLower(text)) {
		if word[0] >= 'a' && !slices.Contains([]string{"the", "swagger", "openapi", "rest"}, word) {
			return fmt.Sprintf("%.30s", word)
		}
	}
	return ""
}
