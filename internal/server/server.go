// Package server assembles a running gateway from a store and a config.
package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/console"
	"toolgate/internal/health"
	"toolgate/internal/signin"
	"toolgate/internal/store"
	"toolgate/internal/telemetry"
	"toolgate/proxy"
	"toolgate/rules"
	"toolgate/web"
)

// closeGrace is how long answers may still be written once every send has ended.
const closeGrace = 2 * time.Second

// Settings are a config and its compiled rules.
type Settings struct {
	Config *config.Config
	Rules  *rules.Policy
}

// Compile takes what config.Load returns, and compiles its rules. The error is
// the config.Problems of both steps together.
func Compile(cfg *config.Config, problems config.Problems) (Settings, error) {
	var compiled *rules.Policy
	if cfg != nil {
		var more config.Problems
		compiled, more = rules.Compile(cfg)
		problems = append(problems, more...)
	}
	if len(problems) > 0 {
		return Settings{}, problems.Sorted()
	}
	return Settings{Config: cfg, Rules: compiled}, nil
}

// Server is a running gateway.
type Server struct {
	log       zerolog.Logger
	core      *Core
	health    *health.Monitor
	console   *web.Console
	listeners listeners
	tracer    *telemetry.Tracer
}

// Start serves from a store, which stays the caller's to close after Shutdown.
func Start(ctx context.Context, settings Settings, s store.Store, log zerolog.Logger) (_ *Server, err error) {
	cfg := settings.Config
	srv := &Server{log: log}
	if srv.listeners, err = listen(cfg, srv.Config, log); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			srv.listeners.close()
			srv.tracer.Close()
		}
	}()
	if srv.tracer, err = telemetry.NewTracer(ctx, cfg.Tracing, log); err != nil {
		return nil, fmt.Errorf("starting to trace: %w", err)
	}
	metrics := telemetry.NewMetrics()
	core, err := StartCore(ctx, settings, metrics.Timed(s), srv.AdminURL(), log)
	if err != nil {
		return nil, err
	}
	srv.core = core

	srv.health = health.New(core.DB, core.Life)
	metrics.Watch(srv.health, core.Notifier, core.DB)
	queries := console.New(core.DB, core.Life)
	agents := proxy.New(core.Guard, queries, core.Notifier.LinkToCall, log, func(r *http.Request, summary proxy.Summary) {
		metrics.Observe(summary)
		srv.tracer.Observe(r, summary)
	})
	srv.console = web.New(web.Options{
		Queries: queries, Decisions: core.Decisions, Sessions: signin.New(core.DB), Health: srv.health, Logins: core.Logins,
		URL: srv.AdminURL(), Log: log,
	})
	srv.listeners.serve(cfg, log, withMetrics(metrics.Handler(), srv.console), func(listen string) http.Handler {
		return srv.tracer.Wrap(agents.Handler(listen))
	})
	return srv, nil
}

// withMetrics is no http.ServeMux, which would redirect the console's paths
// that it finds unclean.
func withMetrics(metrics, pages http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/metrics" && (r.Method == http.MethodGet || r.Method == http.MethodHead) {
			metrics.ServeHTTP(w, r)
			return
		}
		pages.ServeHTTP(w, r)
	})
}

// Config is the one in force.
func (s *Server) Config() *config.Config { return s.core.Guard.Config() }

// URL is where agents reach the main listener.
func (s *Server) URL() string { return s.listeners.main.url }

// UpstreamURL is the base URL at which agents reach an upstream.
func (s *Server) UpstreamURL(up *config.Upstream) string {
	at := s.listeners.main
	if up.Listen != "" {
		at = s.listeners.own[up.Listen]
	}
	if up.Prefix == "/" {
		return at.url
	}
	return at.url + up.Prefix
}

// AdminURL is the address of the admin listener.
func (s *Server) AdminURL() string { return s.listeners.admin.url }

// SignInLink signs in the operator of a gateway with no reviewers. It is empty
// where reviewers are configured.
func (s *Server) SignInLink() string { return s.console.SignInLink() }

// Reload puts new settings in force, or leaves the old ones and reports that, as
// ReportFailedReload does. After a store.ErrUnavailable it is worth trying again.
func (s *Server) Reload(ctx context.Context, settings Settings) error {
	if key := needsRestart(s.Config(), settings.Config); key != "" {
		err := fmt.Errorf("a change to %s %w", key, errNeedsRestart)
		s.ReportFailedReload(err)
		return err
	}
	if err := s.core.Reload(ctx, settings); err != nil {
		s.ReportFailedReload(err)
		return err
	}
	s.health.NoteReload()
	s.log.Info().Msg("reloaded the config")
	return nil
}

var errNeedsRestart = errors.New("needs a restart")

// ReportFailedReload tells people, in the log, the console, a metric and a notification.
func (s *Server) ReportFailedReload(err error) {
	obstacle, cause := health.BadConfig, err.Error()
	switch {
	case errors.Is(err, errNeedsRestart):
		obstacle = health.NeedsRestart
	case errors.Is(err, store.ErrUnavailable):
		obstacle, cause = health.StoreFailed, "" // its words may differ from one try to the next
	}
	// Only the store's failures are tried again unasked, and would fill the log.
	if isNew := s.health.NoteFailedReload(obstacle, cause); isNew || obstacle != health.StoreFailed {
		s.log.Error().Err(err).Msg("the config was not reloaded; the old policy stays in force")
	}
}

// Shutdown drains the gateway: waiting requests are answered, and sends finish
// and are recorded. When ctx ends, those still going are cut off as unknown.
func (s *Server) Shutdown(ctx context.Context) {
	closing, cut := context.WithCancel(context.WithoutCancel(ctx))
	defer cut()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		s.listeners.shutdown(closing)
	}()
	s.core.Life.Drain(ctx)
	// What is left may be a stream that never ends.
	defer time.AfterFunc(closeGrace, cut).Stop()
	<-closed
	s.core.Close()
	s.tracer.Close()
}
