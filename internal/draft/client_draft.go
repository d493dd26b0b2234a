package draft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"toolgate/config"
)

// Status is what became of an entry in a client's file.
type Status int

const (
	// Failed is a server that its client uses, and that the config does not guard.
	Failed Status = iota
	// Skipped is one that is disabled, or behind another gateway.
	Skipped
	// Drafted is one that the draft adds.
	Drafted
	// Present is one that the config had already.
	Present
)

// Replaced reports whether the entry is to point at the gateway, and does not yet.
func (e *Entry) Replaced() bool { return e.Status == Drafted || e.Status == Present && !e.connected }

// UsesGateway reports whether an entry points at where a config listens.
func (f *ClientFile) UsesGateway(cfg *config.Config) bool {
	return slices.ContainsFunc(f.Entries, func(e *Entry) bool {
		_, _, ours := decoded[launch](e.value).gateway(cfg)
		return ours
	})
}

const (
	// slowAfter is how long a server may start without a word about it.
	slowAfter = 15 * time.Second
	// startAtOnce bounds the servers that are being listed.
	startAtOnce = 8
	// keptLines is how much is shown of what a failed server printed.
	keptLines = 8
)

// Prepare gives every entry its Status, as far as that needs no server to be started. The target is the
// config to add to; a new one has only its Path and Listen. Ask is nil if there is nobody to ask.
func (f *ClientFile) Prepare(target *config.Config, ask func(Input) (string, error)) {
	input, taken := inputsOf(f, ask), names{}
	for _, e := range f.Entries {
		// Every entry claims a name, so that each gets the same one in a later run.
		if err := f.prepare(e, taken.claim(FitName(e.Name)), target, input); err != nil {
			e.fail(err)
		}
	}
}

// Draft lists the tools of each server that has been prepared, and returns those that are still Drafted.
// Slow is told of one that keeps the others waiting, and how long it may take.
func (f *ClientFile) Draft(ctx context.Context, target *config.Config, slow func(e *Entry, limit time.Duration)) []*Server {
	var listing errgroup.Group
	listing.SetLimit(startAtOnce)
	for _, e := range f.Entries {
		if e.Status == Drafted {
			listing.Go(func() error {
				defer time.AfterFunc(slowAfter, func() { slow(e, listLimit) }).Stop()
				e.list(ctx, target.Path)
				return nil
			})
		}
	}
	_ = listing.Wait() // each entry has its own result

	var servers []*Server
	for _, e := range f.Entries {
		if e.Status == Drafted {
			servers = append(servers, e.Server)
		}
	}
	if len(mcpUpstreams(target)) == 0 { // they would change what older upstreams list
		f.placeGatewayTools()
	}
	return servers
}

// placeGatewayTools gives each client one copy of the gateway's tools, which serves all its servers. A server
// that every project has takes it. If there is none, one in each project does.
func (f *ClientFile) placeGatewayTools() {
	chosen := map[string]*Entry{}
	for _, e := range f.Entries {
		if best := chosen[e.Project]; e.Status == Drafted && (best == nil || e.hindrance() < best.hindrance()) {
			chosen[e.Project] = e
		}
	}
	for project, e := range chosen {
		e.Server.GatewayTools = project == "" || chosen[""] == nil
	}
}

// hindrance ranks how likely a client is to miss a tool that is listed with this server's.
func (e *Entry) hindrance() int {
	switch {
	case e.value.Find("/includeTools") != nil:
		return 3
	case e.Server.Login != nil:
		return 2
	case e.Server.URL != "":
		return 1
	}
	return 0
}

func (e *Entry) fail(err error) {
	e.Status, e.Cause, e.Server, e.Notes = Failed, err.Error(), nil, nil
	if problems, ok := errors.AsType[config.Problems](err); ok { // their lines are those of a draft that nobody sees
		e.Cause = problems[0].Message
	}
}

func (f *ClientFile) prepare(e *Entry, name string, cfg *config.Config, input func(string) (string, error)) error {
	l, err := f.launchOf(e)
	if e.switchedOff || l.off() {
		e.Status, e.Cause = Skipped, "it is disabled, and will not be guarded if you enable it"
		return nil
	} else if err != nil {
		return err
	}
	if address, up, ours := l.gateway(cfg); up != nil {
		e.Status, e.Upstream, e.connected = Present, up.Name, true
		return nil
	} else if ours {
		return fmt.Errorf("it points at %s, where the gateway listens and %s has no upstream; "+
			"name the config that has it with -c and --add or, if it is a server of its own, move it or the config's listen to another port", address, cfg.Path)
	} else if address != "" {
		e.Status, e.Cause = Skipped, "it points at another gateway, "+address
		return nil
	}
	if err := l.check(); err != nil {
		return err
	}
	folder, err := filepath.Abs(filepath.Dir(cfg.Path))
	if err != nil {
		return err
	}
	c := converter{
		launch: l, entry: e, folder: folder,
		variables: &variables{dialect: f.dialect, workspace: e.workspace, own: l.Env, input: input},
		secrets:   &secretFiles{configPath: cfg.Path, server: name, pending: map[string]string{}},
	}
	server, err := c.server(name)
	if err != nil {
		return err
	}
	up, err := server.upstream(cfg.Path)
	if err != nil {
		return err
	}
	if old := cfg.Upstreams[name]; old != nil && sameServer(old, up) {
		e.Status, e.Upstream, e.Notes = Present, name, nil
		return nil
	}
	if err := checkRoom(cfg, name, "this server differs from it, so rename it in the client's file"); err != nil {
		return err
	}
	if l.skipsQuestions() {
		e.Notes = append(e.Notes, "The client approves its calls without asking. The gateway still holds its writes, until you lower their risk.")
	}
	e.Status, e.Upstream, e.Server = Drafted, name, server
	return nil
}

func sameServer(a, b *config.Upstream) bool {
	same := func(a, b config.Secret) bool { return a.Value() == b.Value() }
	return a.Protocol == b.Protocol && a.URL.Text == b.URL.Text && slices.Equal(a.Command, b.Command) &&
		maps.EqualFunc(a.Env, b.Env, same) && maps.EqualFunc(a.Headers, b.Headers, same)
}

// withDefault finds the address in ${GATEWAY_URL:-http://127.0.0.1:8080}.
var withDefault = regexp.MustCompile(`^\$\{\w+:-([^}]*)\}`)

// gateway finds the address of a gateway in an entry, if it has one. Ours says that this is where
// the config listens, and up is then the MCP upstream at that address, if there is one.
func (l launch) gateway(cfg *config.Config) (address string, up *config.Upstream, ours bool) {
	typed := l.address()
	if bridge := slices.IndexFunc(l.Args, func(arg word) bool { return arg == "connect" || strings.HasPrefix(string(arg), "mcp-remote") }); bridge >= 0 && bridge+1 < len(l.Args) {
		typed = string(l.Args[bridge+1])
	}
	connects := len(l.Args) == 2 && l.Args[0] == "connect" && strings.Contains(filepath.Base(l.Command), "gateway")
	parsed, err := url.Parse(withDefault.ReplaceAllString(typed, "$1"))
	if err != nil || parsed.Host == "" {
		if !connects {
			typed = ""
		}
		return typed, nil, false
	}
	address = parsed.Scheme + "://" + parsed.Host + parsed.EscapedPath()
	listens := map[string]bool{"": true}
	for _, up := range cfg.Upstreams {
		listens[up.Listen] = true
	}
	for listen := range listens {
		host, port, _ := net.SplitHostPort(cmp.Or(listen, cfg.Listen))
		if name := parsed.Hostname(); parsed.Port() == port && (name == host || name == "localhost" || name == "127.0.0.1" || name == "::1") {
			if up, _ = cfg.Route(listen, name, parsed.EscapedPath()); up != nil && up.Protocol != config.MCP {
				up = nil
			}
			return address, up, true
		}
	}
	if !connects {
		address = ""
	}
	return address, nil, false
}

func (e *Entry) list(ctx context.Context, configPath string) {
	var mu sync.Mutex
	var printed []string
	err := e.Server.List(ctx, configPath, func(line string) {
		mu.Lock()
		defer mu.Unlock()
		printed = append(printed[max(0, len(printed)+1-keptLines):], "It printed: "+line)
	})
	mu.Lock()
	defer mu.Unlock()
	switch isOld := strings.HasSuffix(strings.TrimSuffix(e.Server.URL, "/"), "/sse"); {
	case isOld && (err != nil || e.Server.Login != nil):
		e.fail(fmt.Errorf("it listed no tools, and by its address %w", errOldTransport))
	case err != nil && e.Server.URL != "":
		e.fail(fmt.Errorf("%w; check that it is running, at that address", err))
	case err != nil:
		e.fail(fmt.Errorf(`%w; check that its command runs here, with no variables but PATH, HOME and its "env"`, err))
		e.Notes = printed
	}
}
