package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/share"
)

const (
	// idleTimeout outlasts the pools of common clients, so that they close first.
	idleTimeout = 2 * time.Minute
	maxHeaders  = 128 << 10
)

type listener struct {
	net.Listener
	url    string
	server *http.Server
}

type listeners struct {
	main, admin *listener
	// own holds upstreams' own listeners, by their address as configured.
	own map[string]*listener
	all []*listener
}

// listen opens the listeners, none of which accepts yet. Current is asked only once they do.
func listen(cfg *config.Config, current func() *config.Config, log zerolog.Logger) (ls listeners, err error) {
	agents := share.NewIdle(func() int64 { return int64(current().Limits.Memory) }).Watch
	open := func(address string, files *config.ListenerTLS, watch func(*net.TCPListener) net.Listener) *listener {
		if err != nil {
			return nil
		}
		var l *listener
		if l, err = newListener(address, files, watch, log); err == nil {
			ls.all = append(ls.all, l)
		}
		return l
	}
	ls.main = open(cfg.Listen, cfg.TLS, agents)
	ls.admin = open(cfg.Admin.Listen, cfg.Admin.TLS, func(l *net.TCPListener) net.Listener { return l })
	ls.own = map[string]*listener{}
	for _, up := range cfg.Upstreams {
		if up.Listen != "" && ls.own[up.Listen] == nil {
			ls.own[up.Listen] = open(up.Listen, cfg.TLS, agents)
		}
	}
	if err != nil {
		ls.close()
	}
	return ls, err
}

func newListener(address string, files *config.ListenerTLS, watch func(*net.TCPListener) net.Listener, log zerolog.Logger) (*listener, error) {
	var secure *tls.Config
	if files != nil {
		certificate, err := newCertificate(*files, log)
		if err != nil {
			return nil, fmt.Errorf("loading the certificate for %s: %w", address, err)
		}
		secure = &tls.Config{GetCertificate: certificate.get, NextProtos: []string{"h2", "http/1.1"}}
	}
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	socket = watch(socket.(*net.TCPListener))
	reachable := *socket.Addr().(*net.TCPAddr)
	if reachable.IP.IsUnspecified() {
		reachable.IP = net.IPv4(127, 0, 0, 1)
	}
	if secure != nil {
		return &listener{Listener: tls.NewListener(socket, secure), url: "https://" + reachable.String()}, nil
	}
	return &listener{Listener: socket, url: "http://" + reachable.String()}, nil
}

func (ls listeners) serve(cfg *config.Config, log zerolog.Logger, admin http.Handler, agents func(listen string) http.Handler) {
	start := func(l *listener, handler http.Handler) {
		// No server-wide deadline on writing: it would cut streams and holds short.
		l.server = &http.Server{
			Handler: handler, ReadHeaderTimeout: cfg.Limits.HeaderTimeout, IdleTimeout: idleTimeout,
			ConnContext: share.WithConnection, MaxHeaderBytes: maxHeaders, DisableGeneralOptionsHandler: true, ErrorLog: stdlog.New(warnings{log}, "", 0),
		}
		go func() {
			if err := l.server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
				log.Error().Err(err).Str("listener", l.url).Msg("stopped listening")
			}
		}()
	}
	start(ls.main, agents(""))
	start(ls.admin, admin)
	for address, l := range ls.own {
		start(l, agents(address))
	}
}

// warnings gives a level to what net/http logs, such as failed handshakes.
type warnings struct{ log zerolog.Logger }

func (w warnings) Write(line []byte) (int, error) {
	w.log.Warn().Msg(strings.TrimSpace(string(line)))
	return len(line), nil
}

// shutdown stops accepting, and waits for open requests until ctx ends.
func (ls listeners) shutdown(ctx context.Context) {
	var done sync.WaitGroup
	for _, l := range ls.all {
		done.Go(func() {
			if l.server.Shutdown(ctx) != nil {
				l.server.Close()
			}
		})
	}
	done.Wait()
}

func (ls listeners) close() {
	for _, l := range ls.all {
		l.Close()
	}
}
