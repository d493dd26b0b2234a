package draft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"toolgate/rules"
)

// writeMethods are those whose operations get a tool. Any other but GET and HEAD is
// left unmatched, and so held.
var writeMethods = []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

// operation is one method on one path.
type operation struct {
	*openapi3.Operation
	method string
	// pathText is the path as the description has it.
	pathText string
	path     path
	pattern  rules.Pattern
	// parameters has its own, and then those of every method on the path.
	parameters []*openapi3.Parameter
	server     apiServer
}

// FromOpenAPI drafts a config from the OpenAPI 3 or Swagger 2 description in a file or
// at a URL. It reads nothing else: neither external references nor the servers named.
// An empty name is taken from its title.
func FromOpenAPI(ctx context.Context, source, name string, choice Choice) (*Draft, error) {
	data, location, err := readSource(ctx, source)
	if err != nil {
		return nil, err
	}
	spec, dangling, err := parseDescription(data)
	if err != nil {
		return nil, err
	}
	info := cmp.Or(spec.Info, &openapi3.Info{})
	d := &Draft{Title: cmp.Or(prose(info.Title), "a service"), Choice: choice}
	for _, ref := range dangling {
		d.Notes = append(d.Notes, "The description refers to "+ref+", which it does not have.")
	}
	servers := newServers(spec.Servers, location)
	all := d.operations(spec, servers)
	if len(all) == 0 {
		return nil, errors.New("the description has no operations under paths")
	}
	chosen, err := choice.pick(all)
	if err != nil {
		return nil, err
	}
	d.addTools(chosen, all, d.addUpstreams(cmp.Or(name, upstreamName(info.Title)), servers.main, chosen))
	return d, nil
}

// operations lists those that a pattern can match, by path and method, and notes the rest.
func (d *Draft) operations(spec *openapi3.T, servers servers) []*operation {
	var found []*operation
	items := spec.Paths.Map()
	for _, text := range slices.Sorted(maps.Keys(items)) {
		item := cmp.Or(items[text], &openapi3.PathItem{})
		byMethod := item.Operations()
		for _, method := range slices.Sorted(maps.Keys(byMethod)) {
			op := &operation{Operation: byMethod[method], method: method, pathText: text}
			for _, ref := range slices.Concat(op.Parameters, item.Parameters) {
				if ref != nil && ref.Value != nil {
					op.parameters = append(op.parameters, ref.Value)
				}
			}
			op.server = servers.of(op.Operation, item)
			op.path = parsePath(text, op.parameters)
			var err error
			if op.pattern, err = rules.ParsePattern(op.match()); err != nil {
				d.Notes = append(d.Notes, fmt.Sprintf("No pattern can match %s %s, so it has no tool.", method, text))
				continue
			}
			found = append(found, op)
		}
	}
	return found
}

// route is the same for operations that no pattern tells apart.
type route struct {
	server       apiServer
	method, path string
}

// addTools gives a tool to each chosen write, or to each group of them whose patterns tie.
func (d *Draft) addTools(chosen, all []*operation, upstreams map[apiServer]string) {
	removals := findRemovals(all)
	taken, tools := names{}, map[route]*Tool{}
	for _, op := range chosen {
		if !op.needsTool() {
			continue
		}
		fields := op.requestFields()
		key := route{op.server, op.method, op.path.key()}
		if tool, tied := tools[key]; tied {
			// What was drafted for one of them would be wrong for the other.
			tool.Notes = append(tool.Notes, "Also covers, as no pattern tells them apart: "+cmp.Or(op.title(), op.pathText))
			tool.Summary, tool.Money, tool.Undo = "", nil, ""
			tool.redactPasswords(fields)
			continue
		}
		tool := &Tool{Name: taken.claim(op.name()), About: op.title(), Match: op.match()}
		if len(d.Upstreams) > 1 {
			tool.Upstream = upstreams[op.server]
		}
		tool.redactPasswords(fields)
		tool.guessEffect(op, fields, all)
		if tool.Held() {
			tool.addMoney(op, fields)
			tool.Undo = op.undo(removals, fields)
		}
		if i := op.path.innerSpan(); i >= 0 {
			tool.Notes = append(tool.Notes, fmt.Sprintf("A {%s} with a slash in it does not match this tool.", op.path[i].param))
		}
		tools[key], d.Tools = tool, append(d.Tools, tool)
	}
}

func (op *operation) match() string { return op.method + " " + op.path.pattern() }

func (op *operation) name() string {
	const longest = 60
	parts := words(op.OperationID)
	if len(parts) == 0 || parts[0][0] < 'a' {
		parts = words(strings.ToLower(op.method) + op.path.pattern())
	}
	return fmt.Sprintf("%.*s", longest, strings.Join(parts, "_"))
}

// title is empty if the description says nothing of the operation.
func (op *operation) title() string { return cmp.Or(prose(op.Summary), prose(op.Description)) }
